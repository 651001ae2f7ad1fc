"""Folders of clips: a sub-folder for each label, or a transcript beside each recording."""

from pathlib import Path

from speechmce.errors import noting
from speechmce.io.clips import Clip
from speechmce.io.datasets.listing import DataSet, composed
from speechmce.io.paths import is_hidden
from speechmce.io.text import read_text
from speechmce.io.timelines import is_timed
from speechmce.io.transcripts import words_of

LAYOUT = (
    "Put each label's clips in a sub-folder, as in clips/yes/1.wav and clips/no/1.wav, "
    "or put time marks or a transcript beside each recording."
)


def read_label_folders(root: Path, audio: list[Path]) -> DataSet:
    """`LABEL/clip.wav` or `LABEL/SPEAKER/clip.wav`."""
    data, depth = DataSet(root, "a sub-folder of clips for each label"), len(root.parts)
    for path in audio:
        match path.parts[depth:-1]:
            case ():
                data.fault(f"{path} has no label. {LAYOUT}")
            case (label,):
                data.clips.append(Clip(path, composed(label)))
            case (label, speaker, *_):
                data.clips.append(Clip(path, composed(label), composed(speaker)))
    labels = {clip.label for clip in data.clips}
    for entry in sorted(root.iterdir()):
        if entry.is_dir() and not is_hidden(entry.name) and composed(entry.name) not in labels:
            data.fault(f'{entry} holds no audio. Add clips of "{entry.name}" or remove the folder.')
    return data


def folder_speakers(root: Path, audio: list[Path]) -> dict[Path, str | None]:
    """Where recordings lie in several folders, each folder is a speaker."""
    folders = {path.parent for path in audio}
    names = {home: composed(home.relative_to(root).as_posix()) for home in folders}
    return {path: names[path.parent] if len(folders) > 1 else None for path in audio}


def transcripts_among(files: list[Path], audio: list[Path]) -> dict[Path, Path]:
    """Each recording's `.txt` or `.lab` of words, where it has one."""
    texts = {
        path.with_suffix(""): path
        for suffix in (".lab", ".txt")
        for path in files
        if path.suffix.lower() == suffix and not is_timed(path)
    }
    found = {path: texts.get(path) or texts.get(path.with_suffix("")) for path in audio}
    return {path: text for path, text in found.items() if text}


def read_transcribed(root: Path, audio: list[Path], transcripts: dict[Path, Path]) -> DataSet:
    data = DataSet(root, "recordings with transcripts", transcribed=True)
    for path, speaker in folder_speakers(root, audio).items():
        if path not in transcripts:
            data.fault(f"{path} has no transcript. Write its words in {path.stem}.txt beside it.")
            continue
        with noting(data.faults):
            words = words_of(read_text(transcripts[path]))
            # TIMIT's sentences begin with their span in samples.
            if words[:1] == ["0"] and words[2:] and words[1].isdecimal() and len(words[1]) > 3:
                words = words[2:]
            if words:
                data.clips.append(Clip(path, " ".join(words), speaker))
            else:
                data.fault(f"{transcripts[path]} has no words. Write them, or remove both files.")
    return data
