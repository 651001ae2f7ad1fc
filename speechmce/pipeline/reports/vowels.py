"""What the `vowel` recipe adds to a classifier's report."""

from pathlib import Path

from speechmce.pipeline.experiment import Job
from speechmce.pipeline.report import Layout, save_illustrations

# Table 1 of the DMD paper: error percentages on five Japanese vowels.
PAPER_TABLE = Layout(
    published={
        "dmd-plain": 10.84, "mahalanobis": 16.36, "lvq-1": 13.73, "lvq-8": 13.87, "lvq-16": 14.76,
    },
    published_design={
        "dmd-plain": 4.0, "mahalanobis": 8.66, "lvq-1": 10.71, "lvq-8": 5.48, "lvq-16": 3.78,
    },
)  # fmt: skip


def illustrate_metrics(job: Job, data: Path, *stages: Path) -> None:
    from speechmce.pipeline.reports.metric_plots import metric_illustrations

    save_illustrations(job.folder, metric_illustrations(data, *stages))
