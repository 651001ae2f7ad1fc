"""A trained classifier of fixed-size patterns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from speechmce.arrays import Arrays, Floats
from speechmce.config import nearest
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.codec import StoredModel, from_arrays, to_arrays
from speechmce.models.checks import in_blocks, patterns_of
from speechmce.models.protocols import Model
from speechmce.patterns.calibration import Calibration
from speechmce.patterns.scaling import Scaling
from speechmce.patterns.table import Table
from speechmce.scoring.classification import Evaluation


@dataclass(frozen=True, eq=False)
class TableClassifier(StoredModel):
    """Everything from a row of raw values to a label.

    columns: the name of each value in a row.
    labels: the name of each of the model's classes.
    history: what it was trained on, and how.
    scaling, calibration: from raw values to the model's inputs, and from scores to probabilities.

    Example:
        >>> from speechmce.patterns import fit_table
        >>> fit_table(Table.of([[0.0], [1], [8], [9]], list("aabb"))).save("tiny.model")
        >>> TableClassifier.load("tiny.model").probabilities([[2.0], [7], [9]]).shape
        (3, 2)
    """

    task = "table"
    _special = "scaling", "calibration"

    columns: Sequence[str]
    scaling: Scaling
    model: Model
    labels: Sequence[str]
    calibration: Calibration
    history: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        scaling, width = self.scaling, (len(self.columns),)
        if not (
            scaling.centre.shape == scaling.gains.shape == width
            and scaling.projection.shape[:-1] in (width, (0,))
            and self.model.dimensions == scaling.dimensions
            and self.model.classes == len(self.labels)
        ):
            raise SpeechMCEError("The model does not match its columns or its labels.")

    def scores(self, values: ArrayLike) -> Floats:
        """The discriminants, as (rows, labels). Higher is better.

        Args:
            values: Raw features, as (rows, columns), with NaN for a missing value.
        """
        rows = patterns_of(np.asarray(values, np.float64), len(self.columns))
        return in_blocks(lambda block: self.model.scores(self.scaling(block)), rows, rows.shape[1])

    def probabilities(self, values: ArrayLike) -> Floats:
        """Calibrated probabilities, as (rows, labels), for `values` as (rows, columns)."""
        return self.calibration(self.scores(values))

    def classify(self, values: ArrayLike) -> list[str]:
        """The best label for each row of `values`, which are (rows, columns)."""
        return [self.labels[best] for best in self.scores(values).argmax(axis=1).tolist()]

    def evaluate(self, table: Table) -> Evaluation:
        """Count the errors on a table's rows, less any augmented ones."""
        table = table.originals()
        references = list(map(str, table.labels.tolist()))
        raise_together([
            SpeechMCEError(f'The model has no label "{label}". {nearest(label, self.labels)}')
            for label in sorted(set(references) - set(self.labels))
        ])  # fmt: skip
        return Evaluation(references, self.classify(table.values))

    def _encode(self) -> tuple[dict[str, Any], Arrays]:
        return {"calibration": self.calibration._asdict()}, to_arrays(self.scaling)

    @classmethod
    def _decode(cls, metadata: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
        calibration = Calibration(**msgspec.convert(metadata["calibration"], dict[str, float]))
        return {"scaling": from_arrays(Scaling, arrays), "calibration": calibration}
