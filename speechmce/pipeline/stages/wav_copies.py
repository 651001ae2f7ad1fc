"""Copies of clips as WAV files, since decoding them can take longer than all else a stage does."""

from collections.abc import Callable, Sequence

import soundfile

from speechmce.arrays import Floats
from speechmce.io.audio import read_audio
from speechmce.io.clips import Clip, save_clips
from speechmce.jobs import each
from speechmce.pipeline.experiment import Job


def save_as_wav(
    job: Job,
    name: str,
    clips: Sequence[Clip],
    change: Callable[[Floats, int], tuple[Floats, int]] = lambda samples, rate: (samples, rate),
) -> list[Clip]:
    """Write the copies, and their list, in a new folder `name` of the stage."""

    def write(number: int) -> Clip:
        clip = clips[number]
        path = job.folder / name / f"{number:05}-{clip.path.stem}.wav"
        samples, rate = change(*read_audio(clip.path, clip.start, clip.stop))
        soundfile.write(path, samples.clip(-1, 1), rate)
        return Clip(path, clip.label, clip.speaker)

    (job.folder / name).mkdir()
    copies = list(each(write, range(len(clips)), job.jobs, name))
    save_clips(copies, job.folder / name)
    return copies
