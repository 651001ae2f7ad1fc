"""The matrix product under DTW distances, Gaussian densities, their statistics and the DCT."""

from speechmce.arrays import Floats
from speechmce.kernels.jit import borrowing
from speechmce.kernels.lanes import Lanes, at, broadcast, load, store

# Eight independent sums keep two multiply-add units busy, and still fit in registers.
TILE = 8


@borrowing
def tile_product(
    rows: Floats, first: int, panel: Floats, top: int, depth: int
) -> tuple[Lanes, ...]:
    """`rows[first : first + TILE, :depth] @ panel[top : top + depth]`, a vector for each row."""
    a = b = c = d = e = f = g = h = broadcast(0)
    for k in range(depth):
        column = load(panel, top + k)
        a += column * at(rows, first, k)
        b += column * at(rows, first + 1, k)
        c += column * at(rows, first + 2, k)
        d += column * at(rows, first + 3, k)
        e += column * at(rows, first + 4, k)
        f += column * at(rows, first + 5, k)
        g += column * at(rows, first + 6, k)
        h += column * at(rows, first + 7, k)
    return a, b, c, d, e, f, g, h


@borrowing
def add_transposed_product(rows: Floats, panel: Floats, depth: int, totals: Floats) -> None:
    """`totals += rows[:depth].T @ panel[:depth]`. The rows' width is a multiple of `TILE`."""
    for first in range(0, rows.shape[1], TILE):
        products = tile_product(rows.T, first, panel, 0, depth)
        for i in range(TILE):
            store(load(totals, first + i) + products[i], totals, first + i)
