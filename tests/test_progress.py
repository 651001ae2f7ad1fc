import sys

import tqdm

from speechmce.jobs import each


def test_a_terminal_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr("speechmce.progress._DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert list(each(abs, [-1, -2, -3], 2, "signs")) == [1, 2, 3]
    assert "signs:   0%" in capsys.readouterr().err


def test_other_runs_take_no_lock_that_a_killed_fork_could_keep(capsys, monkeypatch):
    monkeypatch.setattr(tqdm.tqdm, "get_lock", None)
    assert list(each(abs, [-1, -2, -3], 2, "signs")) == [1, 2, 3]
    assert capsys.readouterr().err == ""
