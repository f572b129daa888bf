"""A trained model with its own preprocessing, and what it was trained on."""

from __future__ import annotations

import importlib
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from pdm_core.errors import InputError
from pdm_core.lstm import Lstm, Network
from pdm_core.machine import Frozen
from pdm_core.storage import digest, read_arrays, write_arrays

if TYPE_CHECKING:
    import pandas as pd

Task = Literal["onset", "stage", "diagnosis", "life"]
# Saved models name only their task, so these classes are free to move.
CLASSES: dict[Task, str] = {
    "onset": "pdm_core.tasks.health.predictor:HealthPredictor",
    "stage": "pdm_core.tasks.health.predictor:HealthPredictor",
    "diagnosis": "pdm_core.tasks.diagnosis.predictor:DiagnosisPredictor",
    "life": "pdm_core.tasks.life.predictor:LifePredictor",
}
SPEED_MARGIN = 0.1


class Predictor(Frozen):
    """A task subclasses this with the fields that its preprocessing needs, as plain JSON."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    task: Task
    kind: str  # see `Machine.kind`
    machines: tuple[str, ...]
    rpm_range: tuple[float, float] | None
    networks: tuple[Network, ...] = Field(exclude=True, repr=False)
    genome: tuple[int, ...] = ()  # where a later search starts; none for a paper's recipe
    # The lives or recordings that it was trained, selected, calibrated or promoted on.
    seen: tuple[str, ...] = Field((), repr=False)
    # For each of those, what tells it apart when it has another name. Earlier models have none.
    marks: dict[str, str] = Field({}, repr=False)

    @abstractmethod
    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A row of answers for each row of `frame`."""

    def knows_speed(self, rpm: np.ndarray) -> np.ndarray:
        """Whether each speed (NaN if unknown) is near those trained on."""
        if self.rpm_range is None:
            return np.isnan(rpm)
        low, high = self.rpm_range
        return (rpm >= low * (1 - SPEED_MARGIN)) & (rpm <= high * (1 + SPEED_MARGIN))

    @property
    def key(self) -> str:
        facts = self.model_dump(mode="json", exclude={"marks"})
        return digest(facts, *(n.flat().tobytes() for n in self.networks))

    def save(self, path: Path) -> None:
        arrays = {
            f"{number}.{index}": weight
            for number, network in enumerate(self.networks)
            for index, weight in enumerate(network.weights)
        }
        networks = [network.settings.model_dump(mode="json") for network in self.networks]
        write_arrays(path, arrays, self.model_dump(mode="json") | {"networks": networks})


def as_table(request: Any) -> pd.DataFrame:
    """A pandas or Polars frame, or columns by name as MLflow hands over a request's "inputs"."""
    import pandas as pd

    if isinstance(request, pd.DataFrame):
        return request
    if hasattr(request, "to_pandas"):
        return request.to_pandas()
    if not isinstance(request, Mapping):
        raise InputError(f"expected a table with named columns, not a {type(request).__name__}")
    columns = {name: c.tolist() if isinstance(c, np.ndarray) else c for name, c in request.items()}
    try:
        return pd.DataFrame(columns)
    except ValueError as error:
        raise InputError(f"the columns do not make a table: {error}") from None


def load_predictor(path: Path) -> Predictor:
    arrays, facts = read_arrays(path)
    networks = []
    for number, described in enumerate(facts["networks"]):
        settings = Lstm.model_validate(described)
        weights = [arrays[f"{number}.{index}"] for index in range(2 * len(settings.units) + 2)]
        networks.append(Network(settings, weights))
    module, name = CLASSES[facts["task"]].split(":")
    return getattr(importlib.import_module(module), name)(**facts | {"networks": networks})
