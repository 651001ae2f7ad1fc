"""`speechmce check`."""

import json
from typing import Any, Unpack

import speechmce
from speechmce.cli import options
from speechmce.scoring.tables import aligned

_MOST_LABELS = 50


def _print(found: dict[str, Any]) -> None:
    print(f"Read as {found['layout']}.")
    print(
        f"{found['clips']} clips in {found['recordings']} recordings, {len(found['labels'])} "
        f"labels, {found['speakers']} known speakers, {found['hours']:.3g} hours."
    )
    if found["test_clips"]:
        print(f"{found['test_clips']} of the clips are for testing.")
    commonest = sorted(found["labels"].items(), key=lambda item: -item[1])
    if commonest:
        shown = sorted(commonest[:_MOST_LABELS])
        print(aligned([["Label", "Count"], *([label, str(count)] for label, count in shown)]))
    if commonest[_MOST_LABELS:]:
        print(f"and {len(commonest) - _MOST_LABELS} rarer labels, which --json lists.")
    for line in *(f"Note: {note}" for note in found["notes"]), *found["faults"]:
        print(line)
    count = len(found["faults"])
    print(f"{count or 'No'} fault{'s' * (count != 1)}.")


def check(
    data: options.Data,
    test: options.Test = None,
    lexicon: options.Lexicon = None,
    as_json: options.AsJson = False,
    jobs: options.Jobs = None,
    **reading: Unpack[options.Reading],
) -> None:
    """List every fault of a data set, and sum up its labels, speakers and hours."""
    found = speechmce.check(data, test=test, lexicon=lexicon, jobs=jobs, **reading)
    if as_json:
        print(json.dumps(found, ensure_ascii=False))
    else:
        _print(found)
    raise SystemExit(1 if found["faults"] else 0)
