"""The test of word spotters: in quiet, in noise, straight after speech, and on half phrases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.features.augment import add_noise
from speechmce.features.resampling import resample
from speechmce.features.signal import loudest_rms
from speechmce.io.audio import read_audio
from speechmce.io.clips import Clip
from speechmce.io.marks.spans import Span
from speechmce.jobs import each
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.results import Result, Section, playable, save_results
from speechmce.pipeline.stages.spot_words import listed, says
from speechmce.scoring.spotting import Outcome, summarise
from speechmce.spotting.endpoints import word_span
from speechmce.spotting.spotter import Spotter

_RATE, _NOISE_DB = 16_000, 10
_SILENT_RMS = 1e-4
_HALVED_CLIPS = 80  # Of each keyword.
_CURVE_FA_PER_HOUR = 200  # How far below the thresholds the DET curves reach.
_OF_CONDITIONS = "misses", "miss_percent", "false_alarms", "fa_per_hour"


class _Trial(NamedTuple):
    """What each system heard in one version of a recording. `word` is a clip's keyword."""

    condition: str
    clip: Clip
    word: str | None
    seconds: float
    heard: list[list[Span]]


def _read(clip: Clip) -> Floats:
    return resample(*read_audio(clip.path, clip.start, clip.stop), _RATE)


def _hear(
    spotters: Sequence[Spotter], floors: Sequence[Floats], samples: Floats
) -> list[list[Span]]:
    """Spotters with the same front end share its frames."""
    frames = {
        front_end: front_end.extract(samples) for front_end in {s.front_end for s in spotters}
    }
    found = (s.spot_frames(frames[s.front_end], f) for s, f in zip(spotters, floors, strict=True))
    return [[Span("", d.start, d.end, d.label, d.score, d.near_miss) for d in own] for own in found]


def _in_noise(
    samples: Floats, level: float, noises: Sequence[Clip], random: np.random.Generator
) -> Floats:
    """With one of `noises` looped, or with coloured noise if there are none, under `level`."""
    noise = np.zeros(1, np.float32) if noises else add_noise(samples, _RATE, 0, random) - samples
    while noises and noise.std() < _SILENT_RMS:
        noise = np.resize(_read(noises[int(random.integers(len(noises)))]), len(samples))
    return samples + noise * np.float32(level / noise.std() * 10 ** (-_NOISE_DB / 20))


def _after_speech(word: Floats, start: int, stop: int, speech: Floats) -> Floats:
    """The speech is as loud as the word, and is cut at a loud sample so that there is no pause."""
    half = len(speech) // 2
    before = speech[: half + int(np.abs(speech[half:]).argmax())]
    gain = loudest_rms(word[start:stop], _RATE) / loudest_rms(speech, _RATE)
    return np.concatenate([before * gain, word[start:]])


def _trials(job: Job, data: Path, spotters: Sequence[Spotter]) -> list[_Trial]:
    floors = [spotter.at(_CURVE_FA_PER_HOUR).thresholds for spotter in spotters]
    words, speech, noises = (listed(data, f"test-{name}") for name in ("words", "speech", "noises"))
    recordings, counts = [*words, *speech, *listed(data, "untranscribed")], Counter[str]()
    free = [c for c in speech if not any(says(c.label, word) for word in spotters[0].labels)]
    halved = set()
    for clip in words:
        counts[clip.label] += 1
        halved |= {clip} if counts[clip.label] <= _HALVED_CLIPS else set()

    def versions(number: int) -> Iterator[tuple[str, Floats]]:
        samples, random = _read(recordings[number]), np.random.default_rng(number)
        yield "quiet" if number < len(words) + len(speech) else "untranscribed", samples
        if len(words) <= number < len(words) + len(speech):
            yield "noise", _in_noise(samples, samples.std(), noises, random)
        elif number < len(words) and speech:
            start, stop = word_span(samples, _RATE)
            other = _read(free[random.integers(len(free))])[: 3 * _RATE]
            yield "noise", _in_noise(samples, samples[start:stop].std(), noises, random)
            yield "after_speech", _after_speech(samples, start, stop, other)
            middle = (start + stop) // 2
            for cut in (slice(middle, stop), slice(start, middle)) * (recordings[number] in halved):
                yield "half", np.delete(samples, cut)

    def work(number: int) -> list[_Trial]:
        clip, word = recordings[number], words[number].label if number < len(words) else None
        return [
            _Trial(condition, clip, word, len(samples) / _RATE, _hear(spotters, floors, samples))
            for condition, samples in versions(number)
        ]

    return [t for own in each(work, range(len(recordings)), job.jobs, "testing") for t in own]


def _outcome(keyword: str, system: int, trials: Sequence[_Trial]) -> Outcome:
    """A clip is hit if its keyword fires in it. All audio without the keyword is negative."""
    marks, detections, seconds = [], [], 0.0
    for number, trial in enumerate(trials):
        own = [s._replace(recording=str(number)) for s in trial.heard[system] if s.label == keyword]
        if trial.word == keyword:
            marks.append(Span(str(number), 0, np.inf, keyword))
            detections += sorted(own, key=lambda span: span.score)[-1:]
        elif not says(trial.clip.label, keyword):
            detections += own
            seconds += trial.seconds
    return Outcome.of(marks, detections, seconds / 3600)


def _fired(trial: _Trial, system: int) -> set[str]:
    return {span.label for span in trial.heard[system] if not span.near_miss}


def _misses_at_budget(
    keyword: str, system: int, quiet: Sequence[_Trial], noisy: Sequence[_Trial], budget: float
) -> float:
    """The share of noisy clips missed, at the threshold that gives the budget in quiet."""

    def scores(trial: _Trial) -> list[float]:
        return [span.score or 0 for span in trial.heard[system] if span.label == keyword]

    others = [trial for trial in quiet if not says(trial.clip.label, keyword)]
    allowed = int(budget * sum(trial.seconds for trial in others) / 3600)
    peaks = sorted((score for trial in others for score in scores(trial)), reverse=True)
    threshold = max(peaks[allowed:], default=-np.inf)
    bests = [max(scores(trial), default=-np.inf) for trial in noisy if trial.word == keyword]
    return float(np.mean(np.less_equal(bests, threshold)))


def _result(name: str, system: int, spotter: Spotter, trials: Sequence[_Trial]) -> Result:
    by_condition: dict[str, list[_Trial]] = {}
    for trial in trials:
        by_condition.setdefault(trial.condition, []).append(trial)
    quiet, halves = by_condition.pop("quiet"), by_condition.pop("half", [])

    def measured(own: Sequence[_Trial]) -> dict[str, Any]:
        return summarise({word: _outcome(word, system, own) for word in spotter.labels})

    measures = measured(quiet) | {"expected": spotter.expectations()}
    for condition, own in by_condition.items():
        found = measured(own)
        keys = {"after_speech": _OF_CONDITIONS[:2], "untranscribed": _OF_CONDITIONS[2:]}.get(
            condition, _OF_CONDITIONS
        )
        pairs = zip(measures["keywords"].values(), found["keywords"].values(), strict=True)
        for target, source in [(measures, found), *pairs]:
            target[condition] = {key: source[key] for key in keys}
    clips = [trial for trial in quiet if trial.word]
    shares = {
        "other_word_percent": [_fired(trial, system) - {trial.word} != set() for trial in clips]
    }
    if halves:
        shares["half_phrase_percent"] = [trial.word in _fired(trial, system) for trial in halves]
        equal = quiet, by_condition["noise"], spotter.fa_per_hour or 1
        missed = [_misses_at_budget(word, system, *equal) for word in spotter.labels]
        measures["noise_miss_percent_at_equal_alarms"] = 100 * float(np.mean(missed))
    measures |= {key: 100 * float(np.mean(flags)) for key, flags in shares.items()}
    errors = [(f"{t.word} was missed", t.clip) for t in clips if t.word not in _fired(t, system)]
    for trial in quiet:
        wrong = (word for word in sorted(_fired(trial, system)) if not says(trial.clip.label, word))
        errors += [(f"{word} fired", trial.clip) for word in wrong]
    return Result(measures, name, playable(errors))


def run_test(job: Job, data: Path, title: str, *systems: Path) -> None:
    """Measure each spotter at the thresholds that it came with."""
    spotters = [Spotter.load(system / "spotter.model") for system in systems]
    trials, results = _trials(job, data, spotters), []
    columns = {
        "Clips that fire another keyword": "other_word_percent",
        "Half phrases that fire": "half_phrase_percent",
        "Misses in noise, at equal false alarms": "noise_miss_percent_at_equal_alarms",
    }
    for number, (system, spotter) in enumerate(zip(systems, spotters, strict=True)):
        results.append(_result(system.name, number, spotter, trials))
        results[-1].measures["bytes"] = (system / "spotter.model").stat().st_size
    columns = {heading: key for heading, key in columns.items() if key in results[0].measures}
    rows = [
        [one.name, *(f"{one.measures[key]:.1f}%" for key in columns.values())] for one in results
    ]
    note = "Equal false alarms means thresholds picked on the quiet test audio, for the budget."
    section = Section(
        title=title, rows=[["System", *columns], *rows], note=note * (len(columns) > 1)
    )
    save_results(job.folder, *results, section)
