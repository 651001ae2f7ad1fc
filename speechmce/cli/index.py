"""`speechmce index`."""

from pathlib import Path
from typing import Annotated

import speechmce
from speechmce.cli import options
from speechmce.cli.parser import Option


def index(
    audio: options.Audio,
    out: Annotated[Path, Option("-o", "--out", help="The index to make, or to bring up to date.")],
    force: options.Force = False,
    channel: options.Channel = None,
    encoder: options.Encoder = None,
    jobs: options.Jobs = None,
) -> None:
    """Encode recordings once, so that `spot` can search them quickly."""
    speechmce.index(audio, out, channel=channel, encoder=encoder, force=force, jobs=jobs)
