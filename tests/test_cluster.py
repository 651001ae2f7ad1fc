"""A real scheduler and two worker processes, on loopback."""

import os
import signal

import numpy as np
import pytest

import speechmce
from speechmce import SpeechMCEError
from speechmce.corpora import demo
from speechmce.frame_file import is_mapped, stack_blocks
from speechmce.jobs import each
from tests.support import FILLERS, write_speech

QUICK_STRINGS = ["augmentation.copies=0", "units.rounds=2", "mce.descent.epochs=1"]
QUICK_SPOTTER = ["rounds=1", "folds=2", "variation.tokens=30"]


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


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return write_speech(tmp_path_factory.mktemp("cluster") / "speech", range(12), FILLERS)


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


def test_an_index(cli, address, speech, tmp_path):
    assert cli("index", speech, "-o", tmp_path / "far", "--scheduler", address)[0] == 0
    speechmce.index(speech, tmp_path / "here")
    assert (tmp_path / "far").stat().st_size == (tmp_path / "here").stat().st_size
    far, here = (
        speechmce.search_by_example(min(speech.glob("*.wav")), tmp_path / name, front_end="encoder")
        for name in ("far", "here")
    )
    assert far == here != []


def test_a_recipes_folds(address, tmp_path):
    demo.synthesise(tmp_path / "an4", speakers=4)
    settings = ["folds=2", "augmentation.copies=1", "descent.epochs=1"]
    options = {"corpus": "an4", "corpora": tmp_path, "settings": settings, "stop_stage": "hmm-mce"}
    speechmce.run_recipe("eset", exp=tmp_path / "here", **options)
    with speechmce.cluster(address):
        speechmce.run_recipe("eset", exp=tmp_path / "far", **options)
    assert contents(tmp_path / "far", "*/*.model") == contents(tmp_path / "here", "*/*.model")


def test_training_from_transcripts_and_aligning(address, speech, tmp_path):
    def marks(name):
        transcriber = speechmce.train_strings(speech, settings=QUICK_STRINGS)
        transcriber.save(tmp_path / name)
        return transcriber.align(speech)

    expected = marks("here")
    with speechmce.cluster(address):
        assert marks("far") == expected
    assert (tmp_path / "far").read_bytes() == (tmp_path / "here").read_bytes()


def test_mining_and_spotting(address, training_clips, unseen_clips, speech, tmp_path):
    def detections(name):
        spotter = speechmce.enroll(training_clips, speech, model="dtw", settings=QUICK_SPOTTER)
        spotter.save(tmp_path / name)
        return spotter.spot(unseen_clips, top=5)

    expected = detections("here")
    with speechmce.cluster(address):
        assert detections("far") == expected
    assert len(expected) >= 15
    assert (tmp_path / "far").read_bytes() == (tmp_path / "here").read_bytes()


def test_enrolling_on_the_encoder(address, training_clips, encoder_spotter):
    with speechmce.cluster(address):
        far = speechmce.enroll(training_clips, fa_per_hour=20, settings=["variation.tokens=60"])
    assert far.keywords.graph == encoder_spotter.keywords.graph
    assert far.thresholds.tolist() == encoder_spotter.thresholds.tolist()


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


def test_frames_on_disk_reach_workers_as_a_shared_file(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("speechmce.frame_file._MOST_IN_MEMORY", 0)
    frames = stack_blocks([np.arange(1 << 22, dtype=np.float32).reshape(-1, 64)])

    frames.tofile("frames")
    mapped = np.memmap("frames", np.float32, "r", shape=frames.shape)

    def work(own):
        return is_mapped(frames), is_mapped(own), frames[-1, -1], own[1, 1]

    with speechmce.cluster(address):
        found = list(each(work, [mapped, frames[1::2], frames[:5]], None))
    last = frames[-1, -1]
    assert found == [(True, True, last, 65), (True, True, last, 193), (True, False, last, 65)]
    assert [path.name for path in tmp_path.iterdir()] == ["frames"]


def test_a_bad_address_gets_a_message():
    with pytest.raises(SpeechMCEError, match="No Dask scheduler"), speechmce.cluster("nonsense://"):
        pass
