"""A loaded champion, on one recording and on a large batch, beside the same networks in Keras."""

from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Bench, in_turns
from benchmarks.predict import champions, sides
from benchmarks.predict.sides import COMPILED, OURS, PREDICT, TRACED
from benchmarks.row import Row
from pdm_core import Workspace
from pdm_core.tasks.predictor import Predictor
from pdm_core.tracking import Champions, Store, study

CALLS_ON_ONE = 7  # in each turn
# A stage is the floor of a number, so rounding may move the rare one that lies on a border.
MOST_DISAGREEING = 1e-3


def run(bench: Bench) -> Iterator[Row]:
    with ExitStack() as stack:
        ours, keras = (
            stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in range(2)
        )
        ours.submit(sides.start, is_ours=True)
        keras.submit(sides.start, is_ours=False)
        peers = [PREDICT, TRACED] if bench.quick else [PREDICT, TRACED, COMPILED]
        processes: dict[str, Executor] = {OURS: ours} | dict.fromkeys(peers, keras)
        workspace = Workspace(bench.new_folder())
        for build, column in ((champions.diagnosis, "probability"), (champions.stage, "stage")):
            champion, batch = build(bench, workspace)
            model = _registered(champion, workspace)
            for size, table in (
                ("one recording", batch[:1]),
                (f"{len(batch):,} recordings", batch),
            ):
                for process in (ours, keras):
                    process.submit(sides.hold, table).result()
                _check_answers(processes, model, column)
                times = _times(processes, model, table, turns=bench.repeats + 2)
                for peer in (PREDICT, min(peers[1:], key=lambda peer: times[peer])):
                    case = f"{champion.task}, {size}"
                    yield Row("predict", case, peer, 1000 * times[OURS], 1000 * times[peer], "ms")


def _registered(champion: Predictor, workspace: Workspace) -> Path:
    store = Store(workspace)
    with study(store, champion.task, {}, {}) as logged:
        Champions(store).register(champion, "default", logged.id)
    return next(workspace.path.glob(f"artifacts/*/artifacts/{champion.task}-*"))


def _check_answers(processes: dict[str, Executor], model: Path, column: str) -> None:
    """This also warms each side up."""
    asked = {side: pool.submit(sides.answers, side, model) for side, pool in processes.items()}
    ours = asked.pop(OURS).result()[column]
    for peer, theirs in asked.items():
        agree = np.isclose(ours, theirs.result(), atol=1e-4, equal_nan=True)
        if ours.isna().all() or 1 - agree.mean() > MOST_DISAGREEING:
            raise RuntimeError(f"{peer} gives our {column} for only {agree.mean():.1%} of rows")


def _times(
    processes: dict[str, Executor], model: Path, table: pd.DataFrame, turns: int
) -> dict[str, float]:
    def timed(side: str) -> float:
        calls = CALLS_ON_ONE if len(table) == 1 else 1
        return processes[side].submit(sides.seconds, side, model, calls).result()

    return in_turns({side: partial(timed, side) for side in processes}, turns)
