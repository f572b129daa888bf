"""Ask/tell searches, and the one loop that drives them."""

from pdm_core.search.frugal import Frugal
from pdm_core.search.genetic import Gene, Genetic, GeneticSettings, Genome
from pdm_core.search.loop import Round, Search, Searched, run_search

__all__ = [
    "Frugal",
    "Gene",
    "Genetic",
    "GeneticSettings",
    "Genome",
    "Round",
    "Search",
    "Searched",
    "run_search",
]
