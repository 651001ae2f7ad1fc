"""k-means that gives the same centres whatever the count of threads."""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.jobs import one_thread


def k_means(points: Floats, count: int, seed: int) -> tuple[Floats, Ints]:
    """Centres, and the centre of each point. There are fewer if too few points differ."""
    from sklearn.cluster import KMeans

    # Points that differ along one arbitrary direction differ, and this is quicker to count.
    direction = np.random.default_rng(0).standard_normal(points.shape[1])
    count = min(count, len(np.unique((points * direction).sum(axis=1))))
    # scikit-learn sums in the order in which its threads finish.
    with one_thread("openmp"):
        fitted = KMeans(count, n_init=1, max_iter=20, random_state=seed).fit(points)
    return fitted.cluster_centers_, fitted.labels_
