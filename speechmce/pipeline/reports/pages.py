"""What every report shares: its heading, its two files and the means to fill a page."""

import base64
import json
from pathlib import Path
from typing import Any

from speechmce import __version__
from speechmce.config import Settings, plain
from speechmce.pipeline.experiment import Experiment


def heading_of(exp: Experiment, conf: Settings) -> dict[str, Any]:
    """What every `results.json` begins with."""
    return {
        "recipe": exp.recipe,
        "corpus": exp.corpus_name,
        "synthetic": exp.synthetic,
        "speechmce": __version__,
        "seed": exp.seed,
        "settings": plain(conf),
    }


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def render_page(template: str, **values: Any) -> str:
    import jinja2

    loader = jinja2.PackageLoader("speechmce.pipeline.reports")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return pages.get_template(template).render(**values)


def save_report(folder: Path, results: dict[str, Any], template: str, **more: object) -> None:
    """Write `results.json`, and `report.html` from the results and `more`."""
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    (folder / "report.html").write_text(render_page(template, **results, **more), encoding="utf-8")
