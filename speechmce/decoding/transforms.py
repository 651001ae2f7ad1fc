"""Linear maps of the features, estimated from frames that are aligned with Gaussians.

One projection serves all speakers (LDA, then a semi-tied covariance or MLLT), and each speaker
may have an affine map after it (constrained MLLR, or fMLLR).
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.decoding.search import UnitPath
from speechmce.kernels.search import STATES
from speechmce.models import HMM
from speechmce.sequences import Sequences

_FRAMES_AT_ONCE = 4096
_SWEEPS = 8
_RIDGE = 1e-3  # Of the mean variance. It keeps a scatter of few frames invertible.


def _parts(count: int) -> Iterable[slice]:
    return (slice(start, start + _FRAMES_AT_ONCE) for start in range(0, count, _FRAMES_AT_ONCE))


def _spliced(frames: Floats, part: slice, reach: int, columns: int) -> Floats:
    """The first `columns` of the frames in `part`, each beside its neighbours."""
    neighbours = np.arange(*part.indices(len(frames)))[:, None] + np.arange(-reach, reach + 1)
    return frames[neighbours.clip(0, len(frames) - 1), :columns].reshape(len(neighbours), -1)


def project(frames: Floats, projection: Floats) -> Floats:
    """`projection[j, i]` weighs feature i of the jth of the frames around each one."""
    span, columns, dimensions = projection.shape
    matrix = projection.reshape(-1, dimensions).astype(np.float32)
    return np.concatenate(
        [_spliced(frames, part, span // 2, columns) @ matrix for part in _parts(len(frames))]
    )


def aligned_gaussians(model: HMM, frames: Floats, path: UnitPath) -> Ints:
    """For each frame, the likeliest Gaussian of its unit, numbered through the whole model."""
    size = STATES * model.means.shape[1]
    used, places = np.unique(path.units, return_inverse=True)
    shape = -1, size, model.dimensions
    means, variances = model.means.reshape(shape)[used], model.variances.reshape(shape)[used]
    heights = model.log_weights.reshape(-1, size)[used]
    heights = heights - 0.5 * (np.log(variances) + means**2 / variances).sum(axis=2)
    slopes = np.concatenate([means, np.full_like(means, -0.5)], axis=2) / np.tile(variances, 2)
    powers, best = np.hstack([frames, frames**2]), np.empty(len(frames), np.int64)
    for place, start, stop in zip(places.tolist(), path.bounds, path.bounds[1:], strict=False):
        scores = powers[start:stop] @ slopes[place].T + heights[place]
        best[start:stop] = used[place] * size + scores.argmax(axis=1)
    return best


def discriminant_projection(
    utterances: Sequences, states: list[Ints], reach: int, columns: int, dimensions: int
) -> Floats:
    """LDA: the directions in spliced frames that best part their `states`, at unit variance."""
    from scipy.linalg import eigh

    width, classes = (2 * reach + 1) * columns, 1 + max(map(np.max, states))
    sums, counts, scatter = np.zeros((classes, width)), np.zeros(classes), np.zeros((width, width))
    for frames, own in zip(utterances, states, strict=True):
        spliced = _spliced(frames, slice(None), reach, columns).astype(np.float64)
        runs = np.flatnonzero(np.diff(own, prepend=-1))
        np.add.at(sums, own[runs], np.add.reduceat(spliced, runs))
        counts += np.bincount(own, minlength=classes)
        scatter += spliced.T @ spliced
    of_means, total = sums.T @ (sums / np.maximum(counts, 1)[:, None]), sums.sum(axis=0)
    within = (scatter - of_means) / counts.sum()
    within += _RIDGE * max(np.trace(within) / width, _RIDGE) * np.eye(width)
    _, directions = eigh(of_means - np.outer(total, total) / counts.sum(), within)
    return directions[:, ::-1][:, :dimensions].reshape(2 * reach + 1, columns, -1)


class _Quadratic(NamedTuple):
    """The log-likelihood of map W: frames · ln|det W| + Σ_i (w_i · linear_i - w_i G_i w_i / 2)."""

    frames: int
    linear: Floats
    squares: Floats

    def maximum(self) -> Floats:
        """Gales's updates, one row at a time. The determinant is of W's square part."""
        size, width = self.linear.shape
        inverses, rows = np.linalg.inv(self.squares), np.eye(size, width)
        pulls, cofactors = np.einsum("ijk,ik->ij", inverses, self.linear), np.eye(width, size)
        for i in list(range(size)) * _SWEEPS:
            column = cofactors[:, i].copy()
            push = inverses[i] @ column
            a, b = column @ push, column @ pulls[i]
            row = pulls[i] + push * (np.sqrt(b * b + 4 * a * self.frames) - b) / (2 * a)
            # Sherman and Morrison's formula keeps the inverse up to date.
            cofactors -= column[:, None] * ((row - rows[i]) @ cofactors / (row @ column))
            rows[i] = row
        return rows


def _weighted_scatters(values: Floats, precisions: Floats) -> Floats:
    """Σ_t precisions[t, i] · values[t] values[t]ᵀ for each i."""
    width = values.shape[1]
    upper = np.triu_indices(width)
    total = np.zeros((precisions.shape[1], len(upper[0])))
    for part in _parts(len(values)):
        columns = np.ascontiguousarray(values[part].T, np.float32)
        products = np.concatenate([columns[i] * columns[i:] for i in range(width)])
        total += (products @ precisions[part].astype(np.float32)).T
    scatters = np.empty((len(total), width, width))
    scatters[:, upper[0], upper[1]] = scatters[:, upper[1], upper[0]] = total
    return scatters


def _moments(model: HMM, gaussians: Ints) -> tuple[Floats, Floats]:
    """The mean and precision of each of `gaussians`."""
    shape = -1, model.dimensions
    return model.means.reshape(shape)[gaussians], 1 / model.variances.reshape(shape)[gaussians]


def decorrelation(model: HMM, frames: Floats, gaussians: Ints) -> Floats:
    """MLLT: the matrix A under which diagonal covariances best fit `frames @ A`."""
    means, precisions = _moments(model, gaussians)
    squares = _weighted_scatters(frames - means, precisions)
    squares += _RIDGE * len(frames) * np.eye(model.dimensions)
    return _Quadratic(len(frames), np.zeros(squares.shape[:2]), squares).maximum().T


def speaker_map(model: HMM, frames: Floats, gaussians: Ints, prior_frames: float) -> Floats:
    """fMLLR: the matrix W for which `[frames, 1] @ W` best fits the model.

    It is drawn to the identity as if by `prior_frames` that need no change.
    """
    means, precisions = _moments(model, gaussians)
    extended = np.column_stack([frames, np.ones(len(frames))])
    squares, linear = _weighted_scatters(extended, precisions), (means * precisions).T @ extended
    stiffness = squares * (prior_frames / len(frames)) + _RIDGE * np.eye(extended.shape[1])
    rows = np.arange(model.dimensions)
    return _Quadratic(len(frames), linear + stiffness[rows, rows], squares + stiffness).maximum().T
