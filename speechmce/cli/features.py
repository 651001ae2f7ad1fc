"""`speechmce features`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

import speechmce
from speechmce.cli.options import Assignments, Audio, Jobs


def features(
    audio: Audio,
    out: Annotated[Path, Option("-o", "--out", help="A folder, or a .npy file for one recording.")],
    preset: Annotated[str, Option(help="mfcc, logmel, lpcc, kaldi or telephone.")] = "mfcc",
    assignments: Assignments = None,
    jobs: Jobs = None,
) -> None:
    """Write the features of audio files as NumPy arrays."""
    from speechmce.config import overridden

    front_end = overridden(speechmce.FrontEnd.preset(preset), assignments or ())
    written = speechmce.extract_files(audio, out, front_end, jobs=jobs)
    logging.getLogger(__name__).info(
        "Wrote %d dimensions for %d files to %s", front_end.dimensions, len(written), out
    )
