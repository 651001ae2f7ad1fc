"""`speechmce train`, `recognize` and `evaluate`."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import speechmce
from speechmce.cli.options import AsJson, Assignments, Jobs, Model, Seed
from speechmce.errors import SpeechMCEError
from speechmce.io.atomic import check_writable, write_text
from speechmce.io.hypotheses import Format, write_hypotheses
from speechmce.scoring.tables import aligned

_CONFUSIONS_SHOWN = 3
_CLIPS_OR_TABLE = "A folder with one sub-folder of clips for each label, or a CSV table."
_MODELS = (
    "For clips, hmm (the default) or dtw. For a table, dmd (the default), dmd-shared, dmd-plain, "
    "mahalanobis, lvq, linear or mlp."
)
Data = Annotated[Path, Argument(help=_CLIPS_OR_TABLE)]
Label = Annotated[str | None, Option(help="A table's column of labels. [default: label]")]


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") and not path.is_dir()


def _refuse(data: Path, **options: object) -> None:
    """Options that the other kind of data takes would be passed over in silence."""
    for name in (name for name, value in options.items() if value):
        kind = "a table" if _is_table(data) else "not a .csv or .tsv table"
        raise SpeechMCEError(f"{data} is {kind}, so --{name} does not apply. Leave it out.")


def train(
    data: Data,
    out: Annotated[Path, Option("-o", "--out", help="The model file to write.")],
    model: Annotated[str | None, Option(help=_MODELS)] = None,
    init: Annotated[Path | None, Option(help="A model of clips to go on training.")] = None,
    label: Label = None,
    speaker: Annotated[
        str | None, Option(help="A table's column of speakers. [default: speaker]")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(help="A table's column that is no feature. May be repeated.")
    ] = None,
    assignments: Assignments = None,
    jobs: Jobs = None,
    seed: Seed = 0,
) -> None:
    """Train a recogniser on your own clips, or a classifier on a table."""
    _check_output(out, [data])
    shared: dict[str, Any] = {"model": model, "settings": assignments or (), "seed": seed}
    if _is_table(data):
        from speechmce.patterns import train_table

        _refuse(data, init=init)
        train_table(data, label=label, speaker=speaker, ignore=ignore or (), **shared).save(out)
    else:
        _refuse(data, label=label, speaker=speaker, ignore=ignore)
        speechmce.train(data, init=init, jobs=jobs, **shared).save(out)
    logging.getLogger(__name__).info("Wrote %s", out)


def _check_output(out: Path, inputs: list[Path]) -> None:
    check_writable(out)
    if out.resolve() in [path.resolve() for path in inputs]:
        raise SpeechMCEError(f"{out} is also an input, and would be lost. Choose another -o.")


def _recognize_tables(model: Path, tables: list[Path], form: Format, out: Path | None) -> None:
    from speechmce.patterns.files import TableClassifier, formatted_rows, recognize_table

    if out is not None:
        _check_output(out, [model, *tables])
    classifier = TableClassifier.load(model)
    rows = (row for table in tables for row in recognize_table(classifier, table))
    text = "".join(formatted_rows(rows, form))
    if out is None:
        sys.stdout.write(text)
    else:
        write_text(out, text)


def recognize(
    model: Model,
    audio: Annotated[list[Path], Argument(help="Audio files, folders of them, or CSV tables.")],
    form: Annotated[Format, Option("--format")] = "text",
    out: Annotated[
        Path | None, Option("-o", "--out", help="A file, or for textgrid and audacity a folder.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Print the label of each clip with its lead, or of each row with its probability."""
    if all(map(_is_table, audio)):
        _recognize_tables(model, audio, form, out)
    else:
        recognizer = speechmce.Recognizer.load(model)
        write_hypotheses(recognizer.recognize_each(audio, jobs=jobs), form, out)


def evaluate(
    model: Model, data: Data, label: Label = None, as_json: AsJson = False, jobs: Jobs = None
) -> None:
    """Count a model's errors on labelled clips or rows."""
    if _is_table(data):
        from speechmce.patterns import TableClassifier, evaluate_table

        result, unit = evaluate_table(TableClassifier.load(model), data, label=label), "rows"
    else:
        _refuse(data, label=label)
        result, unit = speechmce.Recognizer.load(model).evaluate(data, jobs=jobs), "clips"
    if as_json:
        print(json.dumps(result.to_dict(), ensure_ascii=False))
        return
    low, high = result.interval_percent
    print(
        f"{result.errors} errors in {result.total} {unit}: {result.error_percent:.1f}% "
        f"(95% interval {low:.1f} to {high:.1f}%)"
    )
    rows = [["Label", "Errors", "Total", "Taken for"]]
    for truth, counts in result.confusions.items():
        rivals = sorted(counts.keys() - {truth}, key=lambda rival: (-counts[rival], rival))
        taken = ", ".join(f"{rival} ({counts[rival]})" for rival in rivals[:_CONFUSIONS_SHOWN])
        errors = sum(counts[rival] for rival in rivals)
        rows.append([truth, str(errors), str(sum(counts.values())), taken])
    print(aligned(rows))
