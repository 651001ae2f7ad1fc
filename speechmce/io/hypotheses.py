"""What a model heard, and the formats in which it is written."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.atomic import check_writable, write_text
from speechmce.io.marks import Mark, ctm_line
from speechmce.io.naming import mirrored

Format: TypeAlias = Literal["text", "jsonl", "csv", "ctm", "textgrid", "audacity"]

# Formats in which a file describes one recording, and their suffixes.
ONE_RECORDING = {"textgrid": ".TextGrid", "audacity": ".labels.txt"}


class Hypothesis(NamedTuple):
    """A label for the span of `file` from `start` to `end` seconds. A higher score is surer."""

    file: Path
    label: str
    score: float
    start: float
    end: float


def _one_line(text: str) -> str:
    return " ".join(text.replace("\t", " ").splitlines())


def csv_line(*cells: str | float) -> str:
    """One row. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
        for cell in cells
    )
    return line.getvalue().removesuffix("\r\n") + "\n"


def _line(heard: Hypothesis, form: Format) -> str:
    file, label = str(heard.file), heard.label
    score, start, end = round(heard.score, 4), round(heard.start, 3), round(heard.end, 3)
    if form == "jsonl":
        fields = {"file": file, "label": label, "score": score, "start": start, "end": end}
        return json.dumps(fields, ensure_ascii=False) + "\n"
    if form == "csv":
        return csv_line(file, label, score, start, end)
    if form == "ctm":
        return ctm_line(Mark(heard.file.stem, heard.start, heard.end, label))
    if form == "audacity":
        return f"{heard.start:.6f}\t{heard.end:.6f}\t{_one_line(label)}\n"
    return f"{_one_line(file)}\t{_one_line(label)}\t{heard.score:.3f}\n"


def _textgrid(hypotheses: list[Hypothesis]) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    span = {"xmin": 0, "xmax": max(heard.end for heard in hypotheses)}
    entries = [(heard.start, heard.end, heard.label) for heard in hypotheses]
    tier = {"class": "IntervalTier", "name": "words", "entries": entries, **span}
    return getTextgridAsStr({"tiers": [tier], **span}, "long_textgrid", includeBlankSpaces=True)


def formatted(hypotheses: Iterable[Hypothesis], form: Format) -> Iterator[str]:
    """The text of `hypotheses`, piece by piece."""
    if form in ONE_RECORDING:
        hypotheses = list(hypotheses)
        if len({heard.file for heard in hypotheses}) > 1:
            raise SpeechMCEError(
                f"A {form} file describes one recording. "
                "Give a folder with -o to get a file for each."
            )
        if form == "textgrid":
            yield _textgrid(hypotheses) if hypotheses else ""
            return
    if form == "csv":
        yield csv_line(*Hypothesis._fields)
    for heard in hypotheses:
        yield _line(heard, form)


def write_hypotheses(hypotheses: Iterable[Hypothesis], form: Format, out: Path | None) -> None:
    """Write to standard output, to the file `out`, or to a file for each recording under it.

    If `hypotheses` ends in an error, those that came before it are still written.
    """
    faults = []

    def until_fault() -> Iterator[Hypothesis]:
        try:
            yield from hypotheses
        except SpeechMCEError as fault:
            faults.append(fault)

    if out is None:
        sys.stdout.writelines(formatted(until_fault(), form))
    elif form in ONE_RECORDING:
        by_file: dict[Path, list[Hypothesis]] = {}
        for heard in until_fault():
            by_file.setdefault(heard.file, []).append(heard)
        paths = mirrored(list(by_file), out, ONE_RECORDING[form])
        for path, own in zip(paths, by_file.values(), strict=True):
            write_text(path, "".join(formatted(own, form)))
    else:
        check_writable(out)
        found = list(until_fault())
        if found or not faults:
            write_text(out, "".join(formatted(found, form)))
    raise_together(faults)
