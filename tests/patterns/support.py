import numpy as np

from speechmce.patterns import Table


def clouds(count=300, classes=3, dimensions=6, apart=1.0, skew=0.3, seed=0):
    """A Gaussian of its own shape for each class, and the class of each point."""
    fixed, targets = np.random.default_rng(0), np.arange(count) % classes
    means = apart * fixed.normal(size=(classes, dimensions))
    shapes = np.eye(dimensions) + skew * fixed.normal(size=(classes, dimensions, dimensions))
    noise = np.random.default_rng(seed + 1).normal(size=(count, dimensions))
    return means[targets] + np.matvec(shapes[targets], noise), targets


def cloud_table(count=300, **options):
    values, targets = clouds(count, **options)
    return Table.of(values, np.array(["a", "é", "=o"])[targets], np.arange(count) // 30)


def csv_text(table):
    rows = zip(table.speakers, table.values.round(3).tolist(), table.labels, strict=True)
    lines = [["speaker", *table.columns, "label"], *([s, *v, label] for s, v, label in rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)
