"""Workers that add up the CPU time of the trials themselves."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pdm_core.parallel import Workers
from pdm_core.trials.trial import run_trials


@dataclass
class Metered:
    workers: Workers
    cpu: float = 0
    trials: int = 0

    @property
    def count(self) -> int:
        return self.workers.count

    def map(self, function: Callable[..., Any], jobs: Sequence[Any], title: str) -> Iterator[Any]:
        for job, result in self.workers.map(partial(_timed, function), jobs, title):
            if isinstance(result, Exception):
                raise result
            if function is run_trials:
                self.cpu += result[1]
                self.trials += len(job)
            yield job, result[0]


def _timed(function: Callable[[Any], Any], job: Any) -> tuple[Any, float]:
    started = time.process_time()  # TensorFlow computes in a thread of its own
    return function(job), time.process_time() - started
