"""Stages for spotting words: the benchmark's split, enrolment, the test and the report.

A split has four lists of clips. `speech` holds utterances, labelled with their transcripts.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile

from speechmce import __version__
from speechmce.arrays import Floats
from speechmce.config import Settings, plain
from speechmce.corpora import an4, librispeech, wakewords
from speechmce.features.augment import add_noise
from speechmce.features.live import LiveFrontEnd
from speechmce.features.signal import loudest_rms, resample
from speechmce.io.audio import read_audio
from speechmce.io.clips import Clip, load_clips, save_clips
from speechmce.io.spans import Span, label_key
from speechmce.io.timelines import read_marks
from speechmce.jobs import each
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.pipeline.report import render_page
from speechmce.scoring.spotting import Outcome, summarise
from speechmce.scoring.spotting_tables import score_rows
from speechmce.spotting.enrolment import enroll
from speechmce.spotting.spotter import Spotter
from speechmce.spotting.words import word_span

_DEMO_KEYWORDS = "REPEAT", "SEVEN", "STOP"
_RATE = 16_000
_HARDER = {"after_speech": "After speech", "noise": "In noise"}
_OF_HARDER = "misses", "miss_percent", "fa_per_hour"
_NOISE_DB = 10
_CURVE_FA_PER_HOUR = 200  # How far below the thresholds the DET curves reach.


def _says(transcript: str, keyword: str) -> bool:
    return f" {label_key(keyword)} " in f" {label_key(transcript)} "


def as_wav(clips: Sequence[Clip], folder: Path, jobs: int | None) -> list[Clip]:
    """Each system reads the training audio, and decoding takes longer than all else it does."""

    def write(number: int) -> Clip:
        clip = clips[number]
        samples, rate = read_audio(clip.path, clip.start, clip.stop)
        path = folder / f"{number:05}-{clip.path.stem}.wav"
        soundfile.write(path, samples.clip(-1, 1), rate)
        return Clip(path, clip.label, clip.speaker)

    folder.mkdir()
    return list(each(write, range(len(clips)), jobs, "decoding"))


def _save_split(job: Job, words: Sequence[list[Clip]], speech: Sequence[list[Clip]]) -> None:
    keywords = {clip.label for clip in words[0]}
    free = [clip for clip in speech[0] if not any(_says(clip.label, word) for word in keywords)]
    for name, clips in ("train-words", words[0]), ("train-speech", free), ("test-words", words[1]):
        save_clips(as_wav(clips, job.folder / name, job.jobs), job.folder / name)
    (job.folder / "test-speech").mkdir()
    save_clips(speech[1], job.folder / "test-speech")


def _split_real(job: Job, words: Path, speech: Path) -> None:
    _save_split(job, wakewords.split(words), librispeech.split(speech))


def _split_demo(job: Job, corpus: Path) -> None:
    """Half of the voices train, and the other half test."""
    transcripts: dict[str, str] = {}
    for mark in read_marks(corpus / "marks" / "words.ctm"):
        transcripts[mark.recording] = f"{transcripts.get(mark.recording, '')} {mark.label}"
    paths = an4.recordings(corpus)
    speech = [Clip(path, transcripts[name], path.parent.name) for name, path in paths.items()]
    voices = sorted({str(clip.speaker) for clip in speech})
    halves = voices[: len(voices) // 2], voices[len(voices) // 2 :]
    words, speeches = (
        [[clip for clip in clips if clip.speaker in half] for half in halves]
        for clips in (an4.word_clips(corpus, _DEMO_KEYWORDS, 0.02), speech)
    )
    _save_split(job, words, speeches)


def split(exp: Experiment) -> Output:
    corpus = exp.corpus("wakewords")
    if exp.synthetic:
        return exp.stage("split", _split_demo, corpus)
    return exp.stage("split", _split_real, corpus, exp.locate("librispeech"))


def enroll_first(
    job: Job, data: Path, most: int | None, budget: float, model: str, settings: Sequence[str]
) -> None:
    """Write `spotter.model`, from the first `most` training clips of each keyword, or from all."""
    taken, clips = Counter[str](), []
    for clip in load_clips(data / "train-words"):
        taken[clip.label] += 1
        clips += [clip] * (most is None or taken[clip.label] <= most)
    negatives = [clip.path for clip in load_clips(data / "train-speech")]
    spotter = enroll(
        clips,
        negatives,
        fa_per_hour=budget,
        model=model,
        settings=settings,
        seed=job.seed,
        jobs=job.jobs,
    )
    spotter.save(job.folder / "spotter.model")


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
    start, stop = word_span(word, LiveFrontEnd())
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
        elif not _says(trial.transcript, keyword):
            detections += own
            seconds += trial.seconds
    return Outcome.of(marks, detections, seconds / 3600)


def run_test(job: Job, data: Path, *systems: Path) -> None:
    """Write `systems.json`: each spotter's measures, at the thresholds that it came with."""
    spotters = [Spotter.load(system / "spotter.model") for system in systems]
    floors = [spotter.at(_CURVE_FA_PER_HOUR).thresholds for spotter in spotters]
    words, speech = load_clips(data / "test-words"), load_clips(data / "test-speech")
    free = [c for c in speech if not any(_says(c.label, word) for word in spotters[0].labels)]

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
    results = {}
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
        results[system.name] = plain_case | {"expected": spotter.expectations(), "bytes": size}
    (job.folder / "systems.json").write_text(json.dumps(results))


def _rows(title: str, named: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    heading, *rows = (row[:-2] for row in score_rows(title, named.items()))
    for row, own in zip(rows, named.values(), strict=True):
        row += [f"{own[name]['miss_percent']:.1f}%" for name in _HARDER]
        row.append(f"{own['noise']['fa_per_hour']:.2f}")
    return [[*heading, *_HARDER.values(), "Alarms/h"], *rows]


def heading_of(exp: Experiment, conf: Settings) -> dict[str, Any]:
    heading = {"recipe": exp.recipe, "corpus": exp.corpus_name, "synthetic": exp.synthetic}
    return heading | {"speechmce": __version__, "seed": exp.seed, "settings": plain(conf)}


def write_results(job: Job, results: dict[str, Any], template: str, **more: object) -> None:
    """`results.json`, and `report.html` with a panel of DET curves for each keyword."""
    from speechmce.pipeline.plots import as_data_url
    from speechmce.pipeline.spot_pages import det_figure

    systems = results["systems"]
    panels = {
        word: {name: system["keywords"][word] for name, system in systems.items()}
        for word in next(iter(systems.values()))["keywords"]
    }
    (job.folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    page = render_page(template, curves=as_data_url(det_figure(panels)), **results, **more)
    (job.folder / "report.html").write_text(page, encoding="utf-8")


def _write_report(job: Job, heading: dict[str, Any], test: Path) -> None:
    systems = json.loads((test / "systems.json").read_bytes())
    results = heading | {"systems": systems, "table": _rows("System", systems)}
    tables = {name: _rows("Keyword", system["keywords"]) for name, system in systems.items()}
    write_results(job, results, "spotters.html", tables=tables)


def report(exp: Experiment, conf: Settings, test: Output) -> None:
    exp.publish(exp.stage("report", _write_report, heading_of(exp, conf), test))
