"""File names: the file that a list means, and an output file for each input file."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def existing(name: str, *homes: Path) -> Path | None:
    """The file under one of `homes`, whichever system's slashes and accents `name` has."""
    forms = (unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))
    paths = (home / form for form in dict.fromkeys([name, *forms]) for home in homes)
    # Unlike `Path.is_file`, this does not raise for a name that is too long.
    return next((path for path in paths if os.path.isfile(path)), None)  # noqa: PTH113


def mirrored(sources: Sequence[Path], folder: Path, suffix: str) -> list[Path]:
    """Paths in `folder` that repeat the sources' layout, so that equal stems do not collide."""
    whole = [Path(os.path.normpath(source.absolute())) for source in sources]
    root = os.path.commonpath([source.parent for source in whole]) if whole else ""
    names = [source.relative_to(root) for source in whole]
    # a.wav and a.flac keep their suffixes. Some file systems ignore case.
    stems = {name: str(name.with_suffix("")) for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    return [
        folder / f"{stems[name] if uses[stems[name].casefold()] == 1 else name}{suffix}"
        for name in names
    ]
