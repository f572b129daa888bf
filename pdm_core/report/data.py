"""The report's account of what was ingested."""

import polars as pl

from pdm_core.lake import Ingested
from pdm_core.report.page import Section

SHOWN_PROBLEMS = 200


def data_section(ingests: list[Ingested]) -> Section:
    machines = [tables for ingested in ingests for tables in ingested.machines]
    simulated = all(tables.machine.simulated for tables in machines)
    section = Section(name="data", title="Data", simulated=simulated)
    rows = []
    for tables in machines:
        records = tables.manifest.files.values()
        kept_out = sum(record.part is None for record in records)
        times = pl.col("time").dt.to_string("%Y-%m-%d %H:%M")
        span = tables.features.select(first=times.min(), last=times.max()).row(0)
        name = tables.machine.name + " (simulated)" * tables.machine.simulated
        rows.append([name, len(tables.machine.bearings), len(records) - kept_out, kept_out, *span])
    section.table(["machine", "bearings", "files", "kept out", "first", "last"], rows)
    problems = [line for ingested in ingests for line in ingested.summary()[1:]]
    if problems:
        shown = problems[:SHOWN_PROBLEMS]
        section.table(["problem"], ([line] for line in shown), f"{len(shown)} of {len(problems)}")
    return section
