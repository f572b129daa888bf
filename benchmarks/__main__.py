"""Time our work beside its peers, in turns on one Dask worker, and print the medians as CSV."""

import argparse
import csv
import sys
import tempfile
from pathlib import Path

from benchmarks.row import Row


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one run of each, not three")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write the table here")
    options = parser.parse_args()
    from distributed import Client

    from benchmarks import train
    from flows.runtime.cluster import local_cluster

    repeats = 1 if options.quick else 3
    # Memory comes first, before Keras has grown the heap.
    jobs = [(train.memory,), *((train.speed, shape, repeats) for shape in train.SHAPES)]
    table = [[*Row._fields, "ratio"]]
    screen = csv.writer(sys.stdout, lineterminator="\n")
    screen.writerow(table[0])
    with (
        tempfile.TemporaryDirectory() as scratch,
        local_cluster(1, Path(scratch)) as address,
        Client(address) as client,
    ):
        for job in jobs:
            table.append(client.submit(*job).result().cells())
            screen.writerow(table[-1])
            sys.stdout.flush()
    if options.csv:
        with options.csv.open("w", newline="") as file:
            csv.writer(file).writerows(table)


if __name__ == "__main__":
    main()
