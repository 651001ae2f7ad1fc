"""The conventional models from which MSPE starts.

Those of words take the tokens of each keyword, and `background`: frames of all other sound.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from speechmce import mce
from speechmce.arrays import Floats, Ints
from speechmce.features.cmvn import Moments
from speechmce.models.dtw_training import DTWSettings, fit_dtw
from speechmce.models.hmm import HMM
from speechmce.models.hmm_training import HMMSettings, fit_hmm
from speechmce.models.network import Network, NetworkSettings, fit_network
from speechmce.sequences import Sequences
from speechmce.spotting.keywords import Keywords, duration_penalties
from speechmce.spotting.scorers.base import Standardised
from speechmce.spotting.scorers.gaussians import GaussianScorer, gaussian_coefficients
from speechmce.spotting.scorers.network import NetworkScorer
from speechmce.spotting.scorers.templates import FRAMES_A_STATE, as_keywords
from speechmce.spotting.training.settings import (
    KeywordDTWSettings,
    KeywordHMMSettings,
    NeuralSettings,
    PosteriorSettings,
)
from speechmce.training.lda import discriminant_directions

_SHRINKAGE = 0.1  # Of LDA's covariance, towards the variances of all speech: clips may be few.
_FRAMES_A_BACKGROUND_GAUSSIAN = 300
_MOST_TOKENS, _MOST_LDA_TOKENS = 1200, 400
_ALIGNER_FRAMES = 20_000
_SAMPLE_FRAMES, _LEAST_SAMPLES = 40_000, 8  # A network's frames are read a sample at a time.


def _state_count(tokens: Sequences, frames_a_state: float) -> int:
    return int(np.clip(round(np.median(tokens.lengths) / frames_a_state), 3, 400))


def _covariance_within_states(tokens: Sequences) -> Floats:
    tokens = tokens[:: -(-len(tokens) // _MOST_LDA_TOKENS)]
    settings = HMMSettings(states=_state_count(tokens, 3), gaussians=1, smoothing=1e6)
    model = fit_hmm(tokens, np.zeros(len(tokens), int), settings)
    found = model.statistics(tokens, np.ones((len(tokens), 1)))
    counts = np.maximum(found.counts, 1e-6)
    means, frames = model.means[:, 0] + found.offsets[:, 0] / counts, tokens.stacked().astype(float)
    return (frames.T @ frames - (counts * means).T @ means) / len(frames)


def _lda(words: Sequence[Sequences], background: Floats, width: int) -> Floats:
    """Rows that act on (x, 1): the directions in which speech varies most beside one state."""
    total = np.atleast_2d(np.cov(background, rowvar=False))
    within = np.mean([_covariance_within_states(tokens) for tokens in words], axis=0)
    within += _SHRINKAGE * np.diag(total.diagonal() + within.diagonal() + 1e-6) / 2
    rows = discriminant_directions(total, within, width)
    return np.column_stack([rows, -rows @ background.mean(axis=0)])


def _projected(tokens: Sequences, projection: Floats) -> Sequences:
    frames = tokens.stacked() @ projection[:, :-1].T + projection[:, -1]
    return Sequences.from_stack(frames, tokens.lengths)


def fit_templates(
    words: Sequence[Sequences], background: Floats, settings: KeywordDTWSettings, seed: int
) -> Keywords:
    """By clustering the tokens of each keyword."""
    projection, templates, owners = _lda(words, background, settings.dimensions), [], []
    for keyword, tokens in enumerate(words):
        shape = DTWSettings(settings.templates, frames=_state_count(tokens, FRAMES_A_STATE))
        model = fit_dtw(
            _projected(tokens, projection), np.zeros(len(tokens), int), shape, seed=seed
        )
        templates += np.split(model.frames, len(model.lengths))
        owners += [keyword] * len(model.lengths)
    return as_keywords(projection, templates, np.array(owners))


def fit_gaussians(
    words: Sequence[Sequences], background: Floats, settings: KeywordHMMSettings, seed: int
) -> Keywords:
    """A left-right HMM for each keyword and a mixture for the rest, by maximum likelihood."""
    projection = _lda(words, background, settings.dimensions)

    def fit(tokens: Sequences, states: int, gaussians: int, smoothing: float) -> HMM:
        tokens = _projected(tokens[:: -(-len(tokens) // _MOST_TOKENS)], projection)
        shape = HMMSettings(states=states, gaussians=gaussians, smoothing=smoothing)
        return fit_hmm(tokens, np.zeros(len(tokens), int), shape, seed=seed)

    size = int(np.clip(len(background) // _FRAMES_A_BACKGROUND_GAUSSIAN, 1, settings.background))
    other = fit(Sequences.of(np.array_split(background, -(-len(background) // 256))), 1, size, 20)
    counts = [_state_count(tokens, settings.frames_a_state) for tokens in words]
    models = [
        fit(tokens, count, settings.gaussians, settings.smoothing)
        for tokens, count in zip(words, counts, strict=True)
    ]
    means, log_deviations, log_weights = (
        np.concatenate([getattr(model, name) for model in models]).swapaxes(0, 1).copy()
        for name in ("means", "log_deviations", "log_weights")
    )
    rest = gaussian_coefficients(other.means[0], other.log_deviations[0], other.log_weights[0])
    scorer = GaussianScorer(projection, means, log_deviations, log_weights, rest, settings.limit)
    durations = duration_penalties(
        sum(counts), settings.frames_a_state, settings.longest_stay, settings.stiffness
    )
    return Keywords(scorer, np.cumsum([0, *counts]), np.arange(len(words)), durations)


def global_cmvn(frames: Floats) -> Standardised:
    mean, variance = Moments.of([frames])
    return Standardised(np.array([mean, 1 / np.sqrt(variance + 1e-3)], np.float32))


def fit_frame_classifier(
    frames_at: Callable[[Ints], Floats],
    states: Ints,
    classes: int,
    settings: PosteriorSettings,
    seed: int,
) -> Network:
    """By cross-entropy. `frames_at(rows)` gives the frames whose classes are `states[rows]`."""
    random, width = np.random.default_rng(seed), frames_at(np.zeros(1, int)).shape[1]
    layers = NetworkSettings(settings.hidden)
    network = fit_network(np.zeros((classes, width)), np.arange(classes), layers, seed=seed)
    samples = -(-len(states) // _SAMPLE_FRAMES)
    epochs = max(settings.epochs, _LEAST_SAMPLES // samples)
    orders = (random.permutation(len(states)) for _ in range(epochs))
    for done, rows in enumerate(
        rows for order in orders for rows in np.array_split(order, samples)
    ):
        step = settings.step * (1 - done / (epochs * samples))
        descent = mce.Descent(epochs=1, batch=256, step=step, schedule="constant", adaptive=True)
        data = mce.Examples(frames_at(rows), states[rows])
        network, _ = mce.train(network, data, mce.CrossEntropy(), descent, seed=seed + done)
    return network


def fit_hybrid(
    words: Sequence[Sequences], background: Floats, settings: NeuralSettings, seed: int
) -> Keywords:
    """A network that learns the states with which Gaussian HMMs align the tokens."""
    hmms = fit_gaussians(words, background[:_ALIGNER_FRAMES], settings.chain, seed)
    other, aligned = hmms.scorer.states, [hmms.align(own, k) for k, own in enumerate(words)]
    cmvn, random = global_cmvn(background), np.random.default_rng(seed)
    frames = np.concatenate([*(frames for frames, _ in aligned), background])
    states = np.concatenate([*(states for _, states in aligned), np.full(len(background), other)])

    def jittered(rows: Ints) -> Floats:
        noise = random.standard_normal((len(rows), frames.shape[1]), np.float32)
        return cmvn.standardised(frames[rows]) + settings.jitter * noise

    network = fit_frame_classifier(jittered, states, other + 1, settings, seed)
    last = network.layers(network.weights)[-1]
    # By Bayes' rule, the log odds against other sound, less the prior's, are the wanted ratio.
    last -= last[:, other:].copy()
    last[-1, :other] -= np.log((np.bincount(states)[:other] + 1) / len(background))
    scorer = NetworkScorer(cmvn.standardiser, network.sizes, network.weights, other)
    return replace(hmms, scorer=scorer)
