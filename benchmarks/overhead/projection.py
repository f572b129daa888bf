"""A search on more workers than we have, computed from costs that were measured on a few."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from benchmarks.row import Row
from pdm_core.trials.lab import pack

TRIALS = 10_000
DEFAULT_GENERATION = 24  # 12 candidates with two seeds each
PAPER_TRIAL_SECONDS = 4.0  # about that of (6, 3, 80), the middle of the paper's space


@dataclass(frozen=True)
class Costs:
    """In seconds."""

    flow_per_job: float  # submission, Dask's scheduler and the result
    server_per_job: float
    worker_per_job: float
    cache_per_trial: float
    mlflow_per_trial: float


def project(costs: Costs, trial_seconds: float) -> Iterator[Row]:
    """Each part works beside the others, on a core of its own, so the slowest sets the pace."""
    for workers, generation, seconds in [
        (10, DEFAULT_GENERATION, trial_seconds),
        (100, DEFAULT_GENERATION, trial_seconds),
        (100, 400, trial_seconds),
        (100, 400, PAPER_TRIAL_SECONDS),
    ]:
        trial: Any = SimpleNamespace(cost=lambda seconds=seconds: seconds)
        jobs_per_trial = len(pack([trial] * generation, workers)) / generation
        busy = seconds + jobs_per_trial * costs.worker_per_job
        rounds = math.ceil(generation / workers)
        per_trial = {
            "the workers": busy / workers,
            "the generation's size": busy * rounds / generation,
            "submission": jobs_per_trial * costs.flow_per_job + costs.cache_per_trial,
            "the Prefect server": jobs_per_trial * costs.server_per_job,
            "the MLflow writer": costs.mlflow_per_trial,
        }
        slowest = max(per_trial, key=lambda part: round(per_trial[part], 9))
        case = (
            f"projection: {TRIALS:,} trials of {seconds:.1f} s in generations of {generation} "
            f"on {workers} workers, limited by {slowest}"
        )
        ideal = TRIALS * seconds / workers
        yield Row("overhead", case, "ideal", TRIALS * per_trial[slowest], ideal, "s")
