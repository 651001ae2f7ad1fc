"""Names for one output file for each input file."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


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
