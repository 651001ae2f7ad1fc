"""Maximum-likelihood training of left-right HMMs: the baseline, and the start for MCE."""

import functools
import math
import operator
from dataclasses import replace
from typing import Annotated, Literal

import msgspec
import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.config import Exponent, NonNegative, Positive, Whole
from speechmce.errors import SpeechMCEError
from speechmce.jobs import each
from speechmce.kernels.frames import group_moments
from speechmce.models.checks import class_count
from speechmce.models.clustering import k_means
from speechmce.models.hmm import HMM, Statistics, log_softmax
from speechmce.models.protocols import ModelSettings
from speechmce.sequences import Sequences, Tokens

# The score for each state that a token ends short of. It is finite so that any token has a score.
_EARLY_EXIT = -20.0
_STARVED = 1e-3  # A Gaussian with fewer frames keeps its mean.
_PSEUDO_COUNT = 0.1  # Keeps every weight and transition possible.
_SPLIT_DEVIATIONS = 0.2
_TOKENS_AT_ONCE = 2048
_QUIET_SHARE = 0.2  # Of a token's range of energy.


class HMMSettings(ModelSettings, frozen=True):
    """The shape of each word's model and how it is fitted.

    start: "split" grows the mixtures by halving the heaviest Gaussians; "kmeans" clusters each
        state's frames at the outset.
    iterations: of Baum-Welch, at each size of the mixtures.
    background: adds an optional state at both ends, shared by all words, for silence and noise.
    variance_floor: as a share of the training set's variance.
    smoothing: each variance is pulled to the pooled one, as if by this many frames.
    xi: how the finished model merges paths; see `HMM`.
    trainer: "hmmlearn" runs that library's Baum-Welch from the k-means start, in place of ours.
    """

    states: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10
    gaussians: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 2
    start: Literal["split", "kmeans"] = "split"
    iterations: Whole = 3
    background: bool = False
    variance_floor: Positive = 0.01
    smoothing: NonNegative = 0.0
    xi: Exponent = math.inf
    trainer: Literal["speechmce", "hmmlearn"] = "speechmce"

    def check(self) -> None:
        if self.background and self.trainer == "hmmlearn":
            raise SpeechMCEError("hmmlearn cannot share a state. Set background to false.")

    def fit(self, patterns: Tokens, targets: Ints, *, seed: int = 0) -> HMM:
        return fit_hmm(patterns, targets, self, seed=seed)


def _topology(classes: int, settings: HMMSettings) -> dict[str, np.ndarray]:
    """The same chain for each class: stay or advance. The background is the last mixture."""
    words, ends = settings.states, int(settings.background)
    ties = np.arange(classes * words).reshape(classes, words)
    ties = np.pad(ties, [(0, 0), (ends, ends)], constant_values=classes * words)
    places = np.arange(ties.shape[1])
    transitions = np.full((len(places), 2), math.log(0.5))
    transitions[-1] = 0, -np.inf
    entries = np.where(places <= ends, -math.log(1 + ends), -np.inf)
    exits = _EARLY_EXIT * np.maximum(0, words + ends - 1 - places)
    return {
        "ties": ties.ravel(),
        "bounds": np.arange(classes + 1) * len(places),
        "jumps": np.array([0, 1]),
        "log_transitions": np.tile(transitions, (classes, 1)),
        "log_entries": np.tile(entries, classes),
        "log_exits": np.tile(exits, classes),
    }


def loud_span(token: Floats, energy_column: int | None) -> tuple[int, int]:
    """The frames between the quiet ends. With no energy, each end is taken to be a tenth."""
    if energy_column is None:
        return len(token) // 10, len(token) - len(token) // 10
    energy = token[:, energy_column]
    loud = np.flatnonzero(energy >= energy.min() + _QUIET_SHARE * np.ptp(energy))
    return loud[0], loud[-1] + 1


def _even_segments(tokens: Sequences, targets: Ints, classes: int, settings: HMMSettings) -> Ints:
    """The mixture of each frame, when each word is cut into equal parts."""
    spans = [
        loud_span(token, tokens.energy_column) if settings.background else (0, len(token))
        for token in tokens
    ]
    begins, ends = np.repeat(spans, tokens.lengths, axis=0).T
    states = (tokens.positions() - begins) * settings.states // (ends - begins)
    in_word = (states >= 0) & (states < settings.states)
    firsts = np.repeat(targets, tokens.lengths) * settings.states
    return np.where(in_word, firsts + states, classes * settings.states)


def _segment_sums(frames: Floats, segments: Ints, mixtures: int) -> Floats:
    """Of 1, x and x², as (3, mixtures, dimensions)."""
    starts = np.flatnonzero(np.diff(segments, prepend=-1))
    sums = group_moments(frames, starts, np.diff(starts, append=len(frames)), segments[starts])
    return np.pad(sums, [(0, 0), (0, mixtures - sums.shape[1]), (0, 0)])


def initial_hmm(tokens: Sequences, targets: Ints, settings: HMMSettings, seed: int = 0) -> HMM:
    """Means from equal segments of the tokens, with one variance for all."""
    classes = class_count(targets, len(tokens))
    topology = _topology(classes, settings)
    mixtures = topology["ties"].max() + 1
    gaussians = settings.gaussians if settings.start == "kmeans" else 1

    def segmented(part: slice) -> tuple[Floats, Ints]:
        return tokens[part].stacked(), _even_segments(
            tokens[part], targets[part], classes, settings
        )

    parts = tokens.parts(_TOKENS_AT_ONCE)
    found = (_segment_sums(*segmented(part), mixtures) for part in parts)
    counts, sums, squares = functools.reduce(np.add, found)
    mean, mean_square = (own.sum(axis=0) / counts.sum(axis=0) for own in (sums, squares))
    variance = np.maximum(mean_square - mean**2, 1e-6)
    # Tokens shorter than the model can leave a state with no frames.
    means = np.where(counts > 0, sums / np.maximum(counts, 1), tokens.frames[tokens.starts[0]])
    means = means[:, None].repeat(gaussians, axis=1)
    if gaussians > 1:
        (frames, segments), deviations = segmented(slice(None)), np.sqrt(variance)
        members = np.split(segments.argsort(kind="stable"), np.bincount(segments).cumsum())
        for mixture in np.unique(segments):
            centres, _ = k_means(frames[members[mixture]] / deviations, gaussians, seed)
            means[mixture] = np.resize(centres * deviations, means.shape[1:])
    return HMM(
        means=means,
        log_deviations=np.tile(0.5 * np.log(variance), (mixtures, gaussians, 1)),
        log_weights=np.full((mixtures, gaussians), -math.log(gaussians)),
        least_deviation=np.sqrt(settings.variance_floor * variance),
        xi=1.0,
        **topology,
    )


def own_class_statistics(
    model: HMM, tokens: Sequences, targets: Ints, jobs: int | None
) -> Statistics:
    """In parts, because the weights are a matrix of tokens by classes."""

    def of(part: slice) -> Statistics:
        weights = np.zeros((len(targets[part]), model.classes))
        weights[np.arange(len(weights)), targets[part]] = 1
        return model.statistics(tokens[part], weights)

    found = each(of, tokens.parts(_TOKENS_AT_ONCE), jobs, local=True)
    return functools.reduce(lambda a, b: Statistics(*map(operator.add, a, b)), found)


def baum_welch(
    model: HMM, tokens: Tokens, targets: Ints, smoothing: float = 0.0, jobs: int | None = 1
) -> tuple[HMM, float]:
    """One re-estimation. Also returns the log-likelihood of the tokens under the old model."""
    found = own_class_statistics(model, Sequences.of(tokens), np.asarray(targets), jobs)
    counts = found.counts[..., None]
    shifts = np.where(counts > _STARVED, found.offsets / np.maximum(counts, _STARVED), 0)
    scatter = found.squares - counts * shifts**2
    pooled = scatter.sum(axis=(0, 1)) / counts.sum()
    prior = smoothing + _STARVED
    variances = np.maximum((scatter + prior * pooled) / (counts + prior), model.least_deviation**2)
    allowed = np.isfinite(model.log_transitions)
    updated = model.with_parameters({
        "means": model.means + shifts,
        "log_deviations": 0.5 * np.log(variances),
        "log_weights": np.log(found.counts + _PSEUDO_COUNT),
        "log_transitions": np.where(allowed, np.log(found.moves + _PSEUDO_COUNT), -np.inf),
    })  # fmt: skip
    return updated, found.log_likelihood


def grow_mixtures(model: HMM, gaussians: int) -> HMM:
    """Split the heaviest Gaussians of each mixture in two, up to twice the present count."""
    extra = gaussians - model.means.shape[1]
    heaviest = np.argsort(-model.log_weights, axis=1, kind="stable")[:, :extra]
    parents = np.arange(len(heaviest))[:, None], heaviest
    nudges = _SPLIT_DEVIATIONS * np.exp(model.log_deviations[parents])
    means, log_weights = model.means.copy(), model.log_weights.copy()
    means[parents] -= nudges
    log_weights[parents] -= math.log(2)

    def with_children(values: Floats, change: Floats | float = 0.0) -> Floats:
        return np.concatenate([values, values[parents] + change], axis=1)

    return replace(
        model,
        means=with_children(means, 2 * nudges),
        log_deviations=with_children(model.log_deviations),
        log_weights=log_softmax(with_children(log_weights)),
    )


def fit_hmm(
    tokens: Tokens, targets: Ints, settings: HMMSettings | None = None, *, seed: int = 0
) -> HMM:
    """Train a left-to-right HMM for each class, by Baum-Welch.

    Args:
        tokens: A (frames, dimensions) array for each token.
        targets: Each token's class, numbered from 0, as (tokens,).
        settings: The states, the Gaussians and the iterations.
        seed: For k-means, where the mixtures start from it.

    Example:
        >>> tokens = list(np.random.default_rng(0).normal([[[0]], [[3]]], size=(2, 40, 4)))
        >>> fit_hmm(tokens, [0, 1], HMMSettings(states=2)).scores(tokens).argmax(axis=1).tolist()
        [0, 1]
    """
    tokens, targets, settings = Sequences.of(tokens), np.asarray(targets), settings or HMMSettings()
    if settings.trainer == "hmmlearn":
        from speechmce.models.hmmlearn_bridge import fit_with_hmmlearn

        model = initial_hmm(tokens, targets, settings.replace(start="kmeans"), seed)
        model = fit_with_hmmlearn(model, tokens, targets, settings.iterations)
        return replace(model, xi=settings.xi)
    model = initial_hmm(tokens, targets, settings, seed)
    while True:
        for _ in range(settings.iterations):
            model, _ = baum_welch(model, tokens, targets, settings.smoothing)
        gaussians = model.means.shape[1]
        if gaussians == settings.gaussians:
            return replace(model, xi=settings.xi)
        model = grow_mixtures(model, min(2 * gaussians, settings.gaussians))
