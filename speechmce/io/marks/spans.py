"""A label on a segment of a recording, whichever file it came from."""

import math
import re
import unicodedata
from typing import Any, NamedTuple, Self

from speechmce.text.words import word_key

NEAR_MISS = "(near-miss)"  # Follows the label, in formats that have no field for it.
ACCEPTED, REJECTED, UNJUDGED = VERDICTS = "accepted", "rejected", "unjudged"
SILENCES = frozenset({"sil", "sp", "pau", "h#", "epi", "<sil>", "<eps>", "<s>", "</s>", "!sil"})
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # As East Asian keyboards type.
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

    `tier` numbers the tiers that were read from one TextGrid. `subtype` is NIST's kind of word,
    such as "frag" for a fragment and "fp" for a filled pause. `verdict` is what a person made of a
    detection, in a file that has such verdicts.
    """

    span: Span
    place: str
    channel: str = ""
    speaker: str | None = None
    tier: int = 0
    subtype: str = ""
    verdict: str = ""

    def with_span(self, **changes: Any) -> Self:
        return self._replace(span=self.span._replace(**changes))

    @property
    def is_true(self) -> bool:
        """Whether it counts, where it is given as the truth."""
        return self.verdict == ACCEPTED if self.verdict else not self.span.near_miss


def label_key(label: str) -> str:
    """`word_key`, but a label may be a phone, so "a:" keeps its mark of length."""
    key = word_key(label if label.isascii() else label.translate(_FULL_WIDTH))
    return f"{key}:" if len(key) <= 2 and label.endswith(":") and key[-1] != ":" else key


def checked_flag(value: object) -> bool:
    """A near miss's flag, as programs and spreadsheets write it."""
    text = re.sub(r"(?<=\d)[.,]0+$", "", str(value).strip().lower())
    if text in ("1", "true", "t", "yes", "y"):
        return True
    if text in ("0", "false", "f", "no", "n", "", "none", "nan", "na"):
        return False
    raise ValueError(f'"{text[:20]}" does not say whether this is a near miss. Write 1 or 0.')


def checked_verdict(text: str) -> str:
    """One of `VERDICTS`, as the page of detections writes it or as a person types it."""
    word = text.strip().lower()
    if word in ("accepted", "accept", "a", "yes", "y", "true", "1"):
        return ACCEPTED
    if word in ("rejected", "reject", "r", "no", "n", "false", "0"):
        return REJECTED
    if word in ("", UNJUDGED, "na", "nan", "n/a", "?", "-"):
        return UNJUDGED
    raise ValueError(f'"{text[:20]}" is not a verdict. Write accepted, rejected or nothing.')


def checked_span(
    recording: str, start: Any, end: Any, label: str, score: Any = None, near_miss: bool = False
) -> Span:
    """From text or numbers. Raises ValueError if they make no span."""
    score = 0.0 if score in (None, "", "<NA>", "NA") else float(score)
    label = unicodedata.normalize("NFC", label.strip().replace("\u00a0", " "))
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
