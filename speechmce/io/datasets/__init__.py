"""A user's labelled recordings, in whichever layout they have. `docs/formats.md` lists them."""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.clips import Clip, Data
from speechmce.io.csv_table import CSVTable
from speechmce.io.datasets import folders, kaldi, manifest, rivals, turns
from speechmce.io.datasets.classes import merge_spellings
from speechmce.io.datasets.folders import read_transcribed
from speechmce.io.datasets.listing import DataSet
from speechmce.io.datasets.marked import MARKED, read_marked
from speechmce.io.marks import sheets
from speechmce.io.marks.lines import recording_of
from speechmce.io.marks.textgrid import tier_kind
from speechmce.io.marks.timelines import (
    entries_by_file,
    find_marks,
    marks_among,
    tier_of,
    without_guesses,
)
from speechmce.io.paths import (
    RECORDING_SUFFIXES,
    PathLike,
    files_under,
    on_channel,
    recordings_among,
    split_channel,
)
from speechmce.text.transcripts import words_of

logger = logging.getLogger(__name__)

_NO_MARKS = Path("none")


def is_sheet(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") and not path.is_dir()


def _manifest_in(root: Path, files: list[Path], label: str | None) -> CSVTable | None:
    """A model's output, which has scores, must never become its training labels.

    Nor does a CSV overrule sub-folders that are named for its labels.
    """
    found, audio = [], recordings_among(files)
    foldered = rivals.top_folders(root, audio)
    for path in (path for path in files if is_sheet(path) and path.parent == root):
        try:
            sheet = CSVTable.read(path)
        except SpeechMCEError as error:
            logger.warning("A table is not read as the folder's manifest. %s", error)
            continue
        column = sheet.find(label) if label else sheet.find(*sheets.LABEL, *sheets.TEXT)
        if not (column and manifest.lists_recordings(sheet)):
            continue
        if sheet.find("score"):
            logger.info("%s has scores, so it is taken for results and not for labels.", path)
        elif not label and rivals.are_labels(foldered, sheet.texts(column)):
            rows = zip(
                sheet.texts(sheet.find(*sheets.FILE) or ""), sheet.texts(column), strict=True
            )
            if case := rivals.contradiction(foldered, rivals.labels_by_recording(rows, audio)):
                raise SpeechMCEError(
                    f"{root} has two sources of labels, its sub-folders and {path}. They differ: "
                    f"{case}. Give the CSV in place of the folder, or move it out."
                )
            logger.warning("%s is not read, since the sub-folders give the labels.", path)
        else:
            found.append(sheet)
    if len(found) > 1:
        listed = ", ".join(sheet.path.name for sheet in found)
        raise SpeechMCEError(f"{root} has several manifests: {listed}. Name the one to use.")
    return found[0] if found else None


def _compared_with_folders(data: DataSet, audio: list[Path]) -> DataSet:
    """Transcripts, with a fault if the names of the sub-folders contradict them."""
    root = data.source
    foldered, labels = rivals.top_folders(root, audio), {c.path: [c.label] for c in data.clips}
    if rivals.are_labels(foldered, (clip.label for clip in data.clips)) and (
        case := rivals.contradiction(foldered, labels)
    ):
        data.fault(
            f"{root} has two sources of labels, its sub-folders and its transcripts. They differ: "
            f"{case}. Mend that transcript or move the clip."
        )
    return data


def _passed_over(root: Path, used: str, files: Collection[Path]) -> None:
    if files:
        logger.warning(
            "The labels of %s come from %s. %d other files of labels are not read, such as %s.",
            root, used, len(files), min(files),
        )  # fmt: skip


def _read_files(
    root: Path, files: list[Path], marks: Path | None, tier: str | None, transcripts: bool
) -> DataSet:
    if not (audio := recordings_among(files)):
        raise SpeechMCEError(f"{root} holds no audio. {folders.LAYOUT}")
    data = DataSet(root, MARKED)
    data.phonetic = tier_kind(tier or (tier_of(marks) if marks else "")) == "phones"
    if marks and marks != _NO_MARKS:
        return read_marked(data, audio, entries_by_file(find_marks(marks, tier), tier, data.faults))
    files = files if marks else without_guesses(files)
    sources = [] if marks else marks_among(files, tier)
    texts = folders.transcripts_among(files, audio)
    # A plain transcript goes before a timed one, unless a tier is asked for.
    timed = turns.timed_transcripts_among([] if marks else files, audio)
    timed = {path: paths for path, paths in timed.items() if tier or path not in texts}
    # A few stray notes or grids among labelled clips do not change what the folder is.
    foldered = len(set(rivals.top_folders(root, audio).values())) > 1
    least = len(audio) / 2 if foldered else 1
    of_many = any(path.suffix.lower() in (".ctm", ".rttm", ".mlf") for path in sources)
    if timed and (
        turns.hold_turns(timed, tier) or (texts and not tier)
        if transcripts
        else not tier and len(timed) >= least and (not sources or turns.are_interviews(timed))
    ):
        return _compared_with_folders(read_transcribed(root, audio, texts, timed, tier), audio)
    if transcripts and not tier and (texts or not (sources or foldered)):
        if others := [*sources, *(path for path in files if path.suffix in turns.SUBTITLES)]:
            logger.info("The words of %s come from its plain transcripts, not %s.", root, others[0])
        return _compared_with_folders(read_transcribed(root, audio, texts, {}, None), audio)
    if of_many or len(sources) >= least or (sources and tier):
        by_file = entries_by_file(sources, tier, data.faults)
        if tier is None:
            cure = f"To use the marks, add --marks {root}. To ignore them, add --marks none."
            rivals.check_marks(root, audio, by_file, texts, cure)
        if data.faults or any(by_file.values()) or not (foldered or texts):
            return read_marked(data, audio, by_file)
    if len(texts) >= least:
        _passed_over(root, "its transcripts", sources)
        return _compared_with_folders(read_transcribed(root, audio, texts, {}, None), audio)
    _passed_over(root, "its sub-folders", [*sources, *(paths[0] for paths in texts.values())])
    return folders.read_label_folders(root, audio)


def _on_channel(data: DataSet, channel: int) -> None:
    """A clip that is labelled on one channel says nothing about another."""
    count = len(data.clips) + len(data.tested)
    for clips in data.clips, data.tested:
        kept = [clip for clip in clips if split_channel(clip.path)[1] in (None, channel)]
        clips[:] = [clip._replace(path=on_channel(clip.path, channel)) for clip in kept]
    sources = {mark.span.recording: Path(mark.span.recording) for mark in data.marks}
    data.marks[:] = [
        mark.with_span(recording=str(on_channel(source, channel)))
        for mark in data.marks
        if split_channel(source := sources[mark.span.recording])[1] in (None, channel)
    ]
    if others := count - len(data.clips) - len(data.tested):
        logger.warning("%d clips are on other channels than %d, and are left out.", others, channel)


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
    shared_options: bool = False,
    ignore: Collection[PathLike] = (),
) -> DataSet:
    """Read label folders, marked or transcribed recordings, a manifest or a Kaldi directory.

    Args:
        data: a folder, a CSV manifest or one recording.
        marks: a file or folder of time marks, if they do not lie beside the recordings.
            "none" ignores any that do.
        tier: a tier of a TextGrid or ELAN file, or "words" or "phones" for any format. With
            `transcripts`, it may be several names with commas between, or a pattern such as "tx@*".
        channel: the channel to use, counted from 1. By default they are mixed.
        label: a manifest's column of labels, if it has none of the usual names.
        run_commands: run the shell commands in a `wav.scp`.
        transcripts: where recordings have both, read their transcripts and not their time marks.
            Each tier of speech in a TextGrid or ELAN file is then one speaker's turns.
        keep_faults: list the faults in the result beside the sound clips, and do not raise them.
        shared_options: the options are also for another data set, such as a test set, so one that
            does not apply to this layout gets a warning and is not refused.
        ignore: files in the folder that are no part of the data set.

    >>> data = read_data("clips")
    >>> data.layout, data.clips[0].label == data.clips[0].path.parts[1]
    ('a sub-folder of clips for each label', True)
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
        ignored = set(map(Path, ignore))
        files = [file for file in files_under(path) if file not in ignored]
        if not (tier or given not in (None, _NO_MARKS)) and (
            listed := _manifest_in(path, files, label)
        ):
            texts = folders.transcripts_among(files, recordings_among(files)).values()
            others = {*([] if given else marks_among(files)), *(paths[0] for paths in texts)}
            _passed_over(path, listed.path.name, others - {listed.path})
            found = manifest.read_manifest(listed, label)
        else:
            found = _read_files(path, files, given, tier, transcripts)
    elif path.suffix.lower() in RECORDING_SUFFIXES:
        names = str(path), str(path.with_suffix(""))
        nearby = list(path.parent.iterdir())
        beside = {other for other in nearby if recording_of(other) in names}
        beside.update(turns.timed_transcripts_among(nearby, [path]).get(path, ()))
        files = [
            path,
            *(one for one in sorted(beside) if one.suffix.lower() not in RECORDING_SUFFIXES),
        ]
        found = _read_files(path.parent, files, given, tier, transcripts)
    else:
        raise SpeechMCEError(
            f"{path} is not a data set. Give a folder, a CSV manifest or one recording. "
            "For a file of time marks, give the recordings' folder and add --marks."
        )
    needs = {"marks": given not in (None, _NO_MARKS), "tier": tier, "label": label}
    for name in filter(needs.get, needs):
        layouts = {"marks": [MARKED], "tier": [MARKED, folders.TURNS], "label": [manifest.MANIFEST]}
        if found.layout not in layouts[name]:
            message = f"{path} is read as {found.layout}, so --{name} has no effect."
            if not shared_options:
                raise SpeechMCEError(f"{message} Leave it out.")
            logger.warning("%s", message)
    if channel is not None:
        _on_channel(found, channel)
    if not (
        transcripts or found.phonetic or found.holds_strings or found.layout == folders.FOLDERS
    ):
        merge_spellings(found)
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
        found = read_data(data, transcripts=transcripts)
        if found.holds_strings and not transcripts:  # Each phrase is a class.
            merge_spellings(found)
        return found.part(testing=testing)
    if not (clips := [clip._replace(path=Path(clip.path)) for clip in data]):
        raise SpeechMCEError("There are no clips. Pass at least one.")
    return clips


def read_utterances(data: Data, *, testing: bool = False) -> list[Clip]:
    """`read_clips`, with each label a string of words as they are written."""
    clips = read_clips(data, testing=testing, transcripts=True)
    return [clip._replace(label=" ".join(words_of(clip.label))) for clip in clips]
