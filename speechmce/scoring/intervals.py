"""95% intervals for counted errors."""

from speechmce.scoring.classification import wilson_interval


def wilson_percent(errors: int, total: int) -> list[float]:
    """Wilson's interval for a share of `total`."""
    return [100 * bound for bound in wilson_interval(errors, total)]


def poisson_interval(count: int, hours: float) -> list[float]:
    """Garwood's exact interval for a rate. A count of 0 gives the one-sided bound, 3 / `hours`."""
    from scipy.special import gammaincinv

    if count == 0:
        return [0.0, float(gammaincinv(1, 0.95)) / hours]
    return (gammaincinv([count, count + 1], [0.025, 0.975]) / hours).tolist()
