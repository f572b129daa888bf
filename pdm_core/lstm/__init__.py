"""Stacked LSTMs. Only training and the export to Keras import TensorFlow."""

from pdm_core.lstm.network import Network
from pdm_core.lstm.settings import Lstm
from pdm_core.lstm.trainer import VERSION, Examples, Training, train

__all__ = ["VERSION", "Examples", "Lstm", "Network", "Training", "train"]
