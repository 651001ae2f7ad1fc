"""Training must keep its frames on disk, however many there are."""

import tracemalloc

import numpy as np
import pytest

import speechmce
from speechmce.corpora import demo, sphinx
from speechmce.decoding.speakers import by_speaker
from speechmce.io.marks.timelines import read_marks

FRAME_BYTES_A_SECOND = 100 * 39 * 4


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    demo.synthesise(folder, speakers=6, jobs=1)
    return folder


def from_transcripts(corpus, copies):
    settings = [f"augmentation.copies={copies}", "units.rounds=1", "mce.descent.epochs=0"]
    clips = sphinx.utterances(corpus, "train")[:12]
    speechmce.train_strings(clips, settings=[*settings, "units.gaussians=1"], jobs=1)
    return [clip.path for clip in clips]


def phonemes(corpus, copies):
    paths = {path.stem: path for path in corpus.rglob("*.wav")}
    marks = read_marks(corpus / "marks/phones.ctm")
    clips = [
        speechmce.Clip(paths[m.recording], m.label, None, int(m.start * 16e3), int(m.end * 16e3))
        for m in marks
    ]
    settings = [f"augmentation.copies={copies}", "rounds=0", "network.hidden=[4]"]
    speechmce.enroll(clips, keywords=["S"], settings=[*settings, "network.epochs=1"], jobs=1)
    return list(paths.values())


@pytest.mark.parametrize(("train", "counts"), [(from_transcripts, (5, 15)), (phonemes, (2, 8))])
def test_more_audio_adds_far_less_than_its_frames(corpus, train, counts, monkeypatch):
    monkeypatch.setattr("speechmce.frame_file._MOST_IN_MEMORY", 1 << 18)
    monkeypatch.setattr("speechmce.decoding.acoustics._SAMPLED_UTTERANCES", 20)
    monkeypatch.setattr("speechmce.spotting.training.initialise._SAMPLE_FRAMES", 2000)
    paths, peaks = train(corpus, 0), []
    for copies in counts:
        tracemalloc.start()
        train(corpus, copies)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    seconds = sum(path.stat().st_size for path in paths) / 32_000 * (counts[1] - counts[0])
    assert peaks[1] - peaks[0] < 0.5 * FRAME_BYTES_A_SECOND * seconds


def test_much_speech_of_one_speaker_is_taken_in_even_runs():
    groups = by_speaker(["a", None, *"aaaaa", "b", None], np.full(9, 12_000))
    assert [own.tolist() for own in groups] == [[0, 2], [3, 4], [5, 6], [1], [7], [8]]
