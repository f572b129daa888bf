import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from pdm_core.search.screening import LUCK, REACH, expected_improvement, most_promising, posterior


def test_the_posterior_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    at, tried, scores = rng.random((7, 3)), rng.random((12, 3)), rng.normal(size=12)
    process = GaussianProcessRegressor(Matern(REACH, nu=2.5), alpha=LUCK, optimizer=None)
    expected = process.fit(tried, scores).predict(at, return_cov=True)
    for ours, theirs in zip(posterior(at, tried, scores), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize(("lead", "spread"), [(0, 1), (-1.5, 0.7), (2, 0.3)])
def test_expected_improvement_is_the_integral(lead, spread):
    expected = stats.norm(lead, spread).expect(lambda x: x, lb=0)
    assert expected_improvement(np.float64(lead), np.float64(spread)) == pytest.approx(expected)


def test_of_two_that_promise_alike_the_cheaper_comes_first_and_a_twin_last():
    offered, tried = np.array([[0.0], [1.0], [1.0]]), np.array([[0.5]])
    assert most_promising(offered, np.array([1.2, 1, 1.1]), tried, np.ones(1), 5) == [1, 0, 2]
