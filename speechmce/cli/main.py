"""The `speechmce` command."""

import atexit
import gc
import io
import logging
import sys
from typing import Annotated

import typer

from speechmce import __version__
from speechmce.cli import (
    align,
    check,
    enroll,
    evaluate,
    features,
    info,
    recognize,
    run,
    score,
    spot,
    train,
)
from speechmce.cli.options import ManyValuesCommand, with_scheduler
from speechmce.errors import SpeechMCEError
from speechmce.jobs import abandon_all

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    run.run, features.features, train.train, recognize.recognize, evaluate.evaluate, align.align,
    enroll.enroll, spot.spot, score.score, check.check, info.info,
):  # fmt: skip
    app.command(cls=ManyValuesCommand)(with_scheduler(_command))


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Small speech recognisers, trained to make the fewest errors."""
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    # Imports make many objects and no garbage. Searching them would be a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Labels are in any script, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    handler = logging.StreamHandler()
    handler.setLevel(logging.INFO)
    logger = logging.getLogger("speechmce")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="speechmce")
    except SpeechMCEError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(
            f"Error: {place}{error.strerror or error}. Check the path, its rights and the disk."
        )
    finally:
        abandon_all()
        logger.removeHandler(handler)
