"""Stages for the commands benchmark: `train`'s defaults, tested on new speakers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.arrays import Floats
from speechmce.config import Count, Settings
from speechmce.corpora import an4, commands, esc10, librispeech
from speechmce.corpora.reading import split_speakers
from speechmce.features.augment import band_pass, clip_peaks
from speechmce.features.quality import TELEPHONE_RATE
from speechmce.features.resampling import resample
from speechmce.io.audio import audio_size, read_audio
from speechmce.io.clips import Clip, load_clips
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.results import Result, Section, save_results
from speechmce.pipeline.stages.wav_copies import save_as_wav
from speechmce.scoring.classification import Evaluation
from speechmce.words.defaults import train

_DEMO_WORDS, _DEMO_TRAINING_SPEAKERS = ("EIGHT", "GO", "HELP", "NINE", "ONE", "STOP"), 10
_CLIPPING_DB = 12
_TELEPHONE_HZ = 300, 3700  # The upper slope begins at 3,400 Hz.
_OTHER_CLIPS = 1000  # Of speech, and at most as many of noise.
_FAINTEST_RMS = 1e-3  # Many of ESC-10's recordings end in silence, which is no test.
_CONFIDENCE_EDGES = 0.1, 0.3, 0.5, 0.7, 0.9, 0.99


class Task(Settings, frozen=True):
    """What a recogniser is trained on.

    clips: of each word, from its first speakers. Left out, all of them.
    telephone: whether training and test keep only a telephone's band, at 8 kHz.
    half: trains on every second word, so that the others can test rejection.
    """

    clips: Count | None = None
    telephone: bool = False
    half: bool = False


def _clipped(samples: Floats, rate: int) -> tuple[Floats, int]:
    flattened = clip_peaks(samples, _CLIPPING_DB)
    return flattened / np.abs(flattened).max(), rate


def _by_telephone(samples: Floats, rate: int) -> tuple[Floats, int]:
    return resample(band_pass(samples, rate, *_TELEPHONE_HZ), rate, TELEPHONE_RATE), TELEPHONE_RATE


def split(job: Job, corpus: Path, synthetic: bool) -> None:
    """With the speakers sorted, the first few train and the rest test."""
    clips = an4.word_clips(corpus, _DEMO_WORDS, 0.02) if synthetic else commands.clips(corpus)
    count = _DEMO_TRAINING_SPEAKERS if synthetic else commands.TRAINING_SPEAKERS
    for name, own in zip(["train", "test"], split_speakers(clips, count), strict=True):
        copies = save_as_wav(job, name, own)
        save_as_wav(job, f"{name}-telephone", copies, _by_telephone)
    save_as_wav(job, "test-clipped", copies, _clipped)


def cut_others(job: Job, speech: Path, sounds: Path) -> None:
    """Seconds of the test readers' speech and of the test sounds, the same for every seed."""
    sources = {"speech": librispeech.split(speech)[1], "noise": esc10.split(sounds)[1]}
    for name, recordings in sources.items():
        cuts = []
        for clip in recordings:
            length, rate = audio_size(clip.path)
            starts = range(0, length - rate + 1, rate)
            cuts += [Clip(clip.path, name, None, start, start + rate) for start in starts]
        cuts = cuts[:: max(1, len(cuts) // _OTHER_CLIPS)][:_OTHER_CLIPS]
        loud = (c for c in cuts if read_audio(c.path, c.start, c.stop)[0].std() > _FAINTEST_RMS)
        save_as_wav(job, name, list(loud))


def _first_clips(clips: Sequence[Clip], count: int) -> list[Clip]:
    """One clip of each word from each of its first speakers."""
    by_word: dict[str, dict[str, Clip]] = {}
    for clip in sorted(clips, key=lambda clip: str(clip.speaker)):
        by_word.setdefault(clip.label, {}).setdefault(str(clip.speaker), clip)
    return [clip for own in by_word.values() for clip in list(own.values())[:count]]


def _rejection(
    threshold: float,
    words: list[Hypothesis],
    right: list[bool],
    others: dict[str, list[Hypothesis]],
) -> tuple[dict[str, Any], list[list[str]]]:
    """The share that is rejected of each kind of clip, and how often each confidence is right."""
    scores = {name: np.array([heard.score for heard in own]) for name, own in others.items()}
    scores = {"words": np.array([heard.score for heard in words])} | scores
    rejected = {
        name: {"rejected": int(np.sum(own < threshold)), "clips": len(own)}
        for name, own in scores.items()
    }
    rows = [["Clips", "Rejected", "Of", "Share"]]
    for name, own in rejected.items():
        count, total = own.values()
        rows.append([name, str(count), str(total), f"{count / total:.1%}"])
    every = np.concatenate(list(scores.values()))
    truth, bins = np.pad(right, (0, len(every) - len(right))), np.digitize(every, _CONFIDENCE_EDGES)
    calibration = [
        {"clips": int(own.sum()), "confidence": every[own].mean(), "right": truth[own].mean()}
        for own in (bins == number for number in np.unique(bins))
    ]
    return {"threshold": threshold, "rejection": rejected, "calibration": calibration}, rows


def train_and_test(
    job: Job,
    data: Path,
    others: Path | None,
    task: Task,
    front_end: str,
    encoder: str | None,
    settings: tuple[str, ...],
) -> None:
    """`train` with its defaults. Clipping is tested only for the whole, wide-band task."""
    band = "-telephone" * task.telephone
    training, test = (load_clips(data / f"{name}{band}") for name in ("train", "test"))
    words = sorted({clip.label for clip in training})[:: 1 + task.half]
    training = [clip for clip in training if clip.label in words]
    training = _first_clips(training, task.clips) if task.clips else training
    options: dict[str, Any] = {"settings": settings, "seed": job.seed, "jobs": job.jobs}
    recognizer = train(training, front_end=front_end, encoder=encoder, **options)
    recognizer.save(job.folder / "words.model")

    def heard(clips: Sequence[Clip]) -> list[Hypothesis]:
        return recognizer.recognize([clip.path for clip in clips], jobs=job.jobs)

    known = [clip for clip in test if clip.label in words]
    found = heard(known)
    evaluation = Evaluation([clip.label for clip in known], [one.label for one in found])
    conditions, measures, sections = {}, dict[str, Any](), []
    if task == Task():
        clipped = load_clips(data / "test-clipped")
        conditions["clipped"] = recognizer.evaluate(clipped, jobs=job.jobs)
    if recognizer.combination and not task.telephone:
        unknown = {"other words": [clip for clip in test if clip.label not in words]}
        unknown |= {name: load_clips(others / name) for name in ("speech", "noise") if others}
        measures, rows = _rejection(
            recognizer.combination.decision.threshold,
            found,
            [not wrong for wrong in evaluation.wrong],
            {name: heard(own) for name, own in unknown.items() if own},
        )
        title = f"Rejection by the model of {len(training)} clips of {', '.join(words)}"
        sections.append(Section(title=title, rows=rows))
    result = Result.of(evaluation, clips=known, conditions=conditions, measures=measures)
    save_results(job.folder, result, *sections)
