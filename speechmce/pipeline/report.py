"""The end of a classifier's recipe: `results.json` and a self-contained `report.html`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from speechmce.config import Settings
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.pipeline.reports.pages import heading_of, save_report
from speechmce.scoring.classification import Evaluation, paired_test
from speechmce.scoring.tables import comparison_rows, design_rows


class Layout(NamedTuple):
    """published: a paper's error percentages, by system, to show beside ours.
    published_design: the same on its training set. With these, the table is of both sets.
    caveat: for a default corpus that is not synthetic speech, what it is instead.
    """

    published: Mapping[str, float] = {}
    published_design: Mapping[str, float] = {}
    caveat: str = ""


class Illustration(NamedTuple):
    title: str
    caption: str
    image: str


def save_illustrations(folder: Path, illustrations: list[Illustration]) -> None:
    (folder / "illustrations.json").write_text(json.dumps(illustrations))


def save_system(
    folder: Path,
    evaluation: Evaluation,
    curves: list[dict[str, Any]],
    details: Mapping[str, Any] | None = None,
) -> None:
    """What the report needs from a training stage.

    `curves` has an entry for each fold, and `details` join the system in `results.json`.
    """
    record = {
        "references": evaluation.references,
        "hypotheses": evaluation.hypotheses,
        "curves": curves,
        "details": details or {},
    }
    (folder / "hypotheses.json").write_text(json.dumps(record))


def _write_report(
    job: Job,
    heading: dict[str, Any],
    baselines: dict[str, str],
    layout: Layout,
    plots: Path | None,
    *stages: Path,
) -> None:
    from speechmce.pipeline.reports.plots import curves_figure

    records = {stage.name: json.loads((stage / "hypotheses.json").read_bytes()) for stage in stages}
    evaluations = {
        name: Evaluation(record["references"], record["hypotheses"])
        for name, record in records.items()
    }
    systems = {name: evaluations[name].to_dict() | records[name]["details"] for name in records}
    for name, baseline in baselines.items():
        test = paired_test(evaluations[baseline], evaluations[name])
        systems[name] |= {"baseline": baseline, **test}
    for key, figures_by_name in (
        ("published_percent", layout.published),
        ("published_design_percent", layout.published_design),
    ):
        for name in systems.keys() & figures_by_name.keys():
            systems[name][key] = figures_by_name[name]
    table = design_rows(systems) if layout.published_design else comparison_rows(systems)
    results = heading | {"systems": systems, "table": table}
    figures = {
        name: curves_figure(record["curves"])
        for name, record in records.items()
        if record["curves"]
    }
    illustrations = json.loads((plots / "illustrations.json").read_bytes()) if plots else []
    save_report(
        job.folder,
        results,
        "classifiers.html",
        figures=figures,
        illustrations=illustrations,
        layout=layout,
    )


def report(
    exp: Experiment,
    conf: Settings,
    improvements: Mapping[Output, Output],
    *,
    layout: Layout | None = None,
    illustrations: Output | None = None,
) -> None:
    """Compare systems. `improvements` maps each refined system to its baseline.

    `illustrations` is a stage that called `save_illustrations`.
    """
    layout = layout or Layout()
    heading = heading_of(exp, conf) | {"synthetic": exp.synthetic and not layout.caveat}
    baselines = {after.folder.name: before.folder.name for after, before in improvements.items()}
    stages = dict.fromkeys(
        stage for after, before in improvements.items() for stage in (before, after)
    )
    exp.publish(
        exp.stage("report", _write_report, heading, baselines, layout, illustrations, *stages)
    )
