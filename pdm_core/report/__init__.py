"""One self-contained report. Each flow writes its own section and keeps the others."""

from pdm_core.report.page import Section, publish

__all__ = ["Section", "publish"]
