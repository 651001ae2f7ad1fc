"""`speechmce align`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speechmce
from speechmce.cli import options
from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.outputs.alignments import Tier, write_alignments
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.outputs.results import check_destination


def align(
    model: options.Model,
    data: Annotated[
        Path,
        Argument(help="Recordings with transcripts or just one, a manifest or a Kaldi directory."),
    ],
    form: options.Form = None,
    tier: Annotated[Tier, Option(help="The marks to write. A textgrid has both.")] = "words",
    out: options.Out = None,
    force: options.Force = False,
    lexicon: Annotated[
        list[Path] | None, Option(help="Pronunciations that the model lacks. May be repeated.")
    ] = None,
    channel: options.Channel = None,
    run_commands: options.RunCommands = False,
    label: options.Label = None,
    jobs: options.Jobs = None,
) -> None:
    """Find the time of each word and phone of a transcript."""
    with OutputGuard(model, data, *lexicon or (), force=force) as guard:
        transcriber = speechmce.Transcriber.load(model).using(lexicon=lexicon or None)
        if tier == "phones" and not transcriber.vocabulary.has_phones:
            raise SpeechMCEError(f"{model} has whole words and no phones. Train it with --lexicon.")
        found = speechmce.read_data(
            data,
            channel=channel,
            label=label,
            run_commands=run_commands,
            transcripts=True,
            keep_faults=True,
        )
    clips = found.clips + found.tested
    if not clips:
        raise_together(found.faults)
    files = [clip.path for clip in clips]
    check_destination(guard, files, form, out)
    # One recording without a transcript must not hold up the rest.
    with noting(found.faults):
        alignments = transcriber.align_each(clips, jobs=jobs)
        write_alignments(alignments, files, form, out, tier, force=force)
    raise_together(found.faults)
