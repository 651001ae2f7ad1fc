import re

import pytest

from speechmce.pipeline import report
from speechmce.pipeline.experiment import Experiment, Output


@pytest.fixture
def skip_stages(monkeypatch):
    """Leaves out the stages whose names match a pattern, where a test asserts nothing of them."""
    run_stage, write_report = Experiment.stage, report.report

    def skip(pattern):
        def is_kept(output):
            return not re.fullmatch(pattern, output.folder.name)

        def stage(exp, name, *arguments):
            unmade = Output(exp.folder / name, "")
            return run_stage(exp, name, *arguments) if is_kept(unmade) else unmade

        def report_kept(exp, conf, pairs, *more, **options):
            kept = {after: before for after, before in pairs.items() if is_kept(after)}
            write_report(exp, conf, kept, *filter(is_kept, more), **options)

        monkeypatch.setattr(Experiment, "stage", stage)
        monkeypatch.setattr(report, "report", report_kept)

    return skip
