"""The paper's features by tsfresh, with only the calculators they need: SOURCE OUTPUT.parquet"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from tsfresh import extract_features
from tsfresh.feature_extraction.feature_calculators import set_property

from benchmarks.peers.recordings import CORES, read, recordings, save


@set_property("fctype", "simple")
def mean_size(x: np.ndarray) -> float:
    return float(np.abs(x).mean())


BUILT_IN = ("root_mean_square", "maximum", "minimum", "kurtosis", "skewness")


def paper_features(found: pd.DataFrame, channel: str, n: int) -> pd.DataFrame:
    rms, highest, lowest, kurtosis, skewness, size = (
        found[f"{channel}__{name}"] for name in (*BUILT_IN, "mean_size")
    )
    features = {
        "channel": channel,
        "rms": rms,
        "peak_to_peak": highest - lowest,
        # tsfresh corrects these two for the sample's size, and the paper does not.
        "kurtosis": (kurtosis * (n - 2) * (n - 3) / (n - 1) - 6) / (n + 1),
        "skewness": skewness * (n - 2) / np.sqrt(n * (n - 1)),
        "crest_factor": highest / rms,
        "waveform_factor": rms / size,
    }
    return pd.DataFrame(features)


def main(source: Path, output: str) -> None:
    paths = recordings(source)
    with ProcessPoolExecutor(CORES) as pool:
        frames = list(pool.map(read, paths, chunksize=32))
    channels, length = frames[0].columns, len(frames[0])
    samples = pd.concat(frames, ignore_index=True)
    del frames
    samples["id"] = np.repeat(np.arange(len(paths)), length)
    found = extract_features(
        samples,
        column_id="id",
        default_fc_parameters=dict.fromkeys([*BUILT_IN, mean_size]),
        n_jobs=CORES,
        disable_progressbar=True,
    )
    names = {"folder": [p.parent.name for p in paths], "file": [p.name for p in paths]}
    tables = [paper_features(found, channel, length).assign(**names) for channel in channels]
    save(pd.concat(tables, ignore_index=True), output)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
