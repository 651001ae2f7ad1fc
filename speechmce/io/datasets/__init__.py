"""A user's labelled recordings, in whichever layout they have. `docs/formats.md` lists them."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.clips import Clip, Data
from speechmce.io.csv_table import CSVTable
from speechmce.io.datasets import folders, kaldi, manifest
from speechmce.io.datasets.listing import DataSet
from speechmce.io.datasets.marked import MARKED, read_marked
from speechmce.io.mark_formats import sheets
from speechmce.io.mark_formats.lines import recording_of
from speechmce.io.paths import (
    RECORDING_SUFFIXES,
    PathLike,
    files_under,
    on_channel,
    recordings_among,
)
from speechmce.io.timelines import find_marks, marks_among
from speechmce.io.transcripts import words_of

logger = logging.getLogger(__name__)


def is_sheet(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") and not path.is_dir()


def _manifest_in(root: Path, files: list[Path]) -> CSVTable | None:
    """A model's output, which has scores, must never become its training labels.

    Nor does a CSV overrule sub-folders that are named for its labels.
    """
    found, names = [], {entry.name for entry in root.iterdir() if entry.is_dir()}
    for path in (path for path in files if is_sheet(path) and path.parent == root):
        with suppress(SpeechMCEError):
            sheet = CSVTable.read(path)
            column = None if sheet.find("score") else sheet.find(*sheets.LABEL, *sheets.TEXT)
            if (
                column
                and names.isdisjoint(sheet.texts(column))
                and manifest.lists_recordings(sheet)
            ):
                found.append(sheet)
    if len(found) > 1:
        listed = ", ".join(sheet.path.name for sheet in found)
        raise SpeechMCEError(f"{root} has several manifests: {listed}. Name the one to use.")
    return found[0] if found else None


def _read_files(
    root: Path, files: list[Path], marks: Path | None, tier: str | None, transcripts: bool
) -> DataSet:
    if not (audio := recordings_among(files)):
        raise SpeechMCEError(f"{root} holds no audio. {folders.LAYOUT}")
    if marks is not None:
        return read_marked(root, audio, find_marks(marks, tier), tier)
    sources, texts = marks_among(files, tier), folders.transcripts_among(files, audio)
    # A few stray notes or grids among labelled clips do not change what the folder is.
    depth = len(root.parts)
    labels = {path.parts[depth:-1][:1] for path in audio}
    foldered = len(labels) > 1 and () not in labels
    least = len(audio) / 2 if foldered else 1
    of_many = any(path.suffix.lower() in (".ctm", ".rttm", ".mlf") for path in sources)
    if transcripts and (texts or not (sources or foldered)):
        return folders.read_transcribed(root, audio, texts)
    if of_many or len(sources) >= least or (sources and tier):
        return read_marked(root, audio, sources, tier)
    if len(texts) >= least:
        return folders.read_transcribed(root, audio, texts)
    return folders.read_label_folders(root, audio)


def read_data(
    data: PathLike,
    *,
    marks: PathLike | None = None,
    tier: str | None = None,
    channel: int | None = None,
    label: str | None = None,
    run_commands: bool = False,
    transcripts: bool = False,
    keep_faults: bool = False,
) -> DataSet:
    """Read label folders, marked or transcribed recordings, a manifest or a Kaldi directory.

    marks: a file or folder of time marks, if they do not lie beside the recordings.
    tier: a TextGrid's tier, or "words" or "phones" for any format.
    channel: the channel to use, counted from 1. By default they are mixed.
    label: a manifest's column of labels, if it has none of the usual names.
    run_commands: run the shell commands in a `wav.scp`.
    transcripts: where recordings have both, read their transcripts and not their time marks.
    keep_faults: list the faults in the result beside the sound clips, and do not raise them.
    """
    path, given = Path(data), None if marks is None else Path(marks)
    if path.is_file() and path.name in ("wav.scp", "segments", "text"):
        path = path.parent
    if not path.exists():
        raise SpeechMCEError(f"{path}: there is no such file or folder. Check the path.")
    if is_sheet(path):
        sheet = CSVTable.read(path)
        sheet.require(sheet.find(*sheets.FILE) or "file")
        found = manifest.read_manifest(sheet, label)
    elif path.name == "feats.scp" or kaldi.is_data_directory(path):
        found = kaldi.read_data_directory(path, run_commands)
    elif path.is_dir():
        files = files_under(path)
        listed = None if given else _manifest_in(path, files)
        found = (
            manifest.read_manifest(listed, label)
            if listed
            else _read_files(path, files, given, tier, transcripts)
        )
    elif path.suffix.lower() in RECORDING_SUFFIXES:
        names = str(path), str(path.with_suffix(""))
        beside = [other for other in path.parent.iterdir() if recording_of(other) in names]
        files = [path, *(one for one in beside if one.suffix.lower() not in RECORDING_SUFFIXES)]
        found = _read_files(path.parent, files, given, tier, transcripts)
    else:
        raise SpeechMCEError(
            f"{path} is not a data set. Give a folder, a CSV manifest or one recording. "
            "For a file of time marks, give the recordings' folder and add --marks."
        )
    # Only a warning, since a training set and its test set share options but may differ in layout.
    needs = ("marks", marks, MARKED), ("tier", tier, MARKED), ("label", label, manifest.MANIFEST)
    for name, value, layout in needs:
        if value and found.layout != layout:
            logger.warning("%s is read as %s, so --%s has no effect.", path, found.layout, name)
    for clips in (found.clips, found.tested) if channel else ():
        clips[:] = [clip._replace(path=on_channel(clip.path, channel)) for clip in clips]
    if not (found.clips or found.tested or found.faults):
        found.fault(f"{path} holds no labelled clips. {folders.LAYOUT}")
    if not keep_faults:
        raise_together(found.faults)
        if found.unused:
            logger.warning(
                "%d recordings have no time marks and are left out, such as %s.",
                len(found.unused), found.unused[0],
            )  # fmt: skip
    return found


def read_clips(data: Data, *, testing: bool = False, transcripts: bool = False) -> list[Clip]:
    """The clips of a data set, or the clips given. See `DataSet.part` for `testing`."""
    if not isinstance(data, Iterable) or isinstance(data, str):
        return read_data(data, transcripts=transcripts).part(testing=testing)
    if not (clips := [clip._replace(path=Path(clip.path)) for clip in data]):
        raise SpeechMCEError("There are no clips. Pass at least one.")
    return clips


def read_utterances(data: Data, *, testing: bool = False) -> list[Clip]:
    """`read_clips`, with each label a string of words without punctuation."""
    clips = read_clips(data, testing=testing, transcripts=True)
    return [clip._replace(label=" ".join(words_of(clip.label))) for clip in clips]
