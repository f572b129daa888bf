import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdm_core.search.crossover import blend
from pdm_core.search.mutation import mptm, mutate
from pdm_core.search.roulette import spin

LOW, HIGH = np.array([2, 1, 10]), np.array([10, 5, 150])


@pytest.mark.parametrize(
    ("alpha", "children"),
    [
        # 0.25 * 4 + 0.75 * 8 = 7; 3.5 and 2.5 round up; 0.25 * 30 + 0.75 * 115 = 93.75
        ([0.25] * 3, [[7, 4, 94], [5, 3, 51]]),
        ([1.0] * 3, [[4, 2, 30], [8, 4, 115]]),
        # 1.5 * 30 - 0.5 * 115 = -12.5 and 157.5 are clipped
        ([1.5] * 3, [[2, 1, 10], [10, 5, 150]]),
        ([-0.25, 0.5, 0.9], [[9, 3, 39], [3, 3, 107]]),
    ],
)
def test_crossover_by_hand(alpha, children):
    parents = np.array([4, 2, 30]), np.array([8, 4, 115])
    assert blend(*parents, np.array(alpha), LOW, HIGH).tolist() == children


@pytest.mark.parametrize(
    ("gene", "draw", "exponent", "expected"),
    [
        (80, 0.25, 4, 76),  # t = 0.5 - 0.5 * 0.5**4 = 0.46875, and 10 + 140 t = 75.6
        (80, 0.9, 4, 109),  # t = 0.5 + 0.5 * 0.8**4 = 0.7048, giving 108.7
        (80, 0.5, 4, 80),
        (80, 0.0, 4, 10),
        (10, 0.5, 2, 45),  # t = 0.5**2
        (150, 0.3, 1, 52),  # with b = 1, t is the draw
    ],
)
def test_mptm_by_hand(gene, draw, exponent, expected):
    assert mptm(gene, 10, 150, draw, exponent) == expected


@given(st.integers(10, 150), st.floats(0, 1, exclude_max=True), st.floats(1, 10))
def test_mptm_lands_between_the_gene_and_the_draw(gene, draw, exponent):
    low, high = sorted([gene, 10 + 140 * draw])
    assert low - 0.5 <= mptm(gene, 10, 150, draw, exponent) <= high + 0.5


def test_genes_mutate_at_the_given_rate():
    genome = np.full(20_000, 500_000)
    mutant = mutate(genome, genome * 0, genome * 2, 0.01, 1, np.random.default_rng(0))
    assert np.mean(mutant != genome) == pytest.approx(0.01, abs=0.002)


def test_roulette_by_hand():
    draws = np.array([0, 0.09, 0.11, 0.39, 0.41, 0.99])
    assert spin(np.array([1.0, 3, 0, 6]), draws).tolist() == [0, 0, 1, 1, 3, 3]
    assert spin(np.zeros(2), draws).tolist() == [0, 0, 0, 0, 0, 1]
