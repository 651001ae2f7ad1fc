"""File names: the file that a list means, and an output file for each input file."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from speechmce.errors import SpeechMCEError


def existing(name: str, *homes: Path) -> Path | None:
    """The file under one of `homes`, whichever system's slashes and accents `name` has."""
    forms = (unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))
    paths = (home / form for form in dict.fromkeys([name, *forms]) for home in homes)
    # Unlike `Path.is_file`, this does not raise for a name that is too long.
    return next((path for path in paths if os.path.isfile(path)), None)  # noqa: PTH113


def mirrored(sources: Sequence[Path], folder: Path, suffix: str) -> list[Path]:
    """Paths in `folder` that repeat the sources' layout, so that equal stems do not collide."""
    # As strings, since pathlib would take a tenth as long as the features of a short clip.
    whole = [os.path.split(os.path.abspath(source)) for source in sources]  # noqa: PTH100
    root = os.path.commonpath(list({parent for parent, _ in whole}) or [""])
    names = [(parent[len(root) :] + os.sep + name).lstrip(os.sep) for parent, name in whole]
    # a.wav and a.flac keep their suffixes. Some file systems ignore case.
    stems = {name: os.path.splitext(name)[0] for name in names}  # noqa: PTH122
    uses = Counter(stem.casefold() for stem in stems.values())
    return [
        folder / f"{stems[name] if uses[stems[name].casefold()] == 1 else name}{suffix}"
        for name in names
    ]


def recording_names(files: Sequence[Path]) -> dict[Path, str]:
    """A name without spaces for each recording: its stem, with its folders if stems would clash.

    >>> list(recording_names([Path("d1/rec.wav"), Path("d2/rec.wav"), Path("d2/b.wav")]).values())
    ['d1/rec', 'd2/rec', 'b']
    """
    whole = {file: Path(os.path.normpath(file.absolute())) for file in files}
    distinct = list(dict.fromkeys(whole.values()))
    stems = {file: "_".join(file.stem.split()) for file in distinct}
    uses, names = Counter(stems.values()), {}
    for file, place in zip(distinct, mirrored(distinct, Path(), ""), strict=True):
        # At the top, a bare stem would also fit its namesake in a sub-folder.
        longer = place if len(place.parts) > 1 else Path(file.parent.name, place)
        names[file] = stems[file] if uses[stems[file]] == 1 else "_".join(longer.as_posix().split())
    owners: dict[str, Path] = {}
    for file, name in names.items():
        if owners.setdefault(name, file) != file:
            raise SpeechMCEError(f'{owners[name]} and {file} would both be "{name}". Rename one.')
    return {file: names[whole[file]] for file in files}
