"""`speechmce score`."""

import json
from pathlib import Path
from typing import Annotated

import speechmce
from speechmce.cli import options
from speechmce.cli.parser import Argument, Option
from speechmce.errors import SpeechMCEError
from speechmce.io.outputs.atomic import is_untouched, replacing
from speechmce.io.outputs.guard import OutputGuard, OutputKind
from speechmce.scoring.spotting_tables import OVERALL, score_rows
from speechmce.scoring.tables import aligned

_PLOT_SUFFIXES = ".svg", ".png", ".pdf"
_PLOT = OutputKind("a plot as speechmce wrote it", is_untouched)


def score(
    reference: Annotated[
        Path, Argument(help="Time marks, a folder of clips for each keyword, or a page's verdicts.")
    ],
    detections: Annotated[
        Path,
        Argument(help="As JSON Lines, CSV, CTM, RTTM, TextGrid, ELAN, Audacity or NIST's XML."),
    ],
    audio: Annotated[
        list[Path] | None, Option(metavar="PATH...", help="All the audio that was searched.")
    ] = None,
    hours: Annotated[float | None, Option(help="Its length, in place of --audio.")] = None,
    ecf: Annotated[Path | None, Option(help="NIST's list of excerpts, likewise.")] = None,
    keywords: options.Keywords = None,
    kwlist: Annotated[Path | None, Option(help="NIST's list of keywords.")] = None,
    tier: options.Tier = None,
    collar: Annotated[
        float, Option(help="Seconds by which an occurrence is widened. Phonemes need about 0.02.")
    ] = 0.5,
    plot: Annotated[Path | None, Option(help="An .svg, .png or .pdf of the DET curves.")] = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Count the misses and false alarms of any spotter's detections."""
    if plot and plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise SpeechMCEError(f"{plot}: end the plot's name in {' or '.join(_PLOT_SUFFIXES)}.")
    with OutputGuard(reference, detections, ecf, kwlist, *audio or (), force=force) as guard:
        if plot:
            guard.check(plot, _PLOT)
        result = speechmce.score(
            reference,
            detections,
            audio=audio,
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
        if len(result["keywords"]) > 1:
            print(OVERALL)
        print(result["rule"])
    if plot:
        from speechmce.pipeline.reports.plots import det_figure

        curves = {word: found for word, found in result["keywords"].items() if found["occurrences"]}
        with replacing(plot) as file:
            det_figure({"DET curves": curves}).savefig(file, format=plot.suffix[1:].lower())
