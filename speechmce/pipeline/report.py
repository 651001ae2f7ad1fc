"""The end of a classifier's recipe: `results.json` and a self-contained `report.html`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from speechmce import __version__
from speechmce.config import Settings, plain
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.scoring.classification import Evaluation, paired_test
from speechmce.scoring.tables import comparison_rows


def save_system(folder: Path, evaluation: Evaluation, curves: list[dict[str, Any]]) -> None:
    """What the report needs from a training stage. `curves` has an entry for each fold."""
    record = {
        "references": evaluation.references,
        "hypotheses": evaluation.hypotheses,
        "curves": curves,
    }
    (folder / "hypotheses.json").write_text(json.dumps(record))


def render_page(template: str, **values: Any) -> str:
    import jinja2

    loader = jinja2.PackageLoader("speechmce.pipeline")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return pages.get_template(template).render(**values)


def _write_report(
    job: Job, heading: dict[str, Any], baselines: dict[str, str], *stages: Path
) -> None:
    from speechmce.pipeline.plots import curves_figure

    records = {stage.name: json.loads((stage / "hypotheses.json").read_bytes()) for stage in stages}
    evaluations = {
        name: Evaluation(record["references"], record["hypotheses"])
        for name, record in records.items()
    }
    systems = {name: evaluation.to_dict() for name, evaluation in evaluations.items()}
    for name, baseline in baselines.items():
        test = paired_test(evaluations[baseline], evaluations[name])
        systems[name] |= {"baseline": baseline, **test}
    results = heading | {"systems": systems, "table": comparison_rows(systems)}
    (job.folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    figures = {
        name: curves_figure(record["curves"])
        for name, record in records.items()
        if record["curves"]
    }
    page = render_page("classifiers.html", figures=figures, **results)
    (job.folder / "report.html").write_text(page, encoding="utf-8")


def report(exp: Experiment, conf: Settings, improvements: Mapping[Output, Output]) -> None:
    """Compare systems. `improvements` maps each refined system to the baseline that it began as."""
    heading = {
        "recipe": exp.recipe,
        "corpus": exp.corpus_name,
        "synthetic": exp.synthetic,
        "speechmce": __version__,
        "seed": exp.seed,
        "settings": plain(conf),
    }
    baselines = {after.folder.name: before.folder.name for after, before in improvements.items()}
    stages = dict.fromkeys(
        stage for after, before in improvements.items() for stage in (before, after)
    )
    exp.publish(exp.stage("report", _write_report, heading, baselines, *stages))
