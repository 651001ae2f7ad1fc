import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmce import SpeechMCEError
from speechmce.mce import Examples, train
from speechmce.models import DTW, DTWSettings, fit_dtw
from speechmce.models.hybrid import hybrid_inputs, summing_perceptron
from tests.support import tracks


def weighted_model(random, lengths, dimensions):
    templates = [random.normal(size=(length, dimensions)) for length in lengths]
    model = DTW.from_templates(templates, np.arange(len(lengths)))
    return model.with_parameters(model.parameters() | {"log_weights": random.random(sum(lengths))})


def cell_costs(model, token):
    costs = model.weights * ((token[:, None] - model.frames) ** 2).sum(axis=2)
    return np.split(costs, model.lengths.cumsum()[:-1], axis=1)


def least_distortion(costs):
    total = np.full(np.add(costs.shape, 1), np.inf)
    total[0, 0] = 0
    for t, f in np.ndindex(costs.shape):
        total[t + 1, f + 1] = costs[t, f] + min(total[t, f], total[t, f + 1], total[t + 1, f])
    return total[-1, -1]


def every_distortion(costs):
    if costs.size <= 1:
        return costs.ravel()
    rests = costs[1:, 1:], costs[1:], costs[:, 1:]
    return costs[0, 0] + np.concatenate([every_distortion(rest) for rest in rests])


@given(
    st.lists(st.integers(1, 20), min_size=1, max_size=20), st.integers(1, 40), st.integers(1, 20)
)
def test_best_path_matches_plain_numpy(lengths, length, dimensions):
    random = np.random.default_rng(length)
    model = weighted_model(random, lengths, dimensions)
    tokens = [random.normal(size=(frames, dimensions)) for frames in (length, 3)]
    expected = [[least_distortion(costs) for costs in cell_costs(model, token)] for token in tokens]
    np.testing.assert_allclose(model.distortions(tokens), expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("xi", [0.5, 1, 2, 8, 32, 128, 1000])
def test_all_paths_match_enumeration(xi):
    random = np.random.default_rng(0)
    model, token = replace(weighted_model(random, [1, 4, 6], 3), xi=xi), random.normal(size=(6, 3))
    paths = [every_distortion(costs) for costs in cell_costs(model, token)]
    assert [len(each) for each in paths] == [1, 231, 1683]  # Delannoy's numbers.
    expected = [d.min() * np.mean((d / d.min()) ** -xi) ** (-1 / xi) for d in paths]
    np.testing.assert_allclose(model.distortions([token])[0], expected, rtol=1e-4)


@pytest.mark.parametrize("length", [1, 2, 5, 9])
def test_the_reviews_steps_match_one_frame_to_each_template_frame(length):
    random = np.random.default_rng(length)
    model = replace(weighted_model(random, [2, 3, 5], 3), steps="asymmetric")
    token, expected = random.normal(size=(length, 3)), []
    for costs in cell_costs(model, token):
        width = costs.shape[1]
        steps = range(1 + max(2, math.ceil((length - 1) / (width - 1))))
        paths = [np.cumsum([0, *own]) for own in itertools.product(steps, repeat=width - 1)]
        expected.append(min(costs[p, range(width)].mean() for p in paths if p[-1] == length - 1))
    np.testing.assert_allclose(-model.scores([token])[0], expected, rtol=1e-5)


@pytest.mark.parametrize("xi", [4, math.inf])
def test_a_token_equal_to_a_template_trains_finitely(xi):
    tokens, targets = tracks(6)
    model = fit_dtw(tokens, targets, DTWSettings(templates=5, start="select", zeta=2, xi=xi))
    assert len(model.lengths) == 6
    assert np.isfinite(train(model, Examples(tokens, targets))[0].scores(tokens)).all()


@pytest.mark.parametrize(("zeta", "expected"), [(1, 1.6), (math.inf, 1)])
def test_templates_combine_by_their_power_mean(zeta, expected):
    model = DTW.from_templates(np.array([1.0, 2, 3]).reshape(3, 1, 1), [0, 0, 1])
    np.testing.assert_allclose(replace(model, zeta=zeta).scores([[[0.0]]]), [[-expected, -9]])


def test_selection_keeps_real_tokens_and_clustering_fits_better():
    tokens, targets = tracks()
    selected = fit_dtw(tokens, targets, DTWSettings(start="select"))
    first = selected.frames[: selected.lengths[0]]
    assert any(np.array_equal(first, token) for token in tokens[targets == 0])
    own = np.arange(len(targets)), targets
    assert fit_dtw(tokens, targets).scores(tokens)[own].mean() > selected.scores(tokens)[own].mean()


@pytest.mark.parametrize(
    ("trained", "moved"),
    [("templates", [True, False]), ("weights", [False, True]), ("both", [True, True])],
)
def test_gpd_moves_only_what_is_asked(trained, moved):
    tokens, targets = tracks(apart=0.2)
    before = fit_dtw(tokens, targets, DTWSettings(trained=trained))
    after, _ = train(before, Examples(tokens, targets))
    pairs = zip(before.parameters().values(), after.parameters().values(), strict=True)
    assert [not np.allclose(*pair) for pair in pairs] == moved
    assert after.weights[: after.lengths[0]].mean() == pytest.approx(1)


def test_shapes_that_a_kernel_would_overrun_are_refused():
    model = fit_dtw(*tracks())
    with pytest.raises(SpeechMCEError, match="4 dimensions"):
        model.scores([np.zeros((3, 4))])
    with pytest.raises(SpeechMCEError, match="at least one frame"):
        model.scores([np.zeros((0, 5))])
    with pytest.raises(SpeechMCEError, match="divide the frames"):
        replace(model, lengths=model.lengths + 1).validated()


@pytest.mark.parametrize("zeta", [3, np.inf])
def test_the_hybrid_starts_as_dtw_itself(zeta):
    tokens, targets = tracks(apart=0.2)
    model = fit_dtw(tokens, targets, DTWSettings(templates=2, start="select", zeta=zeta))
    sequences, scores = model.distortion_sequences(tokens, 4), model.scores(tokens)
    np.testing.assert_allclose(sequences.sum(axis=2), -scores, 1e-4, 1e-5)
    assert (sequences > 0).mean() > 0.9
    decisions = summing_perceptron(3).scores(hybrid_inputs(model, tokens)).argmax(axis=1)
    np.testing.assert_array_equal(decisions, scores.argmax(axis=1))
