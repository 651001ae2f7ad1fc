"""Folders of clips: a sub-folder for each label, or a transcript beside each recording."""

import logging
from pathlib import Path

from speechmce.errors import SpeechMCEError, noting
from speechmce.io.clips import Clip
from speechmce.io.datasets.listing import DataSet, composed
from speechmce.io.datasets.turns import add_turns
from speechmce.io.marks.spans import label_key
from speechmce.io.marks.timelines import is_timed
from speechmce.io.paths import is_hidden
from speechmce.io.text import read_text
from speechmce.text.transcripts import words_of

logger = logging.getLogger(__name__)

FOLDERS = "a sub-folder of clips for each label"
TURNS = "recordings with timed transcripts"
LAYOUT = (
    "Put each label's clips in a sub-folder, as in clips/yes/1.wav and clips/no/1.wav, "
    "or put time marks or a transcript beside each recording."
)


def read_label_folders(root: Path, audio: list[Path]) -> DataSet:
    """`LABEL/clip.wav` or `LABEL/SPEAKER/clip.wav`."""
    data, depth = DataSet(root, FOLDERS), len(root.parts)
    for path in audio:
        match path.parts[depth:-1]:
            case ():
                data.fault(f"{path} has no label. {LAYOUT}")
            case (label,):
                data.clips.append(Clip(path, composed(label)))
            case (label, speaker, *_):
                data.clips.append(Clip(path, composed(label), composed(speaker)))
    labels = {clip.label for clip in data.clips}
    first: dict[str, str] = {}
    for label in sorted(labels):
        if (other := first.setdefault(label_key(label), label)) != label:
            logger.warning(
                '%s: the folders "%s" and "%s" are taken as two labels. If they are one word, '
                "join them.", root, other, label,
            )  # fmt: skip
    for entry in sorted(root.iterdir()):
        if entry.is_dir() and not is_hidden(entry.name) and composed(entry.name) not in labels:
            data.fault(f'{entry} holds no audio. Add clips of "{entry.name}" or remove the folder.')
    return data


def folder_speakers(root: Path, audio: list[Path]) -> dict[Path, str | None]:
    """Where recordings lie in several folders, each folder is a speaker."""
    folders = {path.parent for path in audio}
    names = {home: composed(home.relative_to(root).as_posix()) for home in folders}
    return {path: names[path.parent] if len(folders) > 1 else None for path in audio}


def transcripts_among(files: list[Path], audio: list[Path]) -> dict[Path, list[Path]]:
    """Each recording's `.txt` or `.lab` of words, where it has one."""
    texts: dict[Path, list[Path]] = {}
    for path in files:
        if path.suffix.lower() in (".lab", ".txt") and not is_timed(path):
            texts.setdefault(path.with_suffix(""), []).append(path)
    if not texts:
        return {}
    found = {path: texts.get(path, []) + texts.get(path.with_suffix(""), []) for path in audio}
    return {path: paths for path, paths in found.items() if paths}


def _words(path: Path) -> list[str]:
    words = words_of(read_text(path))
    # TIMIT's sentences begin with their span in samples.
    spanned = words[:1] == ["0"] and words[2:] and words[1].isdecimal() and len(words[1]) > 3
    return words[2:] if spanned else words


def read_transcript(paths: list[Path]) -> str:
    """A recording's words. If it has two files of them, they must agree."""
    first, *others = (" ".join(_words(path)) for path in paths)
    if any(label_key(other) != label_key(first) for other in others):
        raise SpeechMCEError(
            f"{' and '.join(map(str, paths))} give different words for one recording. "
            "Remove the one that is not its transcript."
        )
    return first


def read_transcribed(
    root: Path,
    audio: list[Path],
    transcripts: dict[Path, list[Path]],
    timed: dict[Path, list[Path]],
    tier: str | None,
) -> DataSet:
    """A recording has plain `transcripts` or `timed` ones, from whose `tier` the turns come."""
    data = DataSet(root, TURNS if timed else "recordings with transcripts", transcribed=True)
    for path, speaker in folder_speakers(root, audio).items():
        if path in timed:
            with noting(data.faults):
                add_turns(data, Clip(path, "", speaker), timed[path], tier)
            continue
        if path not in transcripts:
            data.fault(f"{path} has no transcript. Write its words in {path.stem}.txt beside it.")
            continue
        with noting(data.faults):
            if words := read_transcript(transcripts[path]):
                data.clips.append(Clip(path, words, speaker))
            else:
                empty = transcripts[path][0]
                data.fault(f"{empty} has no words. Write them, or remove both files.")
    named = (clip for clip in data.clips if clip.path in timed)
    speakers = {clip.speaker for clip in named if clip.speaker != str(clip.path.absolute())}
    if len(speakers) > 1:  # So that a tier of something else does not pass for one unseen.
        shown = ", ".join(sorted(map(str, speakers))[:20]) + ", ..." * (len(speakers) > 20)
        logger.info("The speakers of %s are %s.", root, shown)
    return data
