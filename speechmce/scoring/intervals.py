"""95% intervals for counted errors."""

import math

_Z_95 = 1.959964


def wilson_percent(errors: float, total: float) -> list[float]:
    """Wilson's interval for a share of `total`. It is sound even when there are no errors."""
    centre, weight = errors + _Z_95**2 / 2, total + _Z_95**2
    reach = _Z_95 * math.sqrt(errors * (total - errors) / total + _Z_95**2 / 4)
    return [100 * max(0, (centre - reach) / weight), 100 * min(1, (centre + reach) / weight)]


def poisson_interval(count: int, hours: float) -> list[float]:
    """Garwood's exact interval for a rate. A count of 0 gives the one-sided bound, 3 / `hours`."""
    from scipy.special import gammaincinv

    if count == 0:
        return [0.0, float(gammaincinv(1, 0.95)) / hours]
    return (gammaincinv([count, count + 1], [0.025, 0.975]) / hours).tolist()
