"""Everything that decides a classifier of fixed-size patterns, and the named starting points."""

from typing import Literal, TypeAlias

from speechmce.config import Positive, Settings, nearest, other_kinds
from speechmce.errors import SpeechMCEError
from speechmce.mce import MCE, Descent
from speechmce.models.dmd_training import MAHALANOBIS, DMDSettings
from speechmce.models.lvq import LVQSettings
from speechmce.models.network import NetworkSettings
from speechmce.models.protocols import ModelSettings
from speechmce.patterns.perturbation import Hardening
from speechmce.patterns.scaling import ScalingSettings

CriterionName: TypeAlias = Literal["mce", "squared", "cross-entropy", "perceptron", "polished"]


class PatternSettings(Settings, frozen=True):
    """Of `dmd`, `lvq` and `network`, the one that `kind` names applies.

    criterion: "polished" is squared error and then MCE. Only networks take any but "mce".
    descent: for the criterion. `polish` is for the MCE that follows squared error.
    unit: the difference in scores that `mce` counts as one. "median" is the median margin before
        training, and "nat" is one nat of the start's log odds, once those are calibrated.
    validate: first train without a fifth of the speakers, who then choose the epoch to stop at,
        settle every "auto" and calibrate the probabilities.
    """

    kind: Literal["dmd", "lvq", "network"] = "dmd"
    criterion: CriterionName = "mce"
    scaling: ScalingSettings = ScalingSettings()
    dmd: DMDSettings = DMDSettings()
    lvq: LVQSettings = LVQSettings()
    network: NetworkSettings = NetworkSettings()
    hardening: Hardening = Hardening()
    mce: MCE = MCE()
    descent: Descent = Descent()
    polish: Descent = Descent(epochs=10, batch=128, step=0.05, adaptive=True)
    validate: bool = True
    unit: Positive | Literal["median", "nat"] = "median"

    def check(self) -> None:
        if self.kind != "network" and self.criterion != "mce":
            raise SpeechMCEError(
                f'Only networks are trained by "{self.criterion}". Use the criterion "mce".'
            )
        if self.kind != "network" and self.hardening.push:
            raise SpeechMCEError("Only a network's patterns are pushed. Leave out hardening.push.")
        if self.criterion == "perceptron" and self.network.hidden:
            raise SpeechMCEError(
                "The perceptron rule cannot train a hidden layer. Use the linear model."
            )

    def unused(self) -> dict[str, str]:
        unused = super().unused() | other_kinds(self.kind, ["dmd", "lvq", "network"])
        reason = f'the criterion is "{self.criterion}"'
        if self.criterion != "mce":
            unused |= {"mce": reason, "unit": reason}
        if self.criterion != "polished":
            unused["polish"] = reason
        if self.kind == "network" and not self.network.hidden:
            unused["network.activation"] = "there is no hidden layer"
        return unused

    @property
    def shape(self) -> ModelSettings:
        return getattr(self, self.kind)


# An update of DMD costs the cube of the dimensions, so it keeps a bounded number.
# Its start is regularised, and without the jitter, training would unlearn that.
_DMD = PatternSettings(
    scaling=ScalingSettings(components=128),
    hardening=Hardening(jitter=0.5),
    mce=MCE(eta=2, slope=1, margin=0.25),
    descent=Descent(4, 256, 0.25, pull=2),
    unit="nat",
)
_PAPER = PatternSettings(scaling=_DMD.scaling.replace(scale="each"), dmd=MAHALANOBIS)
_MLP = PatternSettings(
    kind="network",
    scaling=ScalingSettings(components=300, whitening=0.4),
    hardening=Hardening(push=0.4),
    mce=MCE(eta=1, slope=0.5, margin=0),
    descent=Descent(20, 128, 0.05, patience=20, adaptive=True),
    unit=1,
)
PRESETS = {
    "dmd": _DMD,
    "dmd-shared": _DMD.replace(dmd=DMDSettings(shared=True)),
    "dmd-plain": _PAPER.replace(
        scaling=_DMD.scaling.replace(scale="together"),
        mce=MCE(measure="power"),
        descent=Descent(6, 64, 0.2, "inverse"),
        validate=False,
    ),
    "mahalanobis": _PAPER.replace(descent=Descent(epochs=0)),
    "lvq": PatternSettings(kind="lvq", descent=Descent(10, 128, 0.2)),
    "linear": _MLP.replace(
        scaling=ScalingSettings(),
        network=NetworkSettings(hidden=()),
        hardening=Hardening(),
        descent=_MLP.descent.replace(step=0.3),
    ),
    "mlp": _MLP,
}


def preset(name: str) -> PatternSettings:
    if name not in PRESETS:
        raise SpeechMCEError(f'There is no model "{name}" for a table. {nearest(name, PRESETS)}')
    return PRESETS[name]
