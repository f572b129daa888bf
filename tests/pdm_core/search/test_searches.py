import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdm_core.search import Frugal, Gene, Genetic, GeneticSettings
from pdm_core.search.subsets import Elimination, EverySubset, drop_correlated

GENES = Gene("steps", 2, 10), Gene("layers", 1, 5), Gene("units", 10, 150)


def hill(genome):
    return 1 / (1 + np.sum(((np.array(genome) - [8, 3, 115]) / [2, 1, 35]) ** 2))


def drive(search, fitness_of):
    rounds = []
    while asked := search.ask():
        rounds.append(asked)
        search.tell({candidate: fitness_of(candidate) for candidate in asked})
    return rounds


@given(st.integers(0, 10_000), st.integers(2, 21), st.booleans())
def test_the_ga_keeps_its_best_stays_in_bounds_and_never_repeats(seed, population, relative):
    def patchy(genome):
        return -math.inf if genome[2] % 5 == 0 else hill(genome)

    settings = GeneticSettings(
        population=population, mutation_probability=0.2, relative_fitness=relative
    )
    search = Genetic(GENES, settings, np.random.default_rng(seed))
    asked = [genome for round_ in drive(search, patchy) for genome in round_]
    assert len(asked) == len(set(asked))
    assert all(g.low <= v <= g.high for genome in asked for g, v in zip(GENES, genome, strict=True))
    assert patchy(search.best) == max(map(patchy, asked))
    assert search.best in search.population
    assert len(search.population) == population


def test_the_ga_beats_as_many_random_draws():
    leads = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        search = Genetic(GENES, GeneticSettings(), rng)
        count = sum(map(len, drive(search, hill)))
        leads.append(
            hill(search.best) - max(map(hill, rng.integers([2, 1, 10], [11, 6, 151], (count, 3))))
        )
    assert np.mean(leads) > 0.05


def test_the_ga_stops_without_gain_and_prefers_the_cheaper_on_a_tie():
    settings = GeneticSettings(patience=2)
    search = Genetic(GENES, settings, np.random.default_rng(0), start=[(2, 1, 10)], cost=math.prod)
    rounds = drive(search, lambda genome: 0.5)
    assert len(rounds) == 3
    assert rounds[0][0] == search.best == (2, 1, 10)


def frugal_search(seed, genes=GENES, cost=math.prod):
    settings = GeneticSettings(population=4, mutation_probability=0.2, patience=4)
    return Frugal(genes, settings, np.random.default_rng(seed), cost=cost)


def test_the_frugal_ga_beats_random_draws_that_cost_twice_as_much():
    leads = []
    for seed in range(5):
        search = frugal_search(seed)
        asked = [genome for round_ in drive(search, hill) for genome in round_]
        assert len(asked) == len(set(asked))
        drawn = np.random.default_rng(seed).integers([2, 1, 10], [11, 6, 151], (1000, 3))
        affordable = drawn[drawn.prod(axis=1).cumsum() <= 2 * sum(map(math.prod, asked))]
        leads.append(hill(search.best) - max(map(hill, affordable)))
    assert np.mean(leads) > 0.05


def test_the_frugal_ga_starts_cheap_outlives_failures_and_ends_when_all_is_tried():
    assert np.mean([math.prod(genome) for genome in frugal_search(0).ask()]) < 6 * 3 * 80 / 5
    search = frugal_search(0, [Gene("units", 1, 3), Gene("fixed", 2, 2)], cost=lambda genome: 1)
    rounds = drive(search, lambda genome: -math.inf if genome[0] == 3 else genome[0])
    assert sorted(genome for round_ in rounds for genome in round_) == [(1, 2), (2, 2), (3, 2)]
    assert search.best == (2, 2)


def test_a_search_past_the_limit_is_refused():
    GeneticSettings(population=1000, max_generations=100)
    with pytest.raises(ValueError, match="101,000 candidates, over the limit of 100,000"):
        GeneticSettings(population=1000, max_generations=101)


def test_the_filter_keeps_the_feature_that_represents_the_most():
    correlation = np.array(
        [[1, 0.9, 0.1, 0], [0.9, 1, -0.8, 0], [0.1, -0.8, 1, 0.75], [0, 0, 0.75, 1]]
    )
    assert drop_correlated("abcd", correlation, 0.75) == ("b", "d")


def test_every_subset_is_the_papers_fourteen():
    search = EverySubset("abcd", 3)
    (asked,) = drive(search, lambda subset: {"b", "d"} <= set(subset))
    assert len(set(asked)) == 14
    assert search.best == ("b", "d")


def test_elimination_drops_only_what_harms():
    worth = {"a": 1, "b": -2, "c": 3, "d": -1, "e": 2}
    search = Elimination("abcde", max_rounds=9)
    assert len(drive(search, lambda subset: sum(map(worth.get, subset)))) == 3
    assert search.best == ("a", "c", "e")
