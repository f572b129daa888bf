"""The report's section on fault diagnosis."""

from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from markupsafe import Markup

from pdm_core.report import charts
from pdm_core.report.page import Section
from pdm_core.tasks.diagnosis.lines import FAULTS
from pdm_core.tasks.diagnosis.paper import Reproduced, SweepPoint
from pdm_core.tasks.diagnosis.plans import PAPER_CONDITIONS, SIZES_IN, Planner
from pdm_core.tasks.diagnosis.recipes import PUBLISHED_ACCURACY, describe
from pdm_core.tasks.diagnosis.results import UNSEEN, Scoreboard
from pdm_core.tasks.diagnosis.study import Studied

PROTOCOLS = {
    "paper": "windows of 256 samples, halved at random. Test windows overlap training windows, "
    "so these scores flatter every model.",
    "blocked": "the last 30% of each record is the test, and no sample is on both sides.",
    "noise_0db": "the test of “blocked”, with white noise of each window's own power added.",
    "load_2hp": "trained and tuned at 1 hp, tested on the same bearings at 2 hp.",
    "load_3hp": "the same, tested at 3 hp.",
    UNSEEN: "each fault size is held out in turn, at all loads, and the answers are pooled. "
    "“champion” is here a recipe of its own, on fault lines. It is not the registered model, and "
    "was designed with these records in view, so expect less on other rigs. There is only one "
    "normal bearing, which is split by load and so is not unseen; “faults alone” leaves it out.",
}
BY_FILE = "the last 30% of each label's files are the test, and no sample is on both sides."
MOST_DRAWN_CLASSES = 30


def add_diagnosis(section: Section, planner: Planner, result: Studied | Reproduced) -> None:
    """Describe one kind of machine."""
    corpus = planner.corpus
    section.heading(f"Scores on {corpus.title}")
    section.text(
        f"{len(planner.classes)} classes from {len(planner.own)} recordings"
        f"{' at 1 hp' * corpus.is_cwru}, all brought to {corpus.sample_rate_hz:g} Hz and one band; "
        f"machines of kind {corpus.kind}."
    )
    for note in planner.notes:
        section.text(note)
    _add_scores(section, planner, result.board)
    if isinstance(result, Studied):
        _add_search(section, result)
    else:
        section.text(f"“paper” is the published recipe: {describe(result.recipe)}.")

    section.heading("Learning curves")
    section.figure(
        _curves_chart(result.curves),
        "On the training windows, with dropout and any augmentation; a line for each repeat.",
    )
    _add_confusions(section, planner, result)
    if isinstance(result, Reproduced):
        section.heading("What each layer sees")
        section.figure(
            _maps_chart(result.maps, result.mapped_classes, planner.classes),
            "t-SNE of the first repeat's test windows, and of each layer's last output for them.",
        )
        section.heading("Input size and depth")
        section.figure(_sweeps_chart(result.sweeps), "Test accuracy, and the time for one repeat.")
        rows = [
            [name, value, point.accuracy, f"{point.cpu_seconds:.1f}", point.accuracy.repeats]
            for name, points in result.sweeps.items()
            for value, point in points.items()
        ]
        section.table(["sweep", "value", "accuracy", "CPU seconds", "repeats"], rows)


def _add_scores(section: Section, planner: Planner, board: Scoreboard) -> None:
    cells = {(s.protocol, s.model, s.metric): s for s in board.scores}
    protocols = [name for name in PROTOCOLS if any(key[0] == name for key in cells)]
    columns = {"accuracy": "accuracy", "macro_f1": "macro F1"}
    columns |= {"faults_macro_f1": "faults alone"} if UNSEEN in protocols else {}
    is_published = planner.corpus.is_cwru and set(planner.classes) == set(PAPER_CONDITIONS)
    rows = []
    for protocol, model in sorted(board.confusions, key=lambda key: protocols.index(key[0])):
        scores = [cells.get((protocol, model, metric)) for metric in columns]
        published = PUBLISHED_ACCURACY.get(protocol) if model == "paper" else None
        rows.append([protocol, model, *scores, *[published] * is_published])
    header = ["protocol", "model", *columns.values()] + ["published accuracy"] * is_published
    caption = f"Of single windows. Mean ± deviation; repeats: {board.scores[0].repeats}."
    section.table(header, rows, caption)
    for protocol in protocols:
        is_by_file = protocol == "blocked" and not planner.corpus.is_cwru
        section.text(f"Protocol “{protocol}”: {BY_FILE if is_by_file else PROTOCOLS[protocol]}")


def _add_search(section: Section, result: Studied) -> None:
    section.text(
        "“champion” is the recipe that this run chose, on windows of "
        f"{result.recipe.inputs.window} samples: {describe(result.recipe)}. “paper” is the "
        "published recipe, on windows of 256. “forest” is a random forest on the champion's "
        "inputs, with the same augmentation."
    )
    section.heading("Genetic search")
    section.figure(
        charts.search_progress({"champion": result.evolution}, "probability of the true class"),
        "On validation windows, both as recorded and disturbed by gain curves and noise.",
    )
    if result.fold_evolutions:
        held_out = [f"without {size} in" for size in SIZES_IN]
        searches = dict(zip(held_out, result.fold_evolutions, strict=True))
        section.figure(
            charts.search_progress(searches, "inner macro F1"),
            "For unseen bearings, each fold chooses its own recipe of fault lines: it trains on "
            "one of its two sizes and validates on the other.",
        )
        section.table(["fold", "recipe"], zip(held_out, result.fold_recipes, strict=True))


def _add_confusions(section: Section, planner: Planner, result: Studied | Reproduced) -> None:
    ours = "champion" if isinstance(result, Studied) else "paper"
    seen, unseen = {}, {}
    for (protocol, model), counts in result.board.confusions.items():
        if protocol == UNSEEN:
            unseen[f"{model} under {protocol}"] = counts
        elif model == ours and len(counts) <= MOST_DRAWN_CLASSES:
            seen[f"{model} under {protocol}"] = counts
    if seen or unseen:
        section.heading("Confusion matrices")
    for shown, classes in ((seen, planner.classes), (unseen, FAULTS)):
        if shown:
            image = charts.confusion_matrices(shown, classes)
            section.figure(image, "Test windows, summed over the repeats.")


def _curves_chart(repeats: Sequence[Mapping[str, list[float]]]) -> Markup:
    titles = {"accuracy": "accuracy", "loss": "cross-entropy", "mse": "mean squared error"}
    figure, grid = charts.panels(len(titles), 3, (3.6, 2.4))
    for axes, (name, title) in zip(grid, titles.items(), strict=True):
        for curves in repeats:
            epochs = range(1, len(curves[name]) + 1)
            axes.plot(epochs, curves[name], color=charts.BLUE, linewidth=0.8, alpha=0.7)
        axes.set(title=title, xlabel="epoch")
    return charts.embed(figure, "Learning curves")


def _maps_chart(
    maps: Mapping[str, np.ndarray], classes: np.ndarray, names: Sequence[str]
) -> Markup:
    figure, grid = charts.panels(len(maps), 2, (5.0, 3.8))
    colours = matplotlib.colormaps["tab20"]
    for axes, (layer, points) in zip(grid, maps.items(), strict=True):
        for number in range(len(names)):
            # The dark shades first: tab20 pairs each with a light one.
            colour = colours((2 * number + number // 10) % 20)
            axes.plot(*points[classes == number].T, ".", markersize=4, color=colour)
        axes.set(title=layer, xticks=[], yticks=[])
    legend = figure.legend(
        grid[0].lines, names, loc="outside right center", frameon=False, fontsize=8, markerscale=3
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return charts.embed(figure, "t-SNE of each layer")


def _sweeps_chart(sweeps: Mapping[str, Mapping[int, SweepPoint]]) -> Markup:
    figure, grid = charts.panels(2 * len(sweeps), 4, (2.8, 2.4))
    for (name, points), left, right in zip(sweeps.items(), grid[::2], grid[1::2], strict=True):
        values, scores = list(map(str, points)), [point.accuracy for point in points.values()]
        deviations = [score.std or 0 for score in scores]
        left.errorbar(values, [s.value for s in scores], deviations, fmt="o-", color=charts.BLUE)
        right.bar(values, [point.cpu_seconds for point in points.values()], color=charts.GREY)
        left.set(title="accuracy", xlabel=name)
        right.set(title="CPU seconds", xlabel=name)
    return charts.embed(figure, "Sweeps over input size and depth")
