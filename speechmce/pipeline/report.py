"""The end of every recipe: `results.json` and a self-contained `report.html`."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from speechmce import __version__
from speechmce.config import Settings, plain
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.pipeline.reports.pages import render_page
from speechmce.pipeline.results import load_results
from speechmce.scoring.classification import paired_test


def _write_report(
    job: Job, heading: dict[str, Any], facts: dict[str, Mapping[str, Any]], *stages: Path
) -> None:
    """`facts` are keys to add to the systems, each with its value by the system's name."""
    from speechmce.pipeline.reports.sections import standard_sections

    results, own_sections = load_results(*stages)
    systems = {name: result.measures for name, result in results.items()}
    for key, values in facts.items():
        for name in systems.keys() & values.keys():
            systems[name][key] = values[name]
    for name, baseline in facts["baseline"].items():
        for condition, errors in results[name].token_errors.items():
            measures = systems[name][condition] if condition else systems[name]
            measures |= paired_test(results[baseline].token_errors[condition], errors)
    summary, *details = standard_sections(results)
    record = heading | {"systems": systems, "table": summary.rows}
    for section in own_sections:
        record |= section.figures
    (job.folder / "results.json").write_text(json.dumps(record, indent=1) + "\n")
    page = render_page(
        "report.html", **record, summary=summary, sections=own_sections + details, results=results
    )
    (job.folder / "report.html").write_text(page, encoding="utf-8")


def report(
    exp: Experiment,
    conf: Settings,
    stages: Mapping[Output, Output] | Iterable[Output],
    *more: Output,
    about: Mapping[str, str] | None = None,
    published: Mapping[str, float] | None = None,
    published_design: Mapping[str, float] | None = None,
    note: str = "",
    caveat: str = "",
) -> None:
    """Write `results.json` and `report.html`, from stages that called `save_results`.

    Args:
        exp: The experiment.
        conf: Its settings, which the report lists.
        stages: The stages to report. A mapping takes each to its baseline for a paired test.
        more: Further stages, such as one that draws pictures.
        about: A line that says what each system is, by its name.
        published: A paper's error percentages on its test set, by system.
        published_design: The same on its training set. With these, the table shows both sets.
        note: A paragraph under the table, such as where the published figures come from.
        caveat: For a default corpus that is not synthetic speech, what it is instead.
    """
    baselines = stages if isinstance(stages, Mapping) else {}
    ordered = [own for stage in stages for own in (baselines.get(stage, stage), stage)]
    heading = {
        "recipe": exp.recipe,
        "corpus": exp.corpus_name,
        "synthetic": exp.synthetic and not caveat,
        "caveat": caveat,
        "note": note,
        "speechmce": __version__,
        "seed": exp.seed,
        "settings": plain(conf),
    }
    facts = {
        "about": about or {},
        "baseline": {after.folder.name: before.folder.name for after, before in baselines.items()},
        "published_percent": published or {},
        "published_design_percent": published_design or {},
    }
    reported = dict.fromkeys([*ordered, *more])
    exp.publish(exp.stage("report", _write_report, heading, facts, *reported))
