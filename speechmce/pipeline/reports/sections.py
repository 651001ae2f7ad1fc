"""The tables and pictures that suit each kind of system. The first is the summary."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

from speechmce.pipeline.reports.plots import as_data_url, curves_figure, det_figure
from speechmce.pipeline.results import Result, Section
from speechmce.scoring.spotting_tables import score_rows
from speechmce.scoring.word_errors import WordErrors

# The measures of systems or of keywords, by name.
Measures: TypeAlias = Mapping[str, Mapping[str, Any]]
# Each column's heading, and the key and format of its cells.
Columns: TypeAlias = Mapping[str, tuple[str, str]]

_COMMONEST_SHOWN = 12
_ERRORS = {
    "Errors": ("errors", "{}"),
    "Total": ("total", "{}"),
    "Error": ("error_percent", "{:.1f}%"),
    "Paper": ("published_percent", "{:.1f}%"),
    "95% interval": ("interval_percent", "{0[0]:.1f} to {0[1]:.1f}%"),
    "Ins": ("insertions", "{}"),
    "Del": ("deletions", "{}"),
    "Sub": ("substitutions", "{}"),
    "Fixed": ("fixed", "{}"),
    "Broken": ("broken", "{}"),
    "p": ("p_value", "{:.2g}"),
}
# The DMD paper's Table 1.
_BOTH_SETS = {
    "Design set": ("design_percent", "{:.2f}%"),
    "Unknown set": ("unknown_percent", "{:.2f}%"),
    "Paper, design": ("published_design_percent", "{:.2f}%"),
    "Paper, unknown": ("published_percent", "{:.2f}%"),
}


def _table(systems: Measures, columns: Columns) -> list[list[str]]:
    """A row for each system. A column that would be empty is left out."""
    rows = [["System"], *([name] for name in systems)]
    for heading, (key, form) in columns.items():
        values = [own.get(key) for own in systems.values()]
        cells = ["" if value is None else form.format(value) for value in values]
        if any(cells):
            rows = [[*row, cell] for row, cell in zip(rows, [heading, *cells], strict=True)]
    return rows


def _by_condition(systems: Measures, key: str) -> dict[str, dict[str, Mapping[str, Any]]]:
    """For each further test condition that has the measure `key`, the systems' measures."""
    conditions: dict[str, dict[str, Mapping[str, Any]]] = {}
    for name, system in systems.items():
        for condition, own in system.items():
            if isinstance(own, dict) and isinstance(own.get(key), int | float):
                conditions.setdefault(condition.replace("_", " "), {})[name] = own
    return conditions


def _error_summary(systems: Measures) -> Section:
    if any("published_design_percent" in system for system in systems.values()):
        note = "Each figure is a mean over the draws of speakers."
        return Section(title="", note=note, rows=_table(systems, _BOTH_SETS))
    rows = dict(systems)
    for condition, own in _by_condition(systems, "error_percent").items():
        rows |= {f"{name}, {condition}": measures for name, measures in own.items()}
    note = (
        "Fixed and broken count the test tokens on which a system makes fewer and more errors than "
        "its baseline, and p is the exact sign test on them (McNemar's). Intervals are Wilson's "
        "for a classifier, and come from resampling the utterances for a decoder."
    )
    return Section(title="", note=note, rows=_table(rows, _ERRORS))


def _decoder_sections(results: Mapping[str, Result]) -> list[Section]:
    first = next(iter(results.values()))
    counts = [WordErrors(own.references, own.hypotheses).mistakes for own in results.values()]
    commonest = [
        [said or "-", heard or "-", *(str(own[said, heard]) for own in counts)]
        for (said, heard), _ in sum(counts, Counter()).most_common(_COMMONEST_SHOWN)
    ]
    sections = [
        Section(title="Commonest errors", rows=[["Said", "Taken for", *results], *commonest])
    ]
    if first.tokens and all(own.tokens == first.tokens for own in results.values()):
        rows = [["Utterance", "Said", *results]]
        for n, (token, said) in enumerate(zip(first.tokens, first.references, strict=True)):
            heard = [
                r.hypotheses[n] if r.token_errors[""][n] else "right" for r in results.values()
            ]
            rows += [[token, said, *heard]] * (set(heard) != {"right"})
        sections.append(Section(title="Strings with an error", rows=rows))
    return sections


def _spotter_rows(title: str, named: Measures) -> list[list[str]]:
    """Without the term-weighted values, and with columns for each further condition."""
    rows = [row[:-2] for row in score_rows(title, named.items())]
    more = [_table(named, {"Both, of tokens": ("error_percent", "{:.1f}%")})]
    for key, heading, form in [
        ("miss_percent", "Misses", "{:.1f}%"),
        ("fa_per_hour", "Alarms/h", "{:.2f}"),
    ]:
        for condition, own in _by_condition(named, key).items():
            everyone = {name: own.get(name, {}) for name in named}
            more.append(_table(everyone, {f"{heading}, {condition}": (key, form)}))
    for table in more:
        rows = [row + cells[1:] for row, cells in zip(rows, table, strict=True)]
    return rows


def _spotter_sections(systems: Measures) -> list[Section]:
    panels: dict[str, dict[str, Any]] = {}
    for name, system in systems.items():
        for word, own in system["keywords"].items():
            panels.setdefault(word, {})[name] = own
    return [
        Section(
            title="",
            note="Thresholds come from the training data alone. Rates are means over the keywords, "
            "and counts are sums. FOM is the mean hit rate from 0 to 10 false alarms an hour.",
            rows=_spotter_rows("System", systems),
        ),
        Section(
            title="DET curves",
            note="Each curve sweeps the threshold over the test data. The dot is the threshold "
            "that training chose.",
            image=as_data_url(det_figure(panels)),
        ),
        *(
            Section(title=f"Each keyword of {name}", rows=_spotter_rows("Keyword", own["keywords"]))
            for name, own in systems.items()
        ),
    ]


def standard_sections(results: Mapping[str, Result]) -> list[Section]:
    """The summary, and then the details. The measures of the systems show what kind they are."""
    systems = {name: result.measures for name, result in results.items()}
    shared = set.intersection(*map(set, systems.values()))
    if {"keywords", "fa_interval"} <= shared:
        sections = _spotter_sections(systems)
    elif "errors" in shared:
        sections = [_error_summary(systems)]
        sections += _decoder_sections(results) if "insertions" in shared else []
    else:
        columns = {
            key.replace("_", " ").capitalize(): (
                key,
                "{:.4g}" if isinstance(value, float) else "{}",
            )
            for system in systems.values()
            for key, value in system.items()
            if isinstance(value, int | float)
        }
        sections = [Section(title="", rows=_table(systems, columns))]
    note = (
        "There is a line for each fold. Where there are validation errors, the fold was trained "
        "without its validation speakers. The dot is the epoch that they chose, at which training "
        "on all the speakers then stopped."
    )
    for name, result in results.items():
        if result.curves:
            image = curves_figure(result.curves)
            sections.append(Section(title=f"Training of {name}", note=note, image=image))
            note = ""
    return sections
