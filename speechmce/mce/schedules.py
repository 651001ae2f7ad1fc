"""How far and how often the descent steps."""

from typing import Annotated, Literal

from msgspec import Meta

from speechmce.config import Count, NonNegative, Positive, Settings, Share, Whole


class Descent(Settings, frozen=True):
    """Batch descent (eq. 22) or generalised probabilistic descent (eq. 26).

    epochs: passes over the training set.
    batch: patterns in an update. 1 is online GPD, and 0 is batch descent on the whole set.
    step: how far an update first moves its own patterns' measures, in the criterion's units.
    schedule: "linear" falls to zero, "inverse" falls as 1/t (eq. 28), "constant" does not fall.
    patience: epochs without a gain on the validation set after which training stops.
    pull: how hard parameters are drawn back to their start. With no gradient, an epoch at the
        first step size would shrink their distance from it by a factor of exp(pull).
    adaptive: Adam's rule, in which an update moves each parameter by about `step` of its units.
    momentum: the share of each update that is repeated in the next, also under Adam's rule.
    prune: the loss's derivatives by the scores are set to zero where they are below this share
        of the batch's largest. An HMM or DTW then need not trace those paths, which is faster.
    """

    epochs: Whole = 6
    batch: Whole = 64
    step: Positive = 0.2
    schedule: Literal["linear", "inverse", "constant"] = "linear"
    patience: Count = 5
    pull: NonNegative = 0.0
    adaptive: bool = False
    momentum: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    prune: Share = 0.0

    def decay(self, epochs_done: float) -> float:
        """ε_t / ε_0."""
        if self.schedule == "linear":
            return 1 - epochs_done / self.epochs
        return 1 / (1 + epochs_done) if self.schedule == "inverse" else 1.0
