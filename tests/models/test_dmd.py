from dataclasses import replace
from functools import reduce
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from speechmce.mce import MCE, Descent, Examples, train
from speechmce.mce.criterion import MCELoss
from speechmce.mce.trainer import run_epoch
from speechmce.models import DMDSettings, fit_dmd
from speechmce.models.dmd_training import MAHALANOBIS
from tests.patterns.support import clouds

SIZE = 5
PAIRS = list(combinations(range(SIZE), 2))


def jacobi(p, q, angle, derivative=False):
    """U of eq. 8, or its derivative."""
    matrix = np.zeros((SIZE, SIZE)) if derivative else np.eye(SIZE)
    angle += derivative * np.pi / 2
    matrix[p, p] = matrix[q, q] = np.cos(angle)
    matrix[p, q], matrix[q, p] = np.sin(angle), -np.sin(angle)
    return matrix


def product(angles, differentiated=None):
    """W of eq. 19, or its derivative by one angle."""
    factors = (jacobi(*pair, angles[n], n == differentiated) for n, pair in enumerate(PAIRS))
    return reduce(np.matmul, factors)


@pytest.fixture
def turned():
    model = fit_dmd(*clouds(dimensions=SIZE), MAHALANOBIS)
    return replace(model, angles=np.random.default_rng(0).uniform(-4, 4, model.angles.shape))


def paper_changes(model, x, k, epsilon, eta, beta):
    """Eq. 10 to 17 for one sample of class k."""
    W, phi = [product(angles) for angles in model.angles], model.axis_weights
    z = [basis.T @ x - p for basis, p in zip(model.bases, model.positions, strict=True)]
    g = np.array([np.sum((phi[s] * (W[s].T @ z[s])) ** 2) for s in range(3)])
    rivals = np.mean(np.delete(g, k) ** -eta) ** (-1 / eta)
    loss = 1 / (1 + np.exp(-beta * (g[k] - rivals)))
    rho = -((rivals / g) ** (eta + 1)) / 2
    rho[k] = 1
    changes = {"positions": [], "axis_weights": [], "angles": []}
    for s in range(3):
        gain, squared = 2 * epsilon * beta * loss * (1 - loss) * rho[s], np.diag(phi[s] ** 2)
        A = [product(model.angles[s], n) @ squared @ W[s].T for n in range(len(PAIRS))]
        changes["positions"].append(gain * W[s] @ squared @ W[s].T @ z[s])
        changes["axis_weights"].append(-gain * phi[s] * (W[s].T @ z[s]) ** 2)
        changes["angles"].append([-gain * z[s] @ one @ z[s] for one in A])
    return changes


@pytest.mark.parametrize("count", [1, 3, 40], ids=["online", "few", "more than the dimensions"])
def test_an_update_is_the_papers(turned, count):
    data = Examples(*clouds(count, dimensions=SIZE, seed=1))
    loss = MCELoss(MCE("power", eta=2, slope=0.05, margin=0), unit=1)
    moved, _, _ = run_epoch(turned, data, [np.arange(count)], loss, [0.3])
    samples = zip(data.patterns, data.targets, strict=True)
    changes = [paper_changes(turned, x, k, 0.3, 2, 0.05) for x, k in samples]
    for name in changes[0]:
        expected = np.sum([change[name] for change in changes], axis=0)
        assert np.abs(expected).max() > 1e-4
        np.testing.assert_allclose(getattr(moved, name) - getattr(turned, name), expected, 0, 1e-10)
    assert not moved.offsets.any()


def test_scores_are_eq_5(turned):
    axes = turned.bases @ np.array([product(angles) for angles in turned.angles])
    np.testing.assert_allclose(turned.axes, axes, atol=1e-12)
    for patterns in clouds(2, dimensions=SIZE)[0], clouds(9000, dimensions=SIZE)[0]:
        offsets = patterns[:, None] - turned.references
        distances = np.einsum("nkd,kde,nke->nk", offsets, turned.metrics, offsets)
        np.testing.assert_allclose(-turned.scores(patterns), distances)


def test_axes_stay_orthonormal():
    patterns, targets = clouds(dimensions=20)
    start = fit_dmd(patterns, targets, MAHALANOBIS)
    model, _ = train(start, Examples(patterns, targets), descent=Descent(5, 4, 1.0))
    assert np.abs(model.axes - start.axes).max() > 0.05
    np.testing.assert_allclose(model.axes.mT @ model.axes, [np.eye(20)] * 3, atol=1e-12)


def test_the_plain_start_is_the_mahalanobis_distance():
    patterns, targets = clouds()
    scores = fit_dmd(patterns, targets, MAHALANOBIS).scores(patterns)
    for k in range(3):
        own = patterns[targets == k]
        inverse = np.linalg.inv(np.cov(own.T, bias=True))
        distances = cdist(patterns, [own.mean(axis=0)], "mahalanobis", VI=inverse)[:, 0]
        np.testing.assert_allclose(-scores[:, k], distances**2)


def test_offsets_make_the_start_a_bayes_classifier():
    patterns, targets = clouds(100)
    scores = fit_dmd(patterns, targets, DMDSettings(pooling=0, ridge=0)).scores(patterns)
    for k in range(3):
        own = patterns[targets == k]
        gaussian = multivariate_normal(own.mean(axis=0), np.cov(own.T, bias=True))
        scores[:, k] -= 2 * (gaussian.logpdf(patterns) + np.log(len(own)))
    assert np.ptp(scores) < 1e-9


def test_a_shared_metric_stays_shared():
    patterns, targets = clouds()
    start = fit_dmd(patterns, targets, DMDSettings(shared=True))
    model, _ = train(start, Examples(patterns, targets))
    assert model.metrics.shape == (1, 6, 6)
    assert not np.allclose(model.metrics, start.metrics)
