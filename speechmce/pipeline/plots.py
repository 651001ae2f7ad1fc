"""Figures for reports, as images that a page can hold within itself."""

import base64
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_CURVES = {
    "cost": ("Cost (mean loss)", 1),
    "training_errors": ("Training errors, %", 100),
    "validation_errors": ("Validation errors, %", 100),
}


def as_data_url(figure: Figure) -> str:
    image = io.BytesIO()
    # Without the salt and the date, the same figure gives the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "speechmce"}):
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def curves_figure(folds: list[dict[str, Any]]) -> str:
    """The paper's three curves, a line for each fold, with a dot at the chosen epoch."""
    figure = Figure(figsize=(9.6, 2.7))
    figure.subplots_adjust(left=0.06, right=0.99, bottom=0.18, top=0.88, wspace=0.22)
    for axes, (key, (title, scale)) in zip(figure.subplots(1, 3), _CURVES.items(), strict=True):
        for fold in (fold for fold in folds if fold[key]):
            values = scale * np.array(fold[key])
            axes.plot(values, marker="o", markevery=[fold["chosen"]], linewidth=1.2, markersize=5)
        axes.set_visible(bool(axes.lines))
        axes.set_title(title, fontsize=11)
        axes.set_xlabel("Epoch")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    return as_data_url(figure)
