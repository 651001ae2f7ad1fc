"""Stages for spotting phonemes: the split, enrolment, the test and Komori and Katagiri's table."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.config import Settings
from speechmce.corpora import an4, arctic_slt
from speechmce.errors import SpeechMCEError
from speechmce.io.audio import audio_size, audio_sizes
from speechmce.io.clips import Clip, load_clips, save_clips
from speechmce.io.marks.spans import Span
from speechmce.io.marks.timelines import read_marks
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.pipeline.reports.pages import heading_of
from speechmce.pipeline.reports.spotters import write_results
from speechmce.pipeline.stages.spot_words import as_wav
from speechmce.pipeline.stages.strings import marked_corpus
from speechmce.scoring.spotting import Outcome, rule, summarise
from speechmce.spotting.scan import scan
from speechmce.spotting.spotter import Spotter
from speechmce.spotting.training.enroll import LEAST_CLIPS, enroll

_NEAR_MISSES_A_TOKEN = 3  # How far below the thresholds the DET curves reach.


def _save_split(
    job: Job, marks: Mapping[Path, Sequence[Span]], is_for_testing: Callable[[Path], bool]
) -> None:
    """`train` and `test` each list every mark as a clip."""
    for name, side in ("train", False), ("test", True):
        paths, clips = [path for path in marks if is_for_testing(path) == side], []
        copies = as_wav([Clip(path) for path in paths], job.folder / name, job.jobs)
        for path, copy in zip(paths, copies, strict=True):
            rate = audio_size(copy.path)[1]
            for span in marks[path]:
                start, stop = round(span.start * rate), round(span.end * rate)
                clips.append(Clip(copy.path, span.label.lower(), None, start, stop))
        save_clips(clips, job.folder / name)


def _split_arctic(job: Job, corpus: Path) -> None:
    _save_split(job, arctic_slt.phones(corpus), arctic_slt.is_for_testing)


def _split_an4(job: Job, corpus: Path) -> None:
    """By AN4's own test speakers. The demo has none, and gives a quarter of its voices."""
    paths, marks = an4.recordings(corpus), dict[Path, list[Span]]()
    for span in read_marks(corpus / "marks" / "phones.ctm"):
        if span.recording not in paths:
            raise SpeechMCEError(f'{corpus} has no recording "{span.recording}". Restore it.')
        marks.setdefault(paths[span.recording], []).append(span)
    speakers = sorted({path.parent for path in marks})
    tested = [own for own in speakers if "test" in own.parent.name] or speakers[3::4]
    _save_split(job, marks, lambda path: path.parent in tested)


def split(exp: Experiment) -> Output:
    corpus = marked_corpus(exp, "arctic-slt", "an4")
    if exp.corpus_name == "arctic-slt":
        return exp.stage("split", _split_arctic, corpus)
    return exp.stage("split", _split_an4, corpus)


def enroll_phonemes(
    job: Job, data: Path, phonemes: Sequence[str], model: str, settings: Sequence[str]
) -> None:
    """Write `spotter.model`, for those of `phonemes` that the corpus has."""
    clips = load_clips(data / "train")
    counts = Counter(clip.label for clip in clips)
    present = [phoneme for phoneme in phonemes if counts[phoneme.lower()] >= LEAST_CLIPS]
    spotter = enroll(
        clips,
        keywords=present or phonemes,
        model=model,
        settings=settings,
        seed=job.seed,
        jobs=job.jobs,
    )
    spotter.save(job.folder / "spotter.model")


def run_test(job: Job, data: Path, collar: float, *systems: Path) -> None:
    """Write `systems.json`: each spotter's measures, at the thresholds that it came with."""
    clips, marks, results = load_clips(data / "test"), dict[str, list[Span]](), {}
    sizes = audio_sizes(clip.path for clip in clips)
    hours = sum(total / rate for total, rate in sizes.values()) / 3600
    for path, label, _, start, stop in clips:
        times = np.array([start, stop]) / sizes[path][1]
        marks.setdefault(label, []).append(Span(str(path), times[0], times[1], label))
    for system in systems:
        spotter = Spotter.load(system / "spotter.model")
        wanted = {label: marks.get(label.lower(), []) for label in spotter.labels}
        top = _NEAR_MISSES_A_TOKEN * sum(map(len, wanted.values())) // len(wanted)
        heard: dict[str, list[Span]] = {label: [] for label in wanted}
        for found in scan(spotter, sizes, top=top, jobs=job.jobs):
            heard[found.hypothesis.label].append(found.hypothesis.span())
        own = summarise({k: Outcome.of(wanted[k], heard[k], hours, collar) for k in wanted})
        errors = own["misses"] + own["false_alarms"]
        results[system.name] = own | {"error_percent": 100 * errors / max(own["occurrences"], 1)}
    (job.folder / "systems.json").write_text(json.dumps(results))


def _summary(systems: Mapping[str, Any]) -> list[list[str]]:
    rows = [["System", "Tokens", "Misses", "False alarms", "Both, of tokens"]]
    for name, own in systems.items():
        counts = (str(own[key]) for key in ("occurrences", "misses", "false_alarms"))
        rows.append([name, *counts, f"{own['error_percent']:.1f}%"])
    return rows


def _by_phoneme(systems: Mapping[str, Any], phonemes: Sequence[str]) -> list[list[str]]:
    def row(title: str, measures: Sequence[Mapping[str, Any]]) -> list[str]:
        misses = (
            "-" if m["miss_percent"] is None else f"{m['miss_percent']:.1f}" for m in measures
        )
        alarms = (f"{own['fa_per_hour']:.1f}" for own in measures)
        return [title, str(measures[0]["occurrences"]), *misses, *alarms]

    each = [system["keywords"] for system in systems.values()]
    return [
        ["", "", *["Misses, %"] * len(systems), *["False alarms/h"] * len(systems)],
        ["Phoneme", "Tokens", *systems, *systems],
        *(row(name, [own[name] for own in each]) for name in phonemes if name in each[0]),
        row("Mean", list(systems.values())),
    ]


def _write_report(
    job: Job, heading: dict[str, Any], test: Path, phonemes: Sequence[str], collar: float
) -> None:
    systems = json.loads((test / "systems.json").read_bytes())
    summary, table = _summary(systems), _by_phoneme(systems, phonemes)
    spare = [""] * (len(table[0]) - len(summary[0]))
    printed = [*table, [""] * len(table[0]), *(row + spare for row in summary)]
    results = heading | {"systems": systems, "table": printed}
    write_results(job, results, "phonemes.html", summary=summary, rows=table, rule=rule(collar))


def report(
    exp: Experiment, conf: Settings, test: Output, phonemes: Sequence[str], collar: float
) -> None:
    exp.publish(exp.stage("report", _write_report, heading_of(exp, conf), test, phonemes, collar))
