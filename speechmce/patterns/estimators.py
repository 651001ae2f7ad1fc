"""The fixed-size models as scikit-learn classifiers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from speechmce.arrays import Floats
from speechmce.config import updated
from speechmce.errors import SpeechMCEError
from speechmce.patterns.settings import CriterionName, PatternSettings, preset
from speechmce.patterns.table import Table
from speechmce.patterns.training import fit_table

Changes = Mapping[str, Any] | None
Seed = int | np.random.RandomState | None
_ROWS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class EstimatorError(SpeechMCEError, ValueError):
    """scikit-learn expects a ValueError for bad input."""


def _changed(settings: PatternSettings, changes: Mapping[str, Any]) -> PatternSettings:
    """Apply values by dotted names, such as "descent.epochs". None keeps what is there."""
    nested: dict[str, Any] = {}
    for key, value in changes.items():
        if value is not None:
            group, _, name = key.rpartition(".")
            own = nested.setdefault(group, {}) if group else nested
            own[name] = value if isinstance(value, Mapping) else np.asarray(value).tolist()
    return updated(settings, nested, "The estimator's parameters")


class _Estimator(ClassifierMixin, BaseEstimator):
    """Every estimator takes `settings` and `random_state`.

    settings: further changes to its `PatternSettings`, such as {"descent.step": 0.1}.
    After `fit`, `classifier_` is a `TableClassifier`, which can be saved as a model file.
    """

    settings: Changes
    random_state: Seed

    def _settings(self) -> PatternSettings:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` names each row's speaker, so that validation is on unseen speakers."""
        values, labels = validate_data(self, X, y, **_ROWS)
        check_classification_targets(labels)
        self.classes_, targets = np.unique(labels, return_inverse=True)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        try:
            table = Table.of(
                values, targets, groups, columns=getattr(self, "feature_names_in_", None)
            )
            settings = _changed(self._settings(), self.settings or {})
            fitted = fit_table(table, settings, seed=int(seed))
        except SpeechMCEError as error:
            raise EstimatorError(*error.args) from None
        self.classifier_ = replace(fitted, labels=list(map(str, self.classes_.tolist())))
        return self

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.classifier_.scores(validate_data(self, X, reset=False, **_ROWS))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return self.classifier_.calibration(scores)


class MahalanobisClassifier(_Estimator):
    """The nearest class mean, under each class's own covariance."""

    def __init__(self, *, settings: Changes = None, random_state: Seed = 0) -> None:
        self.settings, self.random_state = settings, random_state

    def _settings(self) -> PatternSettings:
        return preset("mahalanobis")


class DMDClassifier(_Estimator):
    """Discriminative Metric Design.

    shared: one metric for all classes.
    plain: the paper's form, with no regularisation and no stopping.
    pooling, ridge: see `DMDSettings`. Validation chooses any that is not given.
    """

    def __init__(
        self,
        *,
        shared: bool = False,
        plain: bool = False,
        pooling: float | None = None,
        ridge: float | None = None,
        epochs: int | None = None,
        settings: Changes = None,
        random_state: Seed = 0,
    ) -> None:
        self.shared, self.plain, self.pooling, self.ridge = shared, plain, pooling, ridge
        self.epochs, self.settings, self.random_state = epochs, settings, random_state

    def _settings(self) -> PatternSettings:
        changes = {"dmd.pooling": self.pooling, "dmd.ridge": self.ridge}
        changes |= {"dmd.shared": self.shared, "descent.epochs": self.epochs}
        return _changed(preset("dmd-plain" if self.plain else "dmd"), changes)


class LVQClassifier(_Estimator):
    """Learning vector quantisation by MCE, with `templates` for each class."""

    def __init__(
        self,
        templates: int = 8,
        *,
        epochs: int | None = None,
        settings: Changes = None,
        random_state: Seed = 0,
    ) -> None:
        self.templates, self.epochs = templates, epochs
        self.settings, self.random_state = settings, random_state

    def _settings(self) -> PatternSettings:
        changes = {"lvq.templates": self.templates, "descent.epochs": self.epochs}
        return _changed(preset("lvq"), changes)


class LinearClassifier(_Estimator):
    """A linear discriminant for each class, trained by any of the criteria."""

    def __init__(
        self,
        *,
        criterion: CriterionName = "mce",
        epochs: int | None = None,
        settings: Changes = None,
        random_state: Seed = 0,
    ) -> None:
        self.criterion, self.epochs = criterion, epochs
        self.settings, self.random_state = settings, random_state

    def _settings(self) -> PatternSettings:
        changes = {"criterion": self.criterion, "descent.epochs": self.epochs}
        return _changed(preset("linear"), changes)


class MLPClassifier(_Estimator):
    """A multilayer perceptron, with `hidden` units in each hidden layer."""

    def __init__(
        self,
        hidden: int | tuple[int, ...] = 128,
        *,
        criterion: CriterionName = "mce",
        epochs: int | None = None,
        settings: Changes = None,
        random_state: Seed = 0,
    ) -> None:
        self.hidden, self.criterion, self.epochs = hidden, criterion, epochs
        self.settings, self.random_state = settings, random_state

    def _settings(self) -> PatternSettings:
        changes = {"criterion": self.criterion, "descent.epochs": self.epochs}
        return _changed(preset("mlp"), changes | {"network.hidden": np.atleast_1d(self.hidden)})
