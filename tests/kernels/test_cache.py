import os
import subprocess
import sys

import pytest

CALL = """import numpy
from speechmce.kernels.endpoints import moving_span
print(moving_span(numpy.array([0, 0, 1, 2, 2.0])))"""


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_damaged_cache_is_made_again(suffix, tmp_path):
    def call():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", CALL], env=env, text=True)

    assert call() == "(2, 3)\n"
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:100])
    assert call() == "(2, 3)\n"
    assert path.stat().st_size > 100
