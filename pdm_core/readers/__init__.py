"""Readers turn a folder of raw files into machines and signals."""

from pdm_core.readers.base import UNDATED_START, RawFile, Signal, Source
from pdm_core.readers.discovery import Found, discover

__all__ = ["UNDATED_START", "Found", "RawFile", "Signal", "Source", "discover"]
