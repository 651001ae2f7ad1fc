"""Finding, configuring and running a recipe."""

import logging
import tomllib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import filelock

import speechmce
from speechmce.config import Settings, merged, nearest, parse_assignments, refuse_unused
from speechmce.errors import SpeechMCEError
from speechmce.io.paths import PathLike
from speechmce.io.text import read_text
from speechmce.pipeline.experiment import Experiment, Stopped
from speechmce.registry import import_file

logger = logging.getLogger(__name__)


def _find(recipe: PathLike) -> Path:
    """The folder of a recipe. A bare name means a built-in one, if there is one."""
    package = Path(speechmce.__file__).parent
    # A wheel carries the recipes inside the package, and a checkout has them beside it.
    home = package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
    built_in = {script.parent.name: script.parent for script in home.glob("*/run.py")}
    folder = built_in.get(str(recipe), Path(recipe))
    folder = folder.parent if folder.name == "run.py" else folder
    if not (folder / "run.py").is_file():
        raise SpeechMCEError(
            f'There is no recipe "{recipe}", nor a folder of that name with a run.py. '
            f"{nearest(str(recipe), built_in)}"
        )
    return folder.resolve()


def _load(folder: Path) -> ModuleType:
    module = import_file(folder / "run.py", "speechmce_recipe")
    if not (hasattr(module, "Config") and hasattr(module, "run")):
        raise SpeechMCEError(f"{folder / 'run.py'} must define Config and run(exp, conf).")
    return module


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SpeechMCEError(f"{path} is not valid TOML: {error}. Mend that line.") from None


def _stage_name(wanted: str | int | None, stages: list[str]) -> str | None:
    names = {str(number): name for number, name in enumerate(stages, 1)}
    if wanted is None or wanted in stages:
        return None if wanted is None else str(wanted)
    if str(wanted) not in names:
        listed = ", ".join(f"{number} {name}" for number, name in names.items())
        raise SpeechMCEError(
            f'There is no stage "{wanted}". Use a number or a name from: {listed}.'
        )
    return names[str(wanted)]


def run_recipe(
    recipe: PathLike,
    *,
    corpus: str = "demo",
    corpora: PathLike | None = None,
    exp: PathLike | None = None,
    config: PathLike | None = None,
    settings: Iterable[str] = (),
    stage: str | int | None = None,
    stop_stage: str | int | None = None,
    jobs: int | None = None,
    seed: int = 0,
) -> dict[str, Any] | None:
    """Run a recipe, by name or by its folder. Returns `results.json`, or None if stopped early.

    Args:
        recipe: A built-in recipe's name, or a folder with `run.py` and `conf.toml`.
        corpus: The corpus's name. "demo" is synthetic.
        corpora: Where corpora are kept. The default is `$SPEECHMCE_CORPORA`.
        exp: Where results go, by default `exp/RECIPE/CORPUS`.
        config: A TOML file of changes to `conf.toml`, or the stem of one in the recipe's folder.
        settings: Further changes, such as "hmm.states=8".
        stage: The first stage to remake, by name or number.
        stop_stage: The last stage to run.
        jobs: How many cores to use. The default is all.
        seed: For all that is random.

    Example:
        >>> run_recipe("tables", stop_stage="iris")
        >>> Path("exp/tables/demo/iris/table.npz").exists()
        True
    """
    folder = _find(recipe)
    module = _load(folder)
    own = folder / "conf.toml"
    own_changes = _read_toml(own)
    conf: Settings = merged(module.Config(), own_changes, str(own))
    refuse_unused(own_changes, conf.unused(), str(own))
    changes = {}
    if config is not None:
        beside = folder / f"{config}.toml"
        path = beside if beside.is_file() else Path(config)
        changes[str(path)] = _read_toml(path)
    changes["--set"] = parse_assignments(settings)
    for source, values in changes.items():
        conf = merged(conf, values, source)

    home = Path(exp or Path("exp", folder.name, corpus))
    plan = Experiment(
        folder.name, home, corpus, Path(corpora) if corpora else None, seed, jobs, dry=True
    )
    module.run(plan, conf)
    for source, values in changes.items():
        refuse_unused(values, plan.unused | conf.unused(), source)
    experiment = replace(
        plan,
        first_stage=_stage_name(stage, plan.stages),
        last_stage=_stage_name(stop_stage, plan.stages),
        dry=False,
        stages=[],
    )
    if experiment.synthetic:
        logger.info("The demo has no real speech. Use --corpus for that.")
    experiment.check_publishable()
    try:
        home.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(home / ".speechmce.lock", timeout=0):
            module.run(experiment, conf)
    except Stopped:
        return None
    except filelock.Timeout:
        raise SpeechMCEError(
            f"Another run is using {home}. Wait, or choose another --exp."
        ) from None
    return experiment.results
