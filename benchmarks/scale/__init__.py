"""Whole commands on ten times the data, simulated, and the time to refuse what is past a limit."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import Bench, Finished, run_module
from benchmarks.row import Row
from benchmarks.scale.plants import add_recording, fleet, long_history
from benchmarks.scale.refusals import refusals
from benchmarks.scale.workspaces import running_server, workspace_for

GROWTH = 10
MEMORY_GROWTH = 1.25
ASSESS_TARGET_S = 5
PLANTS = {"snapshots": (long_history, 1000), "bearings": (fleet, 20)}


def run(bench: Bench) -> Iterator[Row]:
    with running_server(bench):
        yield from refusals(bench)
        for counted, (write, count) in PLANTS.items():
            sources = [write(bench.scratch, size) for size in (count, GROWTH * count)]
            many = f"{GROWTH * count:,} {counted}"
            few = f"{count:,} {counted}"
            # The first ingest is too long to repeat.
            small, large = _in_turns(bench, _first_ingest, sources, 1)
            yield from _growth(f"first ingest, {many}", few, small, large)

            small, large = _in_turns(bench, _assess_one_more, sources, bench.repeats)
            case = f"assess and report after one new file, {many}"
            yield Row("scale", case, "target", large.seconds, ASSESS_TARGET_S, "s")
            yield from _growth(case, few, small, large)


def _first_ingest(bench: Bench, source: Path) -> Finished:
    shutil.rmtree(workspace := workspace_for(bench, source), ignore_errors=True)
    return run_module("flows.ingest", source, "--workspace", workspace, watch_memory=True)


def _assess_one_more(bench: Bench, source: Path) -> Finished:
    add_recording(source)
    workspace = workspace_for(bench, source)
    done = run_module("flows.assess", source, "--workspace", workspace, watch_memory=True)
    if not done.stdout.startswith("ALARM"):
        raise RuntimeError(f"assess missed the damage in {source}:\n{done.stdout}")
    return done


def _in_turns(
    bench: Bench, command: Callable[[Bench, Path], Finished], sources: list[Path], repeats: int
) -> list[Finished]:
    """For each source, the run with the median time."""
    turns = [[command(bench, source) for source in sources] for _ in range(repeats)]
    return [sorted(runs)[repeats // 2] for runs in zip(*turns, strict=True)]


def _growth(case: str, few: str, small: Finished, large: Finished) -> Iterator[Row]:
    """The peer is what the smaller run allows."""
    yield Row("scale", case, f"{GROWTH} x {few}", large.seconds, GROWTH * small.seconds, "s")
    peer, allowed = f"{MEMORY_GROWTH} x {few}", MEMORY_GROWTH * small.peak_mib
    yield Row("scale", f"{case}, peak memory", peer, large.peak_mib, allowed, "MiB")
