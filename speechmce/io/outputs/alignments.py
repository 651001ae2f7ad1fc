"""Writing the word and phone marks of aligned recordings."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from speechmce.errors import SpeechMCEError, raise_together, until_fault
from speechmce.io.outputs.atomic import write_text
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.outputs.hypotheses import Hypothesis, formatted, textgrid
from speechmce.io.outputs.results import (
    ONE_RECORDING,
    Format,
    check_destination,
    chosen_format,
    result_paths,
)

Tier: TypeAlias = Literal["words", "phones"]


class Alignment(NamedTuple):
    """Where each word and phone of one utterance lies, in seconds from the start of `file`.

    `duration` is the whole file's. A mark's score is its log-likelihood a frame.
    """

    file: Path
    words: list[Hypothesis]
    phones: list[Hypothesis]
    duration: float


def _by_recording(alignments: Iterable[Alignment]) -> list[Alignment]:
    """Utterances that are spans of one file, joined."""
    joined: dict[Path, Alignment] = {}
    for file, words, phones, duration in alignments:
        whole = joined.setdefault(file, Alignment(file, [], [], duration))
        whole.words.extend(words)
        whole.phones.extend(phones)
    for whole in joined.values():
        for marks in whole.words, whole.phones:
            marks.sort(key=lambda mark: mark.start)
    return list(joined.values())


def _text(recordings: Sequence[Alignment], form: Format, tier: Tier, files: Sequence[Path]) -> str:
    if form == "textgrid":
        return "".join(
            textgrid({"words": words} | ({"phones": phones} if phones else {}), duration)
            for _, words, phones, duration in recordings
        )
    marks = [mark for recording in recordings for mark in getattr(recording, tier)]
    return "".join(formatted(marks, form, files, timed=True))


def write_alignments(
    alignments: Iterable[Alignment],
    files: Sequence[Path],
    form: Format | None,
    out: Path | None,
    tier: Tier = "words",
    *,
    force: bool = False,
) -> None:
    """Write to standard output, to the file `out`, or to a file for each recording under it.

    A TextGrid has both tiers, and other formats have one. `files` lists every recording that was
    to be aligned. If `alignments` ends in an error, those that came before it are still written.
    `form` and `force` are as for `write_hypotheses`.
    """
    asked, form = form, chosen_format(form, out)
    check_destination(OutputGuard(force=force), files, asked, out)
    faults: list[SpeechMCEError] = []
    recordings, files = _by_recording(until_fault(alignments, faults)), list(dict.fromkeys(files))
    if out is None:
        sys.stdout.write(_text(recordings, form, tier, files))
    elif form in ONE_RECORDING:
        paths = result_paths(files, asked, out)
        for recording in recordings:
            write_text(paths[recording.file], _text([recording], form, tier, files))
    elif recordings:
        write_text(out, _text(recordings, form, tier, files))
    raise_together(faults)
