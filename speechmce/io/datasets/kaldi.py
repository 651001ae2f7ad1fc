"""A Kaldi data directory: `text`, `wav.scp` or `feats.scp`, and any `segments` and `utt2spk`."""

import atexit
import functools
import math
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from speechmce.errors import SpeechMCEError, noting
from speechmce.io import kaldi_archives
from speechmce.io.clips import Clip
from speechmce.io.datasets.listing import DataSet, composed
from speechmce.io.text import numbered_lines


class _Line(NamedTuple):
    place: str
    value: str


def is_data_directory(folder: Path) -> bool:
    return (folder / "wav.scp").is_file() or (folder / "feats.scp").is_file()


def _table(data: DataSet, name: str, holds: str | None) -> dict[str, _Line] | None:
    """Each id's line, or None if the file is absent. An id may stand alone if `holds` is None."""
    path, table = data.source / name, dict[str, _Line]()
    if not path.exists():
        return None
    for number, line in numbered_lines(path):
        key, *value = line.split(maxsplit=1)
        entry = _Line(f"{path}, line {number}", "".join(value))
        earlier = table.setdefault(composed(key), entry)
        if holds and not value:
            data.fault(f'{entry.place}: "{key}" stands alone. Write {holds} after it.')
        elif earlier.value != entry.value:
            data.fault(f'{entry.place}: "{key}" is also at {earlier.place}. Give each its own id.')
    return table


def _output_of(command: str, target: Path) -> Path:
    with target.open("wb") as file:
        done = subprocess.run(
            command, shell=True, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE
        )
    if done.returncode:
        last = " ".join(done.stderr.decode(errors="replace").strip().splitlines()[-1:])
        raise SpeechMCEError(f"the command failed ({last or done.returncode}). Try it in a shell.")
    return target


def _recordings(data: DataSet, scp: dict[str, _Line], run_commands: bool) -> dict[str, Path]:
    commands = {key: line for key, line in scp.items() if line.value.endswith("|")}
    paths: dict[str, Path] = {}

    @functools.cache
    def scratch() -> str:
        folder = tempfile.mkdtemp(prefix="speechmce-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def temporary(key: str) -> Path:
        """Named for its id, since results are."""
        return Path(tempfile.mkdtemp(dir=scratch()), f"{key.replace('/', '_')[:200]}.wav")

    if commands and not run_commands:
        data.fault(
            f"{next(iter(commands.values())).place} is a command, and commands can run any code. "
            f"If you trust all {len(commands)} in the file, add --run-commands."
        )
    elif commands:
        for key, (place, command) in commands.items():
            with noting(data.faults, place):
                paths[key] = _output_of(command[:-1], temporary(key))
    for key, (place, name) in scp.items():
        if key not in commands and name:
            if path := kaldi_archives.locate(name, data.source):
                paths[key] = path
            elif (inside := re.fullmatch(r"(.+):(\d{1,15})", name)) and (
                archive := kaldi_archives.locate(inside[1], data.source)
            ):
                with noting(data.faults, place):
                    kaldi_archives.copy_wave(archive, int(inside[2]), target := temporary(key))
                    paths[key] = target
            else:
                data.fault(f'{place}: there is no file "{name}". Mend the path.')
    return paths


def _segment(
    data: DataSet, line: _Line, clip: Clip, scp: dict[str, _Line], paths: dict[str, Path]
) -> Clip | None:
    try:
        recording, start, end, channel, *surplus = [*line.value.split(), ""]
        first, last = float(start), float(end)
        if any(surplus) or not (0 <= first < math.inf and math.isfinite(last)):
            raise ValueError
    except ValueError:
        cure = "Write the utterance, the recording, and the start and end in seconds, like 1.25."
        data.fault(f'{line.place}: "{line.value[:80]}" is not a segment. {cure}')
        return None
    if (recording := composed(recording)) not in scp:
        data.fault(f'{line.place}: wav.scp has no recording "{recording}". Add it there.')
    path = paths.get(recording)
    if not path or not (path := data.channel(line.place, path, channel, first=0)):
        return None
    return data.span(line.place, clip._replace(path=path), first, None if last == -1 else last)


def read_data_directory(folder: Path, run_commands: bool = False) -> DataSet:
    """Audio is used if there is a `wav.scp`. For the features, pass the `feats.scp` itself."""
    given = folder if folder.name == "feats.scp" else None
    folder = folder.parent if given else folder
    data = DataSet(folder, "a Kaldi data directory", transcribed=True)
    texts, speakers = _table(data, "text", None), _table(data, "utt2spk", "its speaker")
    if texts is None:
        raise SpeechMCEError(f'{folder} has no file "text". Write each utterance\'s id and words.')
    scp, segments = None if given else _table(data, "wav.scp", "a path"), None
    if scp is None:
        table = folder / "feats.scp"
        paths = {path.name.replace("%2F", "/"): path for path in kaldi_archives.entries(table)}
        listing, listed = "feats.scp", {key: _Line(str(table), key) for key in paths}
    else:
        segments = _table(data, "segments", "its recording, start and end")
        paths = _recordings(data, scp, run_commands)
        listing, listed = ("wav.scp", scp) if segments is None else ("segments", segments)
    for key in sorted(listed.keys() - texts.keys()):
        data.fault(f'{listed[key].place}: "{key}" is not in text. Write its words there.')
    for key, (place, words) in sorted(texts.items()):
        lacking = [listing] * (key not in listed)
        lacking += ["utt2spk"] * (speakers is not None and key not in speakers)
        if lacking:
            data.fault(f'{place}: "{key}" is not in {" or ".join(lacking)}. Add it or remove it.')
            continue
        speaker = composed(speakers[key].value) if speakers else None
        clip = Clip(paths.get(key, folder), composed(" ".join(words.split())), speaker)
        if scp is not None and segments is not None:
            cut = _segment(data, segments[key], clip, scp, paths) if segments[key].value else None
        else:
            cut = clip if key in paths else None
        if cut:
            data.clips.append(cut)
    return data
