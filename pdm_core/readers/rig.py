"""What the IMS and FEMTO rigs share: every file is a grid of numbers of one known shape."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import ClassVar

from pdm_core.errors import BadFile
from pdm_core.readers.base import RawFile, Signal
from pdm_core.readers.plain import read_grids
from pdm_core.readers.plant import PlantSource
from pdm_core.readers.table import Column, Table


class RigSource(PlantSource):
    rows: ClassVar[int]

    @property
    @abstractmethod
    def names(self) -> list[tuple[str, ...]]:
        """The names of each column, which the files themselves lack."""

    @abstractmethod
    def table(self, file: RawFile) -> Table:
        """One file, however it was saved."""

    def read(self, file: RawFile) -> list[Signal]:
        signals = self.signals(self.table(file), file)
        for signal in signals:
            if (rows := len(signal.samples)) != self.rows:
                cause = "truncated" if rows < self.rows else "too long"
                raise BadFile(f"{cause}: {rows} rows instead of {self.rows}")
        return signals

    def read_ahead(self, files: Sequence[RawFile]) -> Iterator[list[Signal] | None]:
        if self.config.decimal == ",":
            yield from super().read_ahead(files)
            return
        names = self.names
        grids = read_grids([self.folder / file.name for file in files], self.rows, len(names))
        for file, grid in zip(files, grids, strict=True):
            signals = None
            if grid:
                with suppress(BadFile):
                    signals = self.signals(Table(list(map(Column, grid, names))), file)
            yield signals
