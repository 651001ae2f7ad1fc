"""The package's exceptions."""

from collections.abc import Sequence

_MOST_LISTED = 20


class SpeechMCEError(Exception):
    """A fault in the user's input. The message names the place, the cause and the cure."""


def raise_together(faults: Sequence[SpeechMCEError]) -> None:
    """Raise one error that lists `faults`, so that a user can mend them all in one go."""
    if len(faults) == 1:
        raise faults[0]
    if faults:
        lines = [f"{len(faults)} faults:", *(f"  {fault}" for fault in faults[:_MOST_LISTED])]
        if len(faults) > _MOST_LISTED:
            lines.append(f"  and {len(faults) - _MOST_LISTED} more.")
        raise SpeechMCEError("\n".join(lines))
