"""Linear discriminant analysis."""

from collections.abc import Iterable

import numpy as np

from speechmce.arrays import Floats, Ints


def class_covariances(blocks: Iterable[tuple[Floats, Ints]], classes: int) -> tuple[Floats, Floats]:
    """The total and the within-class covariance, from blocks of frames and each frame's class."""
    scatter, sums, counts = np.zeros(()), None, np.zeros(classes)
    for frames, labels in blocks:
        frames = frames.astype(np.float64)
        sums = np.zeros((classes, frames.shape[1])) if sums is None else sums
        runs = np.flatnonzero(np.diff(labels, prepend=-1))
        np.add.at(sums, labels[runs], np.add.reduceat(frames, runs))
        counts += np.bincount(labels, minlength=classes)
        scatter = scatter + frames.T @ frames
    assert sums is not None
    mean, of_means = sums.sum(axis=0) / counts.sum(), sums.T @ (sums / counts.clip(1)[:, None])
    return scatter / counts.sum() - np.outer(mean, mean), (scatter - of_means) / counts.sum()


def discriminant_directions(total: Floats, within: Floats, count: int) -> Floats:
    """The directions in which `total` most exceeds `within`, as (count, dimensions).

    Along each, the within-class variance is 1.
    """
    whitening = np.linalg.inv(np.linalg.cholesky(within))
    return np.linalg.eigh(whitening @ total @ whitening.T)[1].T[::-1][:count] @ whitening
