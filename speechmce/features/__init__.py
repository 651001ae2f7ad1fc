"""The front end: from samples to normalised feature sequences."""

from speechmce.features.augment import Augmentation
from speechmce.features.extract import extract
from speechmce.features.front_end import PRESETS, FrontEnd
from speechmce.features.normalise import Moments, normalise

__all__ = ["PRESETS", "Augmentation", "FrontEnd", "Moments", "extract", "normalise"]
