import functools
import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import tqdm

from speechmce.jobs import _in_order, abandon_all, each, stop_if_abandoned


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
