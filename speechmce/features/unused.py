"""Which settings have no effect on which kind of features. See `Settings.unused`."""

from speechmce.features.augment import Augmentation
from speechmce.features.front_end import FrontEnd
from speechmce.features.live import LiveFrontEnd

# What the live front end does in its own way, or not at all.
_NOT_LIVE = (
    "kind", "columns", "normalise", "normalise_variance", "splice", "energy", "trim",
    "trim_margin_ms", "level", "cepstra", "lifter", "lpc_order",
)  # fmt: skip


def unused_augmentation(front_end: FrontEnd, group: str) -> dict[str, str]:
    """The keys of the `Augmentation` called `group` that cannot apply to these features."""
    if front_end.kind != "given":
        return {}
    keys = (key for key in Augmentation.__struct_fields__ if key not in ("copies", "speed"))
    return {f"{group}.{key}": "precomputed features hold no audio" for key in keys}


def unused_in_spotter(front_end: LiveFrontEnd, group: str) -> dict[str, str]:
    """The same for a spotter, with the keys of its `front_end`."""
    reason = "a spotter's features are always log mel bands and their cepstra, made live"
    unused = {f"front_end.bands.{key}": reason for key in _NOT_LIVE}
    if front_end.given:
        keys = "front_end.cepstra", "front_end.range_db", "front_end.centred"
        unused |= dict.fromkeys(keys, "precomputed features hold no audio")
    unused[f"{group}.padding_ms"] = "a spotter's examples are never padded"
    return unused | unused_augmentation(front_end.bands, group)
