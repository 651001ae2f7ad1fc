"""An experiment: a folder of stages, each made whole or not at all, and remade only on a change."""

import functools
import hashlib
import inspect
import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import speechmce
from speechmce.config import nearest
from speechmce.corpora import demo
from speechmce.corpora.locate import locate
from speechmce.errors import SpeechMCEError
from speechmce.io.outputs.atomic import write_text

logger = logging.getLogger(__name__)

_STAMP = "stage.json"
# What a run puts at the top of its folder, and what marks each as a run's.
_PUBLISHED = {
    "report.html": b'name="generator" content="speechmce',
    "results.json": b'"speechmce": ',
}
_SCRATCH = ".speechmce-partial"


class Output(NamedTuple):
    """A finished folder. `key` changes whenever its contents may have."""

    folder: Path
    key: str


class Job(NamedTuple):
    """What a stage's function gets first: the folder to fill, the seed and the cores to use."""

    folder: Path
    seed: int
    jobs: int | None


class Stopped(Exception):
    """The run has passed its last wanted stage."""


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@functools.cache
def _release() -> str:
    """The version, and the source too, since a checkout changes between versions."""
    package = Path(speechmce.__file__).parent
    sources = sorted(
        path for path in package.rglob("*.py") if package / "recipes" not in path.parents
    )
    return _digest(speechmce.__version__, [path.read_bytes() for path in sources])


def _own_source(maker: Any) -> str:
    """The file that defines a function or class. A user's edit to it must rerun their stages."""
    with suppress(TypeError, OSError):  # One of Python's own types has no source.
        return inspect.getsource(inspect.getmodule(maker) or maker)
    return ""


def _listing(folder: Path) -> dict[str, os.stat_result]:
    walk = os.walk(folder, followlinks=True)
    paths = sorted(Path(parent, name) for parent, _, names in walk for name in names)
    return {path.relative_to(folder).as_posix(): path.stat() for path in paths if path.exists()}


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    handler, package = logging.FileHandler(path, encoding="utf-8"), logging.getLogger("speechmce")
    level = package.level
    package.addHandler(handler)
    package.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        package.setLevel(level)
        package.removeHandler(handler)
        handler.close()


def _read_stamp(folder: Path) -> dict[str, Any] | None:
    try:
        stamp = json.loads((folder / _STAMP).read_bytes())
        return {"key": stamp["key"], "files": dict(stamp["files"])}
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _is_current(folder: Path, key: str) -> bool:
    stamp = _read_stamp(folder)
    if stamp is None or stamp["key"] != key:
        return False
    sizes = {name: status.st_size for name, status in _listing(folder).items()}
    return stamp["files"].items() <= sizes.items()


def _foreign(path: Path) -> SpeechMCEError:
    return SpeechMCEError(
        f"{path} was not written by speechmce, and this run would replace it. "
        "Move it, or choose another --exp."
    )


def _check_replaceable(folder: Path) -> None:
    """A run deletes only what a run wrote."""
    stamp = _read_stamp(folder)
    ours = {_STAMP, *stamp["files"]} if stamp else set()
    foreign = [
        name for name in _listing(folder) if name not in ours and Path(name).name != ".DS_Store"
    ]
    if foreign or folder.is_file():
        raise _foreign(folder.joinpath(*foreign[:1]))


@dataclass
class Experiment:
    """One run of a recipe. Stages from `first_stage` on are remade even if they are current."""

    recipe: str
    folder: Path
    corpus_name: str = "demo"
    corpora: Path | None = None
    seed: int = 0
    jobs: int | None = None
    first_stage: str | None = None
    last_stage: str | None = None
    # With `dry`, stages are only listed, so that a mistyped name is caught before any work.
    dry: bool = False
    stages: list[str] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    results: dict[str, Any] | None = None

    @property
    def synthetic(self) -> bool:
        return self.corpus_name == "demo"

    def ignores(self, *keys: str, since: str) -> None:
        """Declare settings that this run sweeps or passes over. A user's change is then refused."""
        self.unused |= dict.fromkeys(keys, since)

    def corpus(self, *real: str) -> Output:
        """The chosen corpus, which is `demo` or one of the `real` ones that the recipe can use."""
        if self.synthetic:
            return self.stage("corpus", _synthesise_demo)
        if self.corpus_name not in real:
            cure = nearest(self.corpus_name, ["demo", *real])
            raise SpeechMCEError(f'{self.recipe} has no corpus "{self.corpus_name}". {cure}')
        self._begin("corpus")
        return self.locate(self.corpus_name)

    def locate(self, name: str) -> Output:
        """A real corpus by name, as a stage's input."""
        if self.dry:
            return Output(Path(), "")
        folder = locate(name, self.corpora).resolve()
        files = [(name, file.st_size, file.st_mtime_ns) for name, file in _listing(folder).items()]
        return Output(folder, _digest(folder, files))

    def _begin(self, name: str) -> None:
        if self.last_stage in self.stages:
            raise Stopped
        if name in self.stages or Path(name).name != name or name.startswith("."):
            raise SpeechMCEError(
                f'A stage cannot be called "{name}". Give each a plain name of its own.'
            )
        self.stages.append(name)

    def stage(self, name: str, work: Callable[..., None], *inputs: object) -> Output:
        """Call `work(job, *inputs)` to fill the folder `name`, unless it is there and current.

        An earlier stage's `Output` reaches `work` as its folder. Any other input must have a
        `repr` that shows its whole value, as `Settings`, numbers and strings do.
        """
        self._begin(name)
        folder = self.folder / name
        if self.dry:
            return Output(folder, "")
        described = [value.key if isinstance(value, Output) else value for value in inputs]
        code = [_own_source(maker) for maker in (work, *map(type, inputs))]
        key = _digest(_release(), work.__name__, code, described, self.seed)
        title = f"Stage {len(self.stages)}, {name}"
        if self.first_stage not in self.stages and _is_current(folder, key):
            logger.info("%s: up to date.", title)
        else:
            started = time.perf_counter()
            arguments = [value.folder if isinstance(value, Output) else value for value in inputs]
            self._make(folder, key, work, arguments)
            logger.info("%s: done in %.1f s.", title, time.perf_counter() - started)
        return Output(folder, key)

    def check_publishable(self) -> None:
        """A `results.json` or `report.html` that is someone's own must not be replaced."""
        for name, sign in _PUBLISHED.items():
            if (path := self.folder / name).exists() and sign not in path.read_bytes():
                raise _foreign(path)

    def publish(self, report: Output) -> None:
        """Copy a report stage's `results.json` and `report.html` to the top of the experiment."""
        if self.dry:
            return
        self.check_publishable()
        for name in _PUBLISHED:
            write_text(self.folder / name, (report.folder / name).read_text(encoding="utf-8"))
        self.results = json.loads((report.folder / "results.json").read_bytes())
        logger.info("The report is %s", self.folder / "report.html")

    def _make(
        self, folder: Path, key: str, work: Callable[..., None], arguments: list[Any]
    ) -> None:
        _check_replaceable(folder)
        # These lie beside the stage's folder, so relative paths hold after the move.
        partial, old = self.folder / _SCRATCH, self.folder / f"{_SCRATCH}-old"
        for leftover in partial, old:
            shutil.rmtree(leftover, ignore_errors=True)
        partial.mkdir()
        try:
            with _logging_to(partial / "log.txt"):
                logger.debug("%s%r, seed %d", work.__name__, tuple(arguments), self.seed)
                work(Job(partial, self.seed, self.jobs), *arguments)
            files = {name: status.st_size for name, status in _listing(partial).items()}
            (partial / _STAMP).write_text(json.dumps({"key": key, "files": files}))
            if folder.exists():
                folder.rename(old)
            partial.rename(folder)
        finally:
            for leftover in partial, old:
                shutil.rmtree(leftover, ignore_errors=True)


def _synthesise_demo(job: Job) -> None:
    demo.synthesise(job.folder, jobs=job.jobs)
