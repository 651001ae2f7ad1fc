import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from praatio import textgrid

from speechmce.features import PRESETS, extract
from speechmce.io.audio import read_audio
from speechmce.io.marks.timelines import read_marks


def test_help_loads_no_numba():
    command = [sys.executable, "-X", "importtime", "-m", "speechmce", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "recognize" in done.stdout
    assert "numba" not in done.stderr


def test_a_second_run_compiles_nothing_and_loads_no_compiler(words_model, unseen_clips):
    command = [sys.executable, "-v", "-m", "speechmce", "recognize", words_model, unseen_clips]
    for _ in range(2):
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "import 'numba'" in done.stderr
    assert "Compiling kernels" not in done.stderr
    assert "import 'scipy.linalg'" not in done.stderr


def test_results_are_utf8_in_any_locale(training_clips, tmp_path):
    shutil.copytree(training_clips / "GO", tmp_path / "Zoë")
    command = [sys.executable, "-m", "speechmce", "check", tmp_path, "--json"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert json.loads(done.stdout)["labels"] == {"Zoë": 3}


def test_train_evaluate_and_info(cli, training_clips, unseen_clips, tmp_path):
    model = tmp_path / "new" / "words.model"
    options = "--set", "hmm.states=9", "--front-end", "mfcc"
    assert cli("train", training_clips, "-o", model, *options)[:2] == (0, "")
    result = json.loads(cli("evaluate", model, unseen_clips, "--json")[1])
    assert (result["errors"], result["total"]) == (0, 24)
    assert "0 errors in 24 clips" in cli("evaluate", model, unseen_clips)[1]
    assert "labels: GO, SEVEN, STOP" in cli("info", model)[1]
    assert json.loads(cli("info", model, "--json")[1])["history"]["baseline"]["states"] == 9


def test_recognize_in_every_format(cli, words_model, unseen_clips, tmp_path):
    clip = unseen_clips / "GO" / "100.wav"

    def output(form):
        status, out, _ = cli("recognize", words_model, clip, "--format", form)
        assert status == 0
        (tmp_path / f"a.{form}").write_text(out)
        return out

    heard = json.loads(output("jsonl"))
    assert (heard["file"], heard["label"]) == (str(clip), "GO")
    assert output("text").split("\t")[:2] == [str(clip), "GO"]
    assert next(csv.DictReader(output("csv").splitlines())) == {k: str(v) for k, v in heard.items()}
    assert output("audacity") == f"0.000000\t{heard['end']:.6f}\tGO\n"
    output("ctm"), output("textgrid")
    assert read_marks(tmp_path / "a.ctm") == [("100", 0, heard["end"], "GO", 0, False)]
    tier = textgrid.openTextgrid(str(tmp_path / "a.textgrid"), False).getTier("words")
    assert [tuple(entry) for entry in tier.entries] == [(0, heard["end"], "GO")]


def test_a_textgrid_for_each_recording(cli, words_model, unseen_clips, tmp_path):
    arguments = "recognize", words_model, unseen_clips, "--format", "textgrid"
    assert "-o" in cli(*arguments)[2]
    assert cli(*arguments, "-o", tmp_path)[0] == 0
    assert len(list(tmp_path.glob("*/*.TextGrid"))) == 24


def test_a_formula_stays_text_in_csv(cli, words_model, unseen_clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(unseen_clips / "GO/100.wav", "=1+1.wav")
    assert "\n'=1+1.wav,GO," in cli("recognize", words_model, "=1+1.wav", "--format", "csv")[1]


def test_a_bad_file_does_not_lose_the_others(cli, words_model, unseen_clips, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    audio = tmp_path / "bad.wav", unseen_clips / "GO"
    status, out, err = cli("recognize", words_model, *audio)
    assert (status, out.count("\tGO\t")) == (1, 8)
    assert "bad.wav cannot be read" in err
    assert cli("features", *audio, "-o", tmp_path / "out")[0] == 1
    assert len(list((tmp_path / "out").rglob("*.npy"))) == 8


def test_features_mirror_the_folders(cli, training_clips, tmp_path):
    assert cli("features", training_clips, "-o", tmp_path, "--preset", "kaldi")[0] == 0
    expected = extract(*read_audio(training_clips / "STOP/1.wav"), PRESETS["kaldi"])
    np.testing.assert_array_equal(np.load(tmp_path / "STOP/1.npy"), expected)


def test_features_by_speaker_take_a_folder_as_one(cli, training_clips, tmp_path):
    cli("features", training_clips, "-o", tmp_path, "--set", "normalise=speaker")
    tokens = [np.load(path) for path in (tmp_path / "GO").iterdir()]
    assert (
        np.abs(np.vstack(tokens).mean(axis=0)).max() < 1e-4 < np.abs(tokens[0].mean(axis=0)).max()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent -o m", "absent: there is no such"),
        ("train {clips} -o .", "is a folder"),
        ("train {clips} -o m --model hhm", 'Did you mean "hmm"'),
        ("recognize absent {clips}", "no such model"),
        ("recognize {model} absent.wav", "no such file"),
        ("recognize {clips}/GO/0.wav {model}", "not a speechmce model"),
        ("evaluate {model} other", 'no label "gone"'),
        ("features {clips} -o all.npy", "Name a folder"),
        ("features {clips} -o out --preset kaldy", 'Did you mean "kaldi"'),
    ],
)
def test_mistakes_get_a_message(
    cli, training_clips, words_model, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(training_clips / "GO", "other/gone")
    words = [word.format(clips=training_clips, model=words_model) for word in arguments.split()]
    status, out, err = cli(*words)
    assert (status, out) == (1, "")
    assert message in err
