"""Audio is what its headers and timestamps say it is, in a file or on a pipe."""

import io
import re
import struct
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from speechmce import SpeechMCEError
from speechmce.io.audio import audio_blocks, audio_size, read_audio
from speechmce.io.audio.pipe import pcm_blocks
from speechmce.io.paths import find_audio

RATE = 16_000


def sweep(seconds, rate=RATE):
    """Starts at once, and is nowhere like a shifted copy of itself."""
    times = np.arange(round(seconds * rate)) / rate
    return (0.4 * np.cos(2 * np.pi * (200 + 60 * times) * times)).astype(np.float32)


def encode(path, codec, parts, rate=RATE, picture=False):
    """`parts` maps each start, in seconds, to its samples. A picture starts at 0."""
    with av.open(str(path), "w") as container:
        sound = container.add_stream(codec, rate=rate, layout="mono")
        sound.bit_rate = 64_000
        if picture:
            video = container.add_stream("mpeg4", rate=5, width=32, height=32)
            for number in range(5):
                frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                frame.pts = number
                container.mux(video.encode(frame))
            container.mux(video.encode(None))
        for start, samples in parts.items():
            for first in range(0, len(samples), 320):
                piece = samples[None, first : first + 320]
                frame = av.AudioFrame.from_ndarray(piece, format="flt", layout="mono")
                frame.rate, frame.time_base = rate, Fraction(1, rate)
                frame.pts = start * rate + first
                container.mux(sound.encode(frame))
        container.mux(sound.encode(None))
    return path


def wav(samples, rate=RATE, subtype="PCM_16", form="WAV"):
    soundfile.write(content := io.BytesIO(), samples, rate, subtype, format=form)
    return content.getvalue()


class Trickle(io.BytesIO):
    def read1(self, size):
        return super().read1(7 if self.tell() < 100 else 1001)


def piped(content, rate=RATE):
    blocks, rates = zip(*pcm_blocks(Trickle(content), rate), strict=True)
    return np.concatenate(blocks), *set(rates)


def onset(samples, rate):
    return np.argmax(np.abs(samples) > 0.2) / rate


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "flac")])
def test_sound_that_starts_after_the_picture_keeps_its_time(name, codec, tmp_path):
    path = encode(tmp_path / name, codec, {4: sweep(1)}, picture=True)
    samples, rate = read_audio(path)
    assert onset(samples, rate) == pytest.approx(4, abs=0.005)
    assert audio_size(path)[0] / rate == pytest.approx(5, abs=0.07)
    np.testing.assert_array_equal(read_audio(path, 63_000, 66_000)[0], samples[63_000:66_000])


def test_an_avi_is_delayed_and_paused_by_its_empty_chunks(tmp_path):
    path = encode(tmp_path / "a.avi", "libmp3lame", {2: sweep(1), 6: sweep(3)}, picture=True)
    samples, rate = read_audio(path)
    assert onset(samples, rate) == pytest.approx(2, abs=0.08)
    assert onset(samples[5 * rate :], rate) == pytest.approx(1, abs=0.12)
    for _ in range(2):  # The second time, by seeking.
        span = read_audio(path, 8 * rate, 8 * rate + 999)[0]
        np.testing.assert_allclose(span, samples[8 * rate : 8 * rate + 999], atol=1e-3)


@pytest.mark.parametrize(("name", "codec"), [("a.mka", "pcm_s16le"), ("a.webm", "libopus")])
def test_a_gap_in_the_timestamps_is_silence(name, codec, tmp_path):
    path = encode(tmp_path / name, codec, {0: sweep(1), 3: sweep(1)})
    samples, rate = read_audio(path)
    assert onset(samples[2 * rate :], rate) == pytest.approx(1, abs=0.015)
    assert not samples[round(1.1 * rate) : round(2.9 * rate)].any()
    assert audio_size(path)[0] / rate == pytest.approx(4, abs=0.02)


def test_an_endless_gap_is_refused(tmp_path):
    path = encode(tmp_path / "a.mka", "pcm_s16le", {0: sweep(1), 100_000: sweep(1)})
    with pytest.raises(SpeechMCEError, match="gap of more than an hour"):
        read_audio(path)


@pytest.mark.parametrize(
    ("name", "codec", "start"),
    [
        ("a.wav", "g722", 0), ("a.wav", "libmp3lame", 0), ("a.oga", "flac", 0),
        ("a.mka", "flac", 3), ("a.ts", "mp2", 3), ("a.wv", "wavpack", 0),
    ],
)  # fmt: skip
def test_other_codings_are_read(name, codec, start, tmp_path):
    path = encode(tmp_path / name, codec, {start: (original := sweep(1))})
    samples, rate = read_audio(path)
    assert (rate, audio_size(path)[0]) == (RATE, len(samples))
    assert len(samples) / rate == pytest.approx(1, abs=0.12)
    match = np.correlate(samples[:6000], original[:4000]).max() / np.sum(original[:4000] ** 2)
    assert match == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("name", "codec", "start"),
    [("a.wma", "wmav2", 0), ("a.webm", "libopus", 0), ("a.opus", "libopus", 3)],
)
def test_a_span_has_the_samples_of_a_whole_read(name, codec, start, tmp_path):
    whole, rate = read_audio(path := encode(tmp_path / name, codec, {start: sweep(7)}))
    for first in 6 * rate + 7, 5 * rate + 1, 4 * rate - 3, 100:  # The later ones can seek.
        span = read_audio(path, first, first + 4000)[0]
        np.testing.assert_allclose(span, whole[first : first + 4000], atol=0.002)


@pytest.mark.parametrize("size", [0, 2 * RATE + 44, 4000])
@pytest.mark.parametrize("outer", [0, 36, 2 * RATE + 36, 2 * RATE + 80])
def test_a_whole_wav_with_a_wrong_size_is_read(size, outer, tmp_path):
    content = bytearray(wav(sweep(1)))
    content[4:8], content[40:44] = struct.pack("<I", outer), struct.pack("<I", size)
    (path := tmp_path / "a.wav").write_bytes(content)
    assert audio_size(path) == (RATE, RATE)
    for samples, _ in read_audio(path), piped(content):
        np.testing.assert_allclose(samples, sweep(1), atol=1e-4)


def test_a_tag_after_the_samples_is_not_sound(tmp_path):
    content = wav(sweep(1)) + b"LIST" + struct.pack("<I", 501) + b"x" * 501 + b"\0"
    (path := tmp_path / "a.wav").write_bytes(content)
    assert len(read_audio(path)[0]) == len(piped(content)[0]) == RATE


def test_vorbis_is_refused_wherever_it_is_cut(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.ogg", "w", RATE, 1) as file:
        file.comment = "A long comment hides what libsndfile logs. " * 60
        file.write(np.random.default_rng(0).uniform(-0.3, 0.3, 4 * RATE))
    content = path.read_bytes()
    page = [found.start() for found in re.finditer(b"OggS", content)][-2]
    for kept in len(content) * 6 // 10, page, page + 2, page + 20, len(content) - 1:
        path.write_bytes(content[:kept])
        with pytest.raises(SpeechMCEError, match=r"a\.ogg.*truncated"):
            read_audio(path)


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "g722"), ("a.mkv", "flac")])
def test_a_cut_is_found_in_other_codings(name, codec, tmp_path):
    path = encode(tmp_path / name, codec, {0: sweep(3)}, picture=name == "a.mkv")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(SpeechMCEError, match="truncated"):
        read_audio(path)


def test_joined_ogg_files_are_read_to_the_end(tmp_path):
    links = [wav(sweep(seconds), RATE, "VORBIS", "OGG") for seconds in (2, 1)]
    (path := tmp_path / "a.ogg").write_bytes(b"".join(links))
    assert len(read_audio(path)[0]) / RATE == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.8), (0, 1, -1), (1, 1, -1, -1)])
def test_channels_that_cancel_are_turned_round(gains, tmp_path):
    one = np.pad(sweep(1.03), (20_000, 0))
    (path := tmp_path / "a.wav").write_bytes(wav(np.outer(one, gains), subtype="FLOAT"))
    np.testing.assert_allclose(read_audio(path)[0], one * np.abs(gains).mean(), atol=1e-6)


def test_every_way_of_reading_mixes_alike(tmp_path):
    # Each channel's own noise outweighs the inverted sound at first, and then does not.
    noise = np.random.default_rng(0).normal(0, 0.05, (33_000, 2))
    rising = sweep(33 / 16) * np.linspace(0, 1, 33_000)
    (path := tmp_path / "a.wav").write_bytes(content := wav(noise + np.outer(rising, (1, -1))))
    whole = read_audio(path)[0]
    assert np.corrcoef(whole[16_000:], rising[16_000:])[0, 1] > 0.95
    np.testing.assert_array_equal(piped(content)[0], whole)
    for start, stop in (0, 10), (8001, 8002), (7000, 20_001), (32_500, None), (32_500, 40_000):
        np.testing.assert_array_equal(read_audio(path, start, stop)[0], whole[start:stop])
        blocks = [block for block, _ in audio_blocks(path, 0.07, start, stop)]
        np.testing.assert_array_equal(np.concatenate(blocks), whole[start:stop])


@pytest.mark.parametrize(
    ("subtype", "form"),
    [
        ("PCM_16", "WAV"), ("PCM_24", "WAVEX"), ("FLOAT", "WAV"), ("PCM_U8", "WAV"),
        ("ULAW", "WAV"), ("PCM_32", "RF64"), ("PCM_16", "FLAC"), ("PCM_16", "AU"),
        ("PCM_16", "AIFF"), ("PCM_16", "NIST"),
    ],
)  # fmt: skip
def test_a_header_on_a_pipe_is_used(subtype, form, tmp_path):
    content = wav(np.outer(sweep(0.5, 48_000), (1, 0.5)), 48_000, subtype, form)
    (path := tmp_path / "a").write_bytes(content)
    samples, rate = piped(content)
    assert rate == 48_000
    np.testing.assert_array_equal(samples, read_audio(path)[0])
    with pytest.raises(SpeechMCEError, match="says 48000 Hz, not 8000"):
        piped(content, 8000)


def test_bare_frames_on_a_pipe_are_told_from_bare_samples(tmp_path):
    path = encode(tmp_path / "a.aac", "aac", {0: sweep(1)})
    np.testing.assert_array_equal(piped(path.read_bytes())[0], read_audio(path)[0])
    bare = path.read_bytes()[:2] + wav(sweep(1))[46:]
    np.testing.assert_array_equal(piped(bare, 8000)[0] * 32768, np.frombuffer(bare, "<i2"))


def test_wavs_may_follow_each_other_on_a_pipe():
    one = wav(sweep(0.5))
    np.testing.assert_array_equal(piped(one * 2)[0], np.tile(piped(one)[0], 2))
    with pytest.raises(SpeechMCEError, match="another rate"):
        piped(one + wav(sweep(0.5), 8000))


def test_a_live_wav_is_passed_on_as_it_comes():
    pipe = Trickle(wav(np.outer(sweep(2), (1, 1))))
    next(pcm_blocks(pipe, RATE))
    assert pipe.tell() < 0.15 * 4 * RATE


def test_a_video_counts_unless_its_sound_lies_beside_it(tmp_path):
    for name in "a.mov", "a.wav", "b.mkv":
        (tmp_path / name).touch()
    assert [path.name for path in find_audio(tmp_path)] == ["a.wav", "b.mkv"]


def test_a_plain_wav_loads_no_heavy_library(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(wav(np.outer(sweep(1), (1, -1))))
    program = (
        "import sys; from speechmce.io.audio import pipe, read_audio; read_audio(sys.argv[1]);"
        "list(pipe.pcm_blocks(open(sys.argv[1], 'rb'), 16000));"
        "sys.exit(sorted({'av', 'numba', 'scipy'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", program, path], check=True)


def test_a_wav_that_is_cut_on_a_pipe_is_named(caplog):
    piped(wav(sweep(1)))
    assert not caplog.text
    assert len(piped(wav(sweep(1))[:-RATE])[0]) == RATE // 2
    assert "ended 0.5 s earlier" in caplog.text
