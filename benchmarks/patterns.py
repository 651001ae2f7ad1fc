"""LVQ, DMD and the MLP beside scikit-learn's MLP and SVM, at equal error, as estimators."""

import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import Row, Work, compare
from speechmce.arrays import Floats, Ints
from speechmce.mce import MCE, Examples
from speechmce.mce.trainer import run_epoch
from speechmce.models import fit_dmd
from speechmce.patterns import estimators

_CLASSES, _TRAINING_ROWS, _TEST_ROWS = 5, 4000, 8000
_EPOCHS = range(1, 41)
_BRIEF = {"validate": False, "hardening.push": 0}
_EQUAL_ERROR = 0.008  # Two standard errors on the test rows.


def vowel_like_rows(count: int, dimensions: int) -> tuple[Floats, Ints]:
    """Overlapping classes, each a correlated cloud for men and another for women."""
    random = np.random.default_rng(0)
    means = 0.42 * random.normal(size=(_CLASSES, 1, dimensions))
    means = means + 0.25 * random.normal(size=(_CLASSES, 2, dimensions))
    mixing = np.eye(dimensions) + 0.3 * random.normal(size=(dimensions,) * 2) / dimensions**0.5
    targets, sexes = np.arange(count) % _CLASSES, random.integers(2, size=count)
    return means[targets, sexes] + random.normal(size=(count, dimensions)) @ mixing, targets


def _online_updates(dimensions: int, count: int) -> Work:
    """The paper's rule: every angle, weight and reference moves after each sample."""
    data = Examples(*vowel_like_rows(2000, dimensions))
    model = fit_dmd(data.patterns, data.targets)
    loss = MCE().scaled_to(model.scores(data.patterns), data.targets)
    return partial(run_epoch, model, data, list(np.arange(count)[:, None]), loss, [1e-4] * count)


def _their_mlp(**options: int) -> Any:
    return make_pipeline(StandardScaler(), MLPClassifier(random_state=0, **options))


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    values, targets = vowel_like_rows(_TRAINING_ROWS + _TEST_ROWS, 32)
    training = values[:_TRAINING_ROWS], targets[:_TRAINING_ROWS]
    test = values[_TRAINING_ROWS:], targets[_TRAINING_ROWS:]
    svm = make_pipeline(StandardScaler(), SVC()).fit(*training)
    wanted = svm.score(*test) - _EQUAL_ERROR

    def quickest(candidates: Iterable[Any]) -> Any:
        """The first that is as accurate as the SVM."""
        for candidate in candidates:
            if candidate.fit(*training).score(*test) >= wanted:
                return candidate
        raise AssertionError(f"{candidate} never reaches an accuracy of {wanted:.3f}.")

    # Each side gets the fewest epochs that will do, and so needs no guard against overfitting.
    mlp = quickest(_their_mlp(max_iter=epochs) for epochs in _EPOCHS)
    makers: dict[str, Any] = {
        "LVQ": partial(estimators.LVQClassifier, templates=2),
        "DMD": estimators.DMDClassifier,
        "MLP": estimators.MLPClassifier,
    }
    for name, make in makers.items():
        ours = quickest(make(epochs=epochs, settings=_BRIEF) for epochs in _EPOCHS)
        fits = partial(ours.fit, *training), partial(mlp.fit, *training)
        yield compare(f"{name} training, 4000 x 32", "scikit-learn MLP", 2, *fits, None)
        guesses = partial(ours.predict, test[0]), partial(svm.predict, test[0])
        yield compare(f"{name} prediction, 8000 x 32", "scikit-learn SVM", 10, *guesses, None)

    # With a cost of d², one sample in 256 dimensions costs as much as 16 in 64. With d³ it is 64.
    updates = _online_updates(256, 10), _online_updates(64, 160)
    yield compare("DMD, 10 samples at d = 256", "160 samples at d = 64", 0.5, *updates, None)
