"""The `speechmce` command."""

import atexit
import gc
import io
import logging
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import click

from speechmce import __version__
from speechmce.cli.parser import Command, Option, click_fields
from speechmce.errors import SpeechMCEError
from speechmce.jobs import abandon_all
from speechmce.registry import import_file

# Each is the function of that name in the module of that name.
COMMANDS = (
    "run",
    "features",
    "train",
    "recognize",
    "evaluate",
    "align",
    "enroll",
    "spot",
    "index",
    "score",
    "export",
    "serve",
    "check",
    "info",
)


def _options(
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
    plugins: Annotated[
        list[Path] | None,
        Option("--plugin", help="A Python file that registers your own model or front end."),
    ] = None,
) -> None:
    """Small speech recognisers, trained to make the fewest errors."""
    if version:
        print(__version__)
        sys.exit()
    for number, path in enumerate(plugins or ()):
        import_file(path, f"speechmce_plugin_{number}")


class _Commands(click.Group):
    """Each is imported when it is asked for, since setting up the others would only delay it."""

    def list_commands(self, ctx: object = None) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: object, cmd_name: str) -> Command | None:
        return command(cmd_name) if cmd_name in COMMANDS else None


def command(name: str) -> Command:
    function = pkgutil.resolve_name(f"speechmce.cli.{name}:{name}")
    return Command(name, **click_fields(function))


def _application() -> click.Group:
    names: Any = dict.fromkeys(COMMANDS)  # From which click suggests one for a misspelling.
    fields = click_fields(_options)
    return _Commands(commands=names, invoke_without_command=True, no_args_is_help=True, **fields)


def _exit_on(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
    sys.exit(128 + number)


@contextmanager
def _tidying_up_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind as Ctrl-C does, so that no half-written file is left behind."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so. Only the main thread may handle any.
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _exit_on)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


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
        with _tidying_up_on_signals():
            _application()(prog_name="speechmce")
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
