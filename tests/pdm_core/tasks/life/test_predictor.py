import json
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from pdm_core import InputError
from pdm_core.datasets.lives import LIFE_COLUMNS
from pdm_core.tasks.life.recipe import TRUSTING, Recipe
from pdm_core.tasks.life.trial import LifeTrial, trained
from pdm_core.tasks.predictor import load_predictor


@pytest.fixture(scope="module")
def predictor(study):
    """A model that reads every input."""
    trial = LifeTrial(data=study.data, recipe=Recipe.of(TRUSTING, 15), left_out=(), folds=3, seed=0)
    model, networks = trained(trial.run())
    return study.predictor.model_copy(update={"model": model, "networks": networks})


@pytest.fixture(scope="module")
def pump(workspace):
    return workspace.features().filter(machine="pump-3")


def test_answers_are_ordered_hours_that_fall_with_damage(predictor, pump):
    low, median, high = predictor.answers(pump).to_numpy().T
    assert (low > 0).all() and (low <= median).all() and (median <= high).all()
    assert 25 * 24 < median[3] < 60 * 24
    assert median[-1] < 3 * 24


@given(count=st.integers(0, 44))
def test_later_snapshots_change_nothing(predictor, pump, count):
    whole = predictor.answers(pump).head(count)
    assert_frame_equal(predictor.answers(pump.head(count)), whole, rel_tol=1e-4)


def test_rows_may_come_in_any_order_and_among_other_bearings(predictor, workspace, pump):
    fleet = workspace.features().sample(fraction=1, shuffle=True, seed=0)
    own = fleet.hstack(predictor.answers(fleet)).filter(machine="pump-3").sort("snapshot")
    assert_frame_equal(own.select(LIFE_COLUMNS), predictor.answers(pump))


def test_a_new_bearing_starts_afresh(predictor, pump):
    later = pump.with_columns(
        pl.col("snapshot") + 44, pl.col("life") + 1, pl.col("time") + timedelta(days=50)
    )
    assert_frame_equal(predictor.answers(pl.concat([pump, later]))[44:], predictor.answers(pump))


@pytest.mark.parametrize(("column", "value"), [("std", 0.0), ("rpm", 3000.0)])
def test_no_answer_for_a_dead_sensor_or_an_unfamiliar_speed(predictor, pump, column, value):
    changed = pl.when(pl.col("snapshot") == 9).then(value).otherwise(column).alias(column)
    answers = predictor.answers(pump.with_columns(changed))
    assert answers["life_median_h"].is_null().arg_true().to_list() == [9]


def test_no_answer_without_times(predictor, pump):
    answers = predictor.answers(pump.with_columns(time=pl.lit(None, pl.Datetime)))
    assert answers.null_count().row(0) == (44, 44, 44)


def test_no_answer_far_beyond_the_longest_life(predictor, pump):
    start = pl.col("time").first()
    slow = pump.head(20).with_columns(time=start + (pl.col("time") - start) * 10)
    known = predictor.answers(slow)["life_median_h"].is_not_null()
    assert known.arg_true().to_list() == [0, 1, 2, 3, 4, 5]  # to day 50; the longest life had 51


def test_bad_frames_are_explained(predictor, pump):
    with pytest.raises(InputError, match=r"lacks the columns .*band_3"):
        predictor.answers(pump.drop("band_3"))
    with pytest.raises(InputError, match="pump-3 bearing 1: rows are missing before snapshot 34"):
        predictor.predict(pump.tail(10))
    gappy = pump.remove(snapshot=20)
    with pytest.raises(InputError, match="missing before snapshot 21"):
        predictor.predict(gappy.to_dict(as_series=False))
    assert predictor.answers(gappy)["life_median_h"].is_not_null().arg_true().to_list() == [
        *range(20)
    ]
    with pytest.raises(InputError, match="time holds numbers"):
        predictor.predict(pump.with_columns(pl.col("time").dt.epoch()))


def test_a_saved_model_answers_a_frame_that_came_through_json(predictor, pump, tmp_path):
    predictor.save(tmp_path / "model.npz")
    text = pump.to_pandas().to_json(orient="records", date_format="iso", double_precision=15)
    frame = pd.DataFrame(json.loads(text), range(100, 144))
    answers = load_predictor(tmp_path / "model.npz").predict(frame)
    assert answers.index.equals(frame.index)
    np.testing.assert_allclose(answers, predictor.answers(pump), rtol=1e-4)
