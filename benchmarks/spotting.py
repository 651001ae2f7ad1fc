"""Spotting ten keywords in a WAV file, subsequence DTW, and a live stream's small chunks."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from dtaidistance.subsequence.dtw import subsequence_alignment
from pocketsphinx import Decoder

import speechmce
from benchmarks.harness import Row, compare
from speechmce.corpora import demo
from speechmce.corpora.synthesis import RATE, Voice, speak
from speechmce.spotting.scorers.templates import FRAMES_A_STATE, as_keywords
from speechmce.spotting.search import find_peaks

# Two words each, to be as long as wake words: our cost grows with a keyword's length.
_KEYWORDS = [
    "ZERO ONE", "SEVEN TWO", "THREE ENTER", "FOUR REPEAT", "FIVE SEVEN",
    "SIX ZERO", "EIGHT ENTER", "NINE STOP", "GO REPEAT", "HELP SEVEN",
]  # fmt: skip
_OTHER_WORDS = list("ABCDEGHKLMPRTUVZ")
_LIVE_CHUNK = RATE // 10


def _say(words: list[str], voice: int) -> np.ndarray:
    random = np.random.default_rng(voice)
    phones = [phone for word in words for phone in demo.LEXICON[word].split()]
    return speak(["SIL", *phones, "SIL"], Voice.draw(random), random)[0]


def _chatter(utterances: int, first_voice: int) -> np.ndarray:
    scripts = np.random.default_rng(first_voice).choice(_OTHER_WORDS, (utterances, 8)).tolist()
    return np.concatenate([_say(words, first_voice + n) for n, words in enumerate(scripts)])


def _ten_keywords(folder: Path) -> Iterator[Row]:
    for keyword in _KEYWORDS:
        (folder / "clips" / keyword).mkdir(parents=True)
        for voice in range(6):
            clip = _say(keyword.split(), voice)
            soundfile.write(folder / "clips" / keyword / f"{voice}.wav", clip, RATE)
    soundfile.write(folder / "negative.wav", _chatter(100, 100), RATE)
    # The model has the default size, whatever it is trained on.
    quick = ["rounds=1", "variation.tokens=100"]
    spotter = speechmce.enroll(
        folder / "clips", folder / "negative.wav", front_end="mfcc", settings=quick, jobs=1
    )
    spotter = spotter.at(30)  # What a few minutes of negatives can show.
    audio = folder / "speech.wav"
    said = [_say(keyword.split(), 0) for keyword in _KEYWORDS]
    soundfile.write(audio, np.concatenate([*said, _chatter(10, 1000)]), RATE)
    assert {heard.label for heard in spotter.spot(audio)} == set(_KEYWORDS)

    (folder / "keywords").write_text("".join(f"{k.lower()} /1e-20/\n" for k in _KEYWORDS))
    decoder = Decoder(kws=str(folder / "keywords"), loglevel="FATAL")

    def theirs(chunk: int) -> None:
        samples, _ = soundfile.read(audio, dtype="int16")
        decoder.start_utt()
        for start in range(0, len(samples), chunk):
            decoder.process_raw(samples[start : start + chunk].tobytes())
        decoder.end_utt()

    def live() -> None:
        samples, _ = soundfile.read(audio, dtype="int16")
        listener = spotter.listen(RATE)
        for start in range(0, len(samples), _LIVE_CHUNK):
            listener.push(samples[start : start + _LIVE_CHUNK])
        listener.finish()

    name, peer = "Spotting 10 keywords", "PocketSphinx"
    yield compare(
        f"{name}, WAV file", peer, 100, lambda: spotter.spot(audio), lambda: theirs(1 << 30), None
    )
    yield compare(f"{name}, 100 ms chunks", peer, 5, live, lambda: theirs(_LIVE_CHUNK), None)


def _subsequence_dtw(title: str, thinning: int) -> Row:
    """The step patterns differ, so the answer that is checked is where each best match ends.

    Our templates keep one frame in `thinning`. At 1, both fill the same count of cells.
    """
    random = np.random.default_rng(0)
    queries, series = random.normal(size=(10, 40, 26)), random.normal(size=(30_000, 26))
    for number, query in enumerate(queries):
        stays = np.r_[random.integers(1, 3, len(query) - 1), 1]
        slowed = query.repeat(stays, axis=0)
        series[500 * number + 100 :][: len(slowed)] = slowed + random.normal(0, 0.3, slowed.shape)
    templates = list(queries[:, thinning - 1 :: thinning])
    keywords = as_keywords(np.eye(26, 27), templates, np.arange(len(queries)))
    frames = series.astype(np.float32)

    def ours() -> list[int]:
        peaks = find_peaks(keywords, [frames], 20)
        best = (np.where(peaks.keywords == k, peaks.scores, -1).argmax() for k in range(10))
        return [peaks.stops[peak] - 1 for peak in best]

    def theirs() -> list[int]:
        aligned = (subsequence_alignment(query, series, use_c=True) for query in queries)
        return [alignment.matching_function().argmin() for alignment in aligned]

    name = f"Subsequence DTW, 10 queries in 5 min, {title}"
    return compare(name, "dtaidistance", 10, ours, theirs, 1e-9)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _ten_keywords(Path(folder))
    yield _subsequence_dtw("as cepstral search by example does it", FRAMES_A_STATE)
    yield _subsequence_dtw("cell for cell", 1)
