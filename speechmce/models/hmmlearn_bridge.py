"""hmmlearn's `GaussianHMM` and `GMMHMM` to and from `HMM`, with equal scores.

hmmlearn's `score` is `HMM.log_likelihoods` at xi = 1, and its `decode` is the same at xi = ∞.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hmmlearn.hmm import GMMHMM, GaussianHMM
from scipy.linalg import block_diag

from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.models.hmm import HMM
from speechmce.sequences import Sequences

_FLOOR_SHARE = 0.5  # Training may shrink a deviation to this share of the least that came in.
_PSEUDO_COUNT = 1e-2


class _WithExits:
    """hmmlearn lets a sequence end in any state. This adds `log_exits_` to its last frame."""

    log_exits_: Floats

    def _compute_log_likelihood(self, frames: Floats) -> Floats:
        densities: Floats = super()._compute_log_likelihood(frames)  # type: ignore[misc]
        densities[-1] += self.log_exits_
        return densities


class GaussianHMMWithExits(_WithExits, GaussianHMM):
    """A `GaussianHMM` that scores the state in which a sequence ends."""


class GMMHMMWithExits(_WithExits, GMMHMM):
    """A `GMMHMM` that scores the state in which a sequence ends."""


def _mixtures(model: Any, index: int) -> tuple[Floats, Floats, Floats]:
    """Means, variances and weights."""
    if not isinstance(model, GaussianHMM | GMMHMM) or not hasattr(model, "means_"):
        raise SpeechMCEError(f"Model {index} is not a fitted GaussianHMM or GMMHMM. Fit it first.")
    if model.covariance_type not in ("diag", "spherical"):
        raise SpeechMCEError(
            f'Model {index} has "{model.covariance_type}" covariances, which would change its '
            'scores. Train it with covariance_type="diag".'
        )
    means = np.asarray(model.means_, float)
    if isinstance(model, GaussianHMM):
        # The public `covars_` fails on spherical models once they are fitted.
        means, variances, weights = means[:, None], model._covars_, np.ones((len(means), 1))
    else:
        variances, weights = model.covars_, np.asarray(model.weights_, float)
    variances = np.reshape(variances, (*weights.shape, -1))
    return means, np.broadcast_to(variances, means.shape), weights


def from_hmmlearn(models: Sequence[Any]) -> HMM:
    """One `HMM` from one hmmlearn model for each class. They may differ in size and topology."""
    parts = [_mixtures(model, index) for index, model in enumerate(models)]
    if len({means.shape[2] for means, _, _ in parts}) != 1:
        raise SpeechMCEError("Pass one model for each class, all on the same features.")
    gaussians = max(weights.shape[1] for _, _, weights in parts)

    def joined(part: int, mode: Any) -> Floats:
        """Small mixtures are filled out with Gaussians of no weight."""
        arrays = [np.atleast_3d(mixture[part]) for mixture in parts]
        return np.concatenate(
            [
                np.pad(array, [(0, 0), (0, gaussians - array.shape[1]), (0, 0)], mode)
                for array in arrays
            ]
        )

    matrix = block_diag(*(model.transmat_ for model in models))
    if not np.allclose(matrix.sum(axis=1), 1):
        raise SpeechMCEError(
            "A row of transmat_ does not sum to 1, as happens when hmmlearn never leaves a state. "
            "Give that state a self-loop."
        )
    sources, targets = np.nonzero(matrix)
    jumps, columns = np.unique(targets - sources, return_inverse=True)
    transitions = np.zeros((len(matrix), len(jumps)))
    transitions[sources, columns] = matrix[sources, targets]
    sizes = [model.n_components for model in models]
    with np.errstate(divide="ignore", invalid="ignore"):
        log_deviations = 0.5 * np.log(joined(1, "edge"))
        return HMM(
            means=joined(0, "edge"),
            log_deviations=log_deviations,
            log_weights=np.log(joined(2, "constant")[..., 0]),
            ties=np.arange(len(matrix)),
            bounds=np.cumsum([0, *sizes]),
            jumps=jumps,
            log_transitions=np.log(transitions),
            log_entries=np.log(np.concatenate([model.startprob_ for model in models])),
            log_exits=np.concatenate(
                [getattr(model, "log_exits_", np.zeros(model.n_components)) for model in models]
            ),
            least_deviation=_FLOOR_SHARE * np.exp(log_deviations.min(axis=(0, 1))),
        ).validated()


def _one_class(model: HMM, k: int) -> Any:
    states = slice(model.bounds[k], model.bounds[k + 1])
    own, exits = model.ties[states], model.log_exits[states]
    gaussians = model.means.shape[1]
    if gaussians == 1:
        converted = (GaussianHMMWithExits if exits.any() else GaussianHMM)(len(own), "diag")
        converted.means_, converted.covars_ = model.means[own, 0], model.variances[own, 0]
    else:
        converted = (GMMHMMWithExits if exits.any() else GMMHMM)(len(own), gaussians)
        converted.means_, converted.covars_ = model.means[own], model.variances[own]
        converted.weights_ = np.exp(model.log_weights[own])
    if exits.any():
        converted.log_exits_ = exits.copy()
    converted.n_features, converted.init_params = model.dimensions, ""
    converted.startprob_ = np.exp(model.log_entries[states])
    converted.transmat_ = sum(
        np.eye(len(own), k=jump) * np.exp(model.log_transitions[states, j, None])
        for j, jump in enumerate(model.jumps)
    )
    return converted


def to_hmmlearn(model: HMM) -> list[Any]:
    """One `GaussianHMM` or `GMMHMM` for each class. Shared states become copies."""
    return [_one_class(model, k) for k in range(model.classes)]


def fit_with_hmmlearn(start: HMM, tokens: Sequences, targets: Ints, iterations: int) -> HMM:
    """hmmlearn's Baum-Welch from `start`, with priors just strong enough to avoid 0 / 0."""
    models = to_hmmlearn(start)
    for target, model in enumerate(models):
        own = tokens[targets == target]
        model.set_params(
            n_iter=iterations,
            params="tmcw",
            transmat_prior=1 + _PSEUDO_COUNT,
            means_prior=model.means_.copy(),
            means_weight=_PSEUDO_COUNT,
        )
        if isinstance(model, GMMHMM):
            scatter = np.broadcast_to(start.least_deviation**2, model.means_.shape)
            model.set_params(
                weights_prior=1 + _PSEUDO_COUNT, covars_prior=-1, covars_weight=scatter
            )
        else:
            model.set_params(covars_prior=start.least_deviation**2, covars_weight=2)
        # GMMHMM.fit would run a k-means of its own and then discard it.
        model._init = lambda *_: None
        model.fit(own.stacked().astype(np.float64), own.lengths)
    return from_hmmlearn(models)
