"""What both ingest peers share: finding and reading the files, and the waveform entropy."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def recordings(source: Path) -> list[Path]:
    return sorted(source.glob("*/acc_*.csv")) or sorted(source.glob("2004.*"))


def read(path: Path) -> pd.DataFrame:
    """A column for each channel."""
    if path.suffix == ".csv":
        names = ["horizontal", "vertical"]
        return pd.read_csv(
            path, header=None, usecols=[4, 5], names=names, dtype=float, na_filter=False
        )
    return pd.read_csv(
        path, sep="\t", header=None, names=list("1234"), dtype=float, na_filter=False
    )


def save(features: pd.DataFrame, output: str) -> None:
    """Add the waveform entropy to rows that are in time order, and write them."""
    terms = features["waveform_factor"] * np.log(features["waveform_factor"])
    by_channel = terms.groupby([features["folder"], features["channel"]])
    entropy = by_channel.transform(lambda own: own.rolling(20, min_periods=1).mean())
    features.assign(waveform_entropy=entropy).to_parquet(output)
