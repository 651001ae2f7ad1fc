"""ELAN's annotation files (`.eaf`), as the tiers that a TextGrid would have."""

import mimetypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from speechmce.errors import SpeechMCEError
from speechmce.io.marks.textgrid import Interval, Tier
from speechmce.io.text import read_text


def _slot_times(document: Any, annotations: list[tuple[Any, ...]]) -> dict[str, float]:
    """In seconds. ELAN spreads slots that have no time evenly between those that have one."""
    times = {slot: ms / 1000 for slot, ms in document.timeslots.items() if ms is not None}
    following = {first: last for first, last, *_ in annotations}
    for first in [slot for slot in following if slot in times]:
        run = [following[first]]
        while run[-1] not in times:
            run.append(following.pop(run[-1]))
        step = (times[run[-1]] - times[first]) / len(run)
        times.update({slot: times[first] + step * n for n, slot in enumerate(run[:-1], 1)})
    return times


def _tiers(document: Any) -> list[Tier]:
    # A recording that was synchronised with others starts this far before the annotations do.
    origins = [int(media.get("TIME_ORIGIN", 0)) for media in document.media_descriptors]
    kinds = [media.get("MIME_TYPE", "") for media in document.media_descriptors]
    sounds = [ms for ms, kind in zip(origins, kinds, strict=True) if kind.startswith("audio")]
    origin = (sounds or origins or [0])[0] / 1000
    spans: dict[str, tuple[float, float]] = {}
    children: dict[str, dict[str, list[str]]] = {}
    parents: dict[str, str] = {}
    for name, (aligned, dependent, *_) in document.tiers.items():
        times = _slot_times(document, list(aligned.values())) if aligned else {}
        spans |= {key: (times[parts[0]], times[parts[1]]) for key, parts in aligned.items()}
        for key, (parent, text, *_) in dependent.items():
            parents[key] = parent
            children.setdefault(name, {}).setdefault(parent, []).append(text)

    def span_of(key: str) -> tuple[float, float]:
        return spans[key] if key in spans else span_of(parents[key])

    tiers = []
    for name, (aligned, _, attributes, _) in document.tiers.items():
        # Annotations with no times of their own are joined, and take the span of their parent.
        texts: dict[tuple[float, float], list[str]] = {}
        for parent, parts in children.get(name, {}).items():
            texts.setdefault(span_of(parent), []).extend(parts)
        timed = [(*spans[key], parts[2]) for key, parts in aligned.items()]
        timed += [(*span, " ".join(parts)) for span, parts in texts.items()]
        intervals = sorted((start + origin, end + origin, text) for start, end, text in timed)
        speaker, parent = attributes.get("PARTICIPANT", "").strip(), attributes.get("PARENT_REF")
        tiers.append(Tier(name, False, intervals, speaker or None, parent))
    return tiers


def read_elan_tiers(path: Path) -> list[Tier]:
    """Every tier in order, with its participant and its parent if it names them."""
    from pympi.Elan import Eaf

    read_text(path)  # For its limit, its messages and the output guard.
    try:
        return _tiers(Eaf(str(path), suppress_version_warning=True))
    except Exception:  # pympi raises this very class, and also whatever a missing part causes.
        raise SpeechMCEError(
            f"{path} cannot be read as an ELAN file: it is cut short, or parts of it are missing. "
            "Open it in ELAN and save it again."
        ) from None


def elan_text(tiers: Sequence[Tier], recording: Path) -> str:
    """An ELAN document that is linked to `recording`. A tier's intervals must not overlap."""
    from pympi.Elan import Eaf, to_string

    document = Eaf(author="speechmce")
    document.remove_tier("default")
    document.header.update(MEDIA_FILE="", TIME_UNITS="milliseconds")
    kind = mimetypes.guess_type(recording.name)[0] or "unknown"
    if recording.is_file():
        kind = "audio/x-wav" if recording.suffix.lower() == ".wav" else kind
        document.add_linked_file(recording.absolute().as_uri(), mimetype=kind)
    for tier in tiers:
        document.add_tier(name := _printable(tier.name), part=_printable(tier.speaker) or None)
        for start, end, label in _in_milliseconds(tier.intervals):
            document.add_annotation(name, start, end, _printable(label))
    document.properties = [("lastUsedAnnotationId", document.maxaid)]
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + to_string(document)


def _printable(text: str | None) -> str:
    """XML cannot hold control characters."""
    return "".join(mark if mark >= " " else " " for mark in text or "")


def _in_milliseconds(intervals: Sequence[Interval]) -> list[tuple[int, int, str]]:
    rounded, reached = [], 0
    for start, end, label in sorted(intervals):
        first = max(reached, round(1000 * start))
        reached = max(first + 1, round(1000 * end))
        rounded.append((first, reached, label))
    return rounded
