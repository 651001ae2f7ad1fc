"""`speechmce train`, `recognize` and `evaluate`, for words, strings of words and tables."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import speechmce
from speechmce.cli import options, strings
from speechmce.cli.tables import is_table, load_classifier, recognize_tables
from speechmce.errors import SpeechMCEError
from speechmce.io.atomic import check_writable
from speechmce.io.hypotheses import Format, check_destination, write_hypotheses
from speechmce.scoring.tables import aligned

if TYPE_CHECKING:
    from speechmce.io.clips import Clip
    from speechmce.scoring.classification import Evaluation

logger = logging.getLogger(__name__)

_CONFUSIONS_SHOWN = 3
_MODELS = (
    "For clips, hmm (the default), dtw or pbmec. For a table, dmd (the default), dmd-shared, "
    "dmd-plain, mahalanobis, lvq, linear or mlp."
)


def _refuse(reason: str, **given: object) -> None:
    """Options for another kind of data would be passed over in silence."""
    for name in (name.replace("_", "-") for name, value in given.items() if value):
        raise SpeechMCEError(f"{reason}, so --{name} does not apply. Leave it out.")


def _print_evaluation(result: "Evaluation", unit: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), ensure_ascii=False))
        return
    low, high = result.interval_percent
    print(
        f"{result.errors} errors in {result.total} {unit}: {result.error_percent:.1f}% "
        f"(95% interval {low:.1f} to {high:.1f}%)"
    )
    rows = [["Label", "Errors", "Total", "Taken for"]]
    for truth, counts in result.confusions.items():
        rivals = sorted(counts.keys() - {truth}, key=lambda rival: (-counts[rival], rival))
        taken = ", ".join(f"{rival} ({counts[rival]})" for rival in rivals[:_CONFUSIONS_SHOWN])
        errors = sum(counts[rival] for rival in rivals)
        rows.append([truth, str(errors), str(sum(counts.values())), taken])
    print(aligned(rows))


def _evaluate_clips(model: Path, clips: "list[Clip]", as_json: bool, jobs: int | None) -> None:
    from speechmce.io.model_file import task_of

    if task_of(model) == "strings":
        strings.evaluate_strings(model, clips, as_json, jobs)
    else:
        result = speechmce.Recognizer.load(model).evaluate(clips, jobs=jobs)
        _print_evaluation(result, "clips", as_json)


def train(
    data: options.Data,
    out: Annotated[Path, Option("-o", "--out", help="The model file to write.")],
    model: Annotated[str | None, Option(help=_MODELS)] = None,
    init: Annotated[Path | None, Option(help="A model to go on training.")] = None,
    lexicon: options.Lexicon = None,
    lm: Annotated[Path | None, Option(help="A unigram or bigram ARPA model, for strings.")] = None,
    test: options.Test = None,
    allow_overlap: Annotated[
        bool, Option("--allow-overlap", help="Let training and test share speakers or recordings.")
    ] = False,
    marks: options.Marks = None,
    tier: options.Tier = None,
    channel: options.Channel = None,
    run_commands: options.RunCommands = False,
    label: options.Label = None,
    speaker: Annotated[
        str | None, Option(help="A table's column of speakers. [default: speaker]")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(help="A table's column that is no feature. May be repeated.")
    ] = None,
    assignments: options.Assignments = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
) -> None:
    """Train on labelled clips, on recordings with transcripts, or on a table."""
    from speechmce.io.model_file import task_of

    check_writable(out, data, lexicon, lm, marks, test)
    shared: dict[str, Any] = {"settings": assignments or (), "seed": seed}
    reading: dict[str, Any] = {"tier": tier, "channel": channel, "run_commands": run_commands}
    if ignore or is_table(data):
        from speechmce.patterns import train_table

        audio_only = {"init": init, "lexicon": lexicon, "lm": lm, "test": test, "marks": marks}
        _refuse(f"{data} is read as a table", **audio_only, **reading)
        table: dict[str, Any] = {"label": label, "speaker": speaker, "ignore": ignore or ()}
        train_table(data, model=model, **table, **shared).save(out)
        logger.info("Wrote %s", out)
        return

    _refuse(f"{data} is not a table of numbers", speaker=speaker)
    spelled = task_of(init) == "strings" if init else bool(model != "pbmec" and (lexicon or lm))
    reading |= {"label": label, "transcripts": spelled and not marks}
    found = speechmce.read_data(data, marks=marks, **reading)
    logger.info("Read %s as %s.", data, found.layout)
    if test is not None:
        found.tested = speechmce.read_data(test, **reading).part(testing=True)
    clips = found.part(allow_overlap=allow_overlap)
    check_writable(out, *{clip.path for clip in clips})
    if spelled or (found.holds_strings and not init):
        _refuse(
            f"{data} has strings of words, which an HMM learns", model=model not in (None, "hmm")
        )
        trained: Any = speechmce.train_strings(
            clips, lexicon=lexicon, lm=lm, init=init, jobs=jobs, **shared
        )
    else:
        _refuse(f"{data} is read as single words", lm=lm)
        trained = speechmce.train(
            clips, model=model, lexicon=lexicon, init=init, jobs=jobs, **shared
        )
    trained.save(out)
    logger.info("Wrote %s", out)
    if found.tested:
        _evaluate_clips(out, found.tested, False, jobs)


def recognize(
    model: options.Model,
    audio: Annotated[list[Path], Argument(help="Audio files, folders of them, or CSV tables.")],
    form: Annotated[Format, Option("--format")] = "text",
    out: Annotated[
        Path | None, Option("-o", "--out", help="A file, or for textgrid and audacity a folder.")
    ] = None,
    nbest: Annotated[int, Option(min=1, help="Strings of words to list for each file.")] = 1,
    channel: options.Channel = None,
    jobs: options.Jobs = None,
) -> None:
    """Print the label of each clip or row, or the words of each recording, with a score."""
    from speechmce.io.model_file import task_of
    from speechmce.io.paths import find_audio

    task = task_of(model)
    files = audio if task == "table" else find_audio(audio, channel)
    if out is not None and not out.is_dir():
        check_writable(out, model, *files)
    if task == "strings":
        strings.recognize_strings(model, files, form, out, nbest, jobs)
        return
    _refuse(f"{model} is not for strings of words", nbest=nbest > 1)
    if task == "table" or any(map(is_table, audio)):
        recognize_tables(model, audio, form, out)
    else:
        recognizer = speechmce.Recognizer.load(model)
        check_destination(files, form, out)
        write_hypotheses(recognizer.recognize_each(files, jobs=jobs), form, out)


def evaluate(
    model: options.Model,
    data: options.Data,
    marks: options.Marks = None,
    tier: options.Tier = None,
    channel: options.Channel = None,
    run_commands: options.RunCommands = False,
    label: options.Label = None,
    as_json: options.AsJson = False,
    jobs: options.Jobs = None,
) -> None:
    """Count a model's errors on labelled clips, transcribed recordings or a table."""
    from speechmce.io.model_file import task_of

    task = task_of(model)
    reading: dict[str, Any] = {
        "marks": marks, "tier": tier, "channel": channel, "run_commands": run_commands,
    }  # fmt: skip
    if task == "table" or is_table(data):
        from speechmce.patterns import evaluate_table

        _refuse(f"{model} is for tables", **reading)
        result = evaluate_table(load_classifier(model, [data]), data, label=label)
        _print_evaluation(result, "rows", as_json)
    else:
        found = speechmce.read_data(data, label=label, transcripts=task == "strings", **reading)
        _evaluate_clips(model, found.part(testing=True), as_json, jobs)
