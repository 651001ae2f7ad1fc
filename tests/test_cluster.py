"""A real scheduler and two worker processes, on loopback."""

import os
import signal

import pytest

import speechmce
from speechmce import SpeechMCEError
from speechmce.corpora import demo
from speechmce.jobs import each


@pytest.fixture(scope="module")
def local_cluster():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **options) as started:
        yield started


@pytest.fixture
def address(local_cluster):
    """The test must also have sent work there."""
    before = local_cluster.scheduler.n_tasks
    yield local_cluster.scheduler_address
    assert local_cluster.scheduler.n_tasks > before


def contents(folder, pattern):
    found = {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern)}
    assert found
    return found


def test_features_from_relative_paths(cli, address, training_clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.wav").write_text("not audio")
    cli("features", training_clips, "bad.wav", "-o", "here")
    status, _, err = cli("features", training_clips, "bad.wav", "-o", "far", "--scheduler", address)
    assert (status, "bad.wav cannot be read" in err) == (1, True)
    assert contents(tmp_path / "far", "**/*.npy") == contents(tmp_path / "here", "**/*.npy")


def test_a_recipes_folds(address, tmp_path):
    demo.synthesise(tmp_path / "an4", speakers=4)
    settings = ["folds=2", "augmentation.copies=1", "descent.epochs=1"]
    options = {"corpus": "an4", "corpora": tmp_path, "settings": settings, "stop_stage": "hmm-mce"}
    speechmce.run_recipe("eset", exp=tmp_path / "here", **options)
    with speechmce.cluster(address):
        speechmce.run_recipe("eset", exp=tmp_path / "far", **options)
    assert contents(tmp_path / "far", "*/*.model") == contents(tmp_path / "here", "*/*.model")


def test_a_killed_workers_jobs_are_redone(address, words_model, unseen_clips, tmp_path):
    recognizer, clips = speechmce.Recognizer.load(words_model), sorted(unseen_clips.glob("*/*"))

    def work(clip):
        if clip == clips[10] and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return recognizer.recognize(clip)[0], os.getpid()

    with speechmce.cluster(address):
        results, processes = zip(*each(work, clips, None, "test"), strict=True)
    assert (tmp_path / "killed").exists()
    assert os.getpid() not in processes
    assert list(results) == recognizer.recognize(clips)


def test_a_bad_address_gets_a_message():
    with pytest.raises(SpeechMCEError, match="No Dask scheduler"), speechmce.cluster("nonsense://"):
        pass
