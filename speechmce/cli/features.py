"""`speechmce features`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import speechmce
from speechmce.cli.options import Assignments, Audio, Channel, Force, Jobs
from speechmce.cli.parser import Option


def features(
    audio: Audio,
    out: Annotated[
        Path,
        Option("-o", "--out", help="A folder, an .ark, or for one recording a .npy or .htk file."),
    ],
    form: Annotated[
        Literal["npy", "htk", "ark"] | None,
        Option("--format", help="[default: the suffix of -o, or npy]"),
    ] = None,
    force: Force = False,
    preset: Annotated[
        str | None, Option(help="mfcc, logmel, lpcc, kaldi, telephone or encoder. [default: mfcc]")
    ] = None,
    assignments: Assignments = None,
    channel: Channel = None,
    jobs: Jobs = None,
) -> None:
    """Write the features of audio files, or convert files of features."""
    from speechmce.config import overridden
    from speechmce.features.files import default_front_end
    from speechmce.io.paths import find_audio

    paths = find_audio(audio, channel)
    start: speechmce.Extractor
    if preset == "encoder":
        start = speechmce.load_encoder()
    else:
        start = speechmce.FrontEnd.preset(preset) if preset else default_front_end(paths[0])
    front_end = overridden(start, assignments or ())
    written = speechmce.extract_files(paths, out, front_end, form=form, force=force, jobs=jobs)
    logging.getLogger(__name__).info(
        "Wrote %d dimensions for %d files to %s", front_end.dimensions, len(written), out
    )
