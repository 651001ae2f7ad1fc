import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.stats import norm

from speechmce.features.sliding_cepstra import NATS_A_DECIBEL, SlidingCepstra
from speechmce.mce import Descent, Examples, train
from speechmce.sequences import Sequences
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.mspe import MSPE, Blocks, BlockSpotter
from speechmce.spotting.search import find_peaks
from speechmce.spotting.training.settings import WORD_KINDS, SpotterSettings
from speechmce.spotting.training.words import STARTS
from tests.spotting.support import assert_gradient
from tests.support import say, tracks


@dataclass(frozen=True)
class Given:
    """The least that a kind of model needs in order to be searched: frames are their own scores."""

    states: int

    def scores(self, frames):
        return frames.T

    def differentiate(self, frames, states):
        return frames.T[states], None


def best_by_enumeration(scores, stay_scores, stop):
    options = [(-np.inf, 0)]
    for stays in itertools.product(range(1, stay_scores.shape[1] + 1), repeat=len(stay_scores)):
        edges = stop - sum(stays) + np.cumsum([0, *stays])
        if edges[0] >= 0:
            parts = (
                scores[edges[s] : edges[s + 1], s].mean() + stay_scores[s, stay - 1]
                for s, stay in enumerate(stays)
            )
            options.append((sum(parts) / len(stays), edges[0]))
    return max(options)


@pytest.mark.parametrize("chunk", [1, 7, 100])
def test_peaks_are_the_best_paths_by_enumeration(chunk):
    random = np.random.default_rng(0)
    scores, stays = random.normal(size=(70, 9)).astype("f4"), random.normal(size=(9, 3))
    keywords = Keywords(Given(9), np.array([0, 3, 5, 9]), np.array([0, 0, 1]), stays)
    parts = [scores[t : t + chunk] for t in range(0, 70, chunk)]
    peaks = list(zip(*find_peaks(keywords, parts, 3), strict=True))
    for keyword, chains in enumerate([[slice(0, 3), slice(3, 5)], [slice(5, 9)]]):
        best = [
            max(best_by_enumeration(scores[:, own], stays[own], stop) for own in chains)
            for stop in range(71)
        ]
        own = [peak for peak in peaks if peak[0] == keyword]
        assert len(own) > 3
        assert max(peak[1] for peak in own) == pytest.approx(max(best)[0], abs=1e-5)
        for _, score, start, stop in own:
            assert (score, start) == pytest.approx(best[stop], abs=1e-5)


def fitted(kind):
    tokens, targets = tracks(60, 3, 6, (12, 20))
    words = [tokens[targets == keyword] for keyword in (0, 1)]
    shape = getattr(SpotterSettings(), kind)
    keywords = STARTS[kind][0](words, np.tile(tokens.stacked(), (4, 1)), shape, 0)
    asked = np.arange(60) % 2
    return keywords, Examples(Blocks(tokens, asked), (asked == targets).astype(int))


def test_hmm_states_score_their_lead_over_the_background():
    keywords, data = fitted("hmm")
    scorer, frames = keywords.scorer, data.patterns.frames.frames[:37]
    z = frames @ scorer.projection[:, :-1].T + scorer.projection[:, -1]
    densities = norm.logpdf(z[:, None, None], scorer.means, np.exp(scorer.log_deviations))
    own = (densities.sum(axis=-1) + scorer.log_weights).max(axis=1) + 3 * np.log(2 * np.pi)
    leads = own.T - (np.c_[z, z**2, np.ones(37)] @ scorer.background.T).max(axis=1)
    expected = leads / (1 + np.abs(leads) / scorer.limit)
    np.testing.assert_allclose(scorer.scores(frames)[:, :37], expected, atol=1e-3)


def test_a_networks_kernels_match_its_matrix_products():
    keywords, data = fitted("neural")
    scorer, frames = keywords.scorer, data.patterns.frames.frames[:37]
    expected = scorer.differentiate(frames, slice(scorer.states))[0]
    np.testing.assert_allclose(scorer.scores(frames)[:, :37], expected, atol=1e-4)


def test_an_alignment_visits_each_state_in_order():
    scores = np.eye(3, dtype="f4")[[2, 0, 0, 1, 2, 2, 0]] * 2 - 1
    keywords = Keywords(Given(3), np.array([0, 3]), np.array([0]), np.tile([0, 0.1, 0], (3, 1)))
    frames, states = keywords.align(Sequences.of([scores, scores[:2]]), 0)
    assert states.tolist() == [0, 0, 1, 2, 2]
    np.testing.assert_array_equal(frames, scores[1:6])


def test_templates_score_cosines():
    keywords, data = fitted("dtw")
    scorer, frames = keywords.scorer, data.patterns.frames.frames[:37]
    z = frames @ scorer.projection[:, :-1].T + scorer.projection[:, -1]
    expected = scorer.frames @ (z / np.linalg.norm(z, axis=1, keepdims=True)).T
    np.testing.assert_allclose(scorer.scores(frames)[:, :37], expected, atol=1e-5)


@pytest.mark.parametrize("kind", WORD_KINDS)
@pytest.mark.parametrize("xi", [3.0, np.inf])
def test_the_gradient_of_the_loss_matches_finite_differences(kind, xi):
    keywords, data = fitted(kind)
    assert_gradient(BlockSpotter(keywords, np.zeros(2), xi), data)


def test_a_block_scores_the_same_alone_as_among_others():
    keywords, data = fitted("hmm")
    model = BlockSpotter(keywords, np.zeros(2), 5.0)
    alone = [model.scores(data.patterns[n : n + 1])[0] for n in range(6)]
    np.testing.assert_allclose(alone, model.scores(data.patterns)[:6], atol=1e-5)


@pytest.mark.parametrize("kind", WORD_KINDS)
def test_the_shared_trainer_moves_models_and_thresholds_to_fewer_errors(kind):
    keywords, data = fitted(kind)
    scores = BlockSpotter(keywords, np.zeros(2), 50.0).scores(data.patterns)[:, 1]
    start = BlockSpotter(keywords, np.full(2, np.median(scores[data.targets == 1])), 50.0)
    model, curves = train(start, data, MSPE(), Descent(epochs=8, batch=16))
    assert curves.training_errors[-1] < curves.training_errors[0] / 2
    assert all((model.parameters()[name] != old).any() for name, old in start.parameters().items())


def test_live_features_match_plain_numpy_and_ignore_the_level():
    front_end = SlidingCepstra(cepstra=0, past_ms=100, ahead_ms=30)
    bands = front_end.log_bands(say("SEVEN", 0))
    lags = np.arange(len(bands))[:, None] - np.arange(len(bands))
    faded = bands.max(axis=1) - 0.2 * NATS_A_DECIBEL * np.maximum(lags, 0)
    peaks = np.where((lags <= 10) & (lags >= -3), faded, -np.inf).max(axis=1, keepdims=True)
    expected = np.maximum(bands - peaks + front_end.range_db * NATS_A_DECIBEL, 0)
    np.testing.assert_allclose(front_end.from_bands(bands)[:, :26], expected, atol=1e-4)
    loud, quiet = (SlidingCepstra().from_bands(bands - drop) for drop in (0, 7))
    np.testing.assert_allclose(loud, quiet, atol=1e-3)


def test_centring_takes_away_the_mean_of_recent_speech():
    plain = SlidingCepstra(past_ms=100, ahead_ms=0)
    bands = plain.log_bands(say("SEVEN", 0))
    lags, own = np.arange(len(bands))[:, None] - np.arange(len(bands)), bands.max(axis=1)
    recent = (lags >= 0) & (lags <= 10)
    peaks = np.where(recent, own - 0.2 * NATS_A_DECIBEL * lags, -np.inf).max(axis=1)
    weights = recent * (1 + (own - peaks) / (30 * NATS_A_DECIBEL)).clip(0, 1)
    expected = plain.from_bands(bands)
    expected[:, 1:13] -= weights @ expected[:, 1:13] / (weights.sum(axis=1, keepdims=True) + 35)
    np.testing.assert_allclose(plain.replace(centred=True).from_bands(bands), expected, atol=1e-4)
