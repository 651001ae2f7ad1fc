"""A spotter's figures as rows of text."""

from collections.abc import Iterable, Mapping
from typing import Any

OVERALL = (
    "Overall, the counts are sums, and the miss rate, the false alarms an hour, FOM, ATWV and MTWV "
    "are means over the keywords. A keyword that never occurs counts only for false alarms."
)


def _figure(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)


def _rate(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.0f}"


def _errors(measures: Mapping[str, Any], total: int) -> list[str]:
    return [
        f"{measures['misses']}/{total}",
        _figure(measures["miss_percent"], "{:.1f}%"),
        _figure(measures["miss_interval"], "{0[0]:.1f} to {0[1]:.1f}"),
        f"{measures['false_alarms']} in {measures['hours']:.3g} h",
        _rate(measures["fa_per_hour"]),
        " to ".join(map(_rate, measures["fa_interval"])),
    ]


_ERRORS = ["Misses", "Rate", "95% interval", "False alarms", "An hour", "95% interval"]


def score_rows(title: str, named: Iterable[tuple[str, Mapping[str, Any]]]) -> list[list[str]]:
    """A heading, then a row for each keyword or system that `summarise` measured."""
    rows = [[title, *_ERRORS, "FOM", "ATWV", "MTWV"]]
    for name, measures in named:
        values = [_figure(measures[key], "{:.4f}") for key in ("atwv", "mtwv")]
        merit = _figure(measures["fom"], "{:.1f}")
        rows.append([name, *_errors(measures, measures["occurrences"]), merit, *values])
    return rows


def expectation_rows(expectations: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """A heading, then a row for each keyword of `Spotter.expectations`."""
    rows = [["Keyword", "Threshold", *_ERRORS]]
    for label, measures in expectations.items():
        rows.append([label, f"{measures['threshold']:.3f}", *_errors(measures, measures["clips"])])
    return rows
