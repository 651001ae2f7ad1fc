"""Stages for spotting words: the benchmark's split, and enrolment.

A split has four lists of clips. `speech` holds utterances, labelled with their transcripts.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import soundfile

from speechmce.corpora import an4, librispeech, wakewords
from speechmce.io.audio import read_audio
from speechmce.io.clips import Clip, load_clips, save_clips
from speechmce.io.marks.spans import label_key
from speechmce.io.marks.timelines import read_marks
from speechmce.jobs import each
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.spotting.training.enroll import enroll

_DEMO_KEYWORDS = "REPEAT", "SEVEN", "STOP"


def says(transcript: str, keyword: str) -> bool:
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
    free = [clip for clip in speech[0] if not any(says(clip.label, word) for word in keywords)]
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
    spotter.save(job.folder / "spotter.model", allow_misses=True)
