"""Results as rows of text, for a terminal or a page."""

from typing import Any

_WORD_ERRORS = {"Ins": "insertions", "Del": "deletions", "Sub": "substitutions"}


def comparison_rows(systems: dict[str, dict[str, Any]]) -> list[list[str]]:
    """A heading, then a row for each classifier in `results.json`."""
    rows = [["System", "Errors", "Total", "Error", "95% interval", "Fixed", "Broken", "p"]]
    for name, system in systems.items():
        low, high = system["interval_percent"]
        row = [name, str(system["errors"]), str(system["total"]), f"{system['error_percent']:.1f}%"]
        test = ["", "", ""]
        if "fixed" in system:
            test = [str(system["fixed"]), str(system["broken"]), f"{system['p_value']:.2g}"]
        rows.append([*row, f"{low:.1f} to {high:.1f}%", *test])
    if any("published_percent" in system for system in systems.values()):
        cells = ["Paper", *(_percent(one, "published_percent") for one in systems.values())]
        return [[*row[:4], cell, *row[4:]] for row, cell in zip(rows, cells, strict=True)]
    return rows


def _percent(system: dict[str, Any], key: str) -> str:
    return f"{system[key]:.2f}%" if key in system else ""


def design_rows(systems: dict[str, dict[str, Any]]) -> list[list[str]]:
    """The DMD paper's Table 1: mean errors on the training speakers and on unknown ones."""
    columns = {
        "Design set": "design_percent",
        "Unknown set": "unknown_percent",
        "Paper, design": "published_design_percent",
        "Paper, unknown": "published_percent",
    }
    body = [
        [name, *(_percent(one, key) for key in columns.values())] for name, one in systems.items()
    ]
    return [["System", *columns], *body]


def word_error_rows(systems: dict[str, dict[str, Any]]) -> list[list[str]]:
    """`comparison_rows` for decoders, with each kind of error and each further test condition."""
    flat = dict(systems)
    for part in "digits", "alone":
        for name, system in systems.items():
            if part in system:
                flat[f"{name}, {part}"] = system[part]
    kinds = [[str(one[kind]) for kind in _WORD_ERRORS.values()] for one in flat.values()]
    rows = zip(comparison_rows(flat), [list(_WORD_ERRORS), *kinds], strict=True)
    return [[*row[:5], *cells, *row[5:]] for row, cells in rows]


def boundary_rows(agreement: dict[str, Any]) -> list[list[str]]:
    total = agreement["boundaries"]
    return [["Within", "Boundaries", "Total", "Share"]] + [
        [f"{most} ms", str(count), str(total), f"{100 * count / max(1, total):.1f}%"]
        for most, count in agreement["within_ms"].items()
    ]


def aligned(rows: list[list[str]]) -> str:
    """The first column to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in lines)
