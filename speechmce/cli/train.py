"""`speechmce train`, for words, strings of words and tables."""

import logging
from pathlib import Path
from typing import Annotated, Any, Unpack

import speechmce
from speechmce.cli import options
from speechmce.cli.evaluate import evaluate_clips
from speechmce.cli.options import refuse
from speechmce.cli.parser import Option
from speechmce.cli.tables import is_table
from speechmce.io.outputs.guard import OutputGuard

logger = logging.getLogger(__name__)

_MODELS = (
    "For clips, hmm (the default), dtw or pbmec. For a table, dmd (the default), dmd-shared, "
    "dmd-plain, mahalanobis, lvq, linear or mlp."
)
_FRONT_ENDS = (
    "For clips. encoder combines a pretrained encoder with cepstra, and is the default for hmm. "
    "mfcc uses cepstra alone, and needs no download."
)


def train(
    data: options.Data,
    out: options.ModelOut,
    model: Annotated[str | None, Option(help=_MODELS)] = None,
    front_end: Annotated[str | None, Option(help=_FRONT_ENDS)] = None,
    encoder: options.Encoder = None,
    init: Annotated[Path | None, Option(help='A model to go on training, or "english".')] = None,
    lexicon: options.Lexicon = None,
    guesses: options.Guesses = None,
    lm: Annotated[Path | None, Option(help="A unigram or bigram ARPA model, for strings.")] = None,
    test: options.Test = None,
    allow_overlap: Annotated[
        bool, Option("--allow-overlap", help="Let training and test share speakers or recordings.")
    ] = False,
    speaker: Annotated[
        str | None, Option(help="A table's column of speakers. [default: speaker]")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(help="A table's column that is no feature. May be repeated.")
    ] = None,
    force: options.Force = False,
    assignments: options.Assignments = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    **given: Unpack[options.Reading],
) -> None:
    """Train on labelled clips, on recordings with transcripts, or on a table."""
    from speechmce.io.guesses import guesses_path
    from speechmce.io.model_file import MODEL, task_of

    reading: dict[str, Any] = dict(given)
    marks, label = reading.pop("marks"), reading.pop("label")
    guard = OutputGuard(data, init, lm, marks, test, *lexicon or (), force=force)
    guard.check(out, MODEL)
    shared: dict[str, Any] = {"settings": assignments or (), "seed": seed}
    features: dict[str, Any] = {"front_end": front_end, "encoder": encoder}
    if ignore or is_table(data):
        from speechmce.patterns import train_table

        audio_only = {"init": init, "lexicon": lexicon, "lm": lm, "test": test, "marks": marks}
        audio_only |= {"guesses": guesses, **features, **reading, "allow_overlap": allow_overlap}
        refuse(f"{data} is read as a table", **audio_only)
        options.refuse_jobs(f"{data} is read as a table", jobs)
        table: dict[str, Any] = {"label": label, "speaker": speaker, "ignore": ignore or ()}
        train_table(data, model=model, **table, **shared).save(out, force=force)
        logger.info("Wrote %s", out)
        return

    refuse(f"{data} is not a table of numbers", speaker=speaker)
    transcribed = task_of(init) == "strings" if init else bool(model != "pbmec" and (lexicon or lm))
    unmarked = marks in (None, Path("none"))
    reading |= {"label": label, "transcripts": transcribed and unmarked}
    reading["shared_options"] = test is not None  # The two sets may differ in layout.
    with guard:
        found = speechmce.read_data(data, marks=marks, **reading)
        logger.info("Read %s as %s.", data, found.layout)
        if test is not None:
            tested = speechmce.read_data(test, marks=marks if unmarked else None, **reading)
            found.tested = tested.part(testing=True)
    clips = found.part(allow_overlap=allow_overlap)
    guard.add_inputs(*{clip.path for clip in clips + found.tested})
    if transcribed or (found.holds_strings and not init):
        refuse(
            f"{data} has strings of words, which an HMM learns", model=model not in (None, "hmm")
        )
        guesses = guesses or guesses_path(out.with_name(f"{out.stem}.model"))
        refuse(
            f"{data} has strings of words, which are learned from cepstra",
            front_end=front_end not in (None, "mfcc"),
            encoder=encoder,
        )
        trained: Any = speechmce.train_strings(
            clips, lexicon=lexicon, lm=lm, init=init, guesses=guesses, jobs=jobs, **shared
        )
    else:
        refuse(f"{data} is read as single words", lm=lm, guesses=guesses)
        trained = speechmce.train(
            clips, model=model, lexicon=lexicon, init=init, jobs=jobs, **features, **shared
        )
    trained.save(out, force=force)
    logger.info("Wrote %s", out)
    if found.tested:
        evaluate_clips(out, found.tested, False, jobs)
