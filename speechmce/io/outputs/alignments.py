"""Writing the word and phone marks of aligned recordings."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from speechmce.errors import SpeechMCEError, raise_together, until_fault
from speechmce.io.outputs.atomic import write_text
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.outputs.hypotheses import (
    Hypothesis,
    MarkedTier,
    csv_line,
    ctm_lines,
    result_line,
    tiered_text,
)
from speechmce.io.outputs.results import TIERED, Format, check_destination, chosen_format

Tier: TypeAlias = Literal["words", "phones"]


class Alignment(NamedTuple):
    """Where each word and phone of one utterance lies, in seconds from the start of `file`.

    duration: the whole file's, in seconds.
    speaker: who spoke, where the data names them.
    start, end: the span that the transcript was given for. None is the end of the file.
    confidence: from 0 to 1, that the transcript fits the speech. None if it was not measured.
    flagged: the transcript does not seem to fit, so the marks need checking.
    """

    file: Path
    words: list[Hypothesis]
    phones: list[Hypothesis]
    duration: float
    speaker: str | None = None
    start: float = 0.0
    end: float | None = None
    confidence: float | None = None
    flagged: bool = False


def _named(utterance: Alignment) -> Alignment:
    """A recording's path stands in for an unknown speaker, and is no name to show."""
    unknown = utterance.speaker == str(utterance.file.absolute())
    return utterance._replace(speaker=None) if unknown else utterance


def _has_several_speakers(utterances: Iterable[Alignment]) -> bool:
    return len({utterance.speaker for utterance in utterances}) > 1


def _doubt(utterance: Alignment) -> Hypothesis:
    label = "check" if utterance.confidence is None else f"confidence {utterance.confidence:.2f}"
    end = utterance.duration if utterance.end is None else utterance.end
    return Hypothesis(utterance.file, label, 0.0, utterance.start, end)


def _tiers(utterances: list[Alignment]) -> Iterator[MarkedTier]:
    """Those of one recording, under the names that Montreal Forced Aligner gives them."""
    several = _has_several_speakers(utterances)
    for speaker in dict.fromkeys(utterance.speaker for utterance in utterances):
        turns = [utterance for utterance in utterances if utterance.speaker == speaker]
        marks = {
            "words": [mark for utterance in turns for mark in utterance.words],
            "phones": [mark for utterance in turns for mark in utterance.phones],
            "flagged": [_doubt(utterance) for utterance in turns if utterance.flagged],
        }
        prefix = f"{speaker} - " if several and speaker else ""
        for kind in (kind for kind in marks if marks[kind] or kind == "words"):
            yield MarkedTier(prefix + kind, marks[kind], speaker)


def _lines(
    recordings: Sequence[list[Alignment]], form: Format, tier: Tier, files: Sequence[Path]
) -> Iterator[str]:
    marked = [
        pair
        for turns in recordings
        for pair in sorted(
            ((mark, utterance) for utterance in turns for mark in getattr(utterance, tier)),
            key=lambda pair: pair[0].start,
        )
    ]
    # Text and CTM have no headings, so they name speakers only where a recording has several.
    named = any(map(_has_several_speakers, recordings)) or (
        form in ("jsonl", "csv") and any(turns[0].speaker for turns in recordings)
    )
    judged = any(utterance.confidence is not None for turns in recordings for utterance in turns)
    columns = ["speaker"] * named + ["confidence", "flagged"] * judged
    if form == "ctm":
        lines = ctm_lines((mark for mark, _ in marked), files, scored=False)
        for line, (_, utterance) in zip(lines, marked, strict=True):
            speaker = "_".join((utterance.speaker or "unknown").split())
            yield f"{line[:-1]} NA lex {speaker}\n" if named else line
        return
    if form == "csv":
        yield csv_line("file", "label", "score", "start", "end", *columns)
    for mark, utterance in marked:
        fields: dict[str, str | float] = {
            "speaker": utterance.speaker or "",
            "confidence": "" if utterance.confidence is None else round(utterance.confidence, 4),
            "flagged": bool(utterance.flagged),
        }
        yield result_line(mark, form, timed=True, more={name: fields[name] for name in columns})


def _text(
    recordings: Sequence[list[Alignment]], form: Format, tier: Tier, files: Sequence[Path]
) -> str:
    if form not in TIERED:
        return "".join(_lines(recordings, form, tier, files))
    return "".join(
        tiered_text(form, _tiers(turns), turns[0].file, turns[0].duration) for turns in recordings
    )


def write_alignments(
    alignments: Iterable[Alignment],
    files: Sequence[Path],
    form: Format | None,
    out: Path | None,
    tier: Tier = "words",
    *,
    force: bool = False,
    guessed: bool = False,
) -> None:
    """Write to standard output, to the file `out`, or to a file for each recording under it.

    TextGrid and ELAN have both tiers for each speaker, and other formats have one. `files` lists
    every recording that was to be aligned. If `alignments` ends in an error, those that came before
    it are still written. `form` and `force` are as for `write_hypotheses`. `guessed` says that the
    words are a recogniser's, and not a transcript's.
    """
    paths = check_destination(OutputGuard(force=force), files, form, out)
    form = chosen_format(form, out)
    faults: list[SpeechMCEError] = []
    by_file: dict[Path, list[Alignment]] = {}
    for utterance in until_fault(alignments, faults):
        by_file.setdefault(utterance.file, []).append(_named(utterance))
    recordings = [sorted(turns, key=lambda turn: turn.start) for turns in by_file.values()]
    files = list(dict.fromkeys(files))
    if out is None:
        sys.stdout.write(_text(recordings, form, tier, files))
    elif paths:
        for turns in recordings:
            write_text(paths[turns[0].file], _text([turns], form, tier, files), guessed=guessed)
    elif recordings:
        write_text(out, _text(recordings, form, tier, files), guessed=guessed)
    raise_together(faults)
