import numba
import numpy as np
import pytest

from speechmce.kernels import lane_math
from speechmce.kernels.lanes import LANES, load, maximum, minimum, store, transpose, where
from speechmce.kernels.tile import TILE, tile_product


def lane_by_lane(function, values):
    @numba.njit
    def apply(source, target):
        for i in range(0, len(source), LANES):
            store(function(load(source, i)), target, i)

    target = np.empty_like(values)
    apply(values, target)
    return target


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_operators_match_numpy(dtype):
    @numba.njit
    def formula(x):
        return where(x > 0.5, minimum(2 - x, x * x), maximum(x / 3, -0.2) + 1)

    x = np.linspace(-2, 2, 64, dtype=dtype)
    expected = np.where(x > 0.5, np.minimum(2 - x, x * x), np.maximum(x / 3, -0.2) + 1)
    np.testing.assert_allclose(lane_by_lane(formula, x), expected, rtol=1e-6)


def test_exp_is_accurate_and_stops_short_of_subnormals():
    x = np.linspace(-40, 80, 4096, dtype=np.float32)
    np.testing.assert_allclose(lane_by_lane(lane_math.exp, x), np.exp(x.astype(float)), rtol=5e-6)
    floor = lane_by_lane(lane_math.exp, np.full(LANES, -np.inf, np.float32))
    np.testing.assert_allclose(floor, np.exp(-40), rtol=1e-5)


def test_log_is_accurate():
    x = np.geomspace(1e-37, 1e37, 4096).astype(np.float32)
    expected = np.log(x.astype(float))
    np.testing.assert_allclose(lane_by_lane(lane_math.log, x), expected, rtol=2e-7, atol=2e-7)


def test_transpose_gathers_overlapping_frames():
    source, target = np.arange(200, dtype=np.float32), np.zeros((LANES + 1, LANES), np.float32)
    numba.njit(lambda a, b: transpose(a, 2, 5, b, 1))(source, target)
    np.testing.assert_array_equal(target[1:], 2 + np.arange(LANES)[:, None] + 5 * np.arange(LANES))


def test_tile_is_a_matrix_product():
    @numba.njit
    def multiply(rows, panel, result):
        for i, product in enumerate(tile_product(rows, 1, panel, 2, rows.shape[1])):
            store(product, result, i)

    random = np.random.default_rng(0)
    rows, panel = random.random((TILE + 1, 7), np.float32), random.random((9, LANES), np.float32)
    result = np.zeros((TILE, LANES), np.float32)
    multiply(rows, panel, result)
    np.testing.assert_allclose(result, rows[1:] @ panel[2:], rtol=1e-5)


def test_bounds_checks_reach_the_last_lane():
    copy = numba.njit(boundscheck=True)(lambda a, start: store(load(a, start), a, 0))
    copy(np.zeros(LANES + 1, np.float32), 1)
    with pytest.raises(IndexError):
        copy(np.zeros(LANES + 1, np.float32), 2)
