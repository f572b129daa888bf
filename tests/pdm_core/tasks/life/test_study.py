from dataclasses import replace

import numpy as np
import pytest

from pdm_core import InputError
from pdm_core.datasets.lives import finished_lives
from pdm_core.report.life import life_section
from pdm_core.tasks.life.baselines import BaselineTrial
from pdm_core.tasks.life.data import life_dataset
from pdm_core.tasks.life.quantiles import interval_metrics
from pdm_core.tasks.life.study import QUICK, study_life, trainable, tune
from pdm_core.tasks.life.trial import LifeTrial
from pdm_core.trials import Dataset, Lab


def values(study):
    return {(score.model, score.metric): score.value for score in study.scores}


def test_daily_readings_beat_the_baselines_that_ignore_vibration(study):
    scores = values(study)
    assert {(s.task, s.protocol) for s in study.scores} == {("life", "unseen_bearing")}
    assert scores["champion", "pinball"] < 0.75 * scores["constant", "pinball"]
    assert scores["champion", "pinball"] < 0.75 * scores["weibull", "pinball"]
    assert 0.65 < scores["champion", "coverage"] < 0.95
    assert [fold.left_out for fold in study.folds] == [(0,), (1,), (2,), (3,), (4,)]


def test_repeats_train_afresh_where_chance_plays_a_part(study, workspace):
    budget = QUICK.model_copy(update={"repeats": 2})
    again = study_life(Lab(workspace.trials), study.lives, study.data, budget, 0)
    repeats = {s.model: (s.repeats, bool(s.std)) for s in again.scores if s.metric == "pinball"}
    assert repeats["champion"] == repeats["forest"] == (2, True)
    assert repeats["constant"] == repeats["weibull"] == (1, False)
    assert again.predictor.key == study.predictor.key


def test_femto_meets_its_target(femto, tmp_path):
    [lives] = finished_lives(femto).values()
    data = life_dataset(lives, tmp_path)
    scores = values(study_life(Lab(tmp_path), lives, data, QUICK, 0))
    best = min(scores[name, "pinball"] for name in ("constant", "weibull", "forest"))
    assert scores["champion", "pinball"] < 0.9 * best
    assert 0.7 < scores["champion", "coverage"] < 0.9

    # The manual's caveat: given only the broadband inputs, the forest does about as well.
    arrays = dict(data.arrays, sequences=data.arrays["sequences"][..., [0, 1, 2, -1]])
    narrow = Dataset.save(tmp_path, arrays, data.facts)
    trials = [
        BaselineTrial(data=narrow, baseline="forest", left_out=(n,), seed=1) for n in range(6)
    ]
    predicted = np.concatenate([trial.run().arrays["predicted"] for trial in trials])
    forest = interval_metrics(arrays["log_left"], predicted, arrays["life"])
    assert forest["pinball"] == pytest.approx(0.26, abs=0.01)


def spoiled(data, folder, names):
    """The same data, with nonsense for the first life."""
    arrays = {name: array.copy() for name, array in data.arrays.items()}
    for name in names:
        arrays[name][arrays["life"] == 0] += 5
    return Dataset.save(folder, arrays, data.facts)


def test_the_left_out_life_decides_nothing(study, tmp_path):
    other, fold = spoiled(study.data, tmp_path, ["sequences", "log_left"]), study.folds[0]
    assert tune(Lab(tmp_path), other, (0,), QUICK, 0) == fold
    first, second = (
        LifeTrial(data=data, recipe=fold.recipe, left_out=(0,), folds=3, seed=1).run()
        for data in (study.data, other)
    )
    assert first.facts == second.facts  # the scaling and the calibration
    np.testing.assert_array_equal(first.arrays["weights"], second.arrays["weights"])


@pytest.mark.parametrize("name", ["constant", "weibull", "forest"])
def test_baselines_do_not_read_the_truth(study, tmp_path, name):
    other = spoiled(study.data, tmp_path, ["log_left"])
    outcome = BaselineTrial(data=other, baseline=name, left_out=(0,), seed=1).run()
    own = study.predictions[name][0][study.data.arrays["life"] == 0]
    np.testing.assert_array_equal(outcome.arrays["predicted"], own)


def test_too_few_failures_are_named(lives):
    with pytest.raises(InputError, match=r'at least 3 .* "failed" event'):
        trainable({})
    twin, brief = replace(lives[0], bearing="2"), replace(lives[2], rows=lives[2].rows.tail(4))
    with pytest.raises(InputError, match=r"pump-2 bearing 1 has fewer than 5 .* 2 of 3 failures"):
        trainable({"pumps": [lives[0], twin, lives[1], brief]})


def test_a_kind_with_too_few_does_not_stop_the_others(lives):
    kinds, reasons = trainable({"pumps": lives, "fans": lives[:1], "mills": lives[:3]})
    assert [len(each) for each in kinds] == [3, 5]
    assert reasons == ["kind fans has 1 of 3 failures (pump-0 bearing 1)"]


def test_the_report_counts_in_days_and_keeps_names_as_text(study):
    named = replace(study, lives=[replace(study.lives[0], machine=r"<b>$\x$"), *study.lives[1:]])
    section = life_section([named])
    page = "".join(section.blocks)
    assert section.simulated and section.scores == study.scores
    assert "length (days)" in page and "29.0" in page and page.count("<img") == 2
    assert "&lt;b&gt;" in page and "<b>" not in page
