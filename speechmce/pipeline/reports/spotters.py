"""The end of a spotter's recipe: `results.json` and `report.html`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from speechmce.config import Settings
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.pipeline.reports.pages import heading_of, save_report
from speechmce.pipeline.stages.spot_trials import HARDER
from speechmce.scoring.spotting_tables import score_rows


def _rows(title: str, named: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    heading, *rows = (row[:-2] for row in score_rows(title, named.items()))
    for row, own in zip(rows, named.values(), strict=True):
        row += [f"{own[name]['miss_percent']:.1f}%" for name in HARDER]
        row.append(f"{own['noise']['fa_per_hour']:.2f}")
    return [[*heading, *HARDER.values(), "Alarms/h"], *rows]


def write_results(job: Job, results: dict[str, Any], template: str, **more: object) -> None:
    """`results.json`, and `report.html` with a panel of DET curves for each keyword."""
    from speechmce.pipeline.reports.plots import as_data_url, det_figure

    systems = results["systems"]
    panels = {
        word: {name: system["keywords"][word] for name, system in systems.items()}
        for word in next(iter(systems.values()))["keywords"]
    }
    save_report(job.folder, results, template, curves=as_data_url(det_figure(panels)), **more)


def _write_report(job: Job, heading: dict[str, Any], test: Path) -> None:
    systems = json.loads((test / "systems.json").read_bytes())
    results = heading | {"systems": systems, "table": _rows("System", systems)}
    tables = {name: _rows("Keyword", system["keywords"]) for name, system in systems.items()}
    write_results(job, results, "spotters.html", tables=tables)


def report(exp: Experiment, conf: Settings, test: Output) -> None:
    exp.publish(exp.stage("report", _write_report, heading_of(exp, conf), test))
