import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from speechmce import SpeechMCEError, run_recipe

ROOT = Path(__file__).parents[2]
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def outputs(exp):
    paths = [*exp.glob("*/*.model"), exp / "results.json"]
    return {path.relative_to(exp): path.read_bytes() for path in paths}


@posix
def test_runs_killed_at_twenty_moments_end_with_the_same_models(tmp_path):
    command = [sys.executable, "-m", "tests.pipeline.killed_runs", tmp_path]
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    ended = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stderr
    expected, broken = outputs(tmp_path / "unbroken"), list(tmp_path.glob("broken*"))
    assert len(expected) > 8
    assert len(broken) >= 5
    for exp in broken:
        assert outputs(exp) == expected


@pytest.mark.parametrize("name", ["results.json", "report.html"])
def test_a_users_own_results_are_kept(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SpeechMCEError, match="not written by speechmce"):
        run_recipe("eset", exp=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def start_training(clips, model, prelude=""):
    code = f"{prelude}\nfrom speechmce.cli.main import main\nmain()"
    # With -B, since a limit on the size of files would leave truncated bytecode behind.
    command = [sys.executable, "-B", "-c", code, "train", clips, "-o", model, "--force"]
    command += "--front-end", "mfcc"
    return subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)


@posix
def test_a_full_disk_leaves_the_previous_model(words_model, training_clips, tmp_path):
    (model := tmp_path / "words.model").write_text("previous")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    with start_training(training_clips, model, limit) as process:
        messages = process.stderr.read()
    assert (process.returncode, "words.model could not be written" in messages) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]


@posix
def test_ctrl_c_leaves_the_previous_model(training_clips, tmp_path):
    (model := tmp_path / "words.model").write_text("previous")
    # The write is held open, at its worst moment, until the signal comes.
    stall = (
        "import os, signal, sys, time\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "os.fsync = lambda _: (print('writing', file=sys.stderr), time.sleep(100))"
    )
    with start_training(training_clips, model, stall) as process:
        assert "writing\n" in process.stderr
        process.send_signal(signal.SIGINT)
        messages = process.stderr.read()
    assert (process.returncode != 0, "Traceback" in messages) == (True, False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]
