"""Predictive maintenance of bearings, as a plain library."""

from pdm_core.errors import InputError
from pdm_core.workspace import Workspace

__all__ = ["InputError", "Workspace"]
