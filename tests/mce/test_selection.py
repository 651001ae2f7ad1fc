"""Choosing the epochs on held-out data, and then training on all of it."""

import numpy as np
import pytest

from speechmce.mce import MCE, Descent, Examples
from speechmce.models import fit_lvq
from speechmce.training.selection import Run, select_and_refit

DATA = Examples(np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 3)
START = fit_lvq(DATA.patterns, DATA.targets)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("validation", [Run(START, DATA[:40], DATA[40:]), None])
def test_a_validation_run_that_is_prepared_late_selects_the_same(validation, jobs):
    descent = MCE(), Descent(epochs=3)
    ready = select_and_refit(Run(START, DATA), validation, *descent)
    late = select_and_refit(Run(START, DATA), lambda: validation, *descent, jobs=jobs)
    np.testing.assert_equal(late.model.parameters(), ready.model.parameters())
    assert (late.curves, late.validated is None) == (ready.curves, validation is None)
