"""Stopping weak trials early, by the median rule.

The bar comes from earlier generations only, never from trials that happen to finish first, so a
search gives the same result on any number of workers.
"""

from statistics import median

from pdm_core.trials import Outcome

CHECKPOINTS = (20, 40, 60, 80)  # epochs
MIN_TRIALS = 4


class Pruner:
    def __init__(self) -> None:
        self._lowest: dict[int, list[float]] = {epochs: [] for epochs in CHECKPOINTS}

    def add(self, outcome: Outcome) -> None:
        """A stopped trial counts with its lowest loss, or the bar would keep getting harder."""
        if losses := outcome.curves.get("val_loss"):
            for epochs, lowest in self._lowest.items():
                lowest.append(min(losses[:epochs]))

    def bar(self) -> dict[int, float]:
        """The validation loss that half of the trials had reached by each checkpoint."""
        return {e: median(own) for e, own in self._lowest.items() if len(own) >= MIN_TRIALS}
