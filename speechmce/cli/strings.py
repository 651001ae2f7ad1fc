"""`speechmce align`, and the side of `recognize` and `evaluate` that is for strings."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speechmce
from speechmce.cli import options
from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.alignments import Tier, write_alignments
from speechmce.io.atomic import check_writable
from speechmce.io.clips import Data
from speechmce.io.hypotheses import ONE_RECORDING, Format, check_destination, write_hypotheses
from speechmce.io.paths import find_audio
from speechmce.scoring.tables import aligned

_MISTAKES_SHOWN = 10


def recognize_strings(
    model: Path,
    audio: Sequence[Path],
    form: Format,
    out: Path | None,
    nbest: int,
    jobs: int | None,
) -> None:
    """Formats that are time marks get a line for each word, and the rest one for each string."""
    transcriber = speechmce.Transcriber.load(model)
    if form != "ctm" and form not in ONE_RECORDING:
        write_hypotheses(transcriber.recognize_each(audio, best=nbest, jobs=jobs), form, out)
        return
    if nbest != 1:
        raise SpeechMCEError(f"A {form} file holds one string. For more, use text, jsonl or csv.")
    files = find_audio(audio)
    check_destination(files, form, out)
    write_alignments(transcriber.recognize_marks(files, jobs=jobs), files, form, out)


def evaluate_strings(model: Path, data: Data, as_json: bool, jobs: int | None) -> None:
    result = speechmce.Transcriber.load(model).evaluate(data, jobs=jobs)
    counts = result.to_dict()
    if as_json:
        print(json.dumps(counts, ensure_ascii=False))
        return
    print(
        "{errors} errors in {total} words: {error_percent:.1f}% "
        "(95% interval {interval_percent[0]:.1f} to {interval_percent[1]:.1f}%)\n"
        "{substitutions} substitutions, {deletions} deletions, {insertions} insertions; "
        "{string_errors} of {strings} strings have an error".format(**counts)
    )
    if result.errors:
        common = result.mistakes.most_common(_MISTAKES_SHOWN)
        rows = [[said or "-", heard or "-", str(count)] for (said, heard), count in common]
        print(aligned([["Said", "Taken for", "Times"], *rows]))


def align(
    model: options.Model,
    data: Annotated[
        Path,
        Argument(help="Recordings with transcripts or just one, a manifest or a Kaldi directory."),
    ],
    form: Annotated[Format, Option("--format")] = "text",
    tier: Annotated[Tier, Option(help="The marks to write. A textgrid has both.")] = "words",
    out: Annotated[
        Path | None, Option("-o", "--out", help="A file, or for textgrid and audacity a folder.")
    ] = None,
    lexicon: Annotated[Path | None, Option(help="Pronunciations that the model lacks.")] = None,
    channel: options.Channel = None,
    run_commands: options.RunCommands = False,
    label: options.Label = None,
    jobs: options.Jobs = None,
) -> None:
    """Find the time of each word and phone of a transcript."""
    transcriber = speechmce.Transcriber.load(model).using(lexicon=lexicon)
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
    check_destination(files, form, out)
    if out is not None and form not in ONE_RECORDING:
        check_writable(out, model, data, lexicon, *files, *(f.with_suffix(".txt") for f in files))
    # One recording without a transcript must not hold up the rest.
    with noting(found.faults):
        write_alignments(transcriber.align_each(clips, jobs=jobs), files, form, out, tier)
    raise_together(found.faults)
