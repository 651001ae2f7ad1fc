"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, TypedDict

from speechmce.cli.parser import Argument, Option
from speechmce.errors import SpeechMCEError
from speechmce.io.outputs.results import Format
from speechmce.jobs import on_cluster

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
Form = Annotated[Format | None, Option("--format", help="[default: the suffix of -o, or text]")]
Force = Annotated[
    bool, Option("--force", help="Replace files that are not speechmce's own earlier output.")
]
Out = Annotated[
    Path | None, Option("-o", "--out", help="A file, or for textgrid, elan and audacity a folder.")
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
Marks = Annotated[
    Path | None,
    Option(help="Time marks, if not beside the audio. none reads the labels from the folders."),
]
Tier = Annotated[str | None, Option(help="A TextGrid's tier, or words or phones. [default: words]")]
Label = Annotated[str | None, Option(help="A CSV's column of labels. [default: label]")]
Lexicon = Annotated[
    list[Path] | None,
    Option(help="Pronunciations in the style of CMUdict, MFA, Kaldi or HTK. May be repeated."),
]
Guesses = Annotated[
    Path | None,
    Option(help="The file in which to list guessed pronunciations. [default: beside the output]"),
]
Encoder = Annotated[
    str | None,
    Option(
        metavar="NAME|FOLDER",
        help="A Whisper model on the Hugging Face hub, or its folder. [default: "
        "$SPEECHMCE_ENCODER or openai/whisper-tiny]",
    ),
]
Test = Annotated[Path | None, Option(help="A test set, of other speakers and recordings.")]
RunCommands = Annotated[
    bool, Option("--run-commands", help="Run the shell commands in a wav.scp that you trust.")
]


class Reading(TypedDict):
    """The options of `read_data`, for a command that takes `**reading: Unpack[Reading]`."""

    marks: Marks
    tier: Tier
    channel: Channel
    label: Label
    run_commands: RunCommands


def refuse(reason: str, **given: object) -> None:
    """Options for another kind of data would be passed over in silence."""
    for name in (name.replace("_", "-") for name, value in given.items() if value):
        raise SpeechMCEError(f"{reason}, so --{name} does not apply. Leave it out.")


def refuse_jobs(reason: str, jobs: int | None) -> None:
    """For work that is not spread over cores or machines."""
    refuse(reason, jobs=jobs, scheduler=on_cluster())
