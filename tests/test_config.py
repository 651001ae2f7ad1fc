import math

import numpy as np
import pytest

from speechmce import SpeechMCEError
from speechmce.config import Settings, overridden
from speechmce.mce import MCE, Descent


class Config(Settings, frozen=True):
    mce: MCE = MCE()
    descent: Descent = Descent()


def test_assignments_take_numbers_infinity_and_bare_words():
    changed = overridden(Config(), ["mce.eta=inf", "descent.epochs = 3", "mce.measure=power"])
    assert changed == Config(MCE("power", math.inf), Descent(epochs=3))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("mce.slop=1", 'Did you mean "mce.slope"'),
        ("mce.slope=-1", r"mce.slope cannot be -1.*> 0"),
        ("mce.slope=nan", "slope"),
        ("descent.step=0,5", "step"),
        ("descent.epochs", "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(assignment, message):
    with pytest.raises(SpeechMCEError, match=message):
        overridden(Config(), [assignment])


def test_python_keywords_are_checked_too():
    assert Descent(epochs=np.int64(3)).epochs == 3
    with pytest.raises(SpeechMCEError, match="epochs cannot be -1"):
        Descent(epochs=-1)
