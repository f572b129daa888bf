"""Raw IMS and FEMTO files to the paper's seven features, as whole processes on all cores."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from shutil import rmtree

import numpy as np
import polars as pl

from benchmarks.measure import Bench, in_turns, run_module
from benchmarks.row import Row
from pdm_core import Workspace
from pdm_core.features.time_domain import PAPER_FEATURES

SETS = {"IMS Set 2": "ims/2nd_test", "FEMTO learning set": "femto/Learning_set"}
PANDAS, TSFRESH = "pandas + SciPy in a process pool", "tsfresh"
# Not in a package with this module, whose imports would then count in their times.
SCRIPTS = {
    "ours": "benchmarks.ingest_ours",
    "pandas": "benchmarks.peers.pandas_features",
    "tsfresh": "benchmarks.peers.tsfresh_features",
}


def run(bench: Bench) -> Iterator[Row]:
    for position, (name, folder) in enumerate(SETS.items()):
        seconds = _time_sides(bench, bench.data / folder, with_flow=not (bench.quick and position))
        same_job = f"{name}: the paper's features"
        yield Row("ingest", same_job, PANDAS, seconds["ours"], seconds["pandas"], "s")
        yield Row("ingest", same_job, TSFRESH, seconds["ours"], seconds["tsfresh"], "s")
        if "flow" in seconds:
            case = f"{name}: flows.ingest (lake and all features) against the paper's seven only"
            yield Row("ingest", case, PANDAS, seconds["flow"], seconds["pandas"], "s")


def _time_sides(bench: Bench, source: Path, with_flow: bool) -> dict[str, float]:
    scratch = bench.new_folder()
    answers: dict[str, np.ndarray] = {}

    def script(side: str) -> float:
        output = scratch / f"{side}.parquet"
        seconds = run_module(SCRIPTS[side], source, output).seconds
        answers[side] = _in_order(pl.read_parquet(output))
        return seconds

    def flow() -> float:
        workspace = Workspace(scratch / "workspace")
        seconds = run_module("flows.ingest", source, "--workspace", workspace.path).seconds
        answers["flow"] = _in_order(workspace.features())
        rmtree(workspace.path)
        return seconds

    for path in source.rglob("*.*"):
        path.read_bytes()  # or the first side would fill the disk cache for the others
    short = {side: partial(script, side) for side in ("ours", "pandas")}
    long = {"tsfresh": partial(script, "tsfresh")} | ({"flow": flow} if with_flow else {})
    seconds = in_turns(short, bench.repeats) | in_turns(long, min(2, bench.repeats))
    for side, answer in answers.items():
        # Our samples are float32, and the peers' float64.
        np.testing.assert_allclose(answer, answers["ours"], rtol=1e-4, atol=1e-6, err_msg=side)
    return seconds


def _in_order(features: pl.DataFrame) -> np.ndarray:
    folder = "machine" if "machine" in features.columns else "folder"
    return features.sort(folder, "file", "channel").select(PAPER_FEATURES).to_numpy()
