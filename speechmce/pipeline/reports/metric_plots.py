"""Pictures of what DMD does to the vowel space."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from speechmce.arrays import Floats
from speechmce.models.dmd import DMD
from speechmce.patterns import Table, TableClassifier
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.reports.plots import as_data_url
from speechmce.pipeline.results import Section, save_results
from speechmce.pipeline.stages.patterns import load_data
from speechmce.training.lda import class_covariances, discriminant_directions

_MOST_POINTS = 900
_ELLIPSE_DISTANCE = 2
_PANELS_A_ROW = 6
_RIDGE = 1e-3  # As a share of the mean variance.


def _shapes(classifier: TableClassifier) -> tuple[Floats, Floats]:
    """Each class's reference and inverse metric, in the table's own units."""
    model, scaling = classifier.model, classifier.scaling
    assert isinstance(model, DMD)
    back = np.linalg.pinv(scaling(scaling.centre + np.eye(len(scaling.centre))).astype(float))
    inverses = back.T @ np.linalg.inv(model.metrics) @ back
    shape = model.classes, *inverses.shape[1:]
    return model.references @ back + scaling.centre, np.broadcast_to(inverses, shape)


def _colour(k: int) -> tuple[float, ...]:
    return matplotlib.colormaps["tab20"](2 * k % 20 + k // 10 % 2)


def _draw_space(axes: Axes, classifier: TableClassifier, unseen: Table, plane: Floats) -> None:
    turn = np.linspace(0, 2 * np.pi, 60)
    circle = _ELLIPSE_DISTANCE * np.column_stack([np.cos(turn), np.sin(turn)])
    for k, (reference, inverse) in enumerate(zip(*_shapes(classifier), strict=True)):
        label, centre = classifier.labels[k], reference @ plane
        points = unseen.values[unseen.labels == label] @ plane
        axes.plot(*points.T, ".", color=_colour(k), markersize=3, alpha=0.6)
        outline = centre + circle @ np.linalg.cholesky(plane.T @ inverse @ plane).T
        axes.plot(*outline.T, color=_colour(k), linewidth=1.5)
        x, y = centre
        axes.text(x, y, label, ha="center", va="center", weight="bold", parse_math=False)
    axes.set(xticks=[], yticks=[], xlabel="First discriminant")


def _space_figure(systems: dict[str, TableClassifier], table: Table, unseen: Table) -> str:
    labels, targets = np.unique(table.labels, return_inverse=True)
    total, within = class_covariances([(table.values, targets)], len(labels))
    ridge = _RIDGE * within.diagonal().mean() * np.eye(len(within))
    plane = discriminant_directions(total + ridge, within + ridge, 2).T
    unseen = unseen[np.arange(0, len(unseen), -(-len(unseen) // _MOST_POINTS))]
    figure = Figure(figsize=(9.6, 3.7), layout="constrained")
    panels = figure.subplots(1, len(systems), sharex=True, sharey=True)
    for axes, (name, classifier) in zip(panels, systems.items(), strict=True):
        _draw_space(axes, classifier, unseen, plane)
        axes.set_title(name, fontsize=11)
    panels[0].set_ylabel("Second discriminant")
    return as_data_url(figure)


def _weights_figure(systems: dict[str, TableClassifier]) -> str:
    labels = next(iter(systems.values())).labels
    rows = -(-len(labels) // _PANELS_A_ROW)
    figure = Figure(figsize=(9.6, 0.7 + 1.9 * rows), layout="constrained")
    grid = figure.subplots(rows, min(len(labels), _PANELS_A_ROW), sharey=True, squeeze=False)
    for (name, classifier), style in zip(systems.items(), [":", "-", "--"], strict=True):
        weights = np.linalg.eigvalsh(_shapes(classifier)[1])[:, ::-1] ** -0.5
        for axes, label, own in zip(grid.flat, labels, weights, strict=False):
            axes.semilogy(1 + np.arange(len(own)), own, style, label=name)
            axes.set_title(label, fontsize=11, parse_math=False)
    for axes in grid.flat[len(labels) :]:
        axes.set_axis_off()
    handles = grid[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=len(systems), frameon=False)
    return as_data_url(figure)


def draw_metrics(job: Job, data: Path, *stages: Path) -> None:
    """For the first split, the three systems in `stages`: Mahalanobis, DMD's start and DMD."""
    table, tests = load_data(data)
    systems = {stage.name: TableClassifier.load(stage / "fold0.model") for stage in stages}
    if not all(isinstance(one.model, DMD) and one.model.dimensions > 1 for one in systems.values()):
        save_results(job.folder)
        return
    space = Section(
        title="The vowel space",
        note="These are the first split's test tokens, on the plane that best separates the "
        "training set. Each ellipse is the projection of the points at distance "
        f"{_ELLIPSE_DISTANCE} from a class's reference under its metric. The last panel is after "
        "training.",
        image=_space_figure(systems, table[~tests[0]].originals(), table[tests[0]].originals()),
    )
    weights = Section(
        title="Each class's metric",
        note="Each line is the weight φ of each axis, from least to greatest. Mahalanobis gives "
        "its greatest weights to directions in which the training tokens happen not to vary.",
        image=_weights_figure(systems),
    )
    save_results(job.folder, space, weights)
