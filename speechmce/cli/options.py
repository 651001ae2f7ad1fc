"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

import speechmce
from speechmce.errors import SpeechMCEError
from speechmce.io.hypotheses import Format

Audio = Annotated[list[Path], Argument(help="Audio files, or folders to search for them.")]
Data = Annotated[
    Path,
    Argument(
        help="A sub-folder of clips for each label, recordings with time marks or transcripts, "
        "a CSV manifest or table, or a Kaldi data directory."
    ),
]
Model = Annotated[Path, Argument(help="A model file.")]
ModelOut = Annotated[Path, Option("-o", "--out", help="The model file to write.")]
Form = Annotated[Format, Option("--format")]
Out = Annotated[
    Path | None, Option("-o", "--out", help="A file, or for textgrid and audacity a folder.")
]
Keywords = Annotated[
    list[str] | None,
    Option("--keyword", metavar="LABEL", help="A keyword. May be repeated. [default: every label]"),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]
Jobs = Annotated[int | None, Option(min=1, help="Cores to use. [default: all]")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Channel = Annotated[int | None, Option(min=1, help="The channel to use. [default: all, mixed]")]
Marks = Annotated[Path | None, Option(help="Time marks, if they do not lie beside the audio.")]
Tier = Annotated[str | None, Option(help="A TextGrid's tier, or words or phones. [default: words]")]
Label = Annotated[str | None, Option(help="A CSV's column of labels. [default: label]")]
Lexicon = Annotated[Path | None, Option(help="Pronunciations in the style of CMUdict.")]
Test = Annotated[Path | None, Option(help="A test set, of other speakers and recordings.")]
RunCommands = Annotated[
    bool, Option("--run-commands", help="Run the shell commands in a wav.scp that you trust.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler on which to run the jobs.")
]


def refuse(reason: str, **given: object) -> None:
    """Options for another kind of data would be passed over in silence."""
    for name in (name.replace("_", "-") for name, value in given.items() if value):
        raise SpeechMCEError(f"{reason}, so --{name} does not apply. Leave it out.")


def with_scheduler(command: Callable[..., None]) -> Callable[..., None]:
    """A command that has `--jobs` gains `--scheduler`."""
    signature = inspect.signature(command)
    if "jobs" not in signature.parameters:
        return command

    @functools.wraps(command)
    def scheduled(scheduler: str | None, **arguments: Any) -> None:
        with speechmce.cluster(scheduler) if scheduler else nullcontext():
            command(**arguments)

    extra = inspect.Parameter(
        "scheduler", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Scheduler
    )
    vars(scheduled)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), extra]
    )
    scheduled.__annotations__ = command.__annotations__ | {"scheduler": Scheduler}
    return scheduled


class ManyValuesCommand(TyperCommand):
    """Lets an option whose metavar ends in "..." take several values, as a shell's `*` gives."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        many = {param.opts[0] for param in self.params if str(param.metavar).endswith("...")}
        spread: list[str] = []
        option = None
        for argument in args:
            if argument.startswith("-"):
                option = argument if argument in many else None
            elif option is not None and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)
