import pytest

from pdm_core.search import run_search
from pdm_core.search.pruning import Pruner
from pdm_core.trials import Dataset, Lab, Outcome, Trial


def test_the_bar_is_the_median_of_the_lowest_losses_so_far():
    pruner = Pruner()
    for losses in ([4.0] * 5, [3.0] * 30 + [0.5], [9.0] * 50 + [1.0] * 50):
        pruner.add(Outcome({}, {"val_loss": losses}))
    pruner.add(Outcome({}, {"loss": [0.0]}))
    assert pruner.bar() == {}
    pruner.add(Outcome({}, {"val_loss": [2.0, 8.0]}))
    assert pruner.bar() == {20: 3.5, 40: 3.0, 60: 1.5, 80: 1.5}


class Level(Trial):
    loss: int

    def cost(self):
        return 1

    def run(self):
        return Outcome({"bar": self.bar.get(20, 0)}, {"val_loss": [self.loss]})


class TwoRounds:
    best = 1

    def __init__(self):
        self.rounds = [[1, 2, 3, 10], [4, 5], []]

    def ask(self):
        return self.rounds.pop(0)

    def tell(self, fitness):
        pass


@pytest.mark.parametrize(("prune", "bar"), [(True, 2.5), (False, 0)])
def test_a_bar_comes_from_earlier_generations_alone(tmp_path, prune, bar):
    data = Dataset.save(tmp_path, {}, {})

    def trials_of(loss):
        return [Level(task="toy", protocol="none", data=data, seed=0, loss=loss)]

    searched = run_search(
        Lab(tmp_path), TwoRounds(), trials_of, lambda own: own[0].metrics["bar"], prune=prune
    )
    assert searched.fitness == {1: 0, 2: 0, 3: 0, 10: 0, 4: bar, 5: bar}
    [whole] = trials_of(4)
    assert whole.model_copy(update={"bar": {20: 2.5}}).key != whole.key
