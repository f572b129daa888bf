import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from pdm_core.datasets.baseline import running_baseline
from pdm_core.datasets.columns import Columns, coded


@given(st.lists(st.sampled_from(["a", "b", "c", None])))
def test_rows_split_as_polars_partitions_them(keys):
    frame = pl.DataFrame({"key": pl.Series(keys, dtype=pl.String)}).with_row_index()
    parts = [part["index"].tolist() for part in Columns.of(frame).split("key")]
    assert parts == [part["index"].to_list() for part in frame.partition_by("key")]


def test_a_code_of_minus_one_is_null():
    assert coded("x", "ab", np.array([1, -1, 0])).to_list() == ["b", None, "a"]


@given(st.integers(1, 70))
def test_the_running_baseline_is_numpys_median_to_the_bit(count):
    values = np.random.default_rng(count).normal(size=(count, 3))
    values[count // 2, 1], values[0, 2] = np.nan, np.inf
    expected = [np.median(values[: min(row + 1, 50)], axis=0) for row in range(count)]
    np.testing.assert_array_equal(running_baseline(values), expected)
