import pytest
from scipy.stats import binomtest

from speechmce.scoring.classification import Evaluation, paired_test
from speechmce.scoring.intervals import wilson_percent


@pytest.mark.parametrize(("errors", "total"), [(0, 10), (3, 10), (10, 10), (50, 1227)])
def test_interval_matches_scipy(errors, total):
    expected = binomtest(errors, total).proportion_ci(method="wilson")
    assert wilson_percent(errors, total) == pytest.approx(
        [100 * bound for bound in expected], abs=1e-4
    )


def test_counts_and_confusions():
    result = Evaluation("aabb", "abbb")
    assert (result.errors, result.total, result.error_percent) == (1, 4, 25)
    assert result.confusions == {"a": {"a": 1, "b": 1}, "b": {"b": 2}}


def test_paired_test_counts_only_disagreements():
    before, after = Evaluation("a" * 9, "xxxxxxaaa"), Evaluation("a" * 9, "xaaaaaxaa")
    assert paired_test(before.token_errors, after.token_errors) == {
        "fixed": 5,
        "broken": 1,
        "p_value": pytest.approx(14 / 64),
    }
    assert paired_test(before.token_errors, before.token_errors)["p_value"] == 1
