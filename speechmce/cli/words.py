"""`speechmce train`, `recognize` and `evaluate`."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Option

import speechmce
from speechmce.cli.options import AsJson, Assignments, Audio, Data, Jobs, Model, Seed
from speechmce.io.atomic import check_writable
from speechmce.io.hypotheses import Format, write_hypotheses
from speechmce.scoring.tables import aligned

_CONFUSIONS_SHOWN = 3


def train(
    data: Data,
    out: Annotated[Path, Option("-o", "--out", help="The model file to write.")],
    model: Annotated[str | None, Option(help="hmm or dtw. [default: hmm]")] = None,
    init: Annotated[Path | None, Option(help="A model to go on training.")] = None,
    assignments: Assignments = None,
    jobs: Jobs = None,
    seed: Seed = 0,
) -> None:
    """Train a recogniser on your own clips."""
    check_writable(out)
    recognizer = speechmce.train(
        data, model=model, init=init, settings=assignments or (), seed=seed, jobs=jobs
    )
    recognizer.save(out)
    logging.getLogger(__name__).info("Wrote %s", out)


def recognize(
    model: Model,
    audio: Audio,
    form: Annotated[Format, Option("--format")] = "text",
    out: Annotated[
        Path | None, Option("-o", "--out", help="A file, or for textgrid and audacity a folder.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Print the label of each clip, and its lead over the next best."""
    write_hypotheses(speechmce.Recognizer.load(model).recognize_each(audio, jobs=jobs), form, out)


def evaluate(model: Model, data: Data, as_json: AsJson = False, jobs: Jobs = None) -> None:
    """Count a model's errors on labelled clips."""
    result = speechmce.Recognizer.load(model).evaluate(data, jobs=jobs)
    if as_json:
        print(json.dumps(result.to_dict(), ensure_ascii=False))
        return
    low, high = result.interval_percent
    print(
        f"{result.errors} errors in {result.total} clips: {result.error_percent:.1f}% "
        f"(95% interval {low:.1f} to {high:.1f}%)"
    )
    rows = [["Label", "Errors", "Total", "Taken for"]]
    for label, counts in result.confusions.items():
        rivals = sorted(counts.keys() - {label}, key=lambda rival: (-counts[rival], rival))
        taken = ", ".join(f"{rival} ({counts[rival]})" for rival in rivals[:_CONFUSIONS_SHOWN])
        errors = sum(counts[rival] for rival in rivals)
        rows.append([label, str(errors), str(sum(counts.values())), taken])
    print(aligned(rows))
