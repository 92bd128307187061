"""A comparison's fits on a cluster."""

from collections.abc import Mapping
from typing import Any

from svmkit.base.errors import SvmkitError
from svmkit.dask.client.tasks import as_they_end, release, send
from svmkit.data import Dataset
from svmkit.workflows.comparison.workers import Ends, Figures, PlannedFit, attempt


def run_on_cluster(jobs: Mapping[int, PlannedFit], client: Any, n_jobs: int | None) -> Ends:
    """As `run_all`, with each job on one of the workers' threads. A positive `n_jobs` limits how many run at once."""
    # The jobs of a data set go as one pickle, which holds the rows once.
    batches: dict[Dataset, dict[int, PlannedFit]] = {}
    for number, job in jobs.items():
        batches.setdefault(job.split.dataset, {})[number] = job
    sent = {dataset: send(client, batch) for dataset, batch in batches.items()}
    calls = [(number, sent[job.split.dataset]) for number, job in jobs.items()]
    try:
        yield from as_they_end(client, _attempt_among, calls, n_jobs if n_jobs and n_jobs > 0 else None)
    finally:
        release(sent.values())


def _attempt_among(number: int, jobs: Mapping[int, PlannedFit]) -> tuple[int, Figures | SvmkitError]:
    return attempt(number, jobs[number], 1)
