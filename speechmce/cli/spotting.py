"""`speechmce enroll`, `spot` and `score`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import speechmce
from speechmce.cli.options import (
    AsJson,
    Assignments,
    Channel,
    Jobs,
    Label,
    Lexicon,
    Marks,
    RunCommands,
    Seed,
    Tier,
)
from speechmce.errors import SpeechMCEError
from speechmce.io.atomic import check_writable, replacing
from speechmce.io.hypotheses import ONE_RECORDING, Format, check_destination, write_hypotheses
from speechmce.io.paths import find_audio
from speechmce.scoring.spotting_tables import expectation_rows, score_rows
from speechmce.scoring.tables import aligned

if TYPE_CHECKING:
    from speechmce.spotting.spotter import Spotter

logger = logging.getLogger(__name__)

Keywords = Annotated[
    list[str] | None,
    Option("--keyword", metavar="LABEL", help="A keyword. May be repeated. [default: every label]"),
]
_PLOT_SUFFIXES = ".svg", ".png", ".pdf"


def _shortfall(spotter: "Spotter") -> str | None:
    from speechmce.spotting.calibration import ALARMS_TO_SHOW

    budget, hours = spotter.fa_per_hour, min((own.hours for own in spotter.calibrations), default=0)
    if budget is None or hours * budget >= ALARMS_TO_SHOW:
        return None
    return (
        f"The held-out negative audio is too little to show a budget of {budget:g} an hour: that "
        f"takes {ALARMS_TO_SHOW / budget:.3g} hours, and there are {hours:.3g}. The thresholds "
        "are extrapolated, and may fire many times too often or miss too much. Enroll with more "
        "--negatives."
    )


def enroll(
    data: Annotated[
        Path,
        Argument(help="A sub-folder of clips for each keyword, or recordings with time marks."),
    ],
    out: Annotated[Path, Option("-o", "--out", help="The model file to write.")],
    negatives: Annotated[
        list[Path] | None,
        Option(metavar="PATH...", help="Audio without the keywords: hours of speech, if you can."),
    ] = None,
    fa_per_hour: Annotated[
        float | None,
        Option(
            help="False alarms an hour to allow each keyword. [default: 1, or for phonemes "
            "whatever makes the fewest errors]"
        ),
    ] = None,
    keywords: Keywords = None,
    marks: Marks = None,
    tier: Tier = None,
    channel: Channel = None,
    label: Label = None,
    run_commands: RunCommands = False,
    model: Annotated[
        str | None,
        Option(
            help="neural, hmm or dtw for words, network or pbmec for phonemes. [default: neural, "
            "or network if the marks are as short as phonemes]"
        ),
    ] = None,
    init: Annotated[Path | None, Option(help="A spotter to go on training.")] = None,
    false_alarms: Annotated[
        list[Path] | None, Option(metavar="PATH...", help="Audio that fired a spotter wrongly.")
    ] = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    jobs: Jobs = None,
    seed: Seed = 0,
) -> None:
    """Train a spotter of words or phonemes that keeps to a false-alarm budget."""
    check_writable(out, data, marks)
    found = speechmce.read_data(
        data, marks=marks, tier=tier, channel=channel, label=label, run_commands=run_commands
    )
    others, mistakes = find_audio(negatives or ()), find_audio(false_alarms or ())
    check_writable(out, *{clip.path for clip in found.clips}, *others, *mistakes)
    spotter = speechmce.enroll(
        found,
        others,
        fa_per_hour=fa_per_hour,
        keywords=keywords or (),
        model=model,
        init=init,
        false_alarms=mistakes,
        settings=assignments or (),
        seed=seed,
        jobs=jobs,
    )
    spotter.save(out)
    logger.info("Wrote %s", out)
    if as_json:
        print(json.dumps(spotter.expectations(), ensure_ascii=False))
    elif spotter.calibrations:
        budget = spotter.fa_per_hour
        aim = f"at a budget of {budget:g} an hour" if budget else "at the fewest errors"
        print(f"Expected {aim}, from held-out audio:")
        print(aligned(expectation_rows(spotter.expectations())))
    if init:
        logger.info("The miss rates are too low if %s was trained on these clips.", init)
    if shortfall := _shortfall(spotter):
        logger.warning(shortfall)


def spot(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="MODEL AUDIO...",
            help="A model, unless --example is given, then audio files or folders. "
            "- reads 16-bit mono PCM from standard input.",
        ),
    ],
    form: Annotated[Format, Option("--format")] = "text",
    out: Annotated[
        Path | None, Option("-o", "--out", help="A file, or for textgrid and audacity a folder.")
    ] = None,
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
    lexicon: Lexicon = None,
    channel: Channel = None,
    rate: Annotated[int, Option(help="Of the PCM on standard input, in Hz.")] = 16_000,
    jobs: Jobs = None,
) -> None:  # fmt: skip
    """Find keywords in recordings of any length, or in a live stream."""
    from speechmce.io.model_file import task_of
    from speechmce.spotting.example import DEFAULT_MATCHES, example_spotter, matches
    from speechmce.spotting.scanning import scan

    if not example and len(paths) < 2:
        raise SpeechMCEError("Give a model and then the audio to search, or use --example.")
    if example and (words or phones or lexicon):
        raise SpeechMCEError("--example uses no model. Leave it out to search by spelling.")
    model = None if example else paths.pop(0)
    audio = find_audio(paths, channel)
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
        if shortfall := _shortfall(spotter):
            logger.warning(shortfall)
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


def score(
    reference: Annotated[
        Path, Argument(help="Time marks, or a folder with a sub-folder of clips for each keyword.")
    ],
    detections: Annotated[
        Path, Argument(help="As JSON Lines, CSV, CTM, RTTM, TextGrid, Audacity or NIST's XML.")
    ],
    audio: Annotated[
        list[Path] | None, Option(metavar="PATH...", help="All the audio that was searched.")
    ] = None,
    hours: Annotated[float | None, Option(help="Its length, in place of --audio.")] = None,
    ecf: Annotated[Path | None, Option(help="NIST's list of excerpts, likewise.")] = None,
    keywords: Keywords = None,
    kwlist: Annotated[Path | None, Option(help="NIST's list of keywords.")] = None,
    tier: Tier = None,
    collar: Annotated[
        float, Option(help="Seconds by which an occurrence is widened. Phonemes need about 0.02.")
    ] = 0.5,
    plot: Annotated[Path | None, Option(help="An .svg, .png or .pdf of the DET curves.")] = None,
    as_json: AsJson = False,
) -> None:
    """Count the misses and false alarms of any spotter's detections."""
    if plot and plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise SpeechMCEError(f"{plot}: end the plot's name in {' or '.join(_PLOT_SUFFIXES)}.")
    result = speechmce.score(
        reference,
        detections,
        audio=audio or None,
        hours=hours,
        ecf=ecf,
        keywords=keywords or (),
        kwlist=kwlist,
        tier=tier,
        collar=collar,
    )
    if as_json:
        print(json.dumps(result, ensure_ascii=False))
    else:
        print(aligned(score_rows("Keyword", [*result["keywords"].items(), ("Overall", result)])))
        print(result["rule"])
    if plot:
        from speechmce.pipeline.spot_pages import det_figure

        curves = {label: own for label, own in result["keywords"].items() if own["occurrences"]}
        with replacing(plot) as file:
            det_figure({"DET curves": curves}).savefig(file, format=plot.suffix[1:].lower())
