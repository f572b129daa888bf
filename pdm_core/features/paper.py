"""The paper's features straight from raw files, with no lake."""

import os
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pdm_core.errors import InputError
from pdm_core.features.history import LEADING, identity, with_history
from pdm_core.features.time_domain import time_features
from pdm_core.readers import RawFile, Signal, Source, discover
from pdm_core.readers.checked import Unusable, listed, read_each, warning_of

JOB_FILES = 200
STACK_SAMPLES = 2**15  # short signals share NumPy's calls, as many as stay in the cache


def describe_folder(source: str | os.PathLike[str]) -> pl.DataFrame:
    found = discover(Path(source).expanduser())
    problems = list(found.broken.values())
    frames: dict[str, pl.DataFrame] = {}
    # Polars and NumPy release the GIL, and threads need neither a start-up nor a __main__ guard.
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for one in found.sources:
            try:
                if one.machine.name in frames:
                    raise InputError(f"{one.folder}: another machine is named {one.machine.name!r}")
                frames[one.machine.name] = _describe_machine(one, pool, problems)
            except InputError as error:
                problems.append(str(error))
    if not frames:
        raise InputError("\n".join(problems))
    if problems:
        warnings.warn("\n".join(problems), stacklevel=3)
    return pl.concat(frames.values())


def _describe_machine(source: Source, pool: ThreadPoolExecutor, notes: list[str]) -> pl.DataFrame:
    files = source.files()
    size = min(JOB_FILES, len(files) // (8 * pl.thread_pool_size()) + 1)
    jobs = [files[start : start + size] for start in range(0, len(files), size)]
    frames, kept_out, warned = [], [], []
    for frame, causes, doubts in pool.map(partial(_describe_files, source), jobs):
        frames += [frame] if frame.height else []
        kept_out += causes
        warned += doubts
    notes += [*listed("kept out", kept_out), *listed("check", warned)]
    if not frames:
        raise InputError(f"{source.folder}: no usable recording")
    rows = pl.concat(frames, how="vertical_relaxed")
    return with_history(rows, source.machine).select(*LEADING, "file", "label")


def _describe_files(
    source: Source, files: list[RawFile]
) -> tuple[pl.DataFrame, list[tuple[Path, str]], list[tuple[Path, str]]]:
    """The rows, the files that are kept out with their causes, and those with a warning."""
    rows: list[dict[str, Any]] = []
    kept_out, warned = [], []
    stacks: dict[int, list[tuple[RawFile, Signal]]] = defaultdict(list)

    def describe_stacks() -> None:
        for stack in stacks.values():
            samples = np.array([signal.samples for _, signal in stack], np.float32)
            for (file, signal), features in zip(stack, time_features(samples), strict=True):
                rows.append(
                    {**identity(source.machine, file, signal), "label": signal.label, **features}
                )
        stacks.clear()

    held = 0
    for file, signals in read_each(source, files):
        if isinstance(signals, Unusable):
            kept_out.append((source.folder / file.storable_name, signals.cause))
            continue
        if warning := warning_of(file, signals):
            warned.append((source.folder / file.name, warning))
        for signal in signals:
            stacks[len(signal.samples)].append((file, signal))
            if (held := held + len(signal.samples)) >= STACK_SAMPLES:
                describe_stacks()
                held = 0
    describe_stacks()
    return pl.DataFrame(rows, infer_schema_length=None), kept_out, warned
