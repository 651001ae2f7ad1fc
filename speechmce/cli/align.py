"""`speechmce align`."""

from pathlib import Path
from typing import Annotated

import speechmce
from speechmce.cli import options
from speechmce.cli.parser import Argument, Option
from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.outputs.alignments import Tier, write_alignments
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.outputs.results import check_destination


def align(
    model: Annotated[Path, Argument(help='A model that was trained on transcripts, or "english".')],
    data: Annotated[
        Path,
        Argument(help="Recordings with transcripts or just one, a manifest or a Kaldi directory."),
    ],
    form: options.Form = None,
    tier: Annotated[
        Tier, Option(help="The marks to write. textgrid and elan hold both.")
    ] = "words",
    out: options.Out = None,
    force: options.Force = False,
    lexicon: Annotated[
        list[Path] | None, Option(help="Pronunciations that the model lacks. May be repeated.")
    ] = None,
    guesses: options.Guesses = None,
    speaker_tier: Annotated[
        str | None,
        Option(help="The tiers that hold the speech, with commas between; * is any letters."),
    ] = None,
    channel: options.Channel = None,
    run_commands: options.RunCommands = False,
    label: options.Label = None,
    jobs: options.Jobs = None,
) -> None:
    """Find the time of each word and phone of a transcript."""
    from speechmce.io.guesses import guesses_path, save_guesses

    with OutputGuard(model, data, *lexicon or (), force=force) as guard:
        transcriber = speechmce.Transcriber.load(model).using(lexicon=lexicon)
        if tier == "phones" and not transcriber.vocabulary.has_phones:
            raise SpeechMCEError(f"{model} has whole words and no phones. Train it with --lexicon.")
        found = speechmce.read_data(
            data,
            tier=speaker_tier,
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
    aligner = transcriber.aligner(clips)
    save_guesses(aligner.vocabulary.guesses, guesses or guesses_path(out), guard)
    # One recording without a transcript must not hold up the rest.
    with noting(found.faults):
        write_alignments(aligner.align_each(clips, jobs=jobs), files, form, out, tier, force=force)
    raise_together(found.faults)
