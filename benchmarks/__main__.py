"""Times speechmce beside its peers, on one thread unless a row says otherwise."""

import argparse
import importlib
import json
import os
import pkgutil
import sys

import benchmarks


def count_peers_errors(arguments: list[str]) -> None:
    from benchmarks import peers
    from speechmce.scoring.tables import aligned

    parser = argparse.ArgumentParser("scripts/bench peers", description=peers.__doc__)
    parser.add_argument(
        "trials", nargs="*", help=f"any of {', '.join(peers.TRIALS)} (default: all)"
    )
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    chosen = parser.parse_args(arguments)
    if unknown := set(chosen.trials) - set(peers.TRIALS):
        parser.error(f"there is no trial {unknown.pop()}")
    table, rows = [["Task", "Peer", "Errors", "Total", "Error", ""]], []
    for row in peers.rows(chosen.trials):
        print(f"{row.name}: {row.peer}, {row.error_percent:.1f}%", file=sys.stderr)
        table.append([*map(str, row[:4]), f"{row.error_percent:.1f}%", row.note])
        rows.append(row._asdict() | {"ratio": None, "target": None})
    print(json.dumps(rows, indent=1) if chosen.json else aligned(table))


def main() -> None:
    for library in "OMP", "OPENBLAS", "MKL", "NUMBA":
        os.environ[f"{library}_NUM_THREADS"] = "1"
    if sys.argv[1:2] == ["peers"]:
        return count_peers_errors(sys.argv[2:])
    from speechmce.scoring.tables import aligned

    modules = [one.name for one in pkgutil.iter_modules(benchmarks.__path__) if not one.ispkg]
    groups = [name for name in modules if name not in ("__main__", "harness")]
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description=__doc__,
        epilog="`scripts/bench peers` counts their errors instead.",
    )
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(groups)} (default: all)")
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if a target is missed")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(groups):
        parser.error(f"there is no group {unknown.pop()}")

    rows = []
    for group in arguments.groups or groups:
        for row in importlib.import_module(f"benchmarks.{group}").rows():
            print(f"{row.name}: {row.ratio:.2f} x {row.peer}", file=sys.stderr)
            rows.append(row)
    if arguments.json:
        print(json.dumps([row._asdict() for row in rows], indent=1))
    else:
        table = [["Work", "Peer", "Ours, ms", "Peer, ms", "Ratio", "Target", "Peak MB", ""]]
        for row in rows:
            times = 1000 * row.seconds, 1000 * row.peer_seconds
            figures = *times, row.ratio, row.target, row.megabytes
            verdict = "" if row.ratio >= row.target else "missed"
            table.append([row.name, row.peer, *(f"{figure:.2f}" for figure in figures), verdict])
        print(aligned(table))
    sys.exit(arguments.strict and any(row.ratio < row.target for row in rows))


main()
