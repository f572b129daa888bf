"""The paper's features by pandas and SciPy in a process pool: SOURCE OUTPUT.parquet"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.peers.recordings import CORES, read, recordings, save


def describe(path: Path) -> list[dict[str, object]]:
    frame = read(path)
    x = np.ascontiguousarray(frame.to_numpy().T)
    rms, highest = np.sqrt(np.mean(x * x, axis=1)), x.max(axis=1)
    features = {
        "channel": frame.columns,
        "rms": rms,
        "peak_to_peak": highest - x.min(axis=1),
        "kurtosis": stats.kurtosis(x, axis=1),
        "skewness": stats.skew(x, axis=1),
        "crest_factor": highest / rms,
        "waveform_factor": rms / np.abs(x).mean(axis=1),
    }
    return [
        dict(zip(features, values, strict=True), folder=path.parent.name, file=path.name)
        for values in zip(*features.values(), strict=True)
    ]


if __name__ == "__main__":
    with ProcessPoolExecutor(CORES) as pool:
        described = pool.map(describe, recordings(Path(sys.argv[1])), chunksize=32)
        save(pd.DataFrame([row for rows in described for row in rows]), sys.argv[2])
