"""A trial that costs nothing, for testing what runs trials."""

import os
from pathlib import Path

import numpy as np

from pdm_core.trials import Dataset, Outcome, Trial


class Toy(Trial):
    value: int
    seconds: float = 0.1
    fate: str = "succeed"

    def cost(self):
        return self.seconds

    def run(self):
        with (self.data.path.parent / "ran").open("a") as log:
            print(self.value, file=log)
        if self.fate == "raise":
            raise ValueError(f"{self.value} is unlucky")
        if self.fate == "disconnect":
            raise ConnectionError("the store is down")
        if self.fate == "kill":
            os._exit(1)
        return Outcome({"score": self.value / 10}, {"loss": [3.0, 2.0, 1.0]})


def toy(folder: Path, value: int, **fields) -> Toy:
    data = Dataset.save(folder, {"x": np.arange(3)}, {})
    return Toy(task="toy", protocol="none", data=data, seed=0, value=value, **fields)


def ran(folder: Path) -> list[int]:
    return sorted(map(int, (folder / "ran").read_text().split()))
