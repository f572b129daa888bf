"""Simulated bearings, for the demonstration and for tests where the truth must be known."""

from pdm_core.simulate.files import write_labelled, write_life
from pdm_core.simulate.vibration import Rig, impacts, recording, severity_at

__all__ = ["Rig", "impacts", "recording", "severity_at", "write_labelled", "write_life"]
