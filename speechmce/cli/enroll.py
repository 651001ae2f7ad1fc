"""`speechmce enroll`."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import speechmce
from speechmce.cli import options
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.paths import find_audio
from speechmce.scoring.spotting_tables import expectation_rows
from speechmce.scoring.tables import aligned

logger = logging.getLogger(__name__)


def enroll(
    data: Annotated[
        Path,
        Argument(help="A sub-folder of clips for each keyword, or recordings with time marks."),
    ],
    out: options.ModelOut,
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
    keywords: options.Keywords = None,
    marks: options.Marks = None,
    tier: options.Tier = None,
    channel: options.Channel = None,
    label: options.Label = None,
    run_commands: options.RunCommands = False,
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
    force: options.Force = False,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
) -> None:
    """Train a spotter of words or phonemes that keeps to a false-alarm budget."""
    from speechmce.io.model_file import MODEL

    with OutputGuard(data, marks, init, force=force) as guard:
        guard.check(out, MODEL)
        found = speechmce.read_data(
            data, marks=marks, tier=tier, channel=channel, label=label, run_commands=run_commands
        )
        others, mistakes = find_audio(negatives or ()), find_audio(false_alarms or ())
        guard.add_inputs(*{clip.path for clip in found.clips + found.tested}, *others, *mistakes)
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
    spotter.save(out, force=force)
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
    spotter.warn_of_shortfall()
