"""MCE training for any model: discriminant, misclassification measure, smooth loss, descent."""

from speechmce.mce.conventional import CrossEntropy, Perceptron, SquaredError
from speechmce.mce.criterion import MCE
from speechmce.mce.protocols import Criterion, Discriminant, Examples
from speechmce.mce.schedules import Descent
from speechmce.mce.trainer import Curves, train

__all__ = [
    "MCE",
    "Criterion",
    "CrossEntropy",
    "Curves",
    "Descent",
    "Discriminant",
    "Examples",
    "Perceptron",
    "SquaredError",
    "train",
]
