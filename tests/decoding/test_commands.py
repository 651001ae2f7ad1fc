import json
import shutil

import pytest
from praatio import textgrid

from speechmce import SpeechMCEError, Transcriber
from speechmce.cli import strings
from speechmce.io.marks import read_ctm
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
    assert list(lines[0]) == ["file", "label", "score", "start", "end"]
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


def test_ctm_keeps_recordings_of_one_name_apart(cli, model, pair, tmp_path):
    cli("align", model, pair, "--format", "ctm", "--tier", "phones", "-o", tmp_path / "all.ctm")
    marks = read_ctm(tmp_path / "all.ctm")
    assert {mark.recording for mark in marks} == {"a/one", "b/one"}
    assert "IY" in {mark.label for mark in marks}
    assert cli("align", model, pair / "a", "--format", "ctm")[1].startswith("one 1 ")


def test_align_writes_what_it_can_and_a_lexicon_mends_the_rest(cli, model, pair, tmp_path):
    (pair / "a/one.txt").write_text((pair / "a/one.txt").read_text() + " eh")
    status, out, err = cli("align", model, pair)
    assert (status, "b/one.wav" in out, "a/one.wav" in out) == (1, True, False)
    assert "eh: not in the lexicon" in err
    (tmp_path / "more.dic").write_text("EH EH\n")
    assert cli("align", model, pair, "--lexicon", tmp_path / "more.dic")[0] == 0
    assert "would be lost" in cli("align", model, pair, "-o", model)[2]


def test_recognize_gives_strings_or_timed_words(model, pair, capsys):
    strings.recognize_strings(model, [pair / "a"], "jsonl", None, 3, 1)
    best, *others = map(json.loads, capsys.readouterr().out.splitlines())
    strings.recognize_strings(model, [pair / "a"], "ctm", None, 1, 1)
    timed = [line.split()[4] for line in capsys.readouterr().out.splitlines()]
    assert (len(others), timed) == (2, best["label"].split())
    with pytest.raises(SpeechMCEError, match="holds one string"):
        strings.recognize_strings(model, [pair / "a"], "ctm", None, 2, 1)


def test_evaluate_counts_each_kind_of_error(model, pair, capsys):
    heard = Transcriber.load(model).recognize(pair / "a")[0].label
    (pair / "a/one.txt").write_text(f"{heard} yak")
    strings.evaluate_strings(model, pair / "a", True, 1)
    counts = json.loads(capsys.readouterr().out)
    assert [counts[key] for key in ("errors", "deletions", "insertions")] == [1, 1, 0]
    strings.evaluate_strings(model, pair / "a", False, 1)
    assert capsys.readouterr().out.splitlines()[-1].split() == ["yak", "-", "1"]


def test_training_goes_on_from_a_model_with_another_language(model, corpus, transcribed, tmp_path):
    options = {"lexicon": None, "lm": corpus / "etc/demo.lm", "init": model, "seed": 0, "jobs": 1}
    strings.train_strings(transcribed / "test", tmp_path / "m", assignments=QUICK, **options)
    before, after = Transcriber.load(model), Transcriber.load(tmp_path / "m")
    assert after.language != before.language
    errors = [one.evaluate(transcribed / "test").errors for one in (before, after)]
    assert errors[1] < errors[0]
