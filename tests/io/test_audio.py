import logging
import struct

import numpy as np
import pytest
import soundfile
import soxr

from speechmce import Recognizer, SpeechMCEError
from speechmce.io.audio import audio_blocks, audio_size, read_audio
from speechmce.io.paths import find_audio
from tests.support import WORDS, say

LIBSNDFILE = {
    "u8.wav": ("WAV", "PCM_U8"), "16.wav": ("WAV", "PCM_16"), "24.wav": ("WAVEX", "PCM_24"),
    "double.wav": ("WAV", "DOUBLE"), "ulaw.wav": ("WAV", "ULAW"), "ima.wav": ("WAV", "IMA_ADPCM"),
    "rf64.wav": ("RF64", "PCM_32"), "a.w64": ("W64", "PCM_16"), "a.aiff": ("AIFF", "PCM_16"),
    "a.au": ("AU", "PCM_16"), "a.caf": ("CAF", "PCM_16"), "SPHERE.WAV": ("NIST", "PCM_16"),
    "a.flac": ("FLAC", "PCM_24"), "a.ogg": ("OGG", "VORBIS"), "a.opus": ("OGG", "OPUS"),
    "a.mp3": ("MP3", "MPEG_LAYER_III"),
}  # fmt: skip
FFMPEG = {
    "a.m4a": ("aac", 44_100, {}),
    "streamable.m4a": ("aac", 44_100, {"movflags": "faststart"}),
    "a.webm": ("libopus", 48_000, {}),
    "lame.mp3": ("libmp3lame", 44_100, {}),
}
# These state no length, so a cut cannot be told from their end.
UNSIZED = {
    "browser.webm": ("libopus", 48_000, {"live": "1"}),
    "bare.mp3": ("libmp3lame", 44_100, {"write_xing": "0"}),
}


def save(path, samples):
    if path.name in LIBSNDFILE:
        form, subtype = LIBSNDFILE[path.name]
        soundfile.write(path, samples, 16_000, subtype, format=form)
        return path
    import av

    codec, rate, options = (FFMPEG | UNSIZED)[path.name]
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        resampled = soxr.resample(samples, 16_000, rate)[None]
        frame = av.AudioFrame.from_ndarray(resampled, format="flt", layout="mono")
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def loud(word, voice=100):
    samples = say(word, voice)
    return samples * np.float32(0.5 / np.abs(samples).max())


@pytest.fixture(scope="module")
def speech():
    return np.concatenate([loud(word, voice) for voice in range(3) for word in WORDS])


@pytest.mark.parametrize("name", [*LIBSNDFILE, *FFMPEG, *UNSIZED])
def test_each_format_gives_the_same_answer(name, words_model, tmp_path):
    recognizer = Recognizer.load(words_model)
    for word in WORDS:
        assert recognizer.recognize(save(tmp_path / name, loud(word)))[0].label == word


@pytest.mark.parametrize("name", [*LIBSNDFILE, *FFMPEG, *UNSIZED])
def test_spans_and_blocks_match_the_whole(name, speech, tmp_path):
    whole, rate = read_audio(path := save(tmp_path / name, speech))
    assert len(whole) / rate == pytest.approx(len(speech) / 16_000, abs=0.1)
    assert audio_size(path)[0] / rate == pytest.approx(len(whole) / rate, abs=0.03)
    blocks = [block for block, _ in audio_blocks(path, 0.7)]
    np.testing.assert_array_equal(np.concatenate(blocks), whole)
    part, _ = read_audio(path, 2 * rate, 3 * rate)
    assert len(part) == rate
    # WebM keeps its times to a millisecond.
    lags = range(-rate // 1000, rate // 1000 + 1) if "webm" in name else [0]
    errors = [np.std(part - whole[2 * rate + lag : 3 * rate + lag]) for lag in lags]
    assert min(errors) < 0.1 * part.std()


@pytest.mark.parametrize("kept", [0, 0.001, 0.6, 0.9])
@pytest.mark.parametrize("name", [*LIBSNDFILE, *FFMPEG])
def test_a_truncated_file_is_named(name, kept, speech, tmp_path):
    content = (path := save(tmp_path / name, speech)).read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(SpeechMCEError, match=name):
        list(audio_blocks(path, 1))


def test_a_tag_that_is_not_utf_8_does_no_harm(speech, tmp_path):
    clean, content = read_audio(path := save(tmp_path / "a.m4a", speech))[0], path.read_bytes()
    assert b"Lavf" in content
    path.write_bytes(content.replace(b"Lavf", b"L\xe9\xfff"))
    np.testing.assert_array_equal(read_audio(path)[0], clean)


@pytest.mark.parametrize("name", ["a.flac", "a.ogg", "a.opus", "a.m4a", "a.webm", "a.mp3"])
def test_a_hole_is_named(name, speech, tmp_path):
    content = bytearray((path := save(tmp_path / name, speech)).read_bytes())
    middle = len(content) // 2
    content[middle : middle + 2000] = np.random.default_rng(0).bytes(2000)
    path.write_bytes(content)
    with pytest.raises(SpeechMCEError, match=name):
        read_audio(path)


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000, 0x80000000])
def test_a_wav_from_a_pipe_is_whole(size, speech, tmp_path):
    content = bytearray((path := save(tmp_path / "16.wav", speech)).read_bytes())
    content[4:8] = content[40:44] = struct.pack("<I", size)
    path.write_bytes(content)
    assert len(read_audio(path)[0]) == len(speech)


def test_a_format_that_cannot_seek(speech, tmp_path):
    soundfile.write(path := tmp_path / "gsm.wav", speech, 8000, "GSM610")
    np.testing.assert_array_equal(read_audio(path, 9000, 9500)[0], read_audio(path)[0][9000:9500])


@pytest.mark.parametrize("rate", [16_000, 22_050, 48_000])
@pytest.mark.parametrize(("gain", "offset"), [(0.01, 0), (1, 0.3), (0.05, -0.2)])
def test_gain_and_offset_change_nothing(gain, offset, rate, words_model, tmp_path):
    samples = np.pad(soxr.resample(loud("SEVEN"), 16_000, rate), rate // 2)
    soundfile.write(tmp_path / "a.wav", samples, rate, "FLOAT")
    soundfile.write(tmp_path / "b.wav", gain * samples + offset, rate, "FLOAT")
    plain, changed = Recognizer.load(words_model).recognize(tmp_path)
    assert (changed.label, changed.score) == ("SEVEN", pytest.approx(plain.score, rel=0.02))


def test_channels_are_mixed_or_chosen(cli, words_model, tmp_path):
    sides = [np.resize(np.pad(loud(word), (0, 16_000)), 16_000) for word in ("GO", "STOP")]
    soundfile.write(path := tmp_path / "call.wav", np.column_stack(sides), 16_000, "FLOAT")
    np.testing.assert_allclose(read_audio(path)[0], np.mean(sides, axis=0), atol=1e-7)
    np.testing.assert_array_equal(read_audio(f"{path}#2")[0], sides[1])
    assert "\tGO\t" in cli("recognize", words_model, path, "--channel", 1)[1]
    assert "\tSTOP\t" in cli("recognize", words_model, tmp_path, "--channel", 2)[1]
    assert "has no channel 3" in cli("recognize", words_model, path, "--channel", 3)[2]


def test_telephone_audio_is_pointed_out_once(words_model, tmp_path, caplog):
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.wav", soxr.resample(loud("GO"), 2, 1), 8000)
    with caplog.at_level(logging.WARNING):
        Recognizer.load(words_model).recognize(tmp_path, jobs=1)
    assert caplog.text.count("as telephone audio") == 1


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.full(100, np.nan), 8000, "NaN"),
        (np.zeros(100), 400_000, "400000 Hz"),
        (np.zeros((100, 65)), 8000, "65 channels"),
    ],
)
def test_audio_past_the_limits_is_refused(samples, rate, message, tmp_path):
    soundfile.write(tmp_path / "a.wav", samples, rate, "FLOAT")
    with pytest.raises(SpeechMCEError, match=rf"a\.wav.*{message}"):
        read_audio(tmp_path / "a.wav")


def test_a_playlist_is_not_followed(speech, tmp_path):
    save(tmp_path / "16.wav", speech)
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile 16.wav\n")
    with pytest.raises(SpeechMCEError, match="format is unknown"):
        read_audio(tmp_path / "list.m4a")


def test_search_skips_stray_files_and_link_loops(tmp_path):
    for name in "b/c.WAV", "a.flac", "._a.wav", ".DS_Store", "x.txt", "x.npy", "__MACOSX/d.wav":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert find_audio(tmp_path) == [tmp_path / "a.flac", tmp_path / "b/c.WAV"]
