"""One line of the benchmark's table."""

from typing import NamedTuple


class Row(NamedTuple):
    job: str
    case: str
    peer: str
    ours: float
    theirs: float
    unit: str

    def cells(self) -> list[str]:
        """The fields and the ratio. Less is better in every unit, so above 1 we are ahead."""
        numbers = [f"{self.ours:.4g}", f"{self.theirs:.4g}"]
        return [*self[:3], *numbers, self.unit, f"{self.theirs / self.ours:.2f}"]
