import pytest

from speechmce import SpeechMCEError
from speechmce.pipeline.experiment import Experiment, Stopped

CALLS = []


def append(job, text, *earlier):
    CALLS.append(text)
    (job.folder / "text").write_text("".join((e / "text").read_text() for e in earlier) + text)
    if text == "crash":
        raise KeyboardInterrupt


def chain(folder, texts="abc", **options):
    """Run three stages, and return those that did work."""
    CALLS.clear()
    exp = Experiment("test", folder, **options)
    first = exp.stage("first", append, texts[0])
    second = exp.stage("second", append, texts[1], first)
    exp.stage("third", append, texts[2], second)
    return "".join(CALLS)


def test_a_change_reruns_just_the_stages_from_it_on(tmp_path):
    assert chain(tmp_path) == "abc"
    assert chain(tmp_path, jobs=1) == ""
    assert chain(tmp_path, "aXc") == "Xc"
    assert (tmp_path / "third/text").read_text() == "aXc"
    assert chain(tmp_path, "aXc", seed=1) == "aXc"


def test_a_new_release_reruns_everything(tmp_path, monkeypatch):
    chain(tmp_path)
    monkeypatch.setattr("speechmce.pipeline.experiment._release", lambda: "later")
    assert chain(tmp_path) == "abc"


def test_a_lost_file_reruns_its_stage(tmp_path):
    chain(tmp_path)
    (tmp_path / "second/text").unlink()
    assert chain(tmp_path) == "b"


def test_first_and_last_stage(tmp_path):
    with pytest.raises(Stopped):
        chain(tmp_path, last_stage="second")
    assert CALLS == ["a", "b"]
    assert chain(tmp_path, first_stage="second") == "bc"


def test_an_interrupted_stage_leaves_its_old_output(tmp_path):
    chain(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        chain(tmp_path, ["a", "crash", "c"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second", "third"]
    assert chain(tmp_path) == ""


def test_a_users_file_is_never_deleted(tmp_path):
    chain(tmp_path)
    (tmp_path / "second/notes.txt").write_text("mine")
    with pytest.raises(SpeechMCEError, match=r"notes\.txt was not written by speechmce"):
        chain(tmp_path, "aXc")
    assert (tmp_path / "second/notes.txt").read_text() == "mine"
