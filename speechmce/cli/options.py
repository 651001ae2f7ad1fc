"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
