"""`speechmce serve`."""

import gc
from pathlib import Path
from typing import Annotated

import speechmce
from speechmce.cli.parser import Argument, Option
from speechmce.deploy import DEFAULT_URI, MAX_CONNECTIONS

_USUAL_GC_THRESHOLD = 700


def serve(
    models: Annotated[list[Path], Argument(help="Spotters that `enroll` made.")],
    uri: Annotated[
        str, Option(help="Where to listen: tcp://HOST:PORT or unix://PATH.")
    ] = DEFAULT_URI,
    fa_per_hour: Annotated[
        float | None, Option(help="Another budget than the one that the models were enrolled for.")
    ] = None,
    max_connections: Annotated[
        int, Option(min=1, help="How many clients are served at once.")
    ] = MAX_CONNECTIONS,
) -> None:
    """Detect wake words for Home Assistant and other Wyoming clients."""
    # Short commands put off collecting garbage, but asyncio leaves some for every connection.
    gc.set_threshold(_USUAL_GC_THRESHOLD)
    speechmce.serve(models, uri=uri, fa_per_hour=fa_per_hour, max_connections=max_connections)
