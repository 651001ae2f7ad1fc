"""`score`: a reference and any tool's detections, from files to measures."""

import logging
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from speechmce.errors import SpeechMCEError
from speechmce.io.audio import audio_sizes
from speechmce.io.datasets import read_clips
from speechmce.io.hypotheses import Hypothesis
from speechmce.io.nist import read_ecf, read_kwslist
from speechmce.io.paths import PathLike, find_audio
from speechmce.io.recordings import Recordings
from speechmce.io.spans import Span, label_key
from speechmce.io.timelines import mark_files, occurrences, read_marks
from speechmce.scoring.spotting import NIST_COLLAR, Outcome, rule, summarise

logger = logging.getLogger(__name__)


def _whole_files(paths: Iterable[Path]) -> list[Span]:
    return [Span(str(path), 0, n / rate, "") for path, (n, rate) in audio_sizes(paths).items()]


def _reference(source: Path, tier: str | None) -> list[Span]:
    """Time marks, or a folder of clips for each label, in which a clip is one occurrence."""
    if not source.is_dir() or mark_files(source, tier):
        return read_marks(source, tier)
    labels = {clip.path: clip.label for clip in read_clips(source)}
    pairs = zip(_whole_files(labels), labels.values(), strict=True)
    return [span._replace(label=label) for span, label in pairs]


def _renamed(spans: Sequence[Span], recordings: Recordings) -> list[Span]:
    """With recordings named as in `recordings`, if they are there."""
    names: dict[str, str] = {}
    sources: dict[str, str] = {}
    for name in dict.fromkeys(span.recording for span in spans):
        names[name] = recordings.find(name) or name
        if sources.setdefault(names[name], name) != name:
            raise SpeechMCEError(
                f'Both {sources[names[name]]} and {name} could be "{names[name]}". Give recordings '
                "different names, or name them by their paths in CSV or JSON Lines."
            )
    return [span._replace(recording=names[span.recording]) for span in spans]


def _within(spans: Sequence[Span], searched: Sequence[Span], what: str) -> list[Span]:
    excerpts: dict[str, list[Span]] = {}
    for excerpt in searched:
        excerpts.setdefault(excerpt.recording, []).append(excerpt)
    kept = [
        span
        for span in _renamed(spans, Recordings(excerpts))
        if any(span.start < e.end and span.end >= e.start for e in excerpts.get(span.recording, ()))
    ]
    if spans and not kept and what == "detections":
        raise SpeechMCEError(
            f'None of the detections lies in the audio: the first is in "{spans[0].recording}" at '
            f"{spans[0].start:g} s. Give the audio that was searched."
        )
    if len(kept) < len(spans):
        logger.warning(
            "%d %s lie outside the audio, and are left out.", len(spans) - len(kept), what
        )
    return kept


def score(
    reference: PathLike,
    detections: PathLike | Iterable[Hypothesis],
    *,
    audio: PathLike | Iterable[PathLike] | None = None,
    hours: float | None = None,
    ecf: PathLike | None = None,
    keywords: Sequence[str] = (),
    kwlist: PathLike | None = None,
    tier: str | None = None,
    collar: float = NIST_COLLAR,
) -> dict[str, Any]:
    """What `speechmce score --json` prints.

    audio, hours, ecf: what was searched, as files, as a length or as NIST's list of excerpts.
    keywords: those to score. By default, every label of the reference and of the detections.
    kwlist: the keywords of detections in NIST's XML.
    tier: of the reference: a TextGrid's tier, or "words" or "phones".
    """
    if sum(given is not None for given in (audio, hours, ecf)) != 1:
        raise SpeechMCEError("Say what was searched with one of --audio, --hours and --ecf.")
    if not 0 <= collar < math.inf:
        raise SpeechMCEError(f"The collar is {collar:g}. Give 0 or more seconds, such as 0.5.")
    marks = _reference(Path(reference), tier)
    if not isinstance(detections, str) and isinstance(detections, Iterable):
        spans = [heard.span() for heard in detections]
    elif Path(detections).suffix.lower() == ".xml":
        spans, listed = read_kwslist(Path(detections), Path(kwlist) if kwlist else None)
        keywords = keywords or listed
    elif kwlist:
        raise SpeechMCEError(
            f"{detections} is not NIST's XML, so --kwlist does not apply. Use --keyword."
        )
    else:
        spans = read_marks(Path(detections))
    if not keywords:
        keywords = _all_keywords(marks, spans)
    marks = occurrences(marks, keywords)
    if hours is None:
        searched = read_ecf(Path(ecf)) if ecf else _whole_files(find_audio(audio or ()))
        hours = sum(span.end - span.start for span in searched) / 3600
        marks, spans = (
            _within(marks, searched, "occurrences"),
            _within(spans, searched, "detections"),
        )
    else:
        spans = _renamed(spans, Recordings(mark.recording for mark in marks))
    if not 0 < hours < math.inf:
        raise SpeechMCEError(f"The audio lasts {hours:g} hours. A rate needs more than 0.")
    if marks and spans and {m.recording for m in marks}.isdisjoint(s.recording for s in spans):
        logger.warning(
            'No detection is in a recording with a keyword. Check that "%s" and "%s" are named '
            "in the same way.", spans[0].recording, marks[0].recording,
        )  # fmt: skip
    names = {label_key(keyword): keyword for keyword in reversed(keywords)}
    groups: dict[str, tuple[list[Span], list[Span]]] = {key: ([], []) for key in sorted(names)}
    for side, own in enumerate([marks, spans]):
        for span in own:
            groups.get(label_key(span.label), ([], []))[side].append(span)
    outcomes = {names[key]: Outcome.of(*own, hours, collar) for key, own in groups.items()}
    return {"rule": rule(collar), "collar": collar} | summarise(outcomes)


def _all_keywords(marks: Sequence[Span], spans: Sequence[Span]) -> list[str]:
    """A keyword that was never detected counts too, or a deaf spotter would look good."""
    marked, detected = (list(dict.fromkeys(s.label for s in own)) for own in (marks, spans))
    if not marked + detected:
        raise SpeechMCEError("There are no marks and no detections. Name a --keyword to score.")
    unheard = {*map(label_key, marked)} - {*map(label_key, detected)}
    if len(unheard) > len(detected) > 0:
        logger.warning(
            "%d labels of the reference were never detected, and count as missed. If they are "
            "not keywords, name those that are with --keyword.", len(unheard),
        )  # fmt: skip
    return marked + detected
