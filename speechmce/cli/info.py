"""`speechmce info`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from speechmce.cli.options import AsJson, Model
from speechmce.cli.parser import Option

_MOST_LABELS = 20


def _lines(values: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from _lines(value, indent + "  ")
        else:
            items = value if isinstance(value, list) else [value]
            shown = (f"{item:.4g}" if isinstance(item, float) else str(item) for item in items)
            yield f"{indent}{key}: {', '.join(shown)}"


def _front_end(settings: dict[str, Any]) -> str:
    """Its name, or the names of those that it joins."""
    if parts := [part for part in settings.values() if isinstance(part, dict)]:
        return "mfcc" if "range_db" in settings else " and ".join(map(_front_end, parts))
    name = settings.get("kind") or settings["extractor"]
    return "precomputed features" if name == "given" else name


def _training_set(history: dict[str, Any]) -> str:
    counts = {key: history.get(key) for key in ("clips", "utterances", "rows", "speakers")}
    totals = {key: sum(n.values()) if isinstance(n, dict) else n for key, n in counts.items()}
    return ", ".join(f"{total} {key}" for key, total in totals.items() if total)


def _summary(metadata: dict[str, Any], size: int) -> dict[str, Any]:
    labels, budget = metadata.get("labels", []), metadata.get("fa_per_hour")
    more = [f"and {len(labels) - _MOST_LABELS} more"] * (len(labels) > _MOST_LABELS)
    front_end = "front_end" in metadata and _front_end(metadata["front_end"])
    summary = {
        "task": metadata["task"],
        "kind": metadata.get("kind"),
        "labels": labels[:_MOST_LABELS] + more,
        "front end": f"encoder and {front_end}" if "encoder" in metadata else front_end,
        "trained on": _training_set(metadata.get("history", {})),
        "false alarms an hour": budget,
        "thresholds": dict(list(metadata.get("thresholds", {}).items())[:_MOST_LABELS]),
        "--reject refuses a confidence below": metadata.get("min_confidence"),
        "parameters": metadata.get("parameters"),
        "size": f"{size / 1000:,.0f} kB",
        "format": metadata["format"],
    }
    return {key: value for key, value in summary.items() if value}


def info(
    model: Model,
    everything: Annotated[
        bool, Option("--all", help="Also show every setting, and the history of its training.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Sum up a model: its task, labels and front end, and what it was trained on."""
    from speechmce.io.model_file import model_path, reading_model

    with reading_model(Path(model)) as (metadata, _):
        shown = metadata if everything else _summary(metadata, model_path(model).stat().st_size)
        text = json.dumps(metadata, ensure_ascii=False) if as_json else "\n".join(_lines(shown))
    print(text)
