"""`speechmce info`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from speechmce.cli.options import AsJson, Model


def _lines(values: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from _lines(value, indent + "  ")
        else:
            items = value if isinstance(value, list) else [value]
            shown = (f"{item:.4g}" if isinstance(item, float) else str(item) for item in items)
            yield f"{indent}{key}: {', '.join(shown)}"


def info(model: Model, as_json: AsJson = False) -> None:
    """Show a model's labels, front end and training."""
    from speechmce.io.model_file import reading_model

    with reading_model(Path(model)) as (metadata, _):
        text = json.dumps(metadata, ensure_ascii=False) if as_json else "\n".join(_lines(metadata))
    print(text)
