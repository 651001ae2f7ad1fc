"""Stages for spotting phonemes: the split, enrolment, the test and Komori and Katagiri's table."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.corpora import an4, arctic_slt
from speechmce.corpora.reading import damaged
from speechmce.io.audio import audio_size, audio_sizes
from speechmce.io.clips import Clip, load_clips, save_clips
from speechmce.io.marks.spans import Span
from speechmce.io.marks.timelines import read_marks
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.pipeline.results import Result, Section, playable, save_results
from speechmce.pipeline.stages.strings import marked_corpus
from speechmce.pipeline.stages.wav_copies import save_as_wav
from speechmce.scoring.spotting import Outcome, match, summarise
from speechmce.spotting.scan import scan
from speechmce.spotting.spotter import Spotter
from speechmce.spotting.training.enroll import LEAST_CLIPS, enroll

_NEAR_MISSES_A_TOKEN = 3  # How far below the thresholds the DET curves reach.
_PLAYED_AROUND = 0.25  # Seconds on each side of an error, since a phoneme alone is hard to hear.
# Komori and Katagiri's table, from section 5 of the review, under our names for the phonemes:
# misses in percent before and after MSPE, and then false alarms an hour before and after.
_PUBLISHED = {
    "p": (60.9, 47.8, 12.0, 0.7), "t": (53.9, 2.0, 0.3, 1.2), "k": (24.1, 12.1, 11.9, 2.1),
    "b": (94.4, 61.1, 242.2, 1.7), "d": (100.0, 22.9, 88.6, 2.9), "g": (64.3, 85.7, 13.7, 0.0),
    "m/n": (9.9, 4.7, 28.6, 9.5), "ng": (34.0, 35.9, 22.9, 10.8), "s": (10.1, 13.0, 3.5, 2.4),
    "sh": (100.0, 4.1, 5.3, 1.2), "hh": (40.9, 30.3, 18.8, 2.3), "z": (7.4, 29.6, 13.6, 0.0),
    "jh": (18.6, 20.9, 5.3, 1.4), "w": (25.0, 25.0, 25.1, 1.3), "r": (58.1, 21.4, 17.4, 2.6),
    "y": (56.3, 28.7, 11.6, 3.7), "ts": (100.0, 38.5, 0.0, 0.0), "ch": (14.8, 25.9, 21.0, 1.1),
}  # fmt: skip


def _save_split(
    job: Job, marks: Mapping[Path, Sequence[Span]], is_for_testing: Callable[[Path], bool]
) -> None:
    """`train` and `test` each list every mark as a clip."""
    for name, side in ("train", False), ("test", True):
        paths, clips = [path for path in marks if is_for_testing(path) == side], []
        copies = save_as_wav(job, name, [Clip(path) for path in paths])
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
            raise damaged(corpus, f'{corpus} has no recording "{span.recording}"')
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
    job: Job,
    data: Path,
    phonemes: Sequence[str],
    model: str,
    settings: Sequence[str],
    front_end: str | None = None,
    start: Path | None = None,
) -> None:
    """Write `spotter.model`, for those of `phonemes` that the corpus has.

    With `start`, that stage's spotter goes on training.
    """
    clips = load_clips(data / "train")
    counts = Counter(clip.label for clip in clips)
    present = [phoneme for phoneme in phonemes if counts[phoneme.lower()] >= LEAST_CLIPS]
    spotter = enroll(
        clips,
        keywords=present or phonemes,
        model=model,
        front_end=front_end,
        init=start and start / "spotter.model",
        settings=settings,
        seed=job.seed,
        jobs=job.jobs,
    )
    spotter.save(job.folder / "spotter.model")


def _errors(marks: Sequence[Span], heard: Sequence[Span], collar: float) -> list[tuple[str, Span]]:
    """One phoneme's false alarms, and its tokens with no detection near them."""
    fired = sorted((span for span in heard if not span.near_miss), key=lambda span: -span.score)
    alarms = compress(fired, ~match(marks, fired, collar))
    middles: dict[str, list[float]] = {}
    for span in fired:
        middles.setdefault(span.recording, []).append((span.start + span.end) / 2)
    misses = [
        mark
        for mark in marks
        if not any(
            mark.start - collar <= t <= mark.end + collar for t in middles.get(mark.recording, [])
        )
    ]
    return [("fired falsely", span) for span in alarms] + [("was missed", span) for span in misses]


def _by_phoneme(systems: Mapping[str, Mapping[str, Any]], phonemes: Sequence[str]) -> Section:
    def row(title: str, ours: Sequence[Mapping[str, Any]], theirs: Sequence[Any]) -> list[str]:
        misses = [own["miss_percent"] for own in ours] + list(theirs[:2])
        alarms = [own["fa_per_hour"] for own in ours] + list(theirs[2:])
        cells = ("-" if value is None else f"{value:.1f}" for value in misses + alarms)
        return [title, str(ours[0]["occurrences"]), *cells]

    names = [*systems, "Paper, before", "Paper, after"]
    each = [system["keywords"] for system in systems.values()]
    published = _PUBLISHED | dict.fromkeys("mn", _PUBLISHED["m/n"])
    rows = [
        ["", "", *["Misses, %"] * len(names), *["False alarms/h"] * len(names)],
        ["Phoneme", "Tokens", *names, *names],
        *(
            row(name, [own[name] for own in each], published.get(name.lower(), [None] * 4))
            for name in phonemes
            if name in each[0]
        ),
        row("Mean", list(systems.values()), np.mean(list(_PUBLISHED.values()), axis=0).tolist()),
    ]
    note = (
        "The paper's columns are Komori and Katagiri's, before and after MSPE, on their own "
        "corpus. They count m and n as one class, and their mean includes ts. Their N is beside ng."
    )
    return Section(title="Each phoneme", note=note, rows=rows, headings=2)


def run_test(job: Job, data: Path, phonemes: Sequence[str], collar: float, *systems: Path) -> None:
    """Measure each spotter at the thresholds that it came with."""
    clips, marks, results = load_clips(data / "test"), dict[str, list[Span]](), []
    sizes = audio_sizes(clip.path for clip in clips)
    hours = sum(total / rate for total, rate in sizes.values()) / 3600
    for path, label, _, start, stop in clips:
        times = np.array([start, stop]) / sizes[path][1]
        marks.setdefault(label, []).append(Span(str(path), times[0], times[1], label))

    def around(span: Span) -> Clip:
        path = Path(span.recording)
        start, stop = max(0, span.start - _PLAYED_AROUND), span.end + _PLAYED_AROUND
        return Clip(path, start=round(start * sizes[path][1]), stop=round(stop * sizes[path][1]))

    for system in systems:
        spotter = Spotter.load(system / "spotter.model")
        wanted = {label: marks.get(label.lower(), []) for label in spotter.labels}
        top = _NEAR_MISSES_A_TOKEN * sum(map(len, wanted.values())) // len(wanted)
        heard: dict[str, list[Span]] = {label: [] for label in wanted}
        for found in scan(spotter, sizes, top=top, jobs=job.jobs):
            heard[found.hypothesis.label].append(found.hypothesis.span())
        own = summarise({k: Outcome.of(wanted[k], heard[k], hours, collar) for k in wanted})
        own["error_percent"] = (
            100 * (own["misses"] + own["false_alarms"]) / (own["occurrences"] or 1)
        )
        errors = [
            (f"{label} {what}", around(span))
            for label in wanted
            for what, span in _errors(wanted[label], heard[label], collar)
        ]
        results.append(Result(own, system.name, playable(errors)))
    table = _by_phoneme({result.name: result.measures for result in results}, phonemes)
    save_results(job.folder, *results, table)
