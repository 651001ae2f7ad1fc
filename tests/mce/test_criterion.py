import math

import numpy as np
import pytest

from speechmce import SpeechMCEError
from speechmce.mce import MCE
from speechmce.mce.criterion import sigmoid_loss
from speechmce.mce.measures import misclassification

SCORES, FIRST = np.array([[2.0, 1.0, 4.0]]), np.array([0])


@pytest.mark.parametrize(
    ("scores", "eta", "form", "expected"),
    [
        (SCORES, 2, "power", -2 + math.sqrt((1 + 16) / 2)),
        (-SCORES, 2, "power", 2 - ((1 + 1 / 16) / 2) ** -0.5),
        (SCORES, 2, "exponential", -2 + math.log((math.e**2 + math.e**8) / 2) / 2),
        (SCORES, math.inf, "exponential", 2),
        (-SCORES, math.inf, "power", 1),
        (1e4 * SCORES, 1e4, "power", 2e4 - 4 * math.log(2)),
        (-1e4 * SCORES, 1e4, "exponential", 1e4),
    ],
)
def test_measures_by_hand(scores, eta, form, expected):
    assert misclassification(scores, FIRST, eta, form)[0] == pytest.approx(expected)


def test_power_measure_refuses_mixed_signs():
    with pytest.raises(SpeechMCEError, match="one sign"):
        misclassification(SCORES - 3, FIRST, 2, "power")


def test_sigmoid_is_a_half_at_the_margin_and_never_overflows():
    losses, slopes = sigmoid_loss(np.array([-1e9, -2, 1e9]), 3, 2)
    np.testing.assert_allclose([losses, slopes], [[0, 0.5, 1], [0, 0.75, 0]])


@pytest.mark.parametrize("eta", [0.5, 4, math.inf])
@pytest.mark.parametrize(("measure", "sign"), [("exponential", 1), ("power", 1), ("power", -1)])
def test_loss_derivatives_match_finite_differences(measure, sign, eta):
    scores, targets = sign * np.random.default_rng(0).uniform(1, 3, (8, 4)), np.arange(8) % 4
    loss = MCE(measure=measure, eta=eta).scaled_to(scores, targets)
    slopes = [
        (loss(scores + nudge, targets)[0] - loss(scores - nudge, targets)[0]) / 2e-6
        for nudge in 1e-6 * np.eye(4)
    ]
    np.testing.assert_allclose(loss(scores, targets)[1], np.transpose(slopes), atol=1e-7)


def test_loss_ignores_the_scale_of_the_scores():
    scores, targets = np.random.default_rng(0).normal(size=(8, 4)), np.arange(8) % 4
    small, large = (MCE().scaled_to(k * scores, targets)(k * scores, targets)[0] for k in (1, 1e6))
    np.testing.assert_allclose(small, large)
