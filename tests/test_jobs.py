import functools
import itertools
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import tqdm

from speechmce.jobs import _in_order, abandon_all, both, each, stop_if_abandoned
from tests.support import FILLERS, write_speech


def test_a_terminal_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr("speechmce.progress._DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert list(each(abs, [-1, -2, -3], 2, "signs")) == [1, 2, 3]
    assert "signs:   0%" in capsys.readouterr().err


def test_other_runs_take_no_lock_that_a_killed_fork_could_keep(capsys, monkeypatch):
    monkeypatch.setattr(tqdm.tqdm, "get_lock", None)
    assert list(each(abs, [-1, -2, -3], 2, "signs")) == [1, 2, 3]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("leave", [lambda results: results.close(), lambda _: abandon_all()])
def test_a_running_job_stops_when_its_result_is_not_wanted(leave):
    started, stopped = threading.Event(), threading.Event()

    def work(endless):
        started.set() if endless else started.wait()
        try:
            for _ in range(3000 * endless):
                stop_if_abandoned()
                time.sleep(0.01)
        except Exception:
            stopped.set()

    results = each(work, [False, True], 2)
    next(results)
    leave(results)
    assert stopped.wait(30)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_stray_stop_iteration_fails_the_work(jobs):
    with pytest.raises(RuntimeError):
        list(each(lambda empty: next(iter(empty)), [[1], [], [2]], jobs))


def test_workers_that_start_late_are_all_used(monkeypatch):
    """As under Slurm, no job ends until the workers are there, and they are not at first."""
    monkeypatch.setattr("speechmce.jobs._RECOUNT_SECONDS", 0.001)
    counts, all_running = itertools.chain([2] * 10, itertools.repeat(20)), threading.Barrier(20)
    with ThreadPoolExecutor(20) as pool:
        submit = functools.partial(pool.submit, all_running.wait)
        places = list(_in_order(submit, [30] * 20, lambda: next(counts)))
    assert sorted(places) == list(range(20))


# In a process of its own, since the test runner's threads would forbid a fork.
PRELUDE = """
import logging, os, signal, time
from speechmce.errors import SpeechMCEError
from speechmce.jobs import both, cores
def fail():
    raise SpeechMCEError("Mend it.")
"""
forks = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")


def run(code):
    """It returns only when every process that holds the output has ended."""
    command = [sys.executable, "-c", PRELUDE + code]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@forks
def test_both_shares_the_cores_and_brings_back_the_log():
    done = run("""
import multiprocessing
(to_far, from_here), (to_here, from_far) = multiprocessing.Pipe(), multiprocessing.Pipe()
def first():
    share = cores(3)
    from_far.recv(), to_far.send("go")
    while cores(3) < 3:  # It gets all of them when the other ends.
        time.sleep(0.01)
    return os.getpid(), share
def second():
    logging.getLogger("speechmce.far").warning("Said %s.", "once")
    share = cores(3)
    to_here.send("go"), from_here.recv()
    return os.getpid(), share
here, far = both(first, second, 3)
print(here[0] == os.getpid() != far[0], here[1], far[1], cores(3))""")
    assert (done.stdout, done.stderr) == ("True 2 1 3\n", "Said once.\n")


@forks
@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ("int, fail", "SpeechMCEError: Mend it."),
        ("fail, lambda: time.sleep(100)", "SpeechMCEError: Mend it."),
        ("int, lambda: signal.raise_signal(9)", "lack of memory"),
        ("lambda: signal.raise_signal(9), lambda: time.sleep(100)", ""),
    ],
)
def test_when_either_process_fails_the_other_ends(calls, message):
    done = run(f"both({calls}, 2)")
    assert done.returncode != 0
    assert message in done.stderr


def test_beside_another_thread_nothing_forks():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        assert both(os.getpid, os.getpid, 2) == (os.getpid(),) * 2


@forks
def test_training_on_transcripts_gives_one_model_in_one_process_or_two(tmp_path):
    speech = write_speech(tmp_path / "speech", range(12), FILLERS[:3])
    done = run(f"""
import speechmce.string_training
os.chdir({str(tmp_path)!r})
os.register_at_fork(after_in_parent=lambda: print("forked"))
speechmce.string_training.validation_clips = lambda features, seed: features.sources % 4 == 0
for jobs in 1, 2:
    quick = ["augmentation.copies=0", "units.rounds=1", "units.gaussians=1"]
    speechmce.train_strings({str(speech)!r}, settings=quick, jobs=jobs).save(str(jobs))""")
    assert done.stdout == "forked\n" * 2, done.stderr
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
