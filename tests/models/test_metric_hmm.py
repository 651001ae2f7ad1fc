from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from speechmce.models import HMMSettings, fit_hmm
from speechmce.models.metric_hmm import MetricHMM
from speechmce.models.rotations import Rotations
from tests.support import tracks


@pytest.mark.parametrize("metric", ["shared", "state"])
def test_with_no_turn_it_is_the_diagonal_hmm(metric):
    tokens, targets = tracks(70)
    hmm = fit_hmm(tokens, targets, HMMSettings(states=4, background=True))
    weights = np.random.default_rng(0).normal(size=(70, 3))
    full = MetricHMM.from_hmm(hmm, metric, 1)
    np.testing.assert_allclose(full.scores(tokens), hmm.scores(tokens), 1e-4)
    ours, theirs = (model.differentiate(tokens)[1](weights) for model in (full, hmm))
    for name, slopes in theirs.items():
        np.testing.assert_allclose(ours[name], slopes, atol=2e-3, err_msg=name)


def test_a_state_is_a_gaussian_of_full_covariance():
    tokens, targets = tracks()
    model = MetricHMM.from_hmm(fit_hmm(tokens, targets, HMMSettings(2, 1)), "state", 1)
    model = replace(model, angles=np.random.default_rng(0).normal(size=model.angles.shape))
    axes, token = Rotations(model.angles).apply(np.eye(5)).mT, next(iter(tokens))
    for state, densities in enumerate(model.log_densities(token).T):
        covariance = axes[state] * model.variances[state] @ axes[state].T
        expected = multivariate_normal(model.means[state, 0], covariance).logpdf(token)
        np.testing.assert_allclose(densities, expected, 1e-4)
