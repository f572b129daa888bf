"""The paper, whole: its recipe, comparisons, sweeps and maps of each layer."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from pdm_core.tasks.diagnosis.comparisons import Comparison, ComparisonTrial, MapTrial
from pdm_core.tasks.diagnosis.plans import Planner
from pdm_core.tasks.diagnosis.predictor import DiagnosisPredictor
from pdm_core.tasks.diagnosis.recipes import PAPER_UNITS, PAPER_WINDOW, paper_recipe
from pdm_core.tasks.diagnosis.results import Scoreboard, champion_of
from pdm_core.tasks.diagnosis.trial import TRAINING, LstmTrial, PlannedTrial, Recipe
from pdm_core.tasks.diagnosis.windows import Windows, shortest, thinned
from pdm_core.tasks.scores import Score, summarise
from pdm_core.tasks.studies import run_together
from pdm_core.trials import Dataset, Lab

INPUT_SIZES = (32, 64, 128, 256, 512, 768, 1024)
DEPTHS = (1, 2, 3, 4, 5)
SWEEP_REPEATS = 5
MAPPED_WINDOWS = 1000


@dataclass(frozen=True)
class SweepPoint:
    accuracy: Score
    cpu_seconds: float  # to train and test once; the median, as a worker's first also sets up


@dataclass(frozen=True)
class Reproduced:
    recipe: Recipe
    board: Scoreboard
    curves: list[dict[str, list[float]]]  # of each repeat
    sweeps: dict[str, dict[int, SweepPoint]]
    maps: dict[str, np.ndarray]  # by layer: (windows, 2)
    mapped_classes: np.ndarray
    champion: DiagnosisPredictor


@dataclass(frozen=True)
class Reproduction:
    planner: Planner
    seed: int
    repeats: int
    step_width: int

    def run(self, lab: Lab) -> Reproduced:
        recipe = paper_recipe(self.step_width)
        main = self._lstm_trials("paper", recipe, self.repeats)
        one_layer = paper_recipe(self.step_width, units=PAPER_UNITS[:1])
        trials: dict[str, list[PlannedTrial]] = {
            "paper": [*main],
            "one_layer_lstm": [*self._lstm_trials("one-layer LSTM", one_layer, self.repeats)],
        }
        for model in get_args(Comparison):
            trials[model] = [
                ComparisonTrial(
                    protocol="paper", data=t.data, plan=t.plan, seed=t.seed, name=model, model=model
                )
                for t in main
            ]
        with lab.group("scores") as inner:
            outcomes = run_together(inner, trials)
        board = Scoreboard()
        for model, repeats in outcomes.items():
            board.add_tests(model, repeats)
        board.log(lab)
        champion = champion_of(self.planner, recipe, outcomes["paper"][:1])
        with lab.group("sweeps") as inner:
            sweeps = self._sweep(inner)
        with lab.group("maps") as inner:
            maps, classes = self._map_layers(inner, champion, main[0].plan)
        curves = [outcome.curves for outcome in outcomes["paper"]]
        return Reproduced(recipe, board, curves, sweeps, maps, classes, champion)

    def _lstm_trials(
        self, name: str, recipe: Recipe, repeats: int, with_loads: bool = True
    ) -> list[LstmTrial]:
        return [
            LstmTrial(
                protocol="paper",
                data=self.planner.corpus.data,
                plan=self.planner.paper(recipe.inputs.window, seed, with_loads),
                seed=seed,
                name=name,
                recipe=recipe,
            )
            for seed in range(self.seed, self.seed + repeats)
        ]

    def _sweep(self, lab: Lab) -> dict[str, dict[int, SweepPoint]]:
        room = shortest(self.planner.whole().arrays[TRAINING])
        recipes = {
            ("input size", size): paper_recipe(self.step_width, window=size)
            for size in INPUT_SIZES
            if size % self.step_width == 0 and 2 * size <= room
        }
        for depth in DEPTHS:
            units = (*PAPER_UNITS, *PAPER_UNITS[-1:] * depth)[:depth]
            recipes["layers", depth] = paper_recipe(self.step_width, PAPER_WINDOW, units)
        repeats = min(self.repeats, SWEEP_REPEATS)
        trials = {
            key: self._lstm_trials(f"{key[0]} {key[1]}", recipe, repeats, with_loads=False)
            for key, recipe in recipes.items()
        }
        sweeps: dict[str, dict[int, SweepPoint]] = {}
        for (name, value), outcomes in run_together(lab, trials).items():
            metrics = [outcome.metrics for outcome in outcomes]
            (accuracy,) = summarise("diagnosis", "paper", "paper", metrics, ["paper/accuracy"])
            seconds = float(np.median([each["cpu_seconds"] for each in metrics]))
            sweeps.setdefault(name, {})[value] = SweepPoint(accuracy, seconds)
        return sweeps

    def _map_layers(
        self, lab: Lab, champion: DiagnosisPredictor, plan: Dataset
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        rows = thinned(plan.arrays["paper"], MAPPED_WINDOWS // len(champion.labels))
        windows = Windows.read(self.planner.corpus.data, rows)
        outputs = champion.networks[0].layer_outputs(
            champion.inputs.of(windows.samples, windows.rpm)
        )
        layers = {"input": windows.samples}
        layers |= {f"LSTM {depth}": output for depth, output in enumerate(outputs, start=1)}
        trials = [
            MapTrial(
                protocol="paper",
                data=Dataset.save(self.planner.folder, {"points": points}, {}),
                seed=self.seed,
                name=f"t-SNE of {layer}",
            )
            for layer, points in layers.items()
        ]
        maps = [outcome.arrays["map"] for outcome in lab.run(trials)]
        return dict(zip(layers, maps, strict=True)), windows.classes
