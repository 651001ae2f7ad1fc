"""Typed search: from audio beside whisper-tiny's transcripts, and in an index of 100 hours."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile

import speechmce
from benchmarks.harness import Process, Row, timed
from speechmce.corpora import librispeech
from speechmce.corpora.locate import locate
from speechmce.io.audio import read_audio

_RATE, _WINDOW_SECONDS = 16_000, 30
_HOURS, _TIMES_REAL_TIME, _MOST_MEGABYTES, _MEGABYTES_AN_HOUR = 100, 20_000, 500, 12


def _speech(seconds: int) -> tuple[np.ndarray, str]:
    """The start of a test reader's speech, and the longest word of its first utterance."""
    clips, parts = librispeech.split(locate("librispeech"))[1], list[np.ndarray]()
    while sum(map(len, parts)) < seconds * _RATE:
        parts.append(read_audio(clips[len(parts)].path)[0])
    return np.concatenate(parts)[: seconds * _RATE], max(clips[0].label.split(), key=len).lower()


def _from_audio(audio: Path, word: str) -> Row:
    """Both have their models loaded. Whisper gets full windows of 30 s, as suits it best."""
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    torch.set_num_threads(1)
    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    whisper = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    spotter = speechmce.spelled_spotter("english", [word])

    def theirs() -> bool:
        text = ""
        for window in soundfile.blocks(audio, _WINDOW_SECONDS * _RATE, dtype="float32"):
            inputs = processor(window, sampling_rate=_RATE, return_tensors="pt").input_features
            text += processor.batch_decode(whisper.generate(inputs, language="en"))[0]
        return word in text.lower()

    def ours() -> bool:
        return bool(spotter.spot(audio, jobs=1))

    assert ours() and theirs()  # noqa: PT018
    return timed("Typed search, WAV file", "whisper-tiny", 20, ours, theirs)


def _tile(index: Path, seconds: int, chunks: int) -> None:
    """Repeat the one chunk of an index, as recordings of so many `chunks`, up to 100 hours."""
    with closing(sqlite3.connect(index)) as database, database:
        blobs = database.execute("SELECT margins, directions FROM chunks").fetchone()
        database.executescript("DELETE FROM chunks; DELETE FROM recordings;")
        for number in range(_HOURS * 3600 // (seconds * chunks)):
            name = bytes(index.with_name(f"{number}.wav"))
            row = number, name, name, seconds * chunks, chunks
            database.execute("INSERT INTO recordings VALUES (?, ?, ?, 0, 0, ?, ?)", row)
            parts = ((number, part, *blobs) for part in range(chunks))
            database.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?)", parts)


def _in_an_index(audio: Path, word: str, chunks: int, title: str) -> Iterator[Row]:
    """The whole command, start-up included."""
    seconds = round(soundfile.info(audio).duration)
    speechmce.index(audio, index := audio.with_suffix(".index"))
    _tile(index, seconds, chunks)
    ours = Process("speechmce", "spot", "english", index, "--word", word, "--jobs", 1)
    assert ours().count(word) >= _HOURS * 3600 // seconds
    name = f"A word in an index of {_HOURS} h, {title}"
    yield (row := timed(name, "real time", _TIMES_REAL_TIME, ours, _HOURS * 3600.0))
    size = index.stat().st_size / 1e6 / _HOURS
    for what, peer, ratio in [
        ("memory", f"{_MOST_MEGABYTES} MB", _MOST_MEGABYTES / row.megabytes),
        ("size", f"{_MEGABYTES_AN_HOUR} MB an hour", _MEGABYTES_AN_HOUR / size),
    ]:
        yield row._replace(name=f"{name}, {what}", peer=peer, ratio=ratio, target=1)
    index.unlink()


def rows() -> Iterator[Row]:
    samples, word = _speech(120)
    with tempfile.TemporaryDirectory() as folder:
        long, short = Path(folder, "long.wav"), Path(folder, "short.wav")
        soundfile.write(long, samples, _RATE)
        soundfile.write(short, samples[: 20 * _RATE], _RATE)
        yield _from_audio(long, word)
        yield from _in_an_index(long, word, 30, "recordings of an hour")
        yield from _in_an_index(short, word, 1, "recordings of 20 s")
