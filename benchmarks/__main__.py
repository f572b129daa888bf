"""Time our work beside its peers, in turns, on the same core, and print the medians as CSV."""

import argparse
import csv
import sys
from itertools import chain
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.row import Row


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one run of each, not three")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write the table here")
    options = parser.parse_args()
    from benchmarks import train

    table = [[*Row._fields, "ratio"]]
    screen = csv.writer(sys.stdout, lineterminator="\n")
    screen.writerow(table[0])
    with threadpool_limits(1):
        # Memory comes first, before Keras has grown the heap.
        for row in chain(train.memory(), train.speed(1 if options.quick else 3)):
            table.append(row.cells())
            screen.writerow(table[-1])
            sys.stdout.flush()
    if options.csv:
        with options.csv.open("w", newline="") as file:
            csv.writer(file).writerows(table)


if __name__ == "__main__":
    main()
