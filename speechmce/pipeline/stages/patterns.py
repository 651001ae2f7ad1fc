"""Stages for fixed-size patterns.

A data stage writes `table.npz`, and `tests.npy` with a row of flags for each split. If the
rows come from audio, it also lists their clips. A training stage trains without each split's
flagged rows, tests on them, and keeps the first split's model.
"""

import logging
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from speechmce.arrays import Bools
from speechmce.config import Settings
from speechmce.corpora import an4, hillenbrand
from speechmce.errors import SpeechMCEError
from speechmce.features import FrontEnd
from speechmce.io.clips import load_clips, save_clips
from speechmce.jobs import each
from speechmce.patterns import PatternSettings, Table, TableClassifier, fit_table
from speechmce.patterns.centre_frames import Neighbours, centre_frames
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.results import Result, save_results
from speechmce.scoring.classification import Evaluation
from speechmce.training.splits import speaker_folds

logger = logging.getLogger(__name__)

_PAPER_SHARE = 10 / 70  # Of the speakers, for the unknown set and again for the validation set.


class Protocol(Settings, frozen=True):
    """kind: "folds" of speakers, or the DMD paper's "nested" random draws, `count` × `count`."""

    kind: Literal["folds", "nested"] = "folds"
    count: Annotated[int, msgspec.Meta(ge=2, le=1000)] = 5


def save_data(folder: Path, table: Table, tests: Bools) -> None:
    table.save(folder / "table.npz")
    np.save(folder / "tests.npy", tests)


def load_data(folder: Path) -> tuple[Table, Bools]:
    return Table.load(folder / "table.npz"), np.load(folder / "tests.npy")


def fold_flags(table: Table, folds: int) -> Bools:
    return speaker_folds(table.speakers.tolist(), folds) == np.arange(folds)[:, None]


def _draw_speakers(table: Table, usable: Bools, random: np.random.Generator) -> Bools:
    everyone = len(np.unique(table.speakers))
    if everyone < 3:
        raise SpeechMCEError(f"The nested protocol needs 3 speakers, and there are {everyone}.")
    count = max(1, round(_PAPER_SHARE * everyone))
    return np.isin(table.speakers, random.permutation(np.unique(table.speakers[usable]))[:count])


def cut_vowels(
    job: Job, corpus: Path, name: str, vowels: tuple[str, ...], margin_ms: float
) -> None:
    """List the vowels of Hillenbrand, or those named in a corpus that is laid out as AN4 is."""
    if name == "hillenbrand":
        clips = hillenbrand.nuclei(corpus, margin_ms / 1000)
    else:
        clips = an4.word_clips(corpus, vowels, margin_ms / 1000, "phones")
    if len({clip.label for clip in clips}) < 2:
        raise SpeechMCEError("A classifier chooses between at least two vowels. Add to `vowels`.")
    logger.info("%d tokens by %d speakers.", len(clips), len({clip.speaker for clip in clips}))
    save_clips(clips, job.folder)


def extract_frames(
    job: Job, clips: Path, front_end: FrontEnd, neighbours: Neighbours, protocol: Protocol
) -> None:
    tokens = load_clips(clips)
    save_clips(tokens, job.folder)
    table = centre_frames(tokens, front_end, neighbours, seed=job.seed, jobs=job.jobs)
    if protocol.kind == "folds":
        tests = fold_flags(table, protocol.count)
    else:
        random, everyone = np.random.default_rng(job.seed), np.ones(len(table), bool)
        tests = np.array([_draw_speakers(table, everyone, random) for _ in range(protocol.count)])
    save_data(job.folder, table, tests)


def _best_of_draws(
    table: Table, usable: Bools, settings: PatternSettings, draws: int, seed: list[int]
) -> tuple[TableClassifier, Table]:
    """The DMD paper's inner loop: the classifier of least validation error, and its design set."""
    random, trials = np.random.default_rng(seed), []
    for _ in range(draws):
        validating = _draw_speakers(table, usable, random)
        classifier = fit_table(table[usable & ~validating], settings, seed=seed[0])
        error = classifier.evaluate(table[validating]).error_percent
        trials.append((error, classifier, usable & ~validating))
    _, classifier, design = min(trials, key=lambda trial: trial[0])
    return classifier, table[design]


def train_patterns(
    job: Job, data: Path, settings: PatternSettings, protocol: Protocol | None = None
) -> None:
    """Train and test on each split in `data`, and save the first model and the pooled results.

    As in the DMD paper, the "design" set is the training rows, and the "unknown" set the test rows.
    """
    table, tests = load_data(data)  # `tests` flags each split's test rows, as (splits, rows).

    def run_split(split: int) -> tuple[TableClassifier, Evaluation, Evaluation]:
        if protocol and protocol.kind == "nested":
            seed = [job.seed, 1, split]
            classifier, design = _best_of_draws(
                table, ~tests[split], settings, protocol.count, seed
            )
        else:
            design = table[~tests[split]]
            classifier = fit_table(design, settings, seed=job.seed)
        return classifier, classifier.evaluate(design), classifier.evaluate(table[tests[split]])

    results = list(each(run_split, range(len(tests)), job.jobs, "splits"))
    classifiers, designs, unknowns = zip(*results, strict=True)
    classifiers[0].save(job.folder / "fold0.model")
    # In the table's order, so that a system of another kind can be paired with this one.
    rows = np.nonzero(tests[:, ~table.augmented])[1]
    order = np.unique(rows, return_index=True)[1]  # Random draws overlap, and a token counts once.
    references = np.concatenate([unknown.references for unknown in unknowns])[order]
    hypotheses = np.concatenate([unknown.hypotheses for unknown in unknowns])[order]
    curves = [classifier.history["curves"] for classifier in classifiers]
    means = {
        f"{name}_percent": round(float(np.mean([one.error_percent for one in evaluations])), 3)
        for name, evaluations in {"design": designs, "unknown": unknowns}.items()
    }
    tokens = load_clips(data) if (data / "clips.json").exists() else []
    result = Result.of(
        Evaluation(references.tolist(), hypotheses.tolist()),
        clips=[tokens[row] for row in rows[order]] if tokens else [],
        curves=curves if settings.descent.epochs else [],
        measures=means,
    )
    save_results(job.folder, result)
