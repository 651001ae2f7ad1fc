"""A scorer's standardiser: a row of each value's mean in a frame, and a row of its scale."""

import numpy as np

from speechmce.arrays import Floats


def standardised(frames: Floats, standardiser: Floats) -> Floats:
    mean, scale = standardiser
    return (frames - mean) * scale


def standardiser_rule(standardiser: Floats, dimensions: int) -> dict[str, object]:
    """For `require`."""
    sound = np.isfinite(standardiser).all() and standardiser.shape == (2, dimensions)
    return {"it needs a finite mean and scale for each value": sound}
