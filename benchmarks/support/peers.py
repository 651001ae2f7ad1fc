"""Each command's job as people do it today. Run as `python -m benchmarks.support.peers JOB ...`.

Nothing here imports speechmce, and each job imports only what it needs.
"""

import json
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

_STATES, _ITERATIONS = 16, 3


def _wavs(place: str | Path) -> list[Path]:
    return sorted(Path(place).rglob("*.wav")) or [Path(place)]


def librosa_mfcc(samples: np.ndarray, rate: int, deltas: int = 1) -> np.ndarray:
    """librosa's triangles are straight in hertz and ours in mels, so answers differ slightly."""
    import librosa

    length = rate // 40
    size = 1 << (length - 1).bit_length()
    bands = librosa.feature.melspectrogram(
        y=np.pad(samples, (size - length) // 2),
        sr=rate,
        n_fft=size,
        hop_length=rate // 100,
        win_length=length,
        window=np.hamming(length).astype(np.float32) * 32768,
        center=False,
        n_mels=26,
        fmin=20,
        htk=True,
        norm=None,
    )
    decibels = librosa.power_to_db(bands, top_db=None)
    parts = [librosa.feature.mfcc(S=decibels, n_mfcc=13) * np.float32(np.log(10) / 10)]
    for _ in range(deltas):
        parts.append(librosa.feature.delta(parts[-1], width=5, mode="nearest"))
    return np.vstack(parts).T


def first_mfcc(clip: str) -> int:
    import librosa

    samples, rate = soundfile.read(clip, dtype="float32")
    return librosa.feature.mfcc(y=samples, sr=rate, n_mfcc=13).shape[1]


def _token(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32")
    return librosa_mfcc(samples, rate, deltas=2)


def features(audio: str, out: str) -> None:
    Path(out).mkdir(exist_ok=True)
    for path in _wavs(audio):
        np.save(Path(out, path.stem), _token(path))


def train(clips: str, model: str, copies: str) -> None:
    """One Gaussian a state, on as many speed-changed `copies` of each clip as ours makes."""
    import soxr
    from hmmlearn.hmm import GaussianHMM

    models = {}
    for folder in sorted(Path(clips).iterdir()):
        tokens = [
            librosa_mfcc(soxr.resample(samples, speed, 1, "MQ"), rate, deltas=2)
            for samples, rate in (soundfile.read(path, dtype="float32") for path in _wavs(folder))
            for speed in np.linspace(0.85, 1.15, 1 + int(copies))
        ]
        hmm = GaussianHMM(_STATES, "diag", n_iter=_ITERATIONS, params="mc", init_params="c")
        hmm.startprob_, hmm.transmat_ = np.eye(_STATES)[0], np.eye(_STATES) + np.eye(_STATES, k=1)
        hmm.transmat_ /= hmm.transmat_.sum(axis=1, keepdims=True)
        parts = zip(*(np.array_split(token, _STATES) for token in tokens), strict=True)
        hmm.means_ = np.array([np.vstack(part).mean(axis=0) for part in parts])
        models[folder.name] = hmm.fit(np.vstack(tokens), list(map(len, tokens)))
    Path(model).write_bytes(pickle.dumps(models))


def recognize(model: str, audio: str) -> list[str]:
    models = pickle.loads(Path(model).read_bytes())
    scores = ({k: hmm.score(x) for k, hmm in models.items()} for x in map(_token, _wavs(audio)))
    return [max(own, key=own.__getitem__) for own in scores]


def evaluate(model: str, clips: str) -> int:
    guesses = zip(recognize(model, clips), _wavs(clips), strict=True)
    return sum(guess != path.parent.name for guess, path in guesses)


def _hear(decoder: Any, path: Path) -> None:
    decoder.start_utt()
    decoder.process_raw(soundfile.read(path, dtype="int16")[0].tobytes(), full_utt=True)
    decoder.end_utt()


def align(lexicon: str, speech: str) -> None:
    from pocketsphinx import Decoder

    decoder = Decoder(dict=lexicon, lm=None, bestpath=False, loglevel="FATAL")
    for path in _wavs(speech):
        decoder.set_align_text(path.with_suffix(".txt").read_text())
        _hear(decoder, path)


def spot(lexicon: str, keywords: str, audio: str) -> None:
    from pocketsphinx import Decoder

    decoder = Decoder(dict=lexicon, kws=keywords, loglevel="FATAL")
    for path in _wavs(audio):
        _hear(decoder, path)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
