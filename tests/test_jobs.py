import sys
import threading
import time

import pytest
import tqdm

from speechmce.jobs import abandon_all, each, stop_if_abandoned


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
