"""Transcripts that are incomplete, wrong or very long, and the built-in model."""

import json
import shutil

import numpy as np
import pytest
from praatio import textgrid

import speechmce
from speechmce import Transcriber, string_training
from speechmce.corpora import cmudict, locate, sphinx
from speechmce.corpora.synthesis import RATE
from speechmce.decoding import cutting
from speechmce.decoding.borrowing import borrowed_english
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.io.clips import Clip
from speechmce.io.lexicon import read_lexicon
from speechmce.io.model_file import BUILT_IN_MODELS, reading_model
from tests.decoding.test_transcriber import joined


@pytest.fixture(scope="module")
def clips(corpus):
    return [clip for clip in sphinx.utterances(corpus, "test") if clip.label.count(" ") > 2]


def test_only_transcripts_of_other_speech_are_flagged(transcriber, clips, caplog):
    assert not any(one.flagged for one in transcriber.align(clips, jobs=1))
    assert "Flagged" not in caplog.text
    swapped = [clip._replace(label=clips[n - 1].label) for n, clip in enumerate(clips)]
    assert np.mean([one.flagged for one in transcriber.align(swapped, jobs=1)]) > 0.8
    assert "do not fit the speech" in caplog.text


def test_a_word_that_cannot_be_said_is_unknown_speech_and_moves_no_other(transcriber, clips):
    words = clips[0].label.split()
    changed = clips[0]._replace(label=" ".join([words[0], "猫", *words[2:]]))
    (right,), (found,) = transcriber.align(clips[:1]), transcriber.align([changed])
    (unknown,) = [phone for phone in found.phones if phone.label == "spn"]
    assert (found.words[1].label, found.words[1][3:5], found.flagged) == ("猫", unknown[3:5], False)
    for ours, theirs in zip(found.words, right.words, strict=True):
        assert ours[3:5] == pytest.approx(theirs[3:5], abs=0.1)


def test_training_guesses_words_and_lists_them(corpus, tmp_path):
    clips = sphinx.utterances(corpus, "train")[:8]
    clips[0] = clips[0]._replace(label=clips[0].label + " SEVENS 猫")
    quick = ["augmentation.copies=0", "units.gaussians=1", "units.rounds=1", "mce.descent.epochs=0"]
    options = {"lexicon": corpus / "etc/demo.dic", "guesses": tmp_path / "g.dict", "jobs": 1}
    trained = speechmce.train_strings(clips, settings=quick, **options)
    assert trained.history["left_out"] == []
    assert "SEVENS\tS EH V" in (listed := (tmp_path / "g.dict").read_text("utf-8"))
    assert "猫\tspn" in listed


def test_free_speech_is_trained_for_alignment(corpus, monkeypatch, caplog):
    monkeypatch.setattr(string_training, "_TASK_WORDS", 5)
    caplog.set_level("INFO")
    quick = ["augmentation.copies=0", "units.gaussians=1", "units.rounds=1"]
    clips, lexicon = sphinx.utterances(corpus, "train")[:8], corpus / "etc/demo.dic"
    trained = speechmce.train_strings(clips, lexicon=lexicon, settings=quick, jobs=1)
    assert "mce" not in trained.history
    assert "trained for `align`" in caplog.text


def test_a_long_recording_is_cut_with_no_model(transcriber, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "LONGEST_UTTERANCE", 40.0)
    monkeypatch.setattr(cutting, "_ROUNDS", 1)
    every = sphinx.utterances(corpus, "train")
    spans = joined(every[:30], tmp_path / "long.wav")
    whole = Clip(spans[0].path, " ".join(span.label for span in spans))
    parts = transcriber.vocabulary, transcriber.front_end
    pieces = cutting.cut_long_clips([whole, *every[30:50]], *parts, jobs=1)[20:]
    assert max(piece.stop - piece.start for piece in pieces) < 15 * RATE
    assert " ".join(piece.label for piece in pieces) == whole.label
    words = [word for one in transcriber.align(spans) for word in one.words]
    homes = [piece for piece in pieces for _ in piece.label.split()]
    middles = [RATE * (word.start + word.end) / 2 for word in words]
    assert np.mean([h.start < t < h.stop for h, t in zip(homes, middles, strict=True)]) > 0.95


@pytest.mark.parametrize(
    "lexicon", [{"Café": [("kʰ", "aː", "f", "e", "5")], "猫": [("spn",)]}, None]
)
def test_other_languages_borrow_the_nearest_english_phones(lexicon):
    vocabulary = Vocabulary.for_transcripts(lexicon, [Clip(None, "Café 猫")])
    borrowed = borrowed_english(vocabulary).vocabulary.lexicon
    assert borrowed == {"Café": [("K", "AA", "F", "EH")], "猫": [("spn",)]}


def test_english_is_small_and_holds_no_dictionary():
    assert BUILT_IN_MODELS["english"].stat().st_size < 10_000_000
    with reading_model(BUILT_IN_MODELS["english"]) as (metadata, _):
        assert (metadata["lexicon_words"], metadata["history"]["dictionary"]) == (0, "cmudict")


@pytest.mark.usefixtures("small_cmudict")
def test_english_stands_for_a_model_and_adapts_to_new_speech(cli, clips, transcribed, tmp_path):
    assert "task: strings" in cli("info", "english")[1]
    quick = ["--set", "augmentation.copies=0", "--set", "mce.descent.epochs=0"]
    command = ["train", transcribed / "test", "--init", "english", "-o", tmp_path / "m", *quick]
    assert cli(*command)[0] == 0
    before, after = (
        np.mean([one.confidence for one in Transcriber.load(model).align(clips, jobs=1)])
        for model in ("english", tmp_path / "m")
    )
    assert after > before


def test_cmudict_is_kept_in_the_cache_outside_a_checkout(tmp_path, monkeypatch):
    def download(url, folder, verify):
        folder.mkdir(parents=True)
        (folder / "cmudict.dict").write_text("go G OW1\ngo(2) G UW1\n")

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPEECHMCE_CORPORA", raising=False)
    monkeypatch.setenv("SPEECHMCE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("speechmce.corpora.download.download_archive", download)
    for _ in "parsed", "cached":
        assert cmudict.lexicon() == {"go": [("G", "OW"), ("G", "UW")]}
    assert locate.locate("cmudict") == tmp_path / "cache/corpora/cmudict"


@pytest.fixture
def an4(corpora, monkeypatch):
    """Real speech by people whom `english` has not heard. AN4's lexicon stands in for CMUdict."""
    folder = corpora("an4") / "an4"
    lexicon = read_lexicon(folder / "etc/an4.dic")
    monkeypatch.setattr(cmudict, "lexicon", lambda: lexicon)
    return {clip.path.stem: clip for clip in sphinx.utterances(folder, "test")}


def test_english_passes_over_speech_that_the_transcript_omits(an4, tmp_path):
    names = "cen5-mdms2-b", "cen4-mdms2-b", "cen1-mdms2-b", "cen8-fcaw-b"
    last = joined([an4[name] for name in names], tmp_path / "a.wav")[-1]
    (found,) = Transcriber.load("english").align([Clip(last.path, last.label)])
    starts = [word.start - last.start / RATE for word in found.words]
    assert starts == pytest.approx([0.33, 0.86, 1.30, 1.91, 2.30], abs=0.1)
    assert not found.flagged


def test_english_keeps_speakers_apart_and_flags_a_wrong_turn(an4, cli, tmp_path):
    turns = joined([an4["cen8-fcaw-b"], an4["cen8-mdms2-b"]], tmp_path / "talk.wav")
    grid = textgrid.Textgrid()
    for name, turn in zip(("Ann", "Bob"), turns, strict=True):
        text = turn.label if name == "Ann" else "enter rubout repeat"
        entries = [(turn.start / RATE, turn.stop / RATE, text)]
        grid.addTier(textgrid.IntervalTier(name, entries, 0, turns[-1].stop / RATE))
    grid.save(str(tmp_path / "talk.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    assert cli("align", "english", tmp_path / "talk.wav", "-o", tmp_path / "o/t.TextGrid")[0] == 0
    out = textgrid.openTextgrid(tmp_path / "o/t.TextGrid", includeEmptyIntervals=False)
    assert out.getTier("Ann - words").entries[2].start == pytest.approx(1.30, abs=0.05)
    assert len(out.getTier("Bob - words").entries) == 3
    assert [name for name in out.tierNames if "flagged" in name] == ["Bob - flagged"]


def test_english_reads_subtitles_with_numbers(an4, cli, tmp_path):
    audio = shutil.copy(an4["cen8-fcaw-b"].path, tmp_path)
    cue = "1\n00:00:00,000 --> 00:00:02,900\nEleven, twenty-seven, 57.\n"
    (tmp_path / "cen8-fcaw-b.srt").write_text(cue)
    lines = cli("align", "english", audio, "--format", "jsonl")[1].splitlines()
    starts = [json.loads(line)["start"] for line in lines]
    assert starts == pytest.approx([0.33, 0.86, 1.30, 1.91], abs=0.1)
