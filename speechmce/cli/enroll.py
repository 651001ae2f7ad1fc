"""`speechmce enroll`."""

import json
import logging
from pathlib import Path
from typing import Annotated, Literal, Unpack

import speechmce
from speechmce.cli import options
from speechmce.cli.parser import Argument, Option
from speechmce.errors import SpeechMCEError
from speechmce.io.outputs.guard import OutputGuard
from speechmce.io.paths import find_audio
from speechmce.scoring.spotting_tables import expectation_rows
from speechmce.scoring.tables import aligned

logger = logging.getLogger(__name__)


def enroll(
    out: options.ModelOut,
    data: Annotated[
        Path | None,
        Argument(help="A sub-folder of clips for each keyword, or recordings with time marks."),
    ] = None,
    words: Annotated[
        list[str] | None,
        Option("--word", metavar="TEXT", help="A keyword for synthetic voices to say. Repeatable."),
    ] = None,
    negatives: Annotated[
        list[Path] | None,
        Option(metavar="PATH...", help="Your own audio without the keywords."),
    ] = None,
    fa_per_hour: Annotated[
        float | None,
        Option(
            help="False alarms an hour to allow each keyword. [default: 1, or for phonemes "
            "whatever makes the fewest errors]"
        ),
    ] = None,
    keywords: options.Keywords = None,
    model: Annotated[
        str | None,
        Option(
            help="For words, chain on the encoder, or neural, hmm or dtw on cepstra. For phonemes, "
            "network or pbmec. [default: what suits the front end and the length of the marks]"
        ),
    ] = None,
    front_end: Annotated[
        Literal["encoder", "mfcc"] | None,
        Option(help="mfcc needs no pretrained model, and misses more. [default: encoder]"),
    ] = None,
    encoder: options.Encoder = None,
    corpora: Annotated[
        Path | None,
        Option(help="Where the background's corpora are kept. [default: $SPEECHMCE_CORPORA]"),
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
    **reading: Unpack[options.Reading],
) -> None:
    """Train a spotter of words or phonemes that keeps to a false-alarm budget."""
    from speechmce.io.model_file import MODEL

    with OutputGuard(data, reading["marks"], init, force=force) as guard:
        guard.check(out, MODEL)
        found = None
        if data is not None:
            found = speechmce.read_data(data, **reading)
            guard.add_inputs(*{clip.path for clip in found.clips + found.tested})
        elif any(reading.values()):
            raise SpeechMCEError(
                "--marks, --tier, --channel, --label and --run-commands say how to read clips, "
                "and there are none. Leave them out."
            )
        others, mistakes = find_audio(negatives or ()), find_audio(false_alarms or ())
        guard.add_inputs(*others, *mistakes)
    spotter = speechmce.enroll(
        found,
        others,
        fa_per_hour=fa_per_hour,
        keywords=keywords or (),
        words=words or (),
        model=model,
        front_end=front_end,
        encoder=encoder,
        corpora=corpora,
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
    for caveat in spotter.caveats():
        logger.info("%s", caveat)
    if init and spotter.info()["kind"] != "chain":
        logger.info("The miss rates are too low if %s was trained on these clips.", init)
    spotter.warn_of_shortfall()
