from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import speechmce
from speechmce import Recognizer, SpeechMCEError
from speechmce.corpora import demo
from speechmce.kernels.prototypes import lvq3
from speechmce.models import PBMECSettings, fit_pbmec
from speechmce.words.pronunciations import pronunciations_of
from tests.support import tracks, write_words

WORDS = PBMECSettings((("a b",), ("c b", "d e f"), ("b",)), parts=2, stride=2, zeta=3)
DETECTORS = PBMECSettings((("a",), ("b",), ("c",)), parts=1, prototypes=4, window=1)


def plain_distances(model, token):
    places = np.clip(np.arange(len(token))[:, None] + model.offsets, 0, len(token) - 1)
    windows = token[places].reshape(len(token), -1)
    sums = [(cdist(windows, own) ** -model.zeta).sum(axis=1) for own in model.prototypes]
    return np.transpose(sums) ** (-1 / model.zeta)


def plain_warp(costs):
    @cache
    def total(t, p):
        if t < 0 or p < 0:
            return 0 if t == p else np.inf
        return costs[t, p] + min(total(t - 1, p - 1), total(t - 1, p), total(t, p - 1))

    return total(len(costs) - 1, costs.shape[1] - 1)


@pytest.mark.parametrize(("window", "stride"), [(1, 1), (3, 2), (4, 9)])
def test_scores_match_plain_numpy(window, stride):
    model = fit_pbmec(*tracks(), WORDS.replace(window=window, stride=stride))
    tokens, _ = tracks(70, lengths=(1, 20), seed=1)  # Some are shorter than a window or a string.
    distances = [plain_distances(model, token) for token in tokens]
    ours = model.frame_distances(tokens)[:, : len(model.prototypes)]
    np.testing.assert_allclose(ours, np.concatenate(distances), 1e-4)
    strings = np.split(model.strings, model.bounds[1:-1])
    for scores, own in zip(model.scores(tokens), distances, strict=True):
        a, b, other_b, c = (plain_warp(own[:, string]) / len(own) for string in strings)
        np.testing.assert_allclose(-scores, [a, min(b, other_b), c], 1e-4)


def test_words_share_their_phonemes_prototypes():
    model = fit_pbmec(*tracks(), WORDS)
    assert len(model.prototypes) == 6 * WORDS.parts
    only_third = np.tile([0.0, 0, 1], (60, 1))
    slopes = model.differentiate(tracks()[0])[1](only_third)["prototypes"]
    assert np.flatnonzero(slopes.any(axis=(1, 2))).tolist() == model.strings[2:4].tolist()


def test_a_detector_tolerates_any_shift():
    tokens, targets = tracks()
    model = fit_pbmec(tokens, targets, DETECTORS)
    shifted = [np.roll(token, 4, axis=0) for token in tokens]
    np.testing.assert_allclose(model.scores(shifted), model.scores(tokens), 1e-5)
    assert (model.scores(shifted).argmax(axis=1) == targets).mean() > 0.9


def test_lvq3_is_kohonens_rule():
    random = np.random.default_rng(0)
    start, windows = random.normal(size=(3, 2, 4)), random.normal(size=(80, 4)).astype("f4")
    phonemes, expected, cases = random.integers(3, size=80), start.reshape(6, 4).copy(), set()
    for n, (x, phoneme) in enumerate(zip(windows, phonemes, strict=True)):
        distances, rate = np.linalg.norm(expected - x, axis=1), 0.1 * (1 - n / 80)
        pair = distances.argsort()[:2]
        right, in_window = pair // 2 == phoneme, np.divide(*distances[pair]) > 0.7 / 1.3
        cases.add(right.sum())
        if right.all():
            expected[pair] += 0.2 * rate * (x - expected[pair])
        elif right.any() and in_window:
            expected[pair] += np.where(right, rate, -rate)[:, None] * (x - expected[pair])
    assert cases == {0, 1, 2}
    ours = lvq3(start, windows, phonemes, 0.1, 0.3, 0.2)
    np.testing.assert_allclose(ours.reshape(6, 4), expected, atol=1e-5)


@pytest.mark.parametrize(
    "damage",
    [{"strings": np.full(16, 12)}, {"owners": np.array([0, 2, 2, 2])}, {"bounds": np.arange(5)}],
)
def test_a_damaged_model_never_reaches_a_kernel(damage):
    model = fit_pbmec(*tracks(), WORDS).validated()
    with pytest.raises(SpeechMCEError, match="not valid"):
        replace(model, **damage).validated()


def test_labels_are_found_in_any_case_and_as_phrases():
    lexicon = {"GO": [("G", "OW")], "ON": [("AA", "N"), ("AO", "N")], "on": [("N",)]}
    assert pronunciations_of(["off", "go_ON", "go on", "go"], lexicon) == {
        "go": ("G OW",),
        "go on": ("G OW N",),
        "go_ON": ("G OW AA N", "G OW AO N"),
        "off": (),
    }


def test_training_with_a_lexicon(tmp_path):
    words, lexicon = ("B", "C", "SEVEN"), tmp_path / "words.dic"
    clips = write_words(tmp_path / "clips", range(4), words)
    lexicon.write_text("".join(f"{word.lower()} {demo.LEXICON[word]}\n" for word in words))
    speechmce.train(clips, model="pbmec", lexicon=lexicon).save(tmp_path / "a.model")
    recognizer = Recognizer.load(tmp_path / "a.model")
    assert len(recognizer.model.prototypes) == 3 * len({"B", "IY", "S", "EH", "V", "AH", "N"})
    assert recognizer.evaluate(write_words(tmp_path / "unseen", range(9, 15), words)).errors == 0
    for text, model, message in [
        ("B B IY\nC S IY", "pbmec", 'words.dic has no word "SEVEN"'),
        ("B B IY\nC B IY\nSEVEN S", "pbmec", '"B" and "C" have the same phones'),
        ("B B IY", "dtw", "only a new PBMEC model"),
    ]:
        lexicon.write_text(text)
        with pytest.raises(SpeechMCEError, match=message):
            speechmce.train(clips, model=model, lexicon=lexicon)
