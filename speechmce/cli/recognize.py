"""`speechmce recognize`, for words, strings of words and tables."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speechmce
from speechmce.cli import options
from speechmce.cli.options import refuse
from speechmce.cli.tables import is_table, load_classifier
from speechmce.errors import SpeechMCEError
from speechmce.io.alignments import write_alignments
from speechmce.io.atomic import check_writable, write_text
from speechmce.io.hypotheses import ONE_RECORDING, Format, check_destination, write_hypotheses
from speechmce.io.paths import find_audio


def _recognize_strings(
    model: Path,
    audio: Sequence[Path],
    form: Format,
    out: Path | None,
    nbest: int,
    jobs: int | None,
) -> None:
    """Formats that are time marks get a line for each word, and the rest one for each string."""
    transcriber = speechmce.Transcriber.load(model)
    if form != "ctm" and form not in ONE_RECORDING:
        write_hypotheses(transcriber.recognize_each(audio, best=nbest, jobs=jobs), form, out)
        return
    if nbest != 1:
        raise SpeechMCEError(f"A {form} file holds one string. For more, use text, jsonl or csv.")
    files = find_audio(audio)
    check_destination(files, form, out)
    write_alignments(transcriber.recognize_marks(files, jobs=jobs), files, form, out)


def _recognize_tables(model: Path, tables: list[Path], form: str, out: Path | None) -> None:
    from speechmce.patterns.files import formatted_rows, recognize_table

    classifier = load_classifier(model, tables)
    rows = (row for table in tables for row in recognize_table(classifier, table))
    text = "".join(formatted_rows(rows, form))
    if out is None:
        sys.stdout.write(text)
    else:
        write_text(out, text)


def recognize(
    model: options.Model,
    audio: Annotated[list[Path], Argument(help="Audio files, folders of them, or CSV tables.")],
    form: options.Form = "text",
    out: options.Out = None,
    nbest: Annotated[int, Option(min=1, help="Strings of words to list for each file.")] = 1,
    channel: options.Channel = None,
    jobs: options.Jobs = None,
) -> None:
    """Print the label of each clip or row, or the words of each recording, with a score."""
    from speechmce.io.model_file import task_of

    task = task_of(model)
    files = audio if task == "table" else find_audio(audio, channel)
    if out is not None and not out.is_dir():
        check_writable(out, model, *files)
    if task == "strings":
        _recognize_strings(model, files, form, out, nbest, jobs)
        return
    refuse(f"{model} is not for strings of words", nbest=nbest > 1)
    if task == "table" or any(map(is_table, audio)):
        refuse("A table has no channels", channel=channel)
        _recognize_tables(model, audio, form, out)
    else:
        recognizer = speechmce.Recognizer.load(model)
        check_destination(files, form, out)
        write_hypotheses(recognizer.recognize_each(files, jobs=jobs), form, out)
