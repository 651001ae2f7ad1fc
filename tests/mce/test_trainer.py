from dataclasses import dataclass, replace

import numpy as np
import pytest

from speechmce import SpeechMCEError
from speechmce.mce import Descent, Examples, train


@dataclass(frozen=True)
class Linear:
    """All that a model needs in order to be trained."""

    matrix: np.ndarray

    def scores(self, patterns):
        return patterns @ self.matrix

    def differentiate(self, patterns):
        return self.scores(patterns), lambda weights: {"matrix": patterns.T @ weights}

    def parameters(self):
        return {"matrix": self.matrix}

    def with_parameters(self, parameters):
        return replace(self, **parameters)

    def learning_matrix(self):
        return {"matrix": 1.0}


TARGETS = np.arange(300) % 3
DATA = Examples(4 * np.eye(3)[TARGETS] + np.random.default_rng(0).normal(size=(300, 3)), TARGETS)
POOR = Linear(np.eye(3) + 0.8 * np.roll(np.eye(3), 1, axis=0))


def errors(model, data=DATA):
    return np.count_nonzero(model.scores(data.patterns).argmax(axis=1) != data.targets)


@pytest.mark.parametrize(
    "descent",
    [
        Descent(),
        Descent(batch=1, epochs=2, schedule="inverse"),
        Descent(batch=0, epochs=30, schedule="constant"),
    ],
)
def test_every_kind_of_descent_removes_errors(descent):
    model, curves = train(POOR, DATA, descent=descent)
    assert errors(model) < errors(POOR) / 3
    assert curves.training_errors[0] == errors(POOR) / len(DATA)
    assert len(curves.cost) == descent.epochs + 1
    assert curves.cost[-1] < curves.cost[0]


def test_a_step_that_overshoots_is_halved(monkeypatch):
    noisy = Examples(DATA.patterns + np.random.default_rng(1).normal(0, 2, (300, 3)), TARGETS)

    def worst_rise():
        cost = train(Linear(np.eye(3)), noisy, descent=Descent(step=100))[1].cost
        return max(cost) / cost[0]

    assert worst_rise() <= 1.1
    monkeypatch.setattr("speechmce.mce.trainer._OVERSHOOT", np.inf)
    assert worst_rise() > 1.1


def test_batch_descent_lowers_the_cost_at_every_step():
    _, curves = train(POOR, DATA, descent=Descent(batch=0, schedule="constant"))
    assert (np.diff(curves.cost[1:]) < 0).all()


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_step_scales_itself_to_the_data(scale):
    scaled = Examples(scale * DATA.patterns, TARGETS)
    np.testing.assert_allclose(
        train(POOR, scaled)[0].matrix, train(POOR, DATA)[0].matrix, atol=1e-6
    )


def test_validation_keeps_the_start_when_training_only_harms():
    misleading = Examples(DATA.patterns, (TARGETS - 1) % 3)
    model, curves = train(POOR, misleading, descent=Descent(epochs=20, patience=2), validation=DATA)
    assert model is POOR
    assert (curves.chosen, len(curves.validation_errors)) == (0, 3)


def test_stop_after_repeats_the_start_of_the_schedule():
    assert train(POOR, DATA, stop_after=2)[1].cost == train(POOR, DATA)[1].cost[:3]


def test_seed_decides_the_model():
    first, again, other = (train(POOR, DATA, seed=seed)[0].matrix for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_targets_out_of_range_are_refused():
    with pytest.raises(SpeechMCEError, match="0 to 2"):
        train(POOR, Examples(DATA.patterns, TARGETS + 1))
