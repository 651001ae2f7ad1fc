"""Fixed-size patterns, with their labels and speakers."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechmce.arrays import Bools, Floats, Ints
from speechmce.errors import SpeechMCEError


@dataclass(frozen=True, eq=False)
class Table:
    """Build one with `Table.of` or `read_table`.

    values: (rows, columns), with NaN for a missing value.
    speakers: "" where a row's is not known.
    augmented: flags the rows that are trained on but never counted.
    """

    values: Floats
    labels: NDArray[Any]
    speakers: NDArray[np.str_]
    augmented: Bools
    columns: NDArray[np.str_]

    @classmethod
    def of(
        cls,
        values: ArrayLike,
        labels: ArrayLike,
        speakers: ArrayLike | None = None,
        *,
        augmented: ArrayLike | None = None,
        columns: ArrayLike | None = None,
    ) -> Self:
        """Check and wrap some arrays.

        Args:
            values: The features, as (rows, columns), with NaN for a missing value.
            labels: Each row's class, as (rows,).
            speakers: Each row's speaker, as (rows,), so that validation is on unseen speakers.
            augmented: Flags, as (rows,), for the rows that are trained on but never counted.
            columns: The names of the features. The default is x1, x2 and so on.

        Example:
            >>> Table.of([[1, 2], [3, 4]], ["a", "b"]).columns.tolist()
            ['x1', 'x2']
        """
        matrix = np.asarray(values, np.float64)
        if matrix.ndim != 2 or matrix.size == 0:
            raise SpeechMCEError(f"The values have shape {matrix.shape}. Pass (rows, columns).")
        rows, width = matrix.shape
        table = cls(
            matrix,
            np.asarray(labels),
            np.full(rows, "") if speakers is None else np.asarray(speakers).astype(str),
            np.zeros(rows, bool) if augmented is None else np.asarray(augmented, bool),
            np.asarray([f"x{n + 1}" for n in range(width)] if columns is None else columns, str),
        )
        shapes = table.labels.shape, table.speakers.shape, table.augmented.shape
        if set(shapes) != {(rows,)} or table.columns.shape != (width,):
            raise SpeechMCEError(
                f"There are {rows} rows of {width} values, {table.labels.size} labels, "
                f"{table.speakers.size} speakers and {table.columns.size} column names. "
                "Give one label and speaker for each row, and one name for each column."
            )
        return table

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        names = "values", "labels", "speakers", "augmented"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def originals(self) -> Self:
        return self[~self.augmented]

    def save(self, path: Path) -> None:
        np.savez(path, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)
