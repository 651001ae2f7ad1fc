"""`speechmce recognize`, for words, strings of words and tables."""

import sys
from pathlib import Path
from typing import Annotated

import speechmce
from speechmce.cli import options
from speechmce.cli.options import refuse
from speechmce.cli.parser import Argument, Option
from speechmce.cli.tables import is_table, load_classifier
from speechmce.errors import SpeechMCEError
from speechmce.io.outputs.alignments import write_alignments
from speechmce.io.outputs.atomic import write_text
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.outputs.hypotheses import write_hypotheses
from speechmce.io.outputs.results import ONE_RECORDING, check_destination, chosen_format
from speechmce.io.paths import find_audio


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
    form: options.Form = None,
    out: options.Out = None,
    force: options.Force = False,
    nbest: Annotated[int, Option(min=1, help="Strings of words to list for each file.")] = 1,
    reject: Annotated[
        bool, Option("--reject", help="Label a clip <none> if it is probably none of the words.")
    ] = False,
    min_confidence: Annotated[
        float | None,
        Option(min=0, max=1, help="Reject below this confidence, in place of the model's own."),
    ] = None,
    channel: options.Channel = None,
    jobs: options.Jobs = None,
) -> None:
    """Print the label of each clip or row, or the words of each recording, with a score."""
    from speechmce.io.model_file import task_of

    task = task_of(model)
    files = audio if task == "table" else find_audio(audio, channel)
    check_destination(OutputGuard(model, force=force), files, form, out)
    if task != "words":
        given = min_confidence is not None
        refuse(f"{model} is not for single words", reject=reject, min_confidence=given)
    chosen = chosen_format(form, out)
    if task == "strings":
        transcriber = speechmce.Transcriber.load(model)
        # Formats that are time marks get a line for each word, and the rest one for each string.
        if chosen != "ctm" and chosen not in ONE_RECORDING:
            strings = transcriber.recognize_each(files, best=nbest, jobs=jobs)
            write_hypotheses(strings, form, out, files=files, force=force)
        elif nbest == 1:
            marks = transcriber.recognize_marks(files, jobs=jobs)
            write_alignments(marks, files, form, out, force=force, guessed=True)
        else:
            raise SpeechMCEError(
                f"A {chosen} file holds one string. For more, use text, jsonl or csv."
            )
        return
    refuse(f"{model} is not for strings of words", nbest=nbest > 1)
    if task == "table" or any(map(is_table, audio)):
        refuse("A table has no channels", channel=channel)
        options.refuse_jobs("A table is classified in one step", jobs)
        _recognize_tables(model, audio, chosen, out)
    else:
        recognizer = speechmce.Recognizer.load(model)
        labels = recognizer.recognize_each(
            files, reject=reject, min_confidence=min_confidence, jobs=jobs
        )
        write_hypotheses(labels, form, out, files=files, force=force)
