import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM, GaussianHMM
from scipy.special import logsumexp
from scipy.stats import norm

from speechmce import SpeechMCEError
from speechmce.mce import Descent, Examples, train
from speechmce.models import HMMSettings, fit_hmm
from speechmce.models.hmm_training import baum_welch
from speechmce.models.hmmlearn_bridge import from_hmmlearn, to_hmmlearn
from tests.support import tracks

TOKENS, TARGETS = tracks()


def peer_scores(peers, tokens, method=lambda peer, token: peer.score(token)):
    return [[method(peer, token.astype(float)) for peer in peers] for token in tokens]


def fitted(peer, offset=0):
    return peer.fit(TOKENS.stacked().astype(float) + offset, TOKENS.lengths)


@pytest.mark.parametrize("xi", [0.3, 1, 5, math.inf])
def test_scores_match_enumeration_of_paths(xi):
    model = fit_hmm(TOKENS, TARGETS, HMMSettings(states=3, xi=xi))
    token = next(iter(TOKENS))[:5]
    densities = norm.logpdf(token[:, None, None], model.means, np.sqrt(model.variances)).sum(axis=3)
    emissions = logsumexp(densities + model.log_weights, axis=2)
    np.testing.assert_allclose(model.log_densities(token), emissions, rtol=1e-5)
    paths = []
    for jumps in itertools.product([0, 1], repeat=4):
        states = np.cumsum([0, *jumps])
        if states[-1] < 3:
            moves = model.log_transitions[states[:-1], jumps].sum()
            paths.append(emissions[range(5), states].sum() + moves + model.log_exits[states[-1]])
    expected = max(paths) if xi == math.inf else logsumexp(xi * np.array(paths)) / xi
    assert model.log_likelihoods([token])[0, 0] == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize(("gaussians", "kind"), [(1, GaussianHMM), (3, GMMHMM)])
def test_our_models_score_the_same_in_hmmlearn_and_back(gaussians, kind, background):
    settings = HMMSettings(states=7, gaussians=gaussians, background=background, xi=1)
    model = fit_hmm(TOKENS, TARGETS, settings)
    peers, ours = to_hmmlearn(model), model.log_likelihoods(TOKENS[:9])
    assert all(isinstance(peer, kind) for peer in peers)
    np.testing.assert_allclose(ours, peer_scores(peers, TOKENS[:9]), rtol=1e-5)
    np.testing.assert_allclose(ours, from_hmmlearn(peers).log_likelihoods(TOKENS[:9]), rtol=1e-5)
    viterbi = peer_scores(peers, TOKENS[:9], lambda peer, token: peer.decode(token)[0])
    np.testing.assert_allclose(
        replace(model, xi=math.inf).log_likelihoods(TOKENS[:9]), viterbi, 1e-5
    )


@pytest.mark.parametrize("offset", [0, 1000])
def test_hmmlearn_models_of_any_topology_come_in_refine_and_go_back(offset):
    peers = [
        fitted(GaussianHMM(19, "diag", n_iter=2, random_state=0), offset),
        fitted(GaussianHMM(2, "spherical", n_iter=2, random_state=0), offset),
        fitted(GMMHMM(3, 2, n_iter=2, random_state=0), offset),
        fitted(GMMHMM(2, 3, covariance_type="spherical", n_iter=2, random_state=0), offset),
    ]
    tokens, model = [token + offset for token in TOKENS[:12]], from_hmmlearn(peers)
    np.testing.assert_allclose(model.log_likelihoods(tokens), peer_scores(peers, tokens), rtol=1e-5)
    refined, curves = train(model, Examples(tokens, TARGETS[:12]))
    assert curves.cost[-1] < curves.cost[0]
    with np.errstate(divide="ignore"):  # hmmlearn takes the log of the filler Gaussians' weight.
        back = peer_scores(to_hmmlearn(refined), tokens)
    np.testing.assert_allclose(refined.log_likelihoods(tokens), back, rtol=1e-5)


def test_full_covariances_are_refused():
    with pytest.raises(SpeechMCEError, match="diag"):
        from_hmmlearn([fitted(GaussianHMM(2, "full", n_iter=1))])


def test_baum_welch_matches_hmmlearn():
    model = fit_hmm(TOKENS, TARGETS, HMMSettings(states=3, gaussians=1, iterations=1, xi=1))
    ours = to_hmmlearn(baum_welch(model, TOKENS, TARGETS)[0])[1]
    own, peer = TOKENS[TARGETS == 1], to_hmmlearn(model)[1].set_params(n_iter=1, covars_prior=0)
    peer.fit(own.stacked().astype(float), own.lengths)
    for name in "means_", "covars_", "transmat_":
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), atol=2e-3)


@pytest.mark.parametrize("start", ["split", "kmeans"])
def test_baum_welch_raises_the_likelihood(start):
    model = fit_hmm(TOKENS, TARGETS, HMMSettings(4, 3, start=start, iterations=0, xi=1))
    assert model.means.shape == (12, 3, 5)
    history = []
    for _ in range(6):
        model, likelihood = baum_welch(model, TOKENS, TARGETS)
        history.append(likelihood)
    assert (np.diff(history) > 0).all()


@pytest.mark.parametrize("gaussians", [1, 2])
def test_hmmlearn_trains_as_good_a_baseline(gaussians):
    settings = HMMSettings(states=4, gaussians=gaussians, start="kmeans")
    ours, theirs = (
        fit_hmm(TOKENS, TARGETS, settings.replace(trainer=name)).scores(TOKENS)[range(60), TARGETS]
        for name in ("speechmce", "hmmlearn")
    )
    assert theirs.mean() == pytest.approx(ours.mean(), abs=0.05)


STARVED = {
    "fewer frames than states": [np.full((1, 2), k, float) for k in range(3)],
    "constant tokens": [np.full((30, 2), k, float) for k in range(3)],
    "identical classes": [np.zeros((12, 2))] * 3,
    "an outlier": [np.r_[np.full((12, 2), k), [[1e6, 0]]] for k in range(3)],
}


@pytest.mark.parametrize("tokens", STARVED.values(), ids=STARVED)
@pytest.mark.parametrize(
    "changes", [{}, {"start": "kmeans"}, {"background": True, "xi": 1}, {"trainer": "hmmlearn"}]
)
def test_starved_states_and_collapsed_variances_stay_finite(tokens, changes):
    model = fit_hmm(tokens, np.arange(3), HMMSettings(states=8, gaussians=4, **changes))
    model, _ = train(model, Examples(tokens, np.arange(3)), descent=Descent(step=10))
    assert np.isfinite(model.validated().scores([*tokens, np.ones((2, 2))])).all()


@pytest.mark.parametrize(
    "damage",
    [
        {"ties": np.arange(1, 10)},
        {"bounds": np.array([0, 3, 6, 99])},
        {"jumps": np.array([0, 500])},
        {"log_exits": np.zeros(2)},
        {"means": np.full((9, 2, 5), np.nan)},
    ],
)
def test_shapes_that_a_kernel_would_overrun_are_refused(damage):
    with pytest.raises(SpeechMCEError, match="not valid"):
        replace(fit_hmm(TOKENS, TARGETS, HMMSettings(states=3)), **damage).validated()
