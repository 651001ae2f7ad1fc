import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from speechmce.mce import CrossEntropy, Descent, Examples, Perceptron, SquaredError, train
from speechmce.models import NetworkSettings, fit_lvq, fit_network
from tests.patterns.support import clouds

PATTERNS, TARGETS = clouds(apart=0.4)
DATA = Examples(PATTERNS, TARGETS)


@pytest.mark.parametrize(
    "loss", [SquaredError(), SquaredError(False), CrossEntropy(), Perceptron()]
)
def test_derivatives_match_finite_differences(loss):
    scores, nudge = np.random.default_rng(0).normal(size=(2, 300, 3))
    above, below = (loss(scores + step * nudge, TARGETS)[0] for step in (1e-6, -1e-6))
    slopes = loss(scores, TARGETS)[1]
    np.testing.assert_allclose((above - below) / 2e-6, np.vecdot(slopes, nudge), atol=1e-6)


def linear_scores(criterion):
    start = fit_network(PATTERNS, TARGETS, NetworkSettings(()))
    return train(start, DATA, criterion, Descent(400, 0, 0.05, adaptive=True))[0].scores(PATTERNS)


def test_descent_reaches_the_least_squares_solution():
    expected = LinearRegression().fit(PATTERNS, 2 * np.eye(3)[TARGETS] - 1).predict(PATTERNS)
    np.testing.assert_allclose(linear_scores(SquaredError(False)), expected, atol=0.01)


def test_descent_reaches_logistic_regression():
    expected = (
        LogisticRegression(C=1e6, tol=1e-8).fit(PATTERNS, TARGETS).decision_function(PATTERNS)
    )
    np.testing.assert_allclose(
        np.diff(linear_scores(CrossEntropy())), np.diff(expected), 0.01, 0.01
    )


def test_a_pull_keeps_parameters_near_their_start():
    start = fit_lvq(PATTERNS, TARGETS)
    free, pulled = (train(start, DATA, descent=Descent(pull=pull))[0] for pull in (0, 5))
    drifts = [np.linalg.norm(model.templates - start.templates) for model in (free, pulled)]
    assert 0 < drifts[1] < drifts[0] / 3
