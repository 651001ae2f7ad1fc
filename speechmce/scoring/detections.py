"""`score`: a reference and any tool's detections, from files to measures."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from speechmce.errors import SpeechMCEError
from speechmce.io.audio import audio_sizes
from speechmce.io.marks.nist import read_ecf, read_kwslist
from speechmce.io.marks.recordings import Recordings
from speechmce.io.marks.spans import ACCEPTED, REJECTED, UNJUDGED, Entry, Span, label_key
from speechmce.io.marks.textgrid import tier_kind
from speechmce.io.marks.timelines import NOT_WORDS, entries_by_file, spoken_occurrences, tier_of
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.io.paths import PathLike, find_audio
from speechmce.scoring import sources
from speechmce.scoring.spotting import NIST_COLLAR, Outcome, rule, summarise
from speechmce.text.words import folded, spelling

logger = logging.getLogger(__name__)

_ROUNDING = 1e-6  # Seconds.


def _whole_files(paths: Iterable[Path]) -> list[Entry]:
    sizes = audio_sizes(paths).items()
    return [Entry(Span(str(path), 0, n / rate, ""), str(path)) for path, (n, rate) in sizes]


def _hours(searched: Sequence[Entry]) -> float:
    """As NIST counts: a call's time once, and half of it for a file that holds one side."""
    seconds, reached = 0.0, dict[str, float]()
    for recording, start, end, source_type, *_ in sorted(entry.span for entry in searched):
        start = max(start, reached.get(recording, 0))
        reached[recording] = max(start, end)
        seconds += max(0, end - start) * (0.5 if source_type.lower() == "splitcts" else 1)
    return seconds / 3600


def _within(entries: list[Entry], searched: list[Entry], what: str, wholly: bool) -> list[Entry]:
    """NIST scores only what lies `wholly` in an excerpt. A mark may pass the end of a file."""
    excerpts: dict[str, list[Entry]] = {}
    for excerpt in searched:
        excerpts.setdefault(excerpt.span.recording, []).append(excerpt)

    def lies_in(entry: Entry, excerpt: Entry) -> bool:
        span, bounds = entry.span, excerpt.span
        if entry.channel and excerpt.channel and entry.channel != excerpt.channel:
            return False
        if wholly:
            return bounds.start - _ROUNDING <= span.start and span.end <= bounds.end + _ROUNDING
        return span.start < bounds.end and span.end >= bounds.start

    kept = [
        entry
        for entry in sources.renamed(entries, Recordings(excerpts))
        if any(lies_in(entry, excerpt) for excerpt in excerpts.get(entry.span.recording, ()))
    ]
    if entries and not kept and what == "detections":
        first = entries[0].span
        raise SpeechMCEError(
            f'None of the detections lies in the audio: the first is in "{first.recording}" at '
            f"{first.start:g} s. Give the audio and the channels that were searched."
        )
    if len(kept) < len(entries):
        logger.warning(
            "%d %s lie outside the audio, and are left out.", len(entries) - len(kept), what
        )
    return kept


def _judged(found: list[Entry], marks: list[Entry], truth: Path) -> list[Entry]:
    """The detections, as a person's verdicts on either side leave them.

    Where the verdicts are the reference, a detection that nobody judged is neither true nor false.
    Otherwise the verdicts on the detections take the place of the spotter's decisions.
    """
    if not any(mark.verdict for mark in marks):
        decided = {ACCEPTED: False, REJECTED: True}
        return [
            one.with_span(near_miss=decided.get(one.verdict, one.span.near_miss)) for one in found
        ]
    recordings = Recordings(mark.span.recording for mark in marks)
    names = {name: recordings.find(name) for name in {e.span.recording for e in found + marks}}

    def place(entry: Entry) -> tuple[str | None, str, int]:
        span = entry.span
        return names[span.recording], label_key(span.label), round(1000 * span.start)

    unjudged = {place(mark) for mark in marks if mark.verdict == UNJUDGED}
    kept = [one for one in found if place(one) not in unjudged]
    logger.warning(
        "%s holds verdicts on detections, so it knows of no keyword that the search passed over.",
        truth,
    )
    if left_out := sum(not one.span.near_miss for one in found if place(one) in unjudged):
        logger.warning(
            "%d detections were not judged and are left out, so the rate of false alarms may be "
            "higher than is shown.", left_out,
        )  # fmt: skip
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

    Args:
        reference: time marks, a folder of labelled clips, or verdicts from the page of detections.
        detections: a file or folder of them in any format of time marks, or what `spot` returns.
        audio: the recordings that were searched. Give one of `audio`, `hours` and `ecf`.
        hours: their length.
        ecf: NIST's list of the excerpts that were searched.
        keywords: those to score. By default, every label of the reference and of the detections.
        kwlist: the keywords of detections in NIST's XML.
        tier: of the reference: a tier's name, or "words" or "phones".
        collar: the seconds by which each occurrence is widened.

    >>> _ = Path("truth.ctm").write_text("talk 1 2.0 0.5 yes\\ntalk 1 9.0 0.5 yes")
    >>> result = score("truth.ctm", [Hypothesis(Path("talk.wav"), "yes", 1, 2.1, 2.5)], hours=1)
    >>> result["miss_percent"], result["false_alarms"]
    (50.0, 0)
    """
    if sum(given is not None for given in (audio, hours, ecf)) != 1:
        raise SpeechMCEError("Say what was searched with one of --audio, --hours and --ecf.")
    if not 0 <= collar < math.inf:
        raise SpeechMCEError(f"The collar is {collar:g}. Give 0 or more seconds, such as 0.5.")
    files, exact = list[Path](), False
    if not isinstance(detections, str) and isinstance(detections, Iterable):
        found = [Entry(heard.span(), str(heard.file)) for heard in detections]
    elif Path(detections).suffix.lower() == ".xml":
        found, listed, exact = read_kwslist(Path(detections), Path(kwlist) if kwlist else None)
        keywords, kwlist = keywords or listed, None
    elif not kwlist:
        files = sources.detection_files(Path(detections), Path(reference))
        found = [entry for entries in entries_by_file(files).values() for entry in entries]
    if kwlist:
        raise SpeechMCEError(
            "The detections are not NIST's XML, so --kwlist does not apply. Use --keyword."
        )
    marks = sources.read_reference(Path(reference), tier, files)
    found = _judged(found, marks, Path(reference))
    marks = [mark for mark in marks if mark.is_true]
    # Punctuation tells one phone from another.
    key = folded if tier_kind(tier or tier_of(Path(reference))) == "phones" else label_key
    key = spelling if exact else key
    keywords = keywords or _all_keywords(marks, found, key)
    searched = read_ecf(Path(ecf)) if ecf else _whole_files(find_audio(audio or ()))
    marks, found, searched = sources.with_numbered_channels([marks, found, searched])
    marks = sources.named_as(marks, Path(reference), searched or found)
    marks = spoken_occurrences(marks, keywords, key=key)
    if hours is None:
        hours = _hours(searched)
        marks = _within(marks, searched, "occurrences", wholly=bool(ecf))
        found = _within(found, searched, "detections", wholly=bool(ecf))
    else:
        found = sources.renamed(found, Recordings(mark.span.recording for mark in marks))
    truth, spans = sources.spans_by_channel([marks, found])
    if not 0 < hours < math.inf:
        raise SpeechMCEError(f"The audio lasts {hours:g} hours. A rate needs more than 0.")
    if truth and spans and {m.recording for m in truth}.isdisjoint(s.recording for s in spans):
        logger.warning(
            'No detection is in a recording with a keyword. Check that "%s" and "%s" are named '
            "in the same way.", spans[0].recording, truth[0].recording,
        )  # fmt: skip
    names = {key(keyword): keyword for keyword in reversed(keywords)}
    groups: dict[str, tuple[list[Span], list[Span]]] = {name: ([], []) for name in sorted(names)}
    for side, group in enumerate([truth, spans]):
        for span in group:
            groups.get(key(span.label), ([], []))[side].append(span)
    outcomes = {names[name]: Outcome.of(*group, hours, collar) for name, group in groups.items()}
    return {"rule": rule(collar), "collar": collar} | summarise(outcomes)


def _all_keywords(marks: list[Entry], found: list[Entry], key: Callable[[str], str]) -> list[str]:
    """A keyword that was never detected counts too, or a deaf spotter would look good."""
    words = [mark for mark in marks if mark.subtype not in NOT_WORDS]
    marked, detected = (list(dict.fromkeys(e.span.label for e in side)) for side in (words, found))
    if not marked + detected:
        raise SpeechMCEError("There are no marks and no detections. Name a --keyword to score.")
    unheard = {*map(key, marked)} - {*map(key, detected)}
    if len(unheard) > len(detected) > 0:
        logger.warning(
            "%d labels of the reference were never detected, and count as missed. If they are "
            "not keywords, name those that are with --keyword.", len(unheard),
        )  # fmt: skip
    # The first spelling names a keyword, so "yes" goes before "yes,".
    return sorted(marked + detected, key=len)
