"""Trials: one training of a recipe with one seed, and the lab that runs, caches and tracks them."""

from pdm_core.trials.dataset import Dataset
from pdm_core.trials.lab import Lab, Tracker
from pdm_core.trials.trial import Outcome, Trial

__all__ = ["Dataset", "Lab", "Outcome", "Tracker", "Trial"]
