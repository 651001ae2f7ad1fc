"""What a model heard, and the formats in which it is written."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from speechmce.errors import SpeechMCEError, raise_together, until_fault
from speechmce.io.marks.spans import NEAR_MISS, Span, ctm_line
from speechmce.io.outputs.atomic import write_text
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.outputs.live import is_live, rewriting, write_as_found
from speechmce.io.outputs.naming import recording_names
from speechmce.io.outputs.results import (
    ONE_RECORDING,
    TIERED,
    Format,
    check_destination,
    chosen_format,
)
from speechmce.io.paths import split_channel

# Text that already looks guarded gets another apostrophe, since reading takes one off.
_FORMULA = re.compile("'*[-=+@]|[\t\r]")


class Hypothesis(NamedTuple):
    """A label for the span of `file` from `start` to `end` seconds. A higher score is surer.

    A near miss is a match that a spotter decided against.
    """

    file: Path
    label: str
    score: float
    start: float
    end: float
    near_miss: bool = False

    def span(self) -> Span:
        return Span(str(self.file), self.start, self.end, self.label, self.score, self.near_miss)


def _one_line(text: str) -> str:
    return " ".join(text.replace("\t", " ").splitlines())


def csv_line(*cells: str | float) -> str:
    """One row. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells
    )
    return line.getvalue().removesuffix("\r\n") + "\n"


def _flagged(heard: Hypothesis) -> str:
    return f"{heard.label} {NEAR_MISS}" if heard.near_miss else heard.label


def result_line(
    heard: Hypothesis, form: Format, *, timed: bool, more: Mapping[str, str | float] | None = None
) -> str:
    """One line of jsonl, csv, audacity or text. `more` holds the fields after the usual five."""
    file, label, more = str(heard.file), _flagged(heard), more or {}
    score, start, end = round(heard.score, 4), round(heard.start, 3), round(heard.end, 3)
    if form == "jsonl":
        fields = {"file": file, "label": heard.label, "score": score, "start": start, "end": end}
        present = {key: value for key, value in more.items() if value != "" and value is not False}
        return json.dumps(fields | present, ensure_ascii=False) + "\n"
    if form == "csv":
        cells = (int(value) if isinstance(value, bool) else value for value in more.values())
        return csv_line(file, heard.label, score, start, end, *cells)
    if form == "audacity":
        return f"{heard.start:.6f}\t{heard.end:.6f}\t{_one_line(label)}\n"
    times = f"{heard.start:.2f}\t{heard.end:.2f}\t" * timed
    speaker = f"\t{_one_line(str(more['speaker']))}" if more.get("speaker") else ""
    return f"{_one_line(file)}\t{times}{_one_line(label)}\t{heard.score:.3f}{speaker}\n"


def _layers(hypotheses: list[Hypothesis]) -> list[list[tuple[float, float, str]]]:
    """The spans, dealt into as few lists as keep them from overlapping."""
    layers: list[list[tuple[float, float, str]]] = [[]]
    for heard in sorted(hypotheses, key=lambda heard: heard.start):
        free = next((layer for layer in layers if not layer or layer[-1][1] <= heard.start), None)
        if free is None:
            layers.append(free := [])
        free.append((heard.start, heard.end, _flagged(heard)))
    return layers


class MarkedTier(NamedTuple):
    name: str
    marks: list[Hypothesis]
    speaker: str | None = None


def tiered_text(form: Format, tiers: Iterable[MarkedTier], file: Path, seconds: float) -> str:
    """A TextGrid or an ELAN file. Spans that overlap go on further tiers, such as "words 2"."""
    from speechmce.io.marks.elan import elan_text
    from speechmce.io.marks.textgrid import Tier, textgrid_text

    layers = [
        Tier(f"{name} {n}" if n > 1 else name, False, spans, speaker)
        for name, marks, speaker in tiers
        for n, spans in enumerate(_layers(marks), 1)
    ]
    if form == "elan":
        return elan_text(layers, split_channel(file)[0])
    return textgrid_text([(tier.name, tier.intervals) for tier in layers], seconds)


def ctm_lines(
    hypotheses: Iterable[Hypothesis], files: Sequence[Path], scored: bool
) -> Iterator[str]:
    parts = {file: split_channel(file) for file in files}
    names = recording_names([recording for recording, _ in parts.values()])
    for heard in hypotheses:
        recording, channel = parts[heard.file]
        span = Span(names[recording], heard.start, heard.end, _flagged(heard))
        yield ctm_line(span, *[round(heard.score, 4)] * scored, channel=channel or 1)


def _header(form: Format, spotted: bool) -> str:
    return csv_line(*Hypothesis._fields[: None if spotted else -1]) if form == "csv" else ""


def _lines(
    hypotheses: Iterable[Hypothesis], form: Format, files: Sequence[Path], spotted: bool
) -> Iterator[str]:
    if form == "ctm":
        return ctm_lines(hypotheses, files, spotted)
    return (
        result_line(one, form, timed=spotted, more={"near_miss": one.near_miss} if spotted else {})
        for one in hypotheses
    )


def _formatted(
    hypotheses: Iterable[Hypothesis],
    form: Format,
    files: Sequence[Path],
    searched: Mapping[Path, float] | None,
) -> Iterator[str]:
    """The text of `hypotheses`, piece by piece. See `write_hypotheses` for the arguments."""
    if form in TIERED:
        hypotheses = list(hypotheses)
        seconds = max((searched or {}).get(file, 0) for file in files) if files else 0
        if hypotheses or seconds:
            file = hypotheses[0].file if hypotheses else files[0]
            yield tiered_text(form, [MarkedTier("words", hypotheses)], file, seconds)
    else:
        yield _header(form, searched is not None)
        yield from _lines(hypotheses, form, files, searched is not None)


def _write_each_recording(
    hypotheses: Iterable[Hypothesis],
    form: Format,
    paths: Mapping[Path, Path],
    searched: Mapping[Path, float] | None,
) -> None:
    by_file: dict[Path, list[Hypothesis]] = {}

    def write() -> None:
        for file in dict.fromkeys([*by_file, *(searched or ())]):
            pieces = _formatted(list(by_file.get(file, ())), form, [file], searched)
            write_text(paths[file], "".join(pieces), guessed=True)

    with rewriting(write) if any(map(is_live, paths)) else nullcontext(lambda: None) as changed:
        for heard in hypotheses:
            by_file.setdefault(heard.file, []).append(heard)
            changed()
    write()


def write_hypotheses(
    hypotheses: Iterable[Hypothesis],
    form: Format | None,
    out: Path | None,
    searched: Mapping[Path, float] | None = None,
    *,
    files: Sequence[Path],
    force: bool = False,
) -> None:
    """Write to standard output, to the file `out`, or to a file for each recording under it.

    If `hypotheses` ends in an error, those that came before it are still written. Those of a live
    stream are written as they come.

    form: None takes the format from the suffix of `out`.
    searched: for spans found within recordings. It has the length of each by the time that
        `hypotheses` ends. Times and scores are then written wherever they fit.
    files: every recording that is to be heard.
    force: also replace files that are not our own earlier results.
    """
    faults: list[SpeechMCEError] = []
    hypotheses = until_fault(hypotheses, faults)
    paths = check_destination(OutputGuard(force=force), files, form, out)
    form, spotted = chosen_format(form, out), searched is not None
    if out is None:
        for text in _formatted(hypotheses, form, files, searched):
            print(text, end="", flush=spotted)
    elif form in ONE_RECORDING:
        _write_each_recording(hypotheses, form, paths, searched)
    elif any(map(is_live, files)):
        lines = _lines(_raising_at_end(hypotheses, faults), form, files, spotted)
        write_as_found(out, _header(form, spotted), lines)
    elif (text := "".join(_lines(hypotheses, form, files, spotted))) or not faults:
        write_text(out, _header(form, spotted) + text, guessed=True)
    raise_together(faults)


def _raising_at_end(
    hypotheses: Iterable[Hypothesis], faults: list[SpeechMCEError]
) -> Iterator[Hypothesis]:
    """So that a stream that fails at once does not pass for one in which nothing was found."""
    yield from hypotheses
    raise_together(faults)
