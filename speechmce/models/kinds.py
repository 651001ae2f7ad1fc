"""The kinds of model: the name of each, how it is fitted, and how it is stored."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

from speechmce.arrays import Arrays, Ints
from speechmce.config import Settings
from speechmce.errors import SpeechMCEError
from speechmce.io import model_fields
from speechmce.mce import Discriminant
from speechmce.models.dmd import DMD
from speechmce.models.dmd_training import DMDSettings, fit_dmd
from speechmce.models.dtw import DTW
from speechmce.models.dtw_training import DTWSettings, fit_dtw
from speechmce.models.hmm import HMM
from speechmce.models.hmm_training import HMMSettings, fit_hmm
from speechmce.models.lvq import LVQ, LVQSettings, fit_lvq
from speechmce.models.metric_hmm import MetricHMM, MetricHMMSettings, fit_metric_hmm
from speechmce.models.network import Network, NetworkSettings, fit_network
from speechmce.models.pbmec import PBMEC
from speechmce.models.pbmec_training import PBMECSettings, fit_pbmec


class Model(Discriminant, Protocol):
    """A discriminant that is a dataclass of arrays, numbers and strings."""

    @property
    def classes(self) -> int: ...

    @property
    def dimensions(self) -> int: ...

    def validated(self) -> Self: ...


class Kind(NamedTuple):
    model: type[Any]
    settings: type[Settings]
    fit: Callable[..., Model]


KINDS = {
    "dtw": Kind(DTW, DTWSettings, fit_dtw),
    "hmm": Kind(HMM, HMMSettings, fit_hmm),
    "metric-hmm": Kind(MetricHMM, MetricHMMSettings, fit_metric_hmm),
    "pbmec": Kind(PBMEC, PBMECSettings, fit_pbmec),
    "dmd": Kind(DMD, DMDSettings, fit_dmd),
    "lvq": Kind(LVQ, LVQSettings, fit_lvq),
    "network": Kind(Network, NetworkSettings, fit_network),
}


def kind_of(model: Model) -> str:
    for name, kind in KINDS.items():
        if type(model) is kind.model:
            return name
    raise SpeechMCEError(f"{type(model).__name__} is no known kind of model. Add it to KINDS.")


def fit(patterns: Any, targets: Ints, settings: Settings, seed: int) -> Model:
    """The conventional training of whichever model `settings` describes."""
    for kind in KINDS.values():
        if type(settings) is kind.settings:
            return kind.fit(patterns, targets, settings, seed=seed)
    raise SpeechMCEError(f"{type(settings).__name__} is for no known model. Add one to KINDS.")


def to_arrays(model: Model) -> Arrays:
    return model_fields.to_arrays(model, "model/")


def from_arrays(kind: str, arrays: Arrays) -> Model:
    model: Model = model_fields.from_arrays(KINDS[kind].model, arrays, "model/")
    return model.validated()
