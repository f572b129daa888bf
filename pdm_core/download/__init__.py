"""Fetch the public data sets from their publishers."""

from pdm_core.download.catalog import Name, Publication, publication
from pdm_core.download.fetch import fetch

__all__ = ["Name", "Publication", "fetch", "publication"]
