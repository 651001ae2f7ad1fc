"""The end of a recipe for connected words: `results.json` and `report.html`."""

import json
from pathlib import Path
from typing import Any

from speechmce.config import Settings
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.pipeline.reports.pages import heading_of, save_report
from speechmce.scoring.tables import boundary_rows, word_error_rows
from speechmce.scoring.word_errors import WordErrors, paired_test

_DIGITS = {"ZERO", "OH", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE"}
_MISTAKES_SHOWN = 12


def _conditions(record: dict[str, Any]) -> dict[str, WordErrors]:
    """The whole test set, its strings of digits, and each utterance decoded alone."""
    references = record["references"]
    whole = WordErrors(references, record["hypotheses"])
    digits = whole.only([set(text.upper().split()) <= _DIGITS for text in references])
    conditions = {"": whole, "digits": digits, "alone": WordErrors(references, record["alone"])}
    return {name: result for name, result in conditions.items() if result.total}


def _system(record: dict[str, Any], baseline: dict[str, Any] | None) -> dict[str, Any]:
    parts = {}
    for name, result in _conditions(record).items():
        test = paired_test(_conditions(baseline)[name], result) if baseline else {}
        parts[name] = result.to_dict() | test
    weights = {key: record[key] for key in ("language_weight", "word_penalty")}
    return parts.pop("") | weights | parts


def _write_report(job: Job, heading: dict[str, Any], marks: Path, *stages: Path) -> None:
    from speechmce.pipeline.reports.plots import curves_figure

    names = [stage.name for stage in stages]
    before, after = (json.loads((stage / "hypotheses.json").read_bytes()) for stage in stages)
    systems = {
        names[0]: _system(before, None),
        names[1]: _system(after, before) | {"baseline": names[0]},
    }
    agreement = json.loads((marks / "agreement.json").read_bytes())
    results = heading | {"systems": systems, "marks": agreement, "table": word_error_rows(systems)}

    old, new = (_conditions(record)[""].mistakes for record in (before, after))
    mistakes = [
        [said or "-", heard or "-", old[said, heard], new[said, heard]]
        for (said, heard), _ in (old + new).most_common(_MISTAKES_SHOWN)
    ]
    columns = after["utterances"], after["references"], before["hypotheses"], after["hypotheses"]
    save_report(
        job.folder,
        results,
        "strings.html",
        curves=curves_figure([after["curves"]]) if after["curves"] else None,
        boundaries=boundary_rows(agreement) if agreement else None,
        mistakes=[["Said", "Taken for", *names], *mistakes],
        strings=[row for row in zip(*columns, strict=True) if len(set(row[1:])) > 1],
    )


def report_strings(
    exp: Experiment, conf: Settings, baseline: Output, refined: Output, marks: Output
) -> None:
    exp.publish(exp.stage("report", _write_report, heading_of(exp, conf), marks, baseline, refined))
