"""The names under which a model file stores its model, its frame scorer and its front end.

A file holds only such a name. The class comes from this table, never from the file, so that
loading a model runs no code of its author's.
"""

import importlib.util
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeAlias, TypeVar

from speechmce.errors import SpeechMCEError

Role: TypeAlias = Literal["model", "scorer", "front end"]
_Class = TypeVar("_Class", bound=type)

# Our own classes are imported on first use, so that a model loads only the code that runs it.
BUILT_IN: dict[Role, dict[str, str]] = {
    "model": {
        "dmd": "speechmce.models.dmd:DMD",
        "dtw": "speechmce.models.dtw:DTW",
        "hmm": "speechmce.models.hmm:HMM",
        "lvq": "speechmce.models.lvq:LVQ",
        "metric-hmm": "speechmce.models.metric_hmm:MetricHMM",
        "network": "speechmce.models.network:Network",
        "pbmec": "speechmce.models.pbmec:PBMEC",
    },
    "scorer": {
        "dtw": "speechmce.spotting.scorers.templates:TemplateScorer",
        "hmm": "speechmce.spotting.scorers.gaussians:GaussianScorer",
        "network": "speechmce.spotting.scorers.network:PosteriorScorer",
        "neural": "speechmce.spotting.scorers.network:NetworkScorer",
        "pbmec": "speechmce.spotting.scorers.prototypes:PrototypeScorer",
    },
    "front end": {
        "cepstra": "speechmce.features.cepstra:FrontEnd",
        "encoder": "speechmce.features.encoder:Encoder",
        "clip-encoder": "speechmce.words.clip_encoder:ClipEncoder",
        "joined": "speechmce.features.joined:Joined",
        "sliding-cepstra": "speechmce.features.sliding_cepstra:SlidingCepstra",
    },
}
_registered: dict[Role, dict[str, type]] = {role: {} for role in BUILT_IN}


class UnknownClass(SpeechMCEError):
    """A model file names a class that has not been registered."""


def register(role: Role, name: str) -> Callable[[_Class], _Class]:
    """A class decorator that lets your own class be saved in a model file and loaded from one.

    Args:
        role: "model", "front end", or "scorer" for the frame scorer of a spotter.
        name: What the file will call it.

    Example:
        >>> import speechmce
        >>> @speechmce.register("front end", "narrow-band")
        ... class NarrowBand(speechmce.FrontEnd, frozen=True):
        ...     rate: int = 8000
    """
    if role not in BUILT_IN:
        raise SpeechMCEError(f'There is no role "{role}". Use one of: {", ".join(BUILT_IN)}.')
    if name in BUILT_IN[role]:
        raise SpeechMCEError(f'speechmce has its own {role} "{name}". Choose another name.')

    def add(cls: _Class) -> _Class:
        _registered[role][name] = cls
        return cls

    return add


def import_file(path: Path, name: str) -> ModuleType:
    """Run a Python file that the user named, as module `name`. It may import its neighbours."""
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not path.is_file():
        raise SpeechMCEError(f"{path} is not a Python file. Name the .py file with your classes.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(path.resolve().parent))
    return module


def _address(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def class_named(role: Role, name: str) -> type[Any]:
    if name in BUILT_IN[role]:
        return pkgutil.resolve_name(BUILT_IN[role][name])
    if name not in _registered[role]:
        raise UnknownClass(
            f'its {role} "{name}" is not known. If that is your own class, import the file that '
            "registers it, or run `speechmce --plugin FILE COMMAND`. Otherwise upgrade speechmce."
        )
    return _registered[role][name]


def name_of(role: Role, instance: object) -> str:
    addresses = BUILT_IN[role] | {name: _address(cls) for name, cls in _registered[role].items()}
    for name, address in addresses.items():
        if address == _address(type(instance)):
            return name
    raise SpeechMCEError(
        f"{type(instance).__name__} cannot be saved, since it is not a registered {role}. "
        f'Put @speechmce.register("{role}", "NAME") above its class.'
    )
