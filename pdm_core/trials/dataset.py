"""Training data on disk or S3, so that a trial travels to its worker as a path."""

import functools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field

from pdm_core.machine import Frozen
from pdm_core.storage import Location, digest, read_arrays, write_arrays


class Dataset(Frozen):
    """Named arrays and JSON-like facts about them, identified by their content."""

    fingerprint: str
    path: Location = Field(exclude=True)  # not part of a trial's key: a workspace can move

    @classmethod
    def save(
        cls, folder: Location, arrays: Mapping[str, np.ndarray], facts: Mapping[str, Any]
    ) -> Self:
        contents = {name: digest(a.shape, a.dtype.str, a.tobytes()) for name, a in arrays.items()}
        fingerprint = digest(contents, facts)
        path = folder / f"{fingerprint}.npz"
        if not path.exists():
            write_arrays(path, arrays, facts)
        return cls(fingerprint=fingerprint, path=path)

    @property
    def arrays(self) -> Mapping[str, np.ndarray]:
        return _load(self.path)[0]

    @property
    def facts(self) -> Mapping[str, Any]:
        return _load(self.path)[1]


@functools.lru_cache(maxsize=3)
def _load(path: Location) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    arrays, facts = read_arrays(path)
    for array in arrays.values():
        array.flags.writeable = False  # every later trial of this worker shares them
    return arrays, facts
