"""Which snapshots show a running machine through a working sensor."""

import polars as pl

STOPPED_SHARE = 0.15


def activity(rows: pl.DataFrame) -> pl.DataFrame:
    """Take one bearing's feature rows; give `snapshot` and `activity` for each snapshot.

    `activity` is `running`, `stopped` or `bad_data`, judged only by what was known at the time.
    """
    level = rows.group_by("snapshot", maintain_order=True).agg(pl.col("std").min())
    usual = pl.col("std").head(50).median()
    return level.select(
        "snapshot",
        activity=pl.when(pl.col("std") == 0)
        .then(pl.lit("bad_data"))
        .when(pl.col("std") < STOPPED_SHARE * usual)
        .then(pl.lit("stopped"))
        .otherwise(pl.lit("running")),
    )
