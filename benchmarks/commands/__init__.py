"""Whole commands that a user waits for, on a simulated machine with a short and a long history."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.commands.up import until_both_answer
from benchmarks.measure import Bench, in_turns, run_module
from benchmarks.row import Row
from benchmarks.scale.plants import RIG, add_recording, long_history
from benchmarks.scale.workspaces import running_server
from pdm_core.simulate import write_life

FLOWS = ("full", "download", "ingest", "stages", "diagnosis", "life", "assess", "retune", "up")
HELP_TARGET_S, TARGET_S = 1, 5
SNAPSHOTS = (1000, 10_000)


def run(bench: Bench) -> Iterator[Row]:
    helps = {flow: partial(_seconds, flow, "--help") for flow in FLOWS}
    for flow, seconds in in_turns(helps, bench.repeats).items():
        yield Row("commands", f"flows.{flow} --help", "target", seconds, HELP_TARGET_S, "s")
    with running_server(bench):
        trained = _with_champions(bench)
        for snapshots in SNAPSHOTS[-1:] if bench.quick else SNAPSHOTS:
            yield from _on_a_history(bench, snapshots, trained)
    yield until_both_answer(bench)


def _with_champions(bench: Bench) -> Path:
    """Without them, `retune` and `assess` would have less to do."""
    workspace = bench.new_folder()
    failed = write_life(bench.new_folder() / "failed", seed=1, snapshots=140, rig=RIG)
    run_module("flows.stages", failed, "--workspace", workspace, "--profile=quick", "--repeats=1")
    return workspace


def _on_a_history(bench: Bench, snapshots: int, trained: Path) -> Iterator[Row]:
    source = long_history(bench.scratch, snapshots)
    workspace = shutil.copytree(trained, bench.new_folder() / "workspace")

    def command(flow: str) -> float:
        return _seconds(flow, source, "--workspace", workspace)

    def assess_one_more() -> float:
        add_recording(source)
        return command("assess")

    command("ingest")
    cases: dict[str, Callable[[], float]] = {
        "ingest with nothing new": partial(command, "ingest"),
        "retune with nothing new": partial(command, "retune"),
        # The report has no command of its own: every flow ends by writing it.
        "assess and report after one new file": assess_one_more,
    }
    for case, seconds in in_turns(cases, bench.repeats).items():
        yield Row("commands", f"{case}, {snapshots:,} snapshots", "target", seconds, TARGET_S, "s")


def _seconds(flow: str, *arguments: object) -> float:
    return run_module(f"flows.{flow}", *arguments).seconds
