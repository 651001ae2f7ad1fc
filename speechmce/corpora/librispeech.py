"""LibriSpeech, train-clean-5: 5.3 hours of read English from 28 speakers.

By Panayotov, Chen, Povey and Khudanpur, under CC BY 4.0. The layout is
`train-clean-5/SPEAKER/CHAPTER/UTTERANCE`, with each chapter's transcripts beside its audio.
"""

from pathlib import Path

from speechmce.corpora.reading import audio_of, check_count, damaged, split_speakers
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip
from speechmce.io.text import read_text

URL = "https://www.openslr.org/resources/31/train-clean-5.tar.gz"
SPEAKERS, TRAINING_SPEAKERS = 28, 10
_FURTHER = {"26", "27", "4088", "4406", "5652", "8226"}


def utterances(folder: Path, name: str = "train-clean-5") -> list[Clip]:
    """Every utterance, labelled with its transcript, in order of the speakers' numbers."""
    transcripts: dict[str, str] = {}
    for path in (folder / name).glob("*/*/*.trans.txt"):
        transcripts |= dict(line.partition(" ")[::2] for line in read_text(path).splitlines())
    paths = audio_of(folder, name)
    if missing := [path for path in paths if path.stem not in transcripts]:
        raise damaged(folder, f"{missing[0]} has no transcript")
    clips = [Clip(path, transcripts[path.stem], path.parent.parent.name) for path in paths]
    return sorted(clips, key=lambda clip: str(clip.speaker).zfill(9))


def further_readers(folder: Path) -> list[Clip]:
    """Six readers of `train-clean-100` who are not in `train-clean-5`. It is never downloaded."""
    if not (folder / "train-clean-100").is_dir():
        return []
    return [clip for clip in utterances(folder, "train-clean-100") if clip.speaker in _FURTHER]


def verify(folder: Path) -> None:
    clips = utterances(folder)
    check_count(len({clip.speaker for clip in clips}), SPEAKERS, "speakers")
    audio_sizes(clip.path for clip in clips)


def split(folder: Path) -> tuple[list[Clip], list[Clip]]:
    """The benchmark's training and test utterances: the first ten speakers', and the rest."""
    return split_speakers(utterances(folder), TRAINING_SPEAKERS)
