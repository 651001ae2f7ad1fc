"""Products of Jacobi rotations, W = U₁₂ U₁₃ … (DMD eq. 8), and their gradients.

Vectors are the columns of (metrics, dimensions, columns) arrays, which are changed in place. A
column costs O(d²), and W itself is never formed. The angles run over p < q, row by row.
"""

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.jit import inlined, kernel
from speechmce.kernels.lanes import LANES, broadcast, load, store, widen


@inlined
def _turn(vectors: Floats, m: int, p: int, q: int, cosine: float, sine: float) -> None:
    for n in range(0, vectors.shape[2], LANES):
        upper, lower = load(vectors, m, p, n), load(vectors, m, q, n)
        store(upper * cosine - lower * sine, vectors, m, p, n)
        store(upper * sine + lower * cosine, vectors, m, q, n)


@kernel
def rotate(vectors: Floats, cosines: Floats, sines: Floats) -> None:
    """Replace each column z by Wᵀz. The count of columns is a multiple of `LANES`."""
    metrics, dimensions, _ = vectors.shape
    for m in range(metrics):
        angle = 0
        for p in range(dimensions):
            for q in range(p + 1, dimensions):
                _turn(vectors, m, p, q, cosines[m, angle], sines[m, angle])
                angle += 1


@kernel
def sweep_back(rotated: Floats, slopes: Floats, cosines: Floats, sines: Floats) -> Floats:
    """The gradient by the angles, given columns y = Wᵀz and the gradient by each.

    Undoing the rotations one at a time leaves z in `rotated` and its gradient in `slopes`.
    """
    metrics, dimensions, columns = rotated.shape
    by_angle, by_lane = np.empty(cosines.shape), np.empty((cosines.shape[1], LANES))
    for m in range(metrics):
        angle = cosines.shape[1]
        for p in range(dimensions - 1, -1, -1):
            for q in range(dimensions - 1, p, -1):
                angle -= 1
                total = widen(broadcast(0))
                for n in range(0, columns, LANES):
                    total += load(slopes, m, q, n) * load(rotated, m, p, n)
                    total -= load(slopes, m, p, n) * load(rotated, m, q, n)
                store(total, by_lane, angle)
                _turn(rotated, m, p, q, cosines[m, angle], -sines[m, angle])
                _turn(slopes, m, p, q, cosines[m, angle], -sines[m, angle])
        for angle in range(len(by_lane)):
            by_angle[m, angle] = by_lane[angle].sum()
    return by_angle
