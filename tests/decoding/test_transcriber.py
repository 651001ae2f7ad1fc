from dataclasses import replace

import numpy as np
import pytest
import soundfile

import speechmce
from speechmce import SpeechMCEError, Transcriber
from speechmce.corpora import sphinx
from speechmce.corpora.synthesis import RATE, Voice, speak
from speechmce.features import extract
from speechmce.io.clips import Clip
from speechmce.io.marks.timelines import read_marks
from speechmce.io.model_file import write_model
from speechmce.scoring.word_errors import WordErrors
from tests.decoding.conftest import QUICK


def test_new_speakers_are_recognised(transcriber, corpus, transcribed):
    assert transcriber.evaluate(sphinx.utterances(corpus, "test"), jobs=1).error_percent < 20
    assert transcriber.evaluate(transcribed / "test", jobs=1).error_percent < 25


@pytest.mark.parametrize("tier", ["words", "phones"])
def test_marks_lie_where_the_synthesiser_put_them(transcriber, corpus, tier):
    clips = sphinx.utterances(corpus, "test")
    stems = {clip.path.stem for clip in clips}
    truth = [mark for mark in read_marks(corpus / f"marks/{tier}.ctm") if mark.recording in stems]
    found = [mark for one in transcriber.align(clips, jobs=2) for mark in getattr(one, tier)]
    assert [mark.label for mark in found] == [mark.label for mark in truth]
    misses = [(a.start - b.start, a.end - b.end) for a, b in zip(found, truth, strict=True)]
    assert np.mean(np.abs(misses) < 0.05) > 0.9


@pytest.mark.parametrize("dead", [True, False])
def test_long_silence_around_the_speech_changes_little(transcriber, corpus, tmp_path, dead):
    clips = sphinx.utterances(corpus, "test")[::2]
    for clip in clips:
        samples = soundfile.read(clip.path)[0]
        pause = np.zeros(RATE) if dead else np.resize(samples[:700], 4 * RATE)
        soundfile.write(tmp_path / clip.path.name, np.r_[pause, samples, pause], RATE)
    plain, padded = (
        [heard.label for heard in transcriber.recognize(audio, jobs=1)]
        for audio in ([clip.path for clip in clips], tmp_path)
    )
    assert WordErrors(plain, padded).error_percent < 15


def test_features_from_elsewhere_are_learned_and_aligned(corpus, tmp_path):
    clips = []
    for clip in sphinx.utterances(corpus, "train")[:40]:
        clips.append(clip._replace(path=tmp_path / f"{clip.path.stem}.npy"))
        np.save(clips[-1].path, extract(*soundfile.read(clip.path))[:, :13])
    options = {"lexicon": corpus / "etc/demo.dic", "settings": [*QUICK, "mce.descent.epochs=0"]}
    (aligned,) = speechmce.train_strings(clips, jobs=1, **options).align(clips[:1])
    truth = read_marks(corpus / "marks/words.ctm")[: len(aligned.words)]
    assert np.median([abs(a.end - b.end) for a, b in zip(aligned.words, truth, strict=True)]) < 0.05


def joined(clips, path):
    """One recording of all the clips, and each as a span of it."""
    signals = [soundfile.read(clip.path)[0] for clip in clips]
    soundfile.write(path, np.concatenate(signals), RATE)
    ends = np.cumsum([0, *map(len, signals)]).tolist()
    return [Clip(path, c.label, c.speaker, *ends[n : n + 2]) for n, c in enumerate(clips)]


def test_spans_and_a_long_recording_get_times_in_the_file(transcriber, corpus, tmp_path):
    clips = sphinx.utterances(corpus, "test")
    spans = joined(clips, tmp_path / "long.wav")
    expected = [
        span.start / RATE + word.start
        for span, one in zip(spans, transcriber.align(clips), strict=True)
        for word in one.words
    ]
    in_spans = transcriber.align(spans)
    assert [w.start for one in in_spans for w in one.words] == pytest.approx(expected, abs=0.002)
    (whole,) = transcriber.align([Clip(spans[0].path, " ".join(clip.label for clip in clips))])
    assert whole.duration == in_spans[0].duration == spans[-1].stop / RATE
    assert np.mean(np.abs(np.subtract([w.start for w in whole.words], expected)) < 0.05) > 0.9


def test_alignment_finds_its_place_again_after_speech_that_is_not_transcribed(
    transcriber, corpus, tmp_path
):
    spans = joined(sphinx.utterances(corpus, "test"), tmp_path / "long.wav")
    kept = spans[:4] + spans[9:]
    (whole,) = transcriber.align([Clip(spans[0].path, " ".join(span.label for span in kept))])
    homes = [span for span in kept for _ in span.label.split()]
    pairs = zip(whole.words, homes, strict=True)
    assert np.mean([home.start < RATE * word.start < home.stop for word, home in pairs]) > 0.95


def test_a_word_never_heard_is_aligned_and_recognised_by_its_phones(transcriber, tmp_path):
    (tmp_path / "more.dic").write_text("FESTIVE  F EH1 S T IH0 V\n")
    (tmp_path / "two.lm").write_text("\\data\\\n\\1-grams:\n-.3 festive\n-.3 SEVEN\n\\end\\\n")
    random = np.random.default_rng(1)
    phones = ["SIL", "F", "EH", "S", "T", "IH", "V", "S", "EH", "V", "AH", "N", "SIL"]
    soundfile.write(tmp_path / "a.wav", speak(phones, Voice.draw(random), random)[0], RATE)
    wider = transcriber.using(tmp_path / "more.dic", tmp_path / "two.lm")
    (aligned,) = wider.align([Clip(tmp_path / "a.wav", "Festive seven")])
    assert [mark.label for mark in aligned.phones] == phones[1:-1]
    assert wider.recognize(tmp_path / "a.wav")[0].label == "festive SEVEN"


def test_every_fault_is_listed_after_all_that_can_be_aligned(transcriber, corpus, tmp_path):
    good, other = sphinx.utterances(corpus, "test")[:2]
    clips = [
        other._replace(label="SEVEN " * 99),
        good._replace(path=tmp_path / "gone.wav"),
        good,
    ]
    results = transcriber.align_each(clips)
    assert next(results).file == good.path
    with pytest.raises(SpeechMCEError) as raised:
        next(results)
    for cause in "99 words need", "gone.wav":
        assert cause in str(raised.value)


def test_n_best_lists_are_distinct_and_in_order(transcriber, corpus):
    path = sphinx.utterances(corpus, "test")[0].path
    found = transcriber.recognize(path, best=5)
    assert found[0] == transcriber.recognize(path)[0]
    assert len({one.label for one in found}) == 5
    assert sorted(found, key=lambda one: -one.score) == found
    with pytest.raises(SpeechMCEError, match="1 to 100"):
        transcriber.recognize(path, best=101)


def test_without_a_lexicon_words_of_any_script_are_the_units(corpus):
    greek = str.maketrans("ABCDEGHKLMNOPRSTUVZ", "αβψδεγηκλμνοπρστθωζ")
    train, test = (
        [
            clip._replace(label=clip.label.translate(greek))
            for clip in sphinx.utterances(corpus, part)
        ]
        for part in ("train", "test")
    )
    transcriber = speechmce.train_strings(train, settings=[*QUICK, "mce.descent.epochs=0"], jobs=1)
    assert transcriber.evaluate(test, jobs=1).error_percent < 30
    (aligned,) = transcriber.align(test[:1])
    assert ([word.label for word in aligned.words], aligned.phones) == (test[0].label.split(), [])


def test_training_is_the_same_on_any_cores_and_names_what_it_left_out(corpus, caplog):
    clips = sphinx.utterances(corpus, "train")[:12]
    clips[0] = clips[0]._replace(label="SEVEN " * 99)
    options = {"lexicon": corpus / "etc/demo.dic", "settings": QUICK}
    one, two = (speechmce.train_strings(clips, jobs=jobs, **options) for jobs in (1, 2))
    np.testing.assert_array_equal(one.model.means, two.model.means)
    assert f"{clips[0].path} cannot be aligned" in caplog.text


def test_a_lexicon_that_lacks_most_words_stops_training_at_once(corpus):
    clips = [clip._replace(label="GO YAK YAK") for clip in sphinx.utterances(corpus, "train")[:2]]
    with pytest.raises(SpeechMCEError, match="YAK: not in the lexicon"):
        speechmce.train_strings(clips, lexicon=corpus / "etc/demo.dic")


def test_a_saved_model_gives_the_same_results(transcriber, model, transcribed, tmp_path):
    audio = transcribed / "test"
    assert Transcriber.load(model).recognize(audio) == transcriber.recognize(audio)
    write_model(tmp_path / "other", {"task": "words"}, {})
    with pytest.raises(SpeechMCEError, match="recogniser"):
        Transcriber.load(tmp_path / "other")
    with pytest.raises(SpeechMCEError, match="does not match"):
        replace(transcriber, projection=transcriber.projection[:, :, 1:])


class Sharpened:
    """An acoustic model that is no HMM."""

    def __init__(self, hmm):
        self.hmm, self.log_transitions = hmm, hmm.log_transitions

    def log_densities(self, token, states=None):
        return 1.01 * self.hmm.log_densities(token, states)


def test_the_decoder_takes_any_model_that_scores_states(transcriber, corpus):
    clip = sphinx.utterances(corpus, "test")[0]
    other = replace(transcriber, model=Sharpened(transcriber.model))
    ours, theirs = (model.recognize(clip.path)[0] for model in (transcriber, other))
    assert (theirs.label, theirs.score) == (ours.label, pytest.approx(1.01 * ours.score, rel=2e-3))
    ours, theirs = (model.align([clip])[0].words for model in (transcriber, other))
    assert [word.end for word in theirs] == pytest.approx([word.end for word in ours], abs=0.011)
