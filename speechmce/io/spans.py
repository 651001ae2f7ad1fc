"""A label on a stretch of a recording, whichever file it came from."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

NEAR_MISS = "(near-miss)"  # Follows the label, in formats that have no field for it.
_LATEST = 1e9  # Seconds.


class Span(NamedTuple):
    """A mark or a detection, in seconds. A near miss is one that its system decided against."""

    recording: str
    start: float
    end: float
    label: str
    score: float = 0.0
    near_miss: bool = False


class Entry(NamedTuple):
    """A span as a file has it. `place` names the file and the line, for messages.

    `tier` numbers the tiers that were read from one TextGrid.
    """

    span: Span
    place: str
    channel: str = ""
    speaker: str | None = None
    tier: int = 0


def label_key(label: str) -> str:
    """Labels are the same if they differ only in case, or in underscores for spaces."""
    return " ".join(unicodedata.normalize("NFC", label).replace("_", " ").casefold().split())


def checked_span(
    recording: str, start: Any, end: Any, label: str, score: Any = None, near_miss: bool = False
) -> Span:
    """From text or numbers. Raises ValueError if they make no span."""
    score = 0.0 if score in (None, "", "<NA>", "NA") else float(score)
    label = unicodedata.normalize("NFC", label.strip())
    plain = re.sub(f"[ _]{re.escape(NEAR_MISS)}$", "", label) if label[-1:] == ")" else label
    span = Span(recording, float(start), float(end), plain, score, near_miss or plain != label)
    if not (0 <= span.start <= span.end < _LATEST and math.isfinite(score) and plain):
        raise ValueError
    return span


def ctm_line(mark: Span, *confidence: float, channel: int = 1) -> str:
    """Fields are split at spaces, so spaces within one become underscores."""
    recording, label = ("_".join(text.split()) for text in (mark.recording, mark.label))
    fields = [recording, str(channel), f"{mark.start:.3f}", f"{mark.end - mark.start:.3f}", label]
    return " ".join(fields + [f"{value:.4f}" for value in confidence]) + "\n"
