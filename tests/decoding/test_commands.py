import json
import shutil

import pytest
from praatio import textgrid

from speechmce import Transcriber
from speechmce.io.lexicon import read_lexicon
from speechmce.io.marks.textgrid import textgrid_text
from speechmce.io.marks.timelines import read_marks
from tests.decoding.conftest import QUICK


@pytest.fixture
def pair(transcribed, tmp_path):
    """Two recordings with the same name, in two folders."""
    for folder, source in zip("ab", sorted((transcribed / "test").glob("*.wav")), strict=False):
        (tmp_path / "data" / folder).mkdir(parents=True)
        for suffix in ".wav", ".txt":
            shutil.copy(source.with_suffix(suffix), tmp_path / "data" / folder / f"one{suffix}")
    return tmp_path / "data"


def words_in(path):
    return path.read_text().strip(".\n").split()


def test_align_prints_each_word_as_the_transcript_has_it(cli, model, pair):
    status, out, _ = cli("align", model, pair / "a/one.wav", "--format", "jsonl")
    lines = [json.loads(line) for line in out.splitlines()]
    assert (status, [line["label"] for line in lines]) == (0, words_in(pair / "a/one.txt"))
    assert list(lines[0]) == ["file", "label", "score", "start", "end", "confidence"]
    times = [line[key] for line in lines for key in ("start", "end")]
    assert times == sorted(times)
    text = cli("align", model, pair / "a/one.wav")[1]
    assert text.split("\t")[1:4] == [f"{times[0]:.2f}", f"{times[1]:.2f}", lines[0]["label"]]


def test_textgrids_have_words_over_phones(cli, model, pair, tmp_path):
    assert "Give a folder with -o" in cli("align", model, pair, "--format", "textgrid")[2]
    assert cli("align", model, pair, "--format", "textgrid", "-o", tmp_path / "out")[0] == 0
    grid = textgrid.openTextgrid(tmp_path / "out/b/one.TextGrid", includeEmptyIntervals=False)
    words, phones = (grid.getTier(name).entries for name in ("words", "phones"))
    assert [word.label for word in words] == words_in(pair / "b/one.txt")
    assert {word.start for word in words} < {phone.start for phone in phones}


def test_align_replaces_a_users_textgrid_only_by_force(cli, model, pair, monkeypatch):
    mine = pair / "b/one.TextGrid"
    mine.write_text(corrected := textgrid_text([("notes", [(0.1, 0.2, "by hand")])], 1))
    command = "align", model, pair, "--format", "textgrid", "-o", pair
    with monkeypatch.context() as patch:
        patch.delattr(Transcriber, "aligner")  # The refusal comes before any work.
        status, out, err = cli(*command)
    assert (status, out, f"{mine} already exists" in err, "--force" in err) == (1, "", True, True)
    assert (mine.read_text(), list(pair.rglob("*.TextGrid"))) == (corrected, [mine])
    assert cli(*command, "--force")[0] == 0
    assert [mark.label for mark in read_marks(mine)] == words_in(pair / "b/one.txt")


def test_ctm_keeps_recordings_of_one_name_apart(cli, model, pair, tmp_path):
    cli("align", model, pair, "--format", "ctm", "--tier", "phones", "-o", tmp_path / "all.ctm")
    marks = read_marks(tmp_path / "all.ctm")
    assert {mark.recording for mark in marks} == {"a/one", "b/one"}
    assert "IY" in {mark.label for mark in marks}
    assert cli("align", model, pair / "a", "--format", "ctm")[1].startswith("one 1 ")


def test_guesses_are_listed_and_can_be_corrected_and_passed_back(cli, model, pair, tmp_path):
    first, *rest = words_in(pair / "a/one.txt")
    phones = Transcriber.load(model).vocabulary.lexicon[first.upper()][0]
    out, guesses = tmp_path / "marks.ctm", tmp_path / "marks.guesses.dict"
    right = cli("align", model, pair, "--format", "ctm", "--tier", "phones")[1]
    (pair / "a/one.txt").write_text(" ".join(["Zeven", *rest]))
    status, _, err = cli("align", model, pair, "-o", out)
    assert (status, read_marks(out)[0].label, str(guesses) in err) == (0, "Zeven", True)
    assert list(read_lexicon(guesses)) == ["Zeven"]
    guesses.write_text(corrected := f"Zeven\t{' '.join(phones)}\n")
    assert cli("align", model, pair, "-o", out, "--lexicon", guesses, "--tier", "phones")[0] == 0
    assert (out.read_text(), guesses.read_text()) == (right, corrected)
    assert "would be lost" in cli("align", model, pair, "-o", model)[2]


def test_a_recording_without_a_transcript_holds_up_no_other(cli, model, pair):
    (pair / "a/one.txt").unlink()
    status, out, err = cli("align", model, pair)
    assert (status, "b/one.wav" in out, "a/one.wav" in err) == (1, True, True)


def test_recognize_gives_strings_or_timed_words(cli, model, pair):
    out = cli("recognize", model, pair / "a", "--format", "jsonl", "--nbest", 3)[1]
    best, *others = map(json.loads, out.splitlines())
    out = cli("recognize", model, pair / "a", "--format", "ctm")[1]
    timed = [line.split()[4] for line in out.splitlines()]
    assert (len(others), timed) == (2, best["label"].split())
    assert "one string" in cli("recognize", model, pair / "a", "--format", "ctm", "--nbest", 2)[2]


def test_evaluate_counts_each_kind_of_error(cli, model, pair):
    heard = Transcriber.load(model).recognize(pair / "a")[0].label
    (pair / "a/one.txt").write_text(f"{heard} yak")
    counts = json.loads(cli("evaluate", model, pair / "a", "--json")[1])
    assert [counts[key] for key in ("errors", "deletions", "insertions")] == [1, 1, 0]
    assert cli("evaluate", model, pair / "a")[1].splitlines()[-1].split() == ["yak", "-", "1"]


def test_training_goes_on_from_a_model_with_another_lm(cli, model, corpus, transcribed, tmp_path):
    data, lm = transcribed / "test", corpus / "etc/demo.lm"
    options = [word for setting in QUICK for word in ("--set", setting)]
    assert cli("train", data, "-o", tmp_path / "m", "--init", model, "--lm", lm, *options)[0] == 0
    before, after = Transcriber.load(model), Transcriber.load(tmp_path / "m")
    assert after.language != before.language
    assert after.evaluate(data).errors < before.evaluate(data).errors
