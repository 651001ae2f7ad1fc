"""What a model heard, and the formats in which it is written."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from speechmce.errors import SpeechMCEError, raise_together, until_fault
from speechmce.io.atomic import check_writable, write_text
from speechmce.io.naming import mirrored
from speechmce.io.spans import NEAR_MISS, Span, ctm_line

Format: TypeAlias = Literal["text", "jsonl", "csv", "ctm", "textgrid", "audacity"]

# Formats in which a file describes one recording, and their suffixes.
ONE_RECORDING = {"textgrid": ".TextGrid", "audacity": ".labels.txt"}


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
        f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
        for cell in cells
    )
    return line.getvalue().removesuffix("\r\n") + "\n"


def _flagged(heard: Hypothesis) -> str:
    return f"{heard.label} {NEAR_MISS}" if heard.near_miss else heard.label


def _line(heard: Hypothesis, form: Format, spotted: bool, timed: bool) -> str:
    file, label = str(heard.file), _flagged(heard)
    score, start, end = round(heard.score, 4), round(heard.start, 3), round(heard.end, 3)
    if form == "jsonl":
        fields = {"file": file, "label": heard.label, "score": score, "start": start, "end": end}
        flag = {"near_miss": True} if heard.near_miss else {}
        return json.dumps(fields | flag, ensure_ascii=False) + "\n"
    if form == "csv":
        return csv_line(file, heard.label, score, start, end, *[int(heard.near_miss)] * spotted)
    if form == "ctm":
        return ctm_line(Span(heard.file.stem, heard.start, heard.end, label), *[score] * spotted)
    if form == "audacity":
        return f"{heard.start:.6f}\t{heard.end:.6f}\t{_one_line(label)}\n"
    times = f"{heard.start:.2f}\t{heard.end:.2f}\t" * (spotted or timed)
    return f"{_one_line(file)}\t{times}{_one_line(label)}\t{heard.score:.3f}\n"


def _layers(hypotheses: list[Hypothesis]) -> list[list[tuple[float, float, str]]]:
    """The spans, dealt into as few lists as keep them from overlapping."""
    layers: list[list[tuple[float, float, str]]] = [[]]
    for heard in sorted(hypotheses, key=lambda heard: heard.start):
        free = next((own for own in layers if not own or own[-1][1] <= heard.start), None)
        if free is None:
            layers.append(free := [])
        free.append((heard.start, heard.end, _flagged(heard)))
    return layers


def textgrid(tiers: Mapping[str, list[Hypothesis]], seconds: float) -> str:
    """A tier cannot hold spans that overlap, so those go on further tiers, such as "words 2"."""
    from praatio.utilities.textgrid_io import getTextgridAsStr

    ends = (heard.end for hypotheses in tiers.values() for heard in hypotheses)
    span = {"xmin": 0, "xmax": max([seconds, *ends])}
    layers = [
        {"class": "IntervalTier", "name": f"{name} {n}" if n > 1 else name, "entries": own, **span}
        for name, hypotheses in tiers.items()
        for n, own in enumerate(_layers(hypotheses), 1)
    ]
    return getTextgridAsStr({"tiers": layers, **span}, "long_textgrid", includeBlankSpaces=True)


def check_destination(files: Sequence[Path], form: Format, out: Path | None) -> None:
    """Fail before the work, if results for `files` could not be written."""
    if out is not None:
        check_writable(out / "file" if form in ONE_RECORDING else out)
    elif form in ONE_RECORDING and len(set(files)) > 1:
        raise SpeechMCEError(
            f"A {form} file describes one recording. Give a folder with -o to get a file for each."
        )


def formatted(
    hypotheses: Iterable[Hypothesis],
    form: Format,
    searched: Mapping[Path, float] | None = None,
    *,
    timed: bool = False,
) -> Iterator[str]:
    """The text of `hypotheses`, piece by piece. See `write_hypotheses` for `searched`.

    `timed` puts times into the format "text", as `searched` also does.
    """
    if form in ONE_RECORDING:
        hypotheses = list(hypotheses)
        check_destination([heard.file for heard in hypotheses], form, None)
        if form == "textgrid":
            seconds = max(searched.values()) if searched else 0
            yield textgrid({"words": hypotheses}, seconds) if hypotheses or seconds else ""
            return
    if form == "csv":
        yield csv_line(*Hypothesis._fields[: -1 if searched is None else None])
    for heard in hypotheses:
        yield _line(heard, form, searched is not None, timed)


def write_hypotheses(
    hypotheses: Iterable[Hypothesis],
    form: Format,
    out: Path | None,
    searched: Mapping[Path, float] | None = None,
) -> None:
    """Write to standard output, to the file `out`, or to a file for each recording under it.

    If `hypotheses` ends in an error, those that came before it are still written. `searched` is
    for spans found within recordings, and has the length of each by the time that `hypotheses`
    ends. Times and scores are then written wherever they fit, and each line as soon as it comes.
    """
    faults: list[SpeechMCEError] = []
    hypotheses = until_fault(hypotheses, faults)
    if out is None:
        for text in formatted(hypotheses, form, searched):
            print(text, end="", flush=searched is not None)
    elif form in ONE_RECORDING:
        by_file: dict[Path, list[Hypothesis]] = {}
        for heard in hypotheses:
            by_file.setdefault(heard.file, []).append(heard)
        by_file = {file: [] for file in searched or ()} | by_file
        paths = mirrored(list(by_file), out, ONE_RECORDING[form])
        for path, (file, own) in zip(paths, by_file.items(), strict=True):
            length = None if searched is None else {file: searched.get(file, 0)}
            write_text(path, "".join(formatted(own, form, length)))
    else:
        check_writable(out)
        found = list(hypotheses)
        if found or not faults:
            write_text(out, "".join(formatted(found, form, searched)))
    raise_together(faults)
