"""`speechmce spot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speechmce
from speechmce.cli import options
from speechmce.errors import SpeechMCEError
from speechmce.io.atomic import check_writable
from speechmce.io.hypotheses import ONE_RECORDING, check_destination, write_hypotheses
from speechmce.io.paths import find_audio
from speechmce.io.pipe import PIPE_RATE


def spot(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="MODEL AUDIO...",
            help="A model, unless --example is given, then audio files or folders. "
            "- reads 16-bit mono PCM from standard input.",
        ),
    ],
    form: options.Form = "text",
    out: options.Out = None,
    fa_per_hour: Annotated[
        float | None, Option(help="Another budget than the one that the model was enrolled for.")
    ] = None,
    top: Annotated[
        int | None,
        Option(min=0, help="Also list this many near misses of each keyword, or with --example "
               "this many matches. [default: 0, or 10]"),
    ] = None,
    clips: Annotated[Path | None, Option(help="A folder in which to save each detection.")] = None,
    report: Annotated[Path | None, Option(help="A page on which to see and hear them.")] = None,
    example: Annotated[
        list[Path] | None, Option(help="A clip to search for, with no model. May be repeated.")
    ] = None,
    words: Annotated[
        list[str] | None,
        Option("--word", metavar="TEXT", help="A word or phrase to search for, with a model that "
               "was trained on transcripts. May be repeated."),
    ] = None,
    phones: Annotated[
        list[str] | None, Option(metavar="TEXT", help='Likewise, as in "S EH V AH N".')
    ] = None,
    lexicon: options.Lexicon = None,
    channel: options.Channel = None,
    rate: Annotated[int, Option(help="Of the PCM on standard input, in Hz.")] = PIPE_RATE,
    jobs: options.Jobs = None,
) -> None:  # fmt: skip
    """Find keywords in recordings of any length, or in a live stream."""
    from speechmce.io.model_file import task_of
    from speechmce.spotting.example import DEFAULT_MATCHES, example_spotter, matches
    from speechmce.spotting.scanning import STANDARD_INPUT, scan

    if not example and len(paths) < 2:
        raise SpeechMCEError("Give a model and then the audio to search, or use --example.")
    if example and (words or phones or lexicon):
        raise SpeechMCEError("--example uses no model. Leave it out to search by spelling.")
    model = None if example else paths.pop(0)
    audio = find_audio(paths, channel)
    if STANDARD_INPUT not in audio:
        options.refuse("Files state their own rates", rate=rate != PIPE_RATE)
    for target in report, out if form not in ONE_RECORDING else None:
        if target:
            check_writable(target, model, lexicon, *(example or ()), *audio)
    if clips:
        check_writable(clips / "clip.wav")
    if model is None:
        spotter = example_spotter(example or ())
    elif words or phones or lexicon or task_of(model) == "strings":
        spotter = speechmce.spelled_spotter(
            model, words or (), phones=phones or (), lexicon=lexicon
        )
    else:
        spotter = speechmce.Spotter.load(model)
    if fa_per_hour is not None:
        spotter = spotter.at(fa_per_hour)
        spotter.warn_of_shortfall()
    top = (DEFAULT_MATCHES if example else 0) if top is None else top
    excerpts = bool(clips or report)
    search = scan(spotter, audio, top=top, excerpts=excerpts, pipe_rate=rate, jobs=jobs)
    check_destination(search.paths, form, out)
    found = matches(search) if example else iter(search)
    if clips or report:
        from speechmce.pipeline.spot_pages import saving_clips, writing_page

        found = saving_clips(found, clips) if clips else found
        found = writing_page(found, spotter, report) if report else found
    write_hypotheses((each.hypothesis for each in found), form, out, search.seconds)
