"""What two sets of clips share, which would make a test look better than it is."""

import functools
import hashlib
from collections.abc import Hashable, Sequence
from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.clips import Clip
from speechmce.io.paths import split_channel
from speechmce.text.words import folded

_MOST_NAMED = 5


def _copies(training: Sequence[Clip], test: Sequence[Clip]) -> list[str]:
    """The test's recordings that training has too, under any name."""

    @functools.cache
    def size(path: Path) -> Hashable:
        return path.stat().st_size if path.is_file() else path.resolve()

    @functools.cache
    def content(path: Path) -> Hashable:
        if not path.is_file():
            return path.resolve()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    trained, tested = ({split_channel(c.path)[0] for c in clips} for clips in (training, test))
    sizes = set(map(size, trained)) & set(map(size, tested))
    known = {content(path) for path in trained if size(path) in sizes}
    return sorted(str(path) for path in tested if size(path) in sizes and content(path) in known)


def overlaps(training: Sequence[Clip], test: Sequence[Clip]) -> list[SpeechMCEError]:
    """A fault for the speakers on both sides, and one for the recordings."""
    if not test:
        return []
    trained, tested = (
        {folded(" ".join((clip.speaker or "").replace("_", " ").split())) for clip in clips}
        for clips in (training, test)
    )
    shared = {"speakers": sorted(trained & tested - {""}), "recordings": _copies(training, test)}
    return [
        SpeechMCEError(
            f"Training and test share {kind}: {', '.join(names[:_MOST_NAMED])}"
            f"{f' and {len(names) - _MOST_NAMED} more' * (len(names) > _MOST_NAMED)}. The test "
            "would look too good. Put each on one side, or add --allow-overlap."
        )
        for kind, names in shared.items()
        if names
    ]
