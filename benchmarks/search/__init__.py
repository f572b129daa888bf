"""Time to a validation accuracy on IMS stages, in the paper's search space.

Each side is a whole command that prints every trial's accuracy, and is stopped at the last target.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from statistics import median

import numpy as np

from benchmarks.ims import stage_arrays, stage_data
from benchmarks.measure import Bench
from benchmarks.row import Row

# The paper's own winner averages 0.945 here: one target lies just below that, and one above.
TARGETS = (0.94, 0.96)
PEERS = {
    "keras": "Optuna with Keras",
    "torch": "Optuna with PyTorch and pruning",
    "random": "random search on our trainer",
}
SEEDS, LIMIT_S = 5, 180
QUICK_SEEDS, QUICK_LIMIT_S = 1, 75


def run(bench: Bench) -> Iterator[Row]:
    seeds, limit = (QUICK_SEEDS, QUICK_LIMIT_S) if bench.quick else (SEEDS, LIMIT_S)
    data = stage_data(bench)
    times: dict[str, list[list[float]]] = {side: [] for side in ("ours", *PEERS)}
    for seed in range(seeds):
        arrays = bench.new_folder() / "stages.npz"
        np.savez(arrays, allow_pickle=False, **stage_arrays(data, seed))
        for side, own in times.items():
            command = ["ours", data.path] if side == "ours" else ["with_optuna", side, arrays]
            own.append(_seconds_to_targets([*command, bench.new_folder(), seed], limit))
            print(f"  seed {seed}, {side}: {np.round(own[-1], 1)} s", file=sys.stderr)
    for position, target in enumerate(TARGETS):
        typical = {side: median(run[position] for run in own) for side, own in times.items()}
        for side, peer in PEERS.items():
            capped = [who for who in ("ours", side) if typical[who] == limit]
            case = f"accuracy {target}" + "".join(
                f", {'ours' if who == 'ours' else 'theirs'} stopped short" for who in capped
            )
            yield Row("search", case, peer, typical["ours"], typical[side], "s")


def _seconds_to_targets(command: list[object], limit: float) -> list[float]:
    """When each target was first met; `limit` if it was not."""
    module, *arguments = map(str, command)
    started = time.perf_counter()
    reached: list[float] = []
    with subprocess.Popen(
        [sys.executable, "-m", f"benchmarks.search.{module}", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as search:
        deadline = threading.Timer(limit, os.killpg, (search.pid, signal.SIGKILL))
        deadline.start()
        try:
            for line in search.stdout or ():
                met = [target for target in TARGETS[len(reached) :] if float(line) >= target]
                reached += [time.perf_counter() - started] * len(met)
                if len(reached) == len(TARGETS):
                    return reached
        finally:
            deadline.cancel()
            os.killpg(search.pid, signal.SIGKILL)
    if time.perf_counter() - started < limit:
        raise RuntimeError(f"{search.args!r} ended before its time")
    return reached + [limit] * (len(TARGETS) - len(reached))
