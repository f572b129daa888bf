"""The Parquet lake: signals and features of every ingested machine."""

from pdm_core.lake.ingest import Ingested, ingest
from pdm_core.lake.tables import Lake, MachineTables

__all__ = ["Ingested", "Lake", "MachineTables", "ingest"]
