"""The two small tasks of the review's section 4.1, which need no download."""

import numpy as np

from speechmce.patterns.table import Table

# The review does not give its mixture. In this one, each class has a far, light cluster on its
# own side of the best line, which drags a least-squares fit away from that line.
_CENTRES = np.array([[[-1.3, 0], [-6, 9]], [[1.3, 0], [14, 9]]])
_FAR_SHARE = 0.2


def mixture(count: int, seed: int) -> Table:
    """Two classes in two dimensions, each a mixture of two unit Gaussians. It is synthetic."""
    random = np.random.default_rng(seed)
    classes, far = np.arange(count) % 2, random.random(count) < _FAR_SHARE
    points = _CENTRES[classes, far.astype(int)] + random.standard_normal((count, 2))
    return Table.of(points, np.array(["1", "2"])[classes])


def iris() -> Table:
    """Anderson's 150 flowers as Fisher (1936) published them, from scikit-learn's copy."""
    from sklearn.datasets import load_iris

    data = load_iris()
    return Table.of(data.data, data.target_names[data.target], columns=data.feature_names)
