"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

Audio = Annotated[list[Path], Argument(help="Audio files, or folders to search for them.")]
Data = Annotated[Path, Argument(help="A folder with one sub-folder of clips for each label.")]
Model = Annotated[Path, Argument(help="A model file.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]
Jobs = Annotated[int | None, Option(min=1, help="Cores to use. [default: all]")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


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
