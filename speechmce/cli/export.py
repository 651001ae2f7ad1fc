"""`speechmce export`."""

from pathlib import Path
from typing import Annotated

import speechmce
from speechmce.cli import options
from speechmce.cli.parser import Argument, Option


def export(
    model: Annotated[Path, Argument(help="A spotter that `enroll` made on the encoder.")],
    out: Annotated[Path, Option("-o", "--out", help="The ONNX file to write.")],
    fa_per_hour: Annotated[
        float | None, Option(help="Another budget than the one that the model was enrolled for.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Write a spotter as one ONNX file, which runs without speechmce."""
    speechmce.export(model, out, fa_per_hour=fa_per_hour, force=force)
