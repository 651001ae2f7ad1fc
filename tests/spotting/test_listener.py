import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

import speechmce
from speechmce import SpeechMCEError
from speechmce.io.audio import read_audio
from speechmce.spotting.scan import scan
from tests.spotting.support import RATE, assert_found, disturbances
from tests.support import say


@pytest.mark.parametrize("rate", [16_000, 22_050, 44_100])
@pytest.mark.parametrize("gain", [1, 0.02])
def test_keywords_are_found_at_any_rate_and_level(spotter, talk, rate, gain):
    samples = gain * soxr.resample(read_audio(talk[0])[0], RATE, rate)
    assert_found(spotter.spot_samples(samples, rate), talk[1])


@given(st.lists(st.integers(0, 9000), min_size=1, max_size=6), st.sampled_from([16_000, 44_100]))
def test_chunks_of_any_size_give_the_same_detections(spotter, talk, sizes, rate):
    samples = soxr.resample(read_audio(talk[0])[0], RATE, rate)
    whole, chunked = spotter.listen(rate), spotter.listen(rate)
    whole.floors[:] = chunked.floors[:] = -np.inf
    edges = np.cumsum(np.resize([*sizes, 1], 300))
    found = [one for chunk in np.split(samples, edges) for one in chunked.push(chunk)]
    assert len(found) > 10
    assert found + chunked.finish() == whole.push(samples) + whole.finish()


@pytest.mark.parametrize("rate", [16_000, 22_050, 48_000])
def test_a_detection_comes_within_half_a_second_of_the_end_of_the_word(spotter, talk, rate):
    samples, listener, size = (
        soxr.resample(read_audio(talk[0])[0], RATE, rate),
        spotter.listen(rate),
        160,
    )
    times = [
        (start + size) / rate
        for start in range(0, len(samples), size)
        for _ in listener.push(samples[start : start + size])
    ]
    delays = np.subtract(times, [end for _, _, end in talk[1]])
    assert (delays < 0.5).all()


def test_a_word_said_twice_running_is_two_detections_that_do_not_overlap(spotter):
    first, second = spotter.spot_samples(np.tile(say("SEVEN", 1), 2), RATE)
    assert first.end <= second.start


def test_silence_clicks_and_noise_fire_nothing(spotter, keyword_clips, tmp_path):
    for number, sound in enumerate(disturbances()):
        soundfile.write(tmp_path / f"{number}.wav", sound, RATE, "FLOAT")
    soundfile.write(tmp_path / "tiny.wav", np.ones(3), RATE)
    assert spotter.spot(tmp_path) == []
    example = keyword_clips / "SEVEN" / "0.wav"
    assert speechmce.search_by_example(example, tmp_path, front_end="mfcc") == []


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_a_file_shared_among_cores_gives_what_a_stream_does(spotter, talk, tmp_path, rate):
    samples = np.tile(soxr.resample(read_audio(talk[0])[0], RATE, rate), 30)
    assert len(samples) > 150 * rate  # Several stretches.
    soundfile.write(tmp_path / "long.wav", samples, rate, "FLOAT")
    listener = spotter.listen(rate)
    listener.floors[:] = -np.inf
    streamed = listener.push(samples) + listener.finish()
    found = list(scan(spotter, tmp_path / "long.wav", top=100_000, excerpts=True, jobs=2))
    assert sorted(one.hypothesis[1:] for one in found) == sorted(streamed)
    for heard, excerpt, _, begins in found:
        assert begins + len(excerpt) / rate >= min(heard.end, len(samples) / rate)
        np.testing.assert_array_equal(excerpt, samples[round(begins * rate) :][: len(excerpt)])


def test_the_excerpts_of_several_long_files_are_not_all_held(spotter, talk, tmp_path):
    eager, peaks = replace(spotter, thresholds=spotter.thresholds - 1e3), []
    for repeats in 80, 240:
        for name in "ab":
            soundfile.write(
                tmp_path / f"{name}.wav", np.tile(read_audio(talk[0])[0], repeats), RATE
            )
        tracemalloc.start()
        heard = sum(found.samples.nbytes for found in scan(eager, tmp_path, excerpts=True, jobs=2))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < heard / 4


def test_what_precedes_a_fault_in_a_file_is_still_found(spotter, talk, tmp_path):
    samples = np.tile(read_audio(talk[0])[0], 30)
    soundfile.write(tmp_path / "bad.wav", np.append(samples[: 100 * RATE], np.nan), RATE, "FLOAT")
    found = []
    with pytest.raises(SpeechMCEError, match="NaN"):
        found.extend(scan(spotter, tmp_path / "bad.wav"))
    assert found[-1].hypothesis.end > 80


def test_memory_does_not_grow_with_the_recording(spotter, talk, tmp_path):
    peaks = []
    for repeats in 40, 200:
        soundfile.write(tmp_path / "long.wav", np.tile(read_audio(talk[0])[0], repeats), RATE)
        tracemalloc.start()
        assert len(spotter.spot(tmp_path / "long.wav", top=3, jobs=1)) == 4 * repeats + 6
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize("chunk", [np.zeros((9, 2)), np.zeros(9, int), np.full(9, np.nan)])
def test_samples_of_the_wrong_kind_are_refused(spotter, chunk):
    with pytest.raises(SpeechMCEError, match="The samples"):
        spotter.listen(RATE).push(chunk)


def test_a_finished_stream_takes_no_more(spotter):
    listener = spotter.listen(RATE)
    listener.finish()
    with pytest.raises(SpeechMCEError, match="has finished"):
        listener.push(np.zeros(9))
