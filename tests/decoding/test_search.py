"""The search against enumeration: every string, spelling, pause and placing of the states."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from speechmce.decoding import search
from speechmce.decoding.graphs import GraphBuilder, language_graph, transcript_graph
from speechmce.decoding.vocabulary import SILENCE_NAME, Vocabulary
from speechmce.io.arpa import END, START, LanguageModel
from speechmce.kernels.search import FIRST, LAST, SILENCE, STATES, relative_scores

LEXICON = {"a": [("x",)], "b": [("y",), ("x", "y")], "c": [("y", "x")]}
VOCABULARY = Vocabulary(LEXICON, [SILENCE_NAME, "x", "y"])
FRAMES, WEIGHT, PENALTY = 13, 1.5, 0.7
LOOP = LanguageModel.word_loop(LEXICON)
BIGRAM = LanguageModel(
    {"a": -1.0, "b": -2.0, "c": -1.5, END: -1.2},
    {START: -0.4, "a": -0.9, "c": -0.3},
    {START: {"b": -0.1}, "a": {"a": -0.2, END: -0.6}, "b": {"c": -0.5}},
)
# Some of its bigrams score less than backing off would.
KATZ = BIGRAM._replace(
    bigrams={
        START: {"a": -6.0},
        "a": {"b": -7.0, END: -5.0, "c": -0.1},
        "b": {"c": -8.0, "a": -4.0},
    }
)


def problem(seed, frames=FRAMES):
    random = np.random.default_rng(seed)
    states = STATES * len(VOCABULARY.units)
    transitions = np.log(random.dirichlet([2, 2], states))
    return transitions, random.normal(0, 2, (frames, states)).astype(np.float32)


def scored(transitions, densities):
    model = SimpleNamespace(log_transitions=transitions, log_densities=lambda frames: frames)
    return search.Scored(model, densities)


def unit_strings(words):
    """Each way to say `words` that fits in the frames, with any silences between."""
    for spelled in itertools.product(*map(VOCABULARY.pronunciations, words)):
        room = FRAMES // STATES - sum(map(len, spelled))
        for pauses in itertools.product(range(room + 1), repeat=len(words) + 1):
            units = [[SILENCE] * n + word for n, word in zip(pauses, [*spelled, []], strict=True)]
            if sum(pauses) <= room and any(units):
                yield list(itertools.chain(*units))


def placings(units, transitions, densities):
    """The score and the units' bounds for each division of the frames among the states."""
    states = [STATES * unit + step for unit in units for step in range(STATES)]
    # Leaving a unit is free.
    moves = sum(transitions[state, 1] for state in states if state % STATES < STATES - 1)
    sums = np.vstack([0 * densities[0], densities.cumsum(axis=0, dtype=float)]).tolist()
    stays = transitions[:, 0].tolist()
    for cuts in itertools.combinations(range(1, FRAMES), len(states) - 1):
        edges = 0, *cuts, FRAMES
        spans = zip(states, edges, edges[1:], strict=False)
        score = sum(sums[b][s] - sums[a][s] + (b - a - 1) * stays[s] for s, a, b in spans)
        yield score + moves, units, list(edges[::STATES])


def best_by_enumeration(words, *problem):
    found = (one for units in unit_strings(words) for one in placings(units, *problem))
    return max(found, default=(-math.inf, [], []))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("words", [["b"], ["a", "b"], ["b", "b", "a"]])
def test_alignment_finds_the_best_of_all_paths(seed, words):
    transitions, densities = problem(seed)
    graph = transcript_graph(words, VOCABULARY)
    (path,) = search.search(graph, transitions, [densities], 1, math.inf)
    score, units, bounds = best_by_enumeration(words, transitions, densities)
    assert path.score == pytest.approx(score, abs=1e-4)
    assert (path.words, path.units.tolist(), path.bounds.tolist()) == (words, units, bounds)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("language", [LOOP, BIGRAM, KATZ])
def test_n_best_are_the_best_of_all_strings(seed, language):
    transitions, densities = problem(seed)
    scores = {
        words: best_by_enumeration(words, transitions, densities)[0]
        + WEIGHT * language.log_probability(words)
        - PENALTY * len(words)
        for length in range(FRAMES // STATES + 1)
        for words in itertools.product(LEXICON, repeat=length)
    }
    ranked = sorted(scores.values(), reverse=True)
    graph = language_graph(language, VOCABULARY, WEIGHT, PENALTY)
    for count in 1, 2, 12:
        paths = search.search(graph, transitions, [densities], count, math.inf)
        # Strings that sound alike may tie, so scores are compared and not the order.
        assert [path.score for path in paths] == pytest.approx(ranked[:count], abs=1e-4)
        assert [scores[tuple(p.words)] for p in paths] == pytest.approx(ranked[:count], abs=1e-4)
        assert len({tuple(path.words) for path in paths}) == count


@pytest.mark.parametrize("count", [1, 3])
def test_blocks_and_a_full_trail_change_nothing(count, monkeypatch):
    transitions, densities = problem(0, 500)
    graph = language_graph(BIGRAM, VOCABULARY, WEIGHT, PENALTY)
    monkeypatch.setattr(search, "_FIRST_TRAIL", 1 << 16)
    whole = search.search(graph, transitions, [densities], count, 30.0)
    monkeypatch.setattr(search, "_FIRST_TRAIL", 4)
    pieces = search.search(graph, transitions, np.array_split(densities, 7), count, 30.0)
    assert len(whole) == count
    for one, other in zip(whole, pieces, strict=True):
        assert (one.score, one.spans) == (other.score, other.spans)
        assert one.bounds.tolist() == other.bounds.tolist()


@pytest.mark.parametrize("units", [1, 3, 8, 17])
@pytest.mark.parametrize("width", [1.0, 8.0, math.inf])
def test_the_phone_loop_finds_what_the_search_of_its_graph_does(units, width, monkeypatch):
    monkeypatch.setattr(search, "_BLOCK", 32)
    monkeypatch.setattr(search, "_MOST_HELD", 2000)
    monkeypatch.setattr(search, "_WIDENINGS", (1, 4, math.inf))
    random, states = np.random.default_rng(units), STATES * (units + 1)
    transitions = np.log(random.dirichlet([2, 2], states))
    loop = scored(transitions, random.normal(0, 2, (100, states)).astype(np.float32))
    builder = GraphBuilder()
    builder.arc(FIRST, junction := builder.node())
    builder.arc(junction, LAST)
    for first in builder.word(0, [[unit] for unit in range(units)], junction):
        builder.arc(junction, first)
    (path,) = loop.best_paths(search.Graph(builder.network(), [""]), 1, width)
    bounds, totals = loop.best_loop(units, width)
    assert (bounds, totals.tolist()) == (path.bounds.tolist(), pytest.approx(path.totals))


def test_relative_scores_put_the_best_state_at_zero_and_the_mean_at_the_spread():
    densities, scores = problem(0)[1], np.ones((FRAMES, 12), np.float32)
    relative_scores(densities[:, :7], 25.0, scores)
    below = densities[:, :7] - densities[:, :7].max(axis=1, keepdims=True)
    np.testing.assert_allclose(scores[:, :7], -25 * below / below.mean(axis=1)[:, None], 1e-5)
    assert (scores[:, 7:] == 1).all()


def test_a_beam_that_loses_every_path_is_widened():
    transitions, densities = problem(0)
    densities[:, STATES:] -= 3
    graph = transcript_graph(["c", "c"], VOCABULARY)
    assert not search.search(graph, transitions, [densities], 1, 5.0)
    assert scored(transitions, densities).best_paths(graph, 1, 5.0)[0].words == ["c", "c"]
    assert not scored(transitions, densities[:11]).best_paths(graph)
