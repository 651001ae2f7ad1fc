"""`speechmce run`."""

from pathlib import Path
from typing import Annotated

import speechmce
from speechmce.cli.options import Assignments, Jobs, Seed
from speechmce.cli.parser import Argument, Option
from speechmce.scoring.tables import aligned


def run(
    recipe: Annotated[str, Argument(help="A name such as eset, or the folder of your own recipe.")],
    corpus: Annotated[str, Option(help="The corpus. demo is synthetic.")] = "demo",
    corpora: Annotated[
        Path | None, Option(help="Where corpora are kept. [default: $SPEECHMCE_CORPORA or corpora]")
    ] = None,
    exp: Annotated[
        Path | None, Option(help="Where results go. [default: exp/RECIPE/CORPUS]")
    ] = None,
    config: Annotated[
        str | None, Option(help="A TOML file of settings, or the name of one in the recipe.")
    ] = None,
    assignments: Assignments = None,
    stage: Annotated[str | None, Option(help="Remake this stage and all later ones.")] = None,
    stop_stage: Annotated[str | None, Option(help="Stop after this stage.")] = None,
    jobs: Jobs = None,
    seed: Seed = 0,
) -> None:
    """Run a recipe, from audio to a report."""
    results = speechmce.run_recipe(
        recipe,
        corpus=corpus,
        corpora=corpora,
        exp=exp,
        config=config,
        settings=assignments or (),
        stage=stage,
        stop_stage=stop_stage,
        jobs=jobs,
        seed=seed,
    )
    if results is not None:
        note = " (synthetic speech)" if results["synthetic"] else ""
        print(f"{results['recipe']} on {results['corpus']}{note}")
        print(aligned(results["table"]))
