"""The default wake-word spotter beside Porcupine and openWakeWord, on real speech.

It needs the corpora `wakewords`, `librispeech` and `esc10`, and the encoder.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import openwakeword
import pvporcupine
import soundfile

import speechmce
from benchmarks.harness import Row, timed
from speechmce.corpora import librispeech, wakewords
from speechmce.corpora.locate import locate
from speechmce.io.audio import read_audio

_RATE, _KEYWORD = 16_000, "alexa"  # The one keyword that both peers ship.
_SAID, _UTTERANCES = 10, 5
_ENROLMENT_SECONDS = 10


def _in_chunks(path: Path, size: int) -> Iterator[np.ndarray]:
    samples, _ = soundfile.read(path, dtype="int16")
    return (samples[start : start + size] for start in range(0, len(samples) - size + 1, size))


def _peers(path: Path) -> dict[str, Callable[[], int]]:
    """Each counts its detections in the file, with the chunks that it is made for."""
    porcupine = pvporcupine.create(keywords=[_KEYWORD], sensitivities=[0.95])
    model = openwakeword.Model([openwakeword.models[_KEYWORD]["model_path"]])

    def by_porcupine() -> int:
        return sum(
            porcupine.process(own.tolist()) >= 0 for own in _in_chunks(path, porcupine.frame_length)
        )

    def by_open_wake_word() -> int:
        above = [max(model.predict(chunk).values()) > 0.5 for chunk in _in_chunks(path, 1280)]
        # Its score can dip within a word, so rises less than a second apart are one detection.
        return int(np.sum(np.diff(np.flatnonzero(above), prepend=-np.inf) > _RATE / 1280))

    return {"Porcupine": by_porcupine, "openWakeWord": by_open_wake_word}


def rows() -> Iterator[Row]:
    clips = [clip for clip in wakewords.split(locate("wakewords"))[0] if clip.label == _KEYWORD]
    speech = librispeech.split(locate("librispeech"))[1][:_UTTERANCES]
    spotter = speechmce.enroll(clips[:10], jobs=1)  # The first time also caches the background.
    name, yardstick = "Enrolling ten clips", f"{_ENROLMENT_SECONDS} CPU seconds"
    yield timed(
        name, yardstick, 1, lambda: speechmce.enroll(clips[:10], jobs=1), _ENROLMENT_SECONDS
    )
    with tempfile.TemporaryDirectory() as folder:
        path, parts = Path(folder, "speech.wav"), [*clips[10:][:_SAID], *speech]
        soundfile.write(path, np.concatenate([read_audio(part.path)[0] for part in parts]), _RATE)

        def in_file() -> int:
            return len(spotter.spot(path, jobs=1))

        def live() -> int:
            listener = spotter.listen(_RATE)
            return sum(len(listener.push(chunk)) for chunk in _in_chunks(path, 512))

        peers = _peers(path)
        for count in in_file, live, *peers.values():
            assert 0.8 * _SAID <= count() <= 1.2 * _SAID, count
        yield timed("A wake word in a WAV file", "Porcupine", 2, in_file, peers["Porcupine"])
        yield timed("A wake word in a WAV file", "openWakeWord", 25, in_file, peers["openWakeWord"])
        yield timed("A wake word live, in 32 ms chunks", "Porcupine", 1, live, peers["Porcupine"])
