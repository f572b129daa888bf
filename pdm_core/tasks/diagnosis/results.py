"""What every profile's study starts from, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pdm_core.lstm import Network
from pdm_core.search import Genome
from pdm_core.tasks.diagnosis.corpus import recording_marks, recording_names
from pdm_core.tasks.diagnosis.plans import Planner
from pdm_core.tasks.diagnosis.predictor import DiagnosisPredictor
from pdm_core.tasks.diagnosis.trial import Recipe
from pdm_core.tasks.scores import Score, class_metrics, summarise
from pdm_core.trials import Lab, Outcome

UNSEEN = "unseen_bearing"


@dataclass
class Scoreboard:
    scores: list[Score] = field(default_factory=list)
    confusions: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)  # of all repeats

    def add(self, protocol: str, model: str, repeats: Sequence[np.ndarray]) -> None:
        """Score one model under one protocol, from each repeat's confusion matrix."""
        measure = unseen_metrics if protocol == UNSEEN else class_metrics
        metrics = [measure(counts) for counts in repeats]
        self.scores += summarise("diagnosis", protocol, model, metrics, metrics[0])
        self.confusions[protocol, model] = np.sum(repeats, axis=0)

    def add_tests(self, model: str, repeats: Sequence[Outcome]) -> None:
        """Score each test that these outcomes hold, as the protocol of its name."""
        for protocol in [name for name in repeats[0].arrays if name != "weights"]:
            self.add(protocol, model, [outcome.arrays[protocol] for outcome in repeats])

    def log(self, lab: Lab) -> None:
        lab.tracker.log_metrics({"/".join(score[1:4]): score.value for score in self.scores})


def unseen_metrics(counts: np.ndarray) -> dict[str, float]:
    """Also the F1 on faulty bearings alone. Class 0 is normal: to answer that is a miss."""
    faulty = counts[1:]
    f1 = 2 * np.diag(counts)[1:] / np.maximum(1, faulty.sum(axis=1) + faulty.sum(axis=0)[1:])
    return class_metrics(counts) | {"faults_macro_f1": float(f1.mean())}


def champion_of(
    planner: Planner, recipe: Recipe, outcomes: Sequence[Outcome], genome: Genome = ()
) -> DiagnosisPredictor:
    corpus, own = planner.corpus, planner.own
    faults = dict(own.select("label", fault="fault" if corpus.is_cwru else "label").rows())
    speeds = own["rpm"].drop_nulls().to_numpy()
    return DiagnosisPredictor(
        kind=corpus.kind,
        machines=corpus.machines,
        rpm_range=(speeds.min(), speeds.max()) if len(speeds) else None,
        networks=tuple(network_of(recipe, len(planner.classes), each) for each in outcomes),
        genome=genome,
        seen=tuple(recording_names(own)),
        marks=recording_marks(own),
        bearing=corpus.chosen_bearing,
        other_labels=tuple(sorted(set(corpus.table["label"]) - set(planner.classes))),
        sample_rate_hz=corpus.sample_rate_hz,
        inputs=recipe.inputs,
        labels=planner.classes,
        faults=tuple(faults[label] for label in planner.classes),
    )


def network_of(recipe: Recipe, classes: int, outcome: Outcome) -> Network:
    inputs = recipe.inputs.shape[1]
    return Network.from_flat(recipe.lstm, inputs, classes, outcome.arrays["weights"])
