"""A search on more workers than we have, computed from costs that were measured on a few."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from benchmarks.row import Row
from pdm_core.trials.lab import pack

TRIALS = 10_000
WORKERS = (10, 100)
SHARES = 4  # trials of a generation for each worker; with fewer than one, workers stand idle


@dataclass(frozen=True)
class Costs:
    """In seconds."""

    flow_per_job: float  # submission, Dask's scheduler and the result
    server_per_job: float
    worker_per_job: float
    cache_per_trial: float
    mlflow_per_trial: float


def project(costs: Costs, trial_seconds: float, source: str) -> Iterator[Row]:
    """Each part works beside the others, on a core of its own, so the slowest sets the pace."""
    trial: Any = SimpleNamespace(cost=lambda: trial_seconds)
    for workers in WORKERS:
        generation = [trial] * (SHARES * workers)
        jobs_per_trial = len(pack(generation, workers)) / len(generation)
        per_trial = {
            "the workers": (trial_seconds + jobs_per_trial * costs.worker_per_job) / workers,
            "submission": jobs_per_trial * costs.flow_per_job + costs.cache_per_trial,
            "the Prefect server": jobs_per_trial * costs.server_per_job,
        }
        logged = per_trial | {"the MLflow writer": costs.mlflow_per_trial}
        for until, parts in (("trained", per_trial), ("logged", logged)):
            slowest = max(parts, key=parts.__getitem__)
            case = (
                f"projection: {TRIALS:,} trials of {trial_seconds:.2f} s ({source}) {until} "
                f"on {workers} workers, limited by {slowest}"
            )
            ideal = TRIALS * trial_seconds / workers
            yield Row("overhead", case, "ideal", TRIALS * parts[slowest], ideal, "s")
