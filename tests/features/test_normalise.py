import numpy as np

from speechmce.features import FrontEnd, Moments, normalise
from speechmce.sequences import Sequences

TOKENS = [np.random.default_rng(i).normal(10 * i, 1 + i, (200 + i, 3)) for i in range(4)]


def standard(frames):
    return (frames - frames.mean(axis=0)) / frames.std(axis=0)


def test_by_utterance():
    for ours, token in zip(normalise(TOKENS, FrontEnd(normalise="utterance")), TOKENS, strict=True):
        np.testing.assert_allclose(ours, standard(token), atol=1e-5)


def test_mean_alone():
    ours, *_ = normalise(TOKENS[1:], FrontEnd(normalise="utterance", normalise_variance=False))
    np.testing.assert_allclose(ours, TOKENS[1] - TOKENS[1].mean(axis=0), atol=1e-5)


def test_by_speaker_keeps_unknown_speakers_apart():
    a, unknown, b, other = normalise(TOKENS, FrontEnd(normalise="speaker"), ["a", None, "a", None])
    np.testing.assert_allclose(np.vstack([a, b]), standard(np.vstack(TOKENS[::2])), atol=1e-5)
    np.testing.assert_allclose(unknown, standard(TOKENS[1]), atol=1e-5)
    np.testing.assert_allclose(other, standard(TOKENS[3]), atol=1e-5)


def test_global_uses_the_training_moments():
    prior = Moments.of(Sequences.of(TOKENS))
    ours, *_ = normalise(TOKENS[:1], FrontEnd(normalise="global"), prior=prior)
    np.testing.assert_allclose(ours, standard(np.vstack(TOKENS))[:200], atol=1e-5)


def test_a_speaker_with_one_frame_leans_on_the_prior():
    prior = Moments(np.zeros(1), np.ones(1))
    (ours,) = normalise([np.ones((1, 1))], FrontEnd(normalise="speaker"), ["a"], prior)
    assert 0.95 < ours.item() < 1


def test_causal_uses_only_the_past():
    front_end, token = FrontEnd(normalise="causal"), TOKENS[2]
    (ours,) = normalise([token], front_end)
    expected = [standard(token[: t + 1])[t] for t in range(1, len(token))]
    np.testing.assert_allclose(ours[1:], expected, atol=1e-3)


def test_causal_follows_a_change_of_channel():
    token = np.random.default_rng(0).normal(size=(4000, 2))
    token[1000:] += 5
    (ours,) = normalise([token], FrontEnd(normalise="causal"))
    assert np.abs(ours[-500:].mean(axis=0)).max() < 0.2
