"""Figures for reports, as images that a page can hold within itself."""

import io
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from speechmce.pipeline.reports.pages import data_url

_LEAST_RATE_SHOWN = 0.1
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
    return data_url("image/svg+xml", image.getvalue())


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


def det_figure(panels: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> Figure:
    """A panel of named curves for each title. A dot marks where each system's decisions lie."""
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(3.2 + 3.2 * columns, 3.6 * rows), layout="constrained")
    for place, (title, curves) in enumerate(panels.items(), 1):
        axes, lines = figure.add_subplot(rows, columns, place), []
        rates = [point["fa_per_hour"] for own in curves.values() for point in own["det"]]
        most = 1.5 * max([20, *rates, *(own["fa_per_hour"] for own in curves.values())])
        for own in curves.values():
            points = [(0, 100), *((p["fa_per_hour"], p["miss_percent"]) for p in own["det"])]
            lines += axes.step(*zip(*points, (most, points[-1][1]), strict=True), where="post")
            if own["miss_percent"] is not None:
                dot = own["fa_per_hour"], own["miss_percent"]
                axes.plot(*dot, "o", color=lines[-1].get_color(), clip_on=False)
        axes.set_xscale("symlog", linthresh=_LEAST_RATE_SHOWN, linscale=0.3)
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.set(xlim=(0, most), ylim=(0, 100), xlabel="False alarms an hour", ylabel="Misses, %")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter("{x:g}")
        axes.set_title(title, fontsize=11, parse_math=False)
        for text in axes.legend(lines, curves, frameon=False, fontsize=9).get_texts():
            text.set_parse_math(False)
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
