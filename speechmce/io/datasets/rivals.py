"""A folder may offer two sources of labels, and one may be a model's own guesses.

Where they contradict each other, the folder is refused. Otherwise the log says which was read.
"""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.datasets.folders import read_transcript
from speechmce.io.marks.recordings import Recordings
from speechmce.io.marks.spans import SILENCES, Entry, label_key

logger = logging.getLogger(__name__)


def top_folders(root: Path, audio: list[Path]) -> dict[Path, str]:
    """The sub-folder of `root` that each recording lies in. Empty if any lies in none."""
    depth = len(root.parts)
    folders = {path: "".join(path.parts[depth:-1][:1]) for path in audio}
    return folders if all(folders.values()) else {}


def labels_by_recording(
    named: Iterable[tuple[str, str]], audio: list[Path]
) -> dict[Path, list[str]]:
    """From pairs of a recording's name and a label. Unknown or ambiguous names are skipped."""
    by_name: dict[str, list[str]] = {}
    for name, label in named:
        by_name.setdefault(name, []).append(label)
    recordings, labels = Recordings(map(str, audio)), dict[Path, list[str]]()
    for name, given in by_name.items():
        with suppress(SpeechMCEError):
            if found := recordings.find(name):
                labels.setdefault(Path(found), []).extend(given)
    return labels


def are_labels(folders: Mapping[Path, str], labels: Iterable[str]) -> bool:
    """Whether folders are named for `labels`. A speaker called Mark alone does not show that."""
    names, keys = set(map(label_key, folders.values())), set(map(label_key, set(labels)))
    shared = names & keys
    return bool(shared) and (shared == keys or 2 * len(shared) >= len(names))


def contradiction(folders: Mapping[Path, str], labels: Mapping[Path, list[str]]) -> str | None:
    """In words, the first recording that `labels` takes for something other than its folder."""
    for path, given in labels.items():
        if other := [label for label in given if label_key(label) != label_key(folders[path])]:
            return f'{path} is "{folders[path]}" by its folder and "{other[0]}" by the other'
    return None


def check_marks(
    root: Path,
    audio: list[Path],
    by_file: Mapping[Path, list[Entry]],
    transcripts: Mapping[Path, list[Path]],
    cure: str,
) -> None:
    """Refuse time marks that the folders' names or the transcripts contradict."""
    spans = [entry.span for entries in by_file.values() for entry in entries]
    named = [(s.recording, s.label) for s in spans if s.label.lower() not in SILENCES]
    folders = top_folders(root, audio)
    if not named or not (folders or transcripts):
        return
    labels = labels_by_recording(named, audio)
    marks = f"time marks such as {next(path for path in by_file if by_file[path])}"
    if are_labels(folders, (label for _, label in named)):
        unmarked = (f"{path} is not among the marks" for path in audio if path not in labels)
        if case := contradiction(folders, labels) or next(unmarked, None):
            raise SpeechMCEError(
                f"{root} has two sources of labels, its sub-folders and {marks}. They differ: "
                f"{case}. {cure}"
            )
    # Marks of many words differ from a transcript in small ways, as TIMIT's do.
    if all(len(given) == 1 for given in labels.values()):
        for path in sorted(labels.keys() & transcripts.keys()):
            if label_key(read_transcript(transcripts[path])) != label_key(labels[path][0]):
                raise SpeechMCEError(
                    f"{root} has two sources of labels, transcripts and {marks}. They differ: "
                    f'{path} is marked "{labels[path][0]}", unlike {transcripts[path][0]}. {cure}'
                )
    others = "transcripts" if transcripts else "names of the sub-folders"
    logger.info("The labels of %s are its %s, and not the %s.", root, marks, others)
