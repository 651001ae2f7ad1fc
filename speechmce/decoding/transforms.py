"""Linear maps of the features, estimated from frames that are aligned with Gaussians.

One projection serves all speakers (LDA, then a semi-tied covariance or MLLT), and each speaker
may have an affine map after it (constrained MLLR, or fMLLR).
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats, Ints, slices
from speechmce.decoding.search import UnitPath
from speechmce.features.cmvn import Moments, normalise
from speechmce.features.extractor import Extractor, spliced
from speechmce.jobs import each
from speechmce.kernels.adaptation import likeliest_gaussians, maximise_rows
from speechmce.models import HMM
from speechmce.sequences import Sequences, Tokens
from speechmce.training.lda import class_covariances, discriminant_directions

_FRAMES_AT_ONCE = 2048
_SWEEPS = 8
_RIDGE = 1e-3  # Of the mean variance. It keeps a scatter of few frames invertible.


def _spliced(frames: Floats, part: slice, reach: int, columns: int) -> Floats:
    """The first `columns` of the frames in `part`, each beside its neighbours."""
    rows, offsets = np.arange(*part.indices(len(frames))), np.arange(-reach, reach + 1)
    first = max(0, rows[0] - reach)
    return spliced(frames[first : rows[-1] + reach + 1, :columns], rows - first, offsets)


def project(frames: Floats, projection: Floats) -> Floats:
    """`projection[j, i]` weighs feature i of the jth of the frames around each one."""
    span, columns, dimensions = projection.shape
    matrix = projection.reshape(-1, dimensions).astype(np.float32)
    parts = slices(len(frames), _FRAMES_AT_ONCE)
    return np.concatenate([_spliced(frames, part, span // 2, columns) @ matrix for part in parts])


def model_frames(
    tokens: Tokens, front_end: Extractor, moments: Moments, projection: Floats
) -> list[Floats]:
    """What a model scores, given the front end's features of one speaker's utterances."""
    tokens = Sequences.of(tokens)
    normalised = normalise(tokens, front_end, [0] * len(tokens), moments, speech_only=True)
    return [project(frames, projection) for frames in normalised]


def aligned_gaussians(model: HMM, frames: Floats, path: UnitPath) -> Ints:
    """For each frame, the likeliest Gaussian of its unit, numbered through the whole model."""
    shape = model.classes, -1, model.dimensions
    gaussians = model.means.reshape(shape), model.precisions.reshape(shape)
    heights = model.log_heights.reshape(shape[:2])
    return likeliest_gaussians(frames, path.units, path.bounds, *gaussians, heights)


def discriminant_projection(
    utterances: Sequences, states: list[Ints], reach: int, columns: int, dimensions: int
) -> Floats:
    """LDA: the directions in spliced frames that best part their `states`, at unit variance."""
    windows = (_spliced(frames, slice(None), reach, columns) for frames in utterances)
    total, within = class_covariances(
        zip(windows, states, strict=True), 1 + max(map(np.max, states))
    )
    ridge = _RIDGE * max(within.diagonal().mean(), _RIDGE) * np.eye(len(within))
    directions = discriminant_directions(total + ridge, within + ridge, dimensions)
    return directions.T.reshape(2 * reach + 1, columns, -1)


class _Quadratic(NamedTuple):
    """The log-likelihood of map W: frames · ln|det W| + Σ_i (w_i · linear_i - w_i G_i w_i / 2)."""

    frames: int
    linear: Floats
    squares: Floats

    def maximum(self) -> Floats:
        """The determinant is of W's square part."""
        inverses = np.linalg.inv(self.squares)
        return maximise_rows(self.frames, np.matvec(inverses, self.linear), inverses, _SWEEPS)


def _weighted_scatters(values: Floats, precisions: Floats) -> Floats:
    """Σ_t precisions[t, i] · values[t] values[t]ᵀ for each i."""
    width = values.shape[1]
    upper = np.triu_indices(width)
    total = np.zeros((precisions.shape[1], len(upper[0])))
    for part in slices(len(values), _FRAMES_AT_ONCE):
        columns = np.ascontiguousarray(values[part].T, np.float32)
        products = columns[upper[0]]
        products *= columns[upper[1]]
        total += (products @ precisions[part].astype(np.float32)).T
    scatters = np.empty((len(total), width, width))
    scatters[:, upper[0], upper[1]] = scatters[:, upper[1], upper[0]] = total
    return scatters


def _moments(model: HMM, gaussians: Ints) -> tuple[Floats, Floats]:
    """The mean and precision of each of `gaussians`."""
    shape = -1, model.dimensions
    return model.means.reshape(shape)[gaussians], model.precisions.reshape(shape)[gaussians]


def decorrelation(model: HMM, frames: Floats, gaussians: Ints, jobs: int | None = 1) -> Floats:
    """MLLT: the matrix A under which diagonal covariances best fit `frames @ A`."""

    def scatters(part: slice) -> Floats:
        means, precisions = _moments(model, gaussians[part])
        return _weighted_scatters(frames[part] - means, precisions)

    squares = reduce(np.add, each(scatters, slices(len(frames), _FRAMES_AT_ONCE), jobs, local=True))
    squares += _RIDGE * len(frames) * np.eye(model.dimensions)
    return _Quadratic(len(frames), np.zeros(squares.shape[:2]), squares).maximum().T


def speaker_map(model: HMM, frames: Floats, gaussians: Ints, prior_frames: float) -> Floats:
    """fMLLR: the matrix W for which `[frames, 1] @ W` best fits the model.

    It is drawn to the identity as if by `prior_frames` that need no change.
    """
    means, precisions = _moments(model, gaussians)
    extended = np.column_stack([frames, np.ones(len(frames))])
    squares, linear = _weighted_scatters(extended, precisions), (means * precisions).T @ extended
    prior = squares * (prior_frames / len(frames)) + _RIDGE * np.eye(extended.shape[1])
    rows = np.arange(model.dimensions)
    return _Quadratic(len(frames), linear + prior[rows, rows], squares + prior).maximum().T
