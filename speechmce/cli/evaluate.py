"""`speechmce evaluate`, for words, strings of words and tables."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import speechmce
from speechmce.cli import options
from speechmce.cli.options import refuse
from speechmce.cli.tables import is_table, load_classifier
from speechmce.io.clips import Clip
from speechmce.scoring.tables import aligned

if TYPE_CHECKING:
    from speechmce.scoring.classification import Evaluation
    from speechmce.scoring.word_errors import WordErrors

_CONFUSIONS_SHOWN = 3
_MISTAKES_SHOWN = 10


def _print_confusions(result: "Evaluation") -> None:
    rows = [["Label", "Errors", "Total", "Taken for"]]
    for truth, counts in result.confusions.items():
        rivals = sorted(counts.keys() - {truth}, key=lambda rival: (-counts[rival], rival))
        taken = ", ".join(f"{rival} ({counts[rival]})" for rival in rivals[:_CONFUSIONS_SHOWN])
        errors = sum(counts[rival] for rival in rivals)
        rows.append([truth, str(errors), str(sum(counts.values())), taken])
    print(aligned(rows))


def _print_word_errors(result: "WordErrors") -> None:
    print(
        "{substitutions} substitutions, {deletions} deletions, {insertions} insertions; "
        "{string_errors} of {strings} strings have an error".format(**result.to_dict())
    )
    if result.errors:
        common = result.mistakes.most_common(_MISTAKES_SHOWN)
        rows = [[said or "-", heard or "-", str(count)] for (said, heard), count in common]
        print(aligned([["Said", "Taken for", "Times"], *rows]))


def _print(result: Any, unit: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), ensure_ascii=False))
        return
    low, high = result.interval_percent
    noun = "error" if result.errors == 1 else "errors"
    print(
        f"{result.errors} {noun} in {result.total} {unit}: {result.error_percent:.1f}% "
        f"(95% interval {low:.1f} to {high:.1f}%)"
    )
    (_print_word_errors if unit == "words" else _print_confusions)(result)


def evaluate_clips(model: Path, clips: list[Clip], as_json: bool, jobs: int | None) -> None:
    from speechmce.io.model_file import task_of

    if task_of(model) == "strings":
        _print(speechmce.Transcriber.load(model).evaluate(clips, jobs=jobs), "words", as_json)
    else:
        _print(speechmce.Recognizer.load(model).evaluate(clips, jobs=jobs), "clips", as_json)


def evaluate(
    model: options.Model,
    data: options.Data,
    as_json: options.AsJson = False,
    jobs: options.Jobs = None,
    **reading: Unpack[options.Reading],
) -> None:
    """Count a model's errors on labelled clips, transcribed recordings or a table."""
    from speechmce.io.model_file import task_of

    task = task_of(model)
    if task == "table" or is_table(data):
        from speechmce.patterns import evaluate_table

        refuse(f"{model} is for tables", **{**reading, "label": None})
        options.refuse_jobs(f"{model} is for tables", jobs)
        result = evaluate_table(load_classifier(model, [data]), data, label=reading["label"])
        _print(result, "rows", as_json)
    else:
        found = speechmce.read_data(data, transcripts=task == "strings", **reading)
        evaluate_clips(model, found.part(testing=True), as_json, jobs)
