"""The hottest kernels against the rate at which this processor can multiply and add."""

from collections.abc import Iterator
from functools import partial

import numba
import numpy as np

from benchmarks.harness import Row, Work, timed, word_like_tokens
from speechmce.arrays import Floats
from speechmce.kernels.lanes import LANES, load, store
from speechmce.models import DTW, HMMSettings, fit_hmm

_CHAINS = 10  # Enough that none waits for its own last result.


@numba.njit
def _multiply_add(values: Floats, rounds: int) -> None:
    x = load(values, 0)
    a, b, c, d, e, f, g, h, i, j = x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9
    for _ in range(rounds):
        a, b, c, d, e = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x
        f, g, h, i, j = f * x + x, g * x + x, h * x + x, i * x + x, j * x + x
    store(a + b + c + d + e + f + g + h + i + j, values, 0)


def _share(name: str, work: Work, products: int) -> Row:
    """`products` counts only the multiply-adds that the formula needs, and no padding."""
    bare = partial(_multiply_add, np.zeros(LANES, np.float32), products // (_CHAINS * LANES))
    work(), bare()
    return timed(f"{name}, share of peak", "bare multiply-adds", 0.5, work, bare)


def rows() -> Iterator[Row]:
    tokens, targets = word_like_tokens(500, 9, 39)
    frames, width = int(tokens.lengths.sum()), tokens.dimensions
    hmm = fit_hmm(tokens, targets, HMMSettings(states=16, gaussians=4, iterations=1))
    # A Gaussian is a dot product with (x, x², 1), and so is each of its sums.
    a_class = frames * 16 * 4 * (2 * width + 1)
    yield _share("HMM scores", partial(hmm.log_likelihoods, tokens), 9 * a_class)
    every_class = partial(hmm.statistics, tokens, np.ones((500, 9)))
    yield _share("HMM statistics", every_class, 2 * 9 * a_class)
    dtw = DTW.from_templates(tokens[:160], np.arange(160))
    yield _share("DTW", partial(dtw.distortions, tokens), frames * len(dtw.frames) * (width + 2))
