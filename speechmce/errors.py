"""The package's exceptions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

_Result = TypeVar("_Result")

_MOST_LISTED = 20


class SpeechMCEError(Exception):
    """A fault in the user's input. The message names the place, the cause and the cure."""


class Faults(SpeechMCEError):
    """Several faults, so that a user can mend them in one go. `args` holds them all."""

    def __str__(self) -> str:
        lines = [f"{len(self.args)} faults:", *(f"  {fault}" for fault in self.args[:_MOST_LISTED])]
        if len(self.args) > _MOST_LISTED:
            lines.append(f"  and {len(self.args) - _MOST_LISTED} more.")
        return "\n".join(lines)


def distinct(faults: Sequence[SpeechMCEError]) -> list[SpeechMCEError]:
    """Each single fault once: a bad recording is one fault, however many clips it has."""
    groups = (fault.args if isinstance(fault, Faults) else [fault] for fault in faults)
    return list({str(fault): fault for group in groups for fault in group}.values())


def raise_together(faults: Sequence[SpeechMCEError]) -> None:
    if faults := distinct(faults):
        raise faults[0] if len(faults) == 1 else Faults(*faults)


def faults_last(parts: Iterable[tuple[list[_Result], list[SpeechMCEError]]]) -> Iterator[_Result]:
    """The results of each part of a job. The faults of all parts are raised at the end."""
    faults = []
    for results, failed in parts:
        yield from results
        faults += failed
    raise_together(faults)


@contextmanager
def noting(faults: list[SpeechMCEError], place: object = "") -> Iterator[None]:
    """Add a fault in the block to `faults`, after the `place` that led to it, and go on."""
    try:
        yield
    except SpeechMCEError as fault:
        faults += (SpeechMCEError(f"{place}: {one}") if place else one for one in distinct([fault]))


def until_fault(results: Iterable[_Result], faults: list[SpeechMCEError]) -> Iterator[_Result]:
    """`results`, with the error that ends them, if any, added to `faults`."""
    with noting(faults):
        yield from results
