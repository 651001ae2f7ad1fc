"""Time marks: which label lies where in which recording."""

import math
from pathlib import Path
from typing import NamedTuple

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.text import read_text


class Mark(NamedTuple):
    """Times are in seconds."""

    recording: str
    start: float
    end: float
    label: str


def _ctm_mark(fields: list[str]) -> Mark:
    recording, _, start_text, duration_text, label, *confidence = fields
    start, duration = float(start_text), float(duration_text)
    if len(confidence) > 1 or not (0 <= start < math.inf and 0 <= duration < math.inf):
        raise ValueError
    return Mark(recording, start, start + duration, label)


def read_ctm(path: Path) -> list[Mark]:
    marks, faults = [], []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = line.split()
        if not fields or fields[0].startswith(";;"):
            continue
        try:
            marks.append(_ctm_mark(fields))
        except ValueError:
            faults.append(
                SpeechMCEError(
                    f'{path}, line {number}: "{line.strip()[:80]}" is not a CTM line. Write the '
                    "recording, channel, start, duration and label, with times such as 1.25."
                )
            )
    raise_together(faults)
    return marks


def ctm_line(mark: Mark, *confidence: float) -> str:
    """Fields are split at spaces, so spaces within one become underscores."""
    recording, label = ("_".join(text.split()) for text in (mark.recording, mark.label))
    fields = [recording, "1", f"{mark.start:.3f}", f"{mark.end - mark.start:.3f}", label]
    return " ".join(fields + [f"{value:.4f}" for value in confidence]) + "\n"
