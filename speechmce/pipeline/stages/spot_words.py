"""Stages for spotting words: the benchmark's split, and enrolment.

A split has a folder for each list of clips. Those of speech are labelled with their transcripts.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from speechmce.corpora import an4, commands, esc10, librispeech, sphinx, wakewords
from speechmce.corpora.reading import split_speakers
from speechmce.io.clips import Clip, load_clips, save_clips
from speechmce.io.paths import audio_under
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.pipeline.stages.wav_copies import save_as_wav
from speechmce.spotting.training.background import says
from speechmce.spotting.training.enroll import enroll

_DEMO_KEYWORDS = "REPEAT", "SEVEN", "STOP"


def _save_split(job: Job, lists: Mapping[str, Sequence[Clip]]) -> None:
    """`train-words`, `test-words` and `test-speech` are needed, and others are further tests."""
    for name, clips in lists.items():
        if name.startswith("train"):
            save_as_wav(job, name, clips)
        else:
            (job.folder / name).mkdir()
            save_clips(clips, job.folder / name)


def _split_wake_words(job: Job, words: Path, speech: Path, sounds: Path) -> None:
    training, test = wakewords.split(words)
    _save_split(job, {
        "train-words": training,
        "test-words": test,
        "test-speech": librispeech.split(speech)[1],
        "test-noises": esc10.split(sounds)[1],
        "untranscribed": [Clip(path) for path in audio_under(speech / "untranscribed")],
    })  # fmt: skip


def _split_commands(job: Job, corpus: Path) -> None:
    """One clip of each word from each training speaker, and all clips of the others."""
    clips = sorted(commands.clips(corpus), key=lambda clip: str(clip.speaker))
    known, test = split_speakers(clips, commands.TRAINING_SPEAKERS)
    firsts = {(clip.label, clip.speaker): clip for clip in reversed(known)}
    training = sorted(firsts.values(), key=lambda clip: str(clip.speaker))
    _save_split(job, {"train-words": training, "test-words": test, "test-speech": []})


def _split_demo(job: Job, corpus: Path) -> None:
    """Half of the voices train, and the other half test."""
    speech = sphinx.utterances(corpus, "train") + sphinx.utterances(corpus, "test")
    half = len({clip.speaker for clip in speech}) // 2
    words = split_speakers(an4.word_clips(corpus, _DEMO_KEYWORDS, 0.02), half)
    speeches = split_speakers(speech, half)
    free = [c for c in speeches[0] if not any(says(c.label, word) for word in _DEMO_KEYWORDS)]
    names = "train-words", "test-words", "train-speech", "test-speech"
    _save_split(job, dict(zip(names, [*words, free, speeches[1]], strict=True)))


def split(exp: Experiment) -> Output:
    corpus = exp.corpus("wakewords")
    if exp.synthetic:
        return exp.stage("split", _split_demo, corpus)
    others = exp.locate("librispeech"), exp.locate("esc10")
    return exp.stage("split", _split_wake_words, corpus, *others)


def split_commands(exp: Experiment) -> Output:
    return exp.stage("commands-split", _split_commands, exp.locate("commands"))


def listed(data: Path, name: str) -> list[Clip]:
    """One list of a split, which is empty if the corpus has nothing for it."""
    return load_clips(data / name) if (data / name).is_dir() else []


class Enrolment(NamedTuple):
    """One system's arguments for `enroll`.

    clips: the first so many of each keyword. None is all, and 0 types the keywords instead.
    seed: is added to the recipe's.
    """

    clips: int | None
    fa_per_hour: float
    model: str
    settings: tuple[str, ...] = ()
    seed: int = 0
    corpora: Path | None = None


def enroll_first(job: Job, data: Path, system: Enrolment) -> None:
    """Write `spotter.model`. Only the demo, which must work offline, has negatives of its own."""
    taken, clips = Counter[str](), []
    for clip in listed(data, "train-words"):
        taken[clip.label] += 1
        clips += [clip] * (system.clips is None or taken[clip.label] <= system.clips)
    negatives = [clip.path for clip in listed(data, "train-speech")]
    spotter = enroll(
        clips or None,
        negatives,
        words=[] if clips else list(taken),
        fa_per_hour=system.fa_per_hour,
        model=system.model,
        settings=system.settings,
        corpora=system.corpora,
        seed=job.seed + system.seed,
        jobs=job.jobs,
    )
    spotter.save(job.folder / "spotter.model", allow_misses=True)
