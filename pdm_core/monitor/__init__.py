"""Which bearing is going bad, since when and in which part, with no labels and no model."""

from pdm_core.monitor.history import HISTORY_COLUMNS, assess

__all__ = ["HISTORY_COLUMNS", "assess"]
