"""`speechmce spot`."""

from pathlib import Path
from typing import Annotated, Literal

import speechmce
from speechmce.cli import options
from speechmce.cli.parser import Argument, Option
from speechmce.errors import SpeechMCEError
from speechmce.io.audio.pipe import PIPE_RATE
from speechmce.io.index_signature import is_index
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.outputs.hypotheses import write_hypotheses
from speechmce.io.outputs.live import is_live
from speechmce.io.outputs.results import check_destination
from speechmce.io.paths import find_audio
from speechmce.jobs import on_cluster


def spot(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="MODEL AUDIO...",
            help="A model or english, unless --example is given, then audio, folders or indexes. "
            "- reads standard input: audio with a header, or bare 16-bit mono samples.",
        ),
    ],
    form: options.Form = None,
    out: options.Out = None,
    force: options.Force = False,
    fa_per_hour: Annotated[
        float | None,
        Option(help="The false alarms to allow for each keyword. [default: as enrolled, or 1]"),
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
        Option("--word", metavar="TEXT", help="A word or phrase to search for, with english or "
               "another model that was trained on transcripts. May be repeated."),
    ] = None,
    phones: Annotated[
        list[str] | None, Option(metavar="TEXT", help='Likewise, as in "S EH V AH N" or "SH".')
    ] = None,
    lexicon: options.Lexicon = None,
    front_end: Annotated[
        Literal["encoder", "mfcc"] | None,
        Option(help="For --word, --phones and --example. mfcc needs no download, and finds less. "
               "[default: encoder, or mfcc for a model that you trained]"),
    ] = None,
    encoder: options.Encoder = None,
    channel: options.Channel = None,
    rate: Annotated[
        int | None, Option(help=f"Of bare samples on standard input, in Hz. [default: {PIPE_RATE}]")
    ] = None,
    jobs: options.Jobs = None,
) -> None:  # fmt: skip
    """Find keywords in recordings of any length, in an index of them, or in a live stream."""
    from speechmce.spotting.scan import STANDARD_INPUT, scan

    if not example and len(paths) < 2:
        raise SpeechMCEError("Give a model and then the audio to search, or use --example.")
    if example and (words or phones or lexicon):
        raise SpeechMCEError("--example uses no model. Leave it out to search by spelling.")
    model = None if example else paths.pop(0)
    if any(map(is_index, paths)):
        options.refuse("An index holds the channel that it was made from", channel=channel)
    audio = find_audio(paths, channel)
    if STANDARD_INPUT not in audio:
        options.refuse("Files state their own rates", rate=rate is not None)
    else:
        options.refuse("Standard input is heard on this machine", scheduler=on_cluster())

    if model is None:
        from speechmce.search.example import DEFAULT_MATCHES, ExampleScan, example_spotter

        if fa_per_hour is not None:
            raise SpeechMCEError(
                "--example ranks its matches, and keeps to no budget. Use --top. Only a spotter "
                "has a threshold. Make one with `enroll`."
            )
        spotter = example_spotter(example or (), front_end=front_end, encoder=encoder)
        top = DEFAULT_MATCHES if top is None else top
    elif words or phones or lexicon:
        spotter = speechmce.spelled_spotter(
            model, words or (), phones=phones or (), lexicon=lexicon,
            fa_per_hour=fa_per_hour, front_end=front_end, encoder=encoder,
        )  # fmt: skip
    else:
        spotter = _enrolled(model, fa_per_hour)
        options.refuse("A spotter carries its own front end", front_end=front_end, encoder=encoder)
    excerpts, rate = bool(clips or report), PIPE_RATE if rate is None else rate
    scanning = ExampleScan if example else scan
    search = scanning(spotter, audio, top=top or 0, excerpts=excerpts, pipe_rate=rate, jobs=jobs)

    guard = OutputGuard(model, *audio, *lexicon or (), *find_audio(example or ()), force=force)
    check_destination(guard, search.paths, form, out)
    found = iter(search)
    if clips or report:
        from speechmce.pipeline.reports.detections import PAGE, saving_clips, writing_page

        if clips:
            guard.check_folder(clips)
            found = saving_clips(found, clips)
        if report:
            guard.check(report, PAGE)
            found = writing_page(found, spotter, report, live=any(map(is_live, audio)))
    hypotheses = (each.hypothesis for each in found)
    write_hypotheses(hypotheses, form, out, search.seconds, files=search.paths, force=force)


def _enrolled(model: Path, fa_per_hour: float | None) -> "speechmce.Spotter":
    from speechmce.io.model_file import task_of

    try:
        spotter = speechmce.Spotter.load(model)
    except SpeechMCEError:
        if task_of(model) == "strings":
            raise SpeechMCEError("Say what to search for, with --word or --phones.") from None
        raise
    if fa_per_hour is not None:
        spotter = spotter.at(fa_per_hour)
        spotter.warn_of_shortfall()
    return spotter
