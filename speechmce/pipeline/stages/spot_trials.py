"""The test of word spotters: in quiet, straight after speech, and in noise."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.augment import add_noise
from speechmce.features.resampling import resample
from speechmce.features.signal import loudest_rms
from speechmce.io.audio import read_audio
from speechmce.io.clips import Clip, load_clips
from speechmce.io.marks.spans import Span
from speechmce.jobs import each
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.results import Result, playable, save_results
from speechmce.pipeline.stages.spot_words import says
from speechmce.scoring.spotting import Outcome, summarise
from speechmce.spotting.endpoints import word_span
from speechmce.spotting.spotter import Spotter

_RATE = 16_000
_HARDER = "after_speech", "noise"
_OF_HARDER = "misses", "miss_percent", "fa_per_hour"
_NOISE_DB = 10
_CURVE_FA_PER_HOUR = 200  # How far below the thresholds the DET curves reach.


class _Trial(NamedTuple):
    """What each system heard in one recording. `word` is the keyword of a clip."""

    word: str | None
    transcript: str
    seconds: float
    heard: list[list[Span]]


def _read(clip: Clip) -> Floats:
    return resample(*read_audio(clip.path), _RATE)


def _hear(
    spotters: Sequence[Spotter], floors: Sequence[Floats], samples: Floats
) -> list[list[Span]]:
    heard = []
    for spotter, own in zip(spotters, floors, strict=True):
        listener = spotter.listen(_RATE)
        listener.floors = own
        found = listener.push(samples) + listener.finish()
        heard.append([Span("", d.start, d.end, d.label, d.score, d.near_miss) for d in found])
    return heard


def _in_noise(samples: Floats, level: float, random: np.random.Generator) -> Floats:
    noise = add_noise(samples, _RATE, 0, random) - samples
    return samples + noise * (level / noise.std() * 10 ** (-_NOISE_DB / 20))


def _harder(word: Floats, speech: Floats, random: np.random.Generator) -> list[Floats]:
    """The word straight after another person's speech at its own level, and the word in noise."""
    start, stop = word_span(word, _RATE)
    # The speech is cut at a loud sample of its second half, so that there is no pause.
    half = len(speech) // 2
    before = speech[: half + int(np.abs(speech[half:]).argmax())]
    before = before * (loudest_rms(word[start:stop], _RATE) / loudest_rms(speech, _RATE))
    return [np.concatenate([before, word[start:]]), _in_noise(word, word[start:stop].std(), random)]


def _outcome(keyword: str, system: int, trials: Sequence[_Trial]) -> Outcome:
    """A clip is hit if its keyword fires in it. All audio without the keyword is negative."""
    marks, detections, seconds = [], [], 0.0
    for number, trial in enumerate(trials):
        own = [s._replace(recording=str(number)) for s in trial.heard[system] if s.label == keyword]
        if trial.word == keyword:
            marks.append(Span(str(number), 0, np.inf, keyword))
            detections += sorted(own, key=lambda span: span.score)[-1:]
        elif not says(trial.transcript, keyword):
            detections += own
            seconds += trial.seconds
    return Outcome.of(marks, detections, seconds / 3600)


def _errors(system: int, clips: Sequence[Clip], trials: Sequence[_Trial]) -> list[tuple[str, Clip]]:
    """The recordings in which a system missed its keyword or fired falsely."""
    errors = []
    for clip, trial in zip(clips, trials, strict=True):
        fired = {span.label for span in trial.heard[system] if not span.near_miss}
        if trial.word and trial.word not in fired:
            errors.append((f"{trial.word} was missed", clip))
        errors += [(f"{word} fired", clip) for word in sorted(fired) if not says(clip.label, word)]
    return errors


def run_test(job: Job, data: Path, *systems: Path) -> None:
    """Measure each spotter at the thresholds that it came with."""
    spotters = [Spotter.load(system / "spotter.model") for system in systems]
    floors = [spotter.at(_CURVE_FA_PER_HOUR).thresholds for spotter in spotters]
    words, speech = load_clips(data / "test-words"), load_clips(data / "test-speech")
    free = [c for c in speech if not any(says(c.label, word) for word in spotters[0].labels)]

    def try_speech(number: int) -> list[_Trial]:
        clip, samples = speech[number], _read(speech[number])
        noisy = _in_noise(samples, samples.std(), np.random.default_rng([1, number]))
        return [
            _Trial(None, clip.label, len(samples) / _RATE, _hear(spotters, floors, version))
            for version in (samples, noisy)
        ]

    def try_word(number: int) -> list[_Trial]:
        clip, random = words[number], np.random.default_rng(number)
        samples = _read(clip)
        other = resample(*read_audio(free[random.integers(len(free))].path, 0, 3 * _RATE), _RATE)
        return [
            _Trial(clip.label, "", len(version) / _RATE, _hear(spotters, floors, version))
            for version in (samples, *_harder(samples, other, random))
        ]

    quiet, noisy = zip(*each(try_speech, range(len(speech)), job.jobs, "speech"), strict=True)
    clips = zip(*each(try_word, range(len(words)), job.jobs, "clips"), strict=True)
    trials = [[*other, *own] for other, own in zip((quiet, quiet, noisy), clips, strict=True)]
    results = []
    for number, (system, spotter) in enumerate(zip(systems, spotters, strict=True)):
        plain_case, *cases = (
            summarise({word: _outcome(word, number, own) for word in spotter.labels})
            for own in trials
        )
        for name, case in zip(_HARDER, cases, strict=True):
            plain_case[name] = {key: case[key] for key in _OF_HARDER}
            for word, own in plain_case["keywords"].items():
                own[name] = {key: case["keywords"][word][key] for key in _OF_HARDER}
        size = (system / "spotter.model").stat().st_size
        measures = plain_case | {"expected": spotter.expectations(), "bytes": size}
        sounds = playable(_errors(number, speech + words, trials[0]))
        results.append(Result(measures, system.name, sounds))
    save_results(job.folder, *results)
