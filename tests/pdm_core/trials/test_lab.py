import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdm_core.search import run_search
from pdm_core.search.subsets import EverySubset
from pdm_core.trials import Dataset, Lab
from pdm_core.trials.lab import JOB_SECONDS, pack
from tests.toy import ran, toy


def test_no_trial_runs_twice_even_in_another_lab(tmp_path):
    first = Lab(tmp_path).run([toy(tmp_path, 1), toy(tmp_path, 2), toy(tmp_path, 1, name="again")])
    second = Lab(tmp_path).run([toy(tmp_path, 2), toy(tmp_path, 3)])
    assert ran(tmp_path) == [1, 2, 3]
    assert [outcome.metrics["score"] for outcome in first + second] == [0.1, 0.2, 0.1, 0.2, 0.3]
    assert second[0] == first[1]


def test_the_key_follows_data_recipe_and_seed_but_not_the_folder(tmp_path):
    trial = toy(tmp_path, 1)
    assert toy(tmp_path / "moved", 1).key == trial.key
    other_data = Dataset.save(tmp_path, {"x": np.arange(1, 4)}, {})
    for change in ({"seed": 1}, {"value": 2}, {"data": other_data}):
        assert trial.model_copy(update=change).key != trial.key


def test_a_failed_trial_costs_its_candidate_but_never_hides_in_a_score(tmp_path):
    def trials_of(subset):
        return [toy(tmp_path, int(subset[0]), fate="raise" if subset == ("9",) else "succeed")]

    lab = Lab(tmp_path)
    searched = run_search(lab, EverySubset("193", 1), trials_of, lambda o: o[0].metrics["score"])
    assert searched.best == ("3",)
    assert searched.fitness == {("1",): 0.1, ("9",): -np.inf, ("3",): 0.3}
    with pytest.raises(RuntimeError, match="9 is unlucky"):
        lab.run(trials_of(("9",)))
    with pytest.raises(RuntimeError, match=r"every candidate failed.*9 is unlucky"):
        run_search(lab, EverySubset("9", 1), trials_of, lambda o: 0)
    assert ran(tmp_path) == [1, 3, 9]


@given(st.lists(st.floats(0.01, 30), max_size=40), st.integers(1, 8))
def test_jobs_hold_every_trial_once_longest_first(tmp_path_factory, costs, workers):
    first = toy(tmp_path_factory.getbasetemp(), 0)
    jobs = pack([first.model_copy(update={"seconds": cost}) for cost in costs], workers)
    assert [trial.seconds for job in jobs for trial in job] == sorted(costs, reverse=True)
    assert all(len(job) == 1 or sum(t.seconds for t in job) <= 2 * JOB_SECONDS for job in jobs)


def test_a_large_cluster_gets_one_job_a_worker_from_short_trials(tmp_path):
    trial = toy(tmp_path, 0).model_copy(update={"seconds": 0.5})
    assert [len(job) for job in pack([trial] * 400, 100)] == [4] * 100


def test_a_store_that_is_down_stops_the_run_instead_of_costing_a_candidate(tmp_path):
    with pytest.raises(ConnectionError, match="the store is down"):
        Lab(tmp_path).attempt([toy(tmp_path, 1), toy(tmp_path, 2, fate="disconnect")])
