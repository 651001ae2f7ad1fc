"""A researcher's own model, loss and front end. The manual's example runs in test_docs.py."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import speechmce
from speechmce import Extractor, SpeechMCEError, mce, registry
from speechmce.features import FrontEnd, extract
from speechmce.features.feature_set import FeatureSet
from speechmce.features.sliding_cepstra import SlidingCepstra
from speechmce.io.model_file import reading_model, write_model
from speechmce.models import HMMSettings
from speechmce.words.training import fit_baseline, refine
from tests.spotting.support import QUICK, RATE, chatter, recording
from tests.support import FILLERS, WORDS, say, write_speech

PATTERNS, TARGETS = np.random.default_rng(0).normal(size=(90, 3)), np.arange(90) % 3
DATA = mce.Examples(PATTERNS + np.eye(3)[TARGETS], TARGETS)


@dataclass(frozen=True)
class Linear(mce.Discriminant):
    weights: np.ndarray
    factor: float = 1.0

    def differentiate(self, patterns):
        return patterns @ self.weights, lambda w: {"weights": self.factor * patterns.T @ w}


class Backwards(mce.CrossEntropy):
    def __call__(self, scores, targets):
        losses, slopes = super().__call__(scores, targets)
        return losses, -slopes


@speechmce.register("front end", "test-bands")
class Bands(Extractor, frozen=True):
    """With no energy, a shift of 20 ms, a context, and weights to carry."""

    gains: bytes = bytes(range(1, 13))
    dimensions, shift_ms, window_ms, context_frames = 12, 20.0, 25.0, (1, 0)

    def extract(self, samples):
        analysis = FrontEnd(shift_ms=20, deltas=0, floor=1e5)
        frames = extract(samples, self.rate, analysis)[:, 1:] * np.frombuffer(self.gains, np.uint8)
        return frames + 0.3 * np.r_[frames[:1], frames[:-1]]


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize(("factor", "loss"), [(-1, mce.MCE()), (1, Backwards())])
def test_a_gradient_of_the_wrong_sign_is_refused(factor, loss, adaptive):
    with pytest.raises(SpeechMCEError, match="wrong sign"):
        mce.train(Linear(np.eye(3), factor), DATA, loss, mce.Descent(adaptive=adaptive))


@pytest.mark.parametrize("factor", [-1, 0, 0.5, 1.1])
def test_the_check_names_a_wrong_gradient(factor):
    assert speechmce.check_gradient(Linear(np.eye(3)), DATA)["weights"] < 1e-4
    with pytest.raises(SpeechMCEError, match='Along "weights"'):
        speechmce.check_gradient(Linear(np.eye(3), factor), DATA)


def test_the_descent_is_the_gradient_unless_it_is_told_to_prune_or_keep_momentum():
    start, loss = Linear(3 * np.eye(3)), mce.CrossEntropy()
    plain = mce.Descent(epochs=1, batch=0, schedule="constant")

    def move(descent):
        return mce.train(start, DATA, loss, descent)[0].weights - start.weights

    downhill = -DATA.patterns.T @ loss(start.scores(DATA.patterns), TARGETS)[1]
    assert np.ptp(move(plain) / downhill) < 1e-9
    assert np.ptp(move(plain.replace(prune=0.3)) / downhill) > 1e-4
    twice = plain.replace(epochs=2)
    np.testing.assert_allclose(move(twice.replace(momentum=0.5)) - move(twice), move(plain) / 2)


@pytest.mark.parametrize("loss", [mce.CrossEntropy(), mce.SquaredError(), mce.Perceptron()])
def test_any_loss_trains_a_recogniser_that_can_be_saved(loss, training_clips, tmp_path):
    features = FeatureSet.extract(speechmce.read_data(training_clips).clips, FrontEnd())
    baseline = fit_baseline(features, HMMSettings(4, 1))
    refine(baseline, None, features, loss, mce.Descent(epochs=1)).save(tmp_path / "model")
    assert speechmce.Recognizer.load(tmp_path / "model").evaluate(training_clips).errors == 0


@pytest.mark.parametrize("front_end", [Bands(), FrontEnd(splice=1), SlidingCepstra(centred=True)])
@given(sizes=st.lists(st.integers(0, 3000), min_size=1, max_size=4))
def test_a_stream_gives_the_frames_of_the_whole(front_end, sizes):
    samples, stream = say("SEVEN", 0), front_end.stream()
    chunks = np.split(samples, np.cumsum(np.resize([*sizes, 1], 30)))
    frames = [*map(stream.push, chunks), stream.push(samples[:0], last=True)]
    np.testing.assert_allclose(np.concatenate(frames), front_end.extract(samples), atol=1e-3)


@pytest.mark.parametrize("model", ["hmm", "dtw", "pbmec"])
def test_a_front_end_works_under_each_recogniser(model, training_clips, unseen_clips, tmp_path):
    options = {"front_end": Bands(), "settings": ["augmentation.copies=6"]}
    speechmce.train(training_clips, model=model, **options).save(tmp_path / "model")
    loaded = speechmce.Recognizer.load(tmp_path / "model")
    assert loaded.front_end == Bands()
    assert loaded.evaluate(unseen_clips).error_percent < 15


def test_a_front_end_works_under_a_spotter_an_aligner_and_features(tmp_path):
    speech = write_speech(tmp_path / "speech", range(8), [*WORDS, *FILLERS[:2]])
    settings = ["augmentation.copies=0", "units.gaussians=1", "mce.descent.epochs=0"]
    speechmce.train_strings(speech, front_end=Bands(), settings=settings).save(tmp_path / "strings")
    assert speechmce.Transcriber.load(tmp_path / "strings").evaluate(speech).errors <= 4

    samples, marks = recording(range(16))
    spans = ((label, round(start * RATE), round(end * RATE)) for label, start, end in marks)
    clips = [speechmce.Clip(tmp_path / "a.wav", label, None, *span) for label, *span in spans]
    soundfile.write(tmp_path / "a.wav", samples, RATE)
    soundfile.write(tmp_path / "other.wav", chatter(range(200, 230)), RATE)
    options = {"front_end": Bands(), "model": "hmm", "fa_per_hour": 30, "settings": QUICK}
    speechmce.enroll(clips, tmp_path / "other.wav", **options).save(tmp_path / "spotter")
    found = speechmce.Spotter.load(tmp_path / "spotter").spot(tmp_path / "a.wav")
    said = {(label, round(start, 1)) for label, start, _ in marks}
    right = [any(h.label == label and abs(h.start - t) < 0.2 for label, t in said) for h in found]
    assert sum(right) >= 12
    assert len(right) - sum(right) <= 2

    (written,) = speechmce.extract_files(tmp_path / "other.wav", tmp_path / "other.npy", Bands())
    assert np.load(written).shape[1] == 12


def test_a_file_cannot_make_us_import_code(words_model, cli, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Model: pass")
    monkeypatch.syspath_prepend(tmp_path)
    with reading_model(words_model) as (metadata, arrays):
        write_model(tmp_path / "model", metadata | {"kind": "planted:Model"}, arrays)
    with pytest.raises(SpeechMCEError, match=r"not known.*--plugin"):
        speechmce.Recognizer.load(tmp_path / "model")
    assert "planted" not in sys.modules


def test_a_class_must_be_registered_under_a_name_of_its_own():
    with pytest.raises(SpeechMCEError, match=r'@speechmce.register\("model"'):
        registry.name_of("model", Linear(np.eye(3)))
    with pytest.raises(SpeechMCEError, match="has its own model"):
        speechmce.register("model", "hmm")
