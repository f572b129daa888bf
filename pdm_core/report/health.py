"""The report's section on the onset and stage models."""

import numpy as np
from markupsafe import Markup

from pdm_core.datasets.labels import stage_progress
from pdm_core.datasets.lives import Life
from pdm_core.datasets.splits import stretch_starts
from pdm_core.features.time_domain import PAPER_FEATURES
from pdm_core.report import charts
from pdm_core.report.page import Section
from pdm_core.search.subsets import drop_correlated
from pdm_core.tasks.health import published
from pdm_core.tasks.health.recipes import CLASS_NAMES, PUBLISHED_RECIPE, HealthTask
from pdm_core.tasks.health.study import Studied, Study
from pdm_core.tasks.health.tuning import CORRELATION_LIMIT, paper_correlation
from pdm_core.tasks.scores import summarise

PROTOCOLS = {
    "paper": "a random 30% of each class is the test, and also stops the paper's training. Test "
    "sequences share snapshots with training sequences, so these scores flatter every model.",
    "blocked": "the last 30% of each stage is the test. No snapshot is a step of both a training "
    "and a test sequence, and an earlier block decides the recipe and when to stop.",
    "unseen_bearing": "whole lives are held out in turn, and the recipe is chosen again without "
    "them. This is the score to expect on the next bearing.",
}
SHOWN_LIVES = 6
SHOWN_SUBSETS = 15


def add_health(section: Section, study: Study, results: dict[HealthTask, Studied]) -> None:
    """Describe one kind of machine. `study` is either of its two studies."""
    section.text(
        f"Profile {study.profile}, seed {study.seed}, on machines of kind {study.lives[0].kind}: "
        f"{', '.join(life.name for life in study.lives)}."
        + " These lives are simulated."
        * study.lives[0].simulated
    )
    _add_scores(section, study, results)
    section.heading("Features over the life")
    onsets = study.data.facts["onsets"]
    for life, onset in list(zip(study.lives, onsets, strict=True))[:SHOWN_LIVES]:
        section.figure(
            _life_chart(life, onset, results["stage"], detailed=len(onsets) == 1),
            f"{life.name}. The baseline rule puts the onset (red) at snapshot "
            f"{life.rows['snapshot'][onset]}; stages 1 to 6 are shaded. The champion has trained "
            "on this life, so its curve is a fit and not a test.",
        )
    _add_selection(section, study, results)

    section.heading("Genetic search, frugal" if study.variation.frugal else "Genetic search")
    is_paper = study.profile == "paper"
    searches = {f"{task} model": result.tuned.evolution for task, result in results.items()}
    section.figure(
        charts.search_progress(searches, "accuracy" if is_paper else "validation accuracy - error"),
        "; ".join(f"{task}: {result.tuned.recipe}" for task, result in results.items()) + ".",
    )
    section.heading("Confusion matrices")
    for task, result in results.items():
        shown = {
            f"{model} under {protocol}": counts
            for (protocol, model), counts in result.confusions.items()
            if model != "always_healthy" and (task == "stage" or model == "champion")
        }
        image = charts.confusion_matrices(shown, CLASS_NAMES[task])
        section.figure(image, f"The {task} model: test snapshots, summed over the repeats.")


def _add_scores(section: Section, study: Study, results: dict[HealthTask, Studied]) -> None:
    section.heading("Scores")
    is_paper_life = study.data.facts["is_paper_life"]
    for task, result in results.items():
        cells = {(s.protocol, s.model, s.metric): s for s in result.scores}
        rows = []
        for protocol, model in result.confusions:
            row: list[object] = [protocol, model]
            row += [cells[protocol, model, m] for m in ("accuracy", "damaged_accuracy", "macro_f1")]
            if task == "onset":
                found = cells.get((protocol, model, "onset_snapshot"))
                row.append(found and f"{found.value:.0f}")
            elif is_paper_life:
                row.append(published.STAGE_ACCURACY if protocol == model == "paper" else None)
            rows.append(row)
        header = ["protocol", f"{task} model", "accuracy", "on damaged stages", "macro F1"]
        header += (
            ["first above 0.5, whole life"] if task == "onset" else ["published"] * is_paper_life
        )
        section.table(header, rows, f"Mean ± deviation; repeats: {study.repeats}.")
    for protocol in dict.fromkeys(protocol for protocol, _ in results["stage"].confusions):
        section.text(f"Protocol “{protocol}”: {PROTOCOLS[protocol]}")
    section.text(
        f"“champion” is the recipe that this run chose. “paper” is the published one: "
        f"{', '.join(PUBLISHED_RECIPE.inputs.features)}; {PUBLISHED_RECIPE}. “forest” is a random "
        "forest on the champion's inputs."
    )
    if is_paper_life:
        others = "; ".join(f"{name} {value}" for name, value in published.OTHER_STUDIES.items())
        section.text(
            "Under “paper” the stages start at snapshot 700, and the onset model learns snapshots "
            f"(300, 450] against (700, 900]. The paper also quotes these accuracies: {others}."
        )
    else:
        section.text(
            "The paper's labels and figures are for IMS Set 2 alone. Here every protocol takes "
            "the onset from the baseline rule."
        )


def _life_chart(life: Life, onset: int, stage: Studied, detailed: bool) -> Markup:
    names = [*PAPER_FEATURES, "line_outer"] if detailed else ["rms", "kurtosis"]
    names = [name for name in names if life.rows[name].count()]
    figure, grid = charts.panels(len(names) + 1, 3, (3.6, 1.9), sharex=True)
    snapshots = life.rows["snapshot"].to_numpy()
    stages = stage_progress(len(snapshots), onset).astype(int)
    edges = snapshots[[*np.unique(stretch_starts(stages))[1:], -1]]
    for axes, name in zip(grid, names, strict=False):
        axes.plot(snapshots, life.rows[name], color=charts.BLUE, linewidth=0.7)
        axes.set_title(name)
    grid[-1].plot(snapshots, stage.champion.answer_life(life.rows)["stage"], color=charts.BLUE)
    grid[-1].set(title="champion's stage", xlabel="snapshot")
    for axes in grid:
        axes.axvline(edges[0], color=charts.RED, linewidth=1)
        for number in range(len(edges) - 1):
            shade = 0.1 + 0.12 * (number % 2)
            axes.axvspan(*edges[number : number + 2], color=charts.GREY, alpha=shade, linewidth=0)
    return charts.embed(figure, f"Features of {life.name}")


def _add_selection(section: Section, study: Study, results: dict[HealthTask, Studied]) -> None:
    section.heading("Feature selection")
    correlation = paper_correlation(study.data)
    figure, (axes,) = charts.panels(1, 1, (5.2, 4.6))
    texts = [[f"{value:.2f}" for value in row] for row in correlation]
    charts.draw_matrix(axes, correlation, texts, PAPER_FEATURES, signed=True)
    kept = drop_correlated(PAPER_FEATURES, correlation, CORRELATION_LIMIT)
    section.figure(
        charts.embed(figure, "Correlation matrix"),
        f"Correlation of the paper's features. Its filter at {CORRELATION_LIMIT} keeps "
        f"{', '.join(kept)}.",
    )
    is_paper = study.profile == "paper"
    for task, result in results.items():
        selection = result.tuned.selection
        fitness, metrics = selection.fitness, selection.metrics
        everything = max(fitness, key=len)
        compares = is_paper and task == "stage" and study.data.facts["is_paper_life"]
        ranked = sorted(filter(metrics.get, fitness), key=lambda s: (-fitness[s], len(s)))
        rows = []
        for subset in ranked if is_paper else ranked[:SHOWN_SUBSETS]:
            named = subset if is_paper else [group for group in everything if group not in subset]
            scores = summarise(task, "", "", metrics[subset], ["training_accuracy", "accuracy"])
            quoted = published.SUBSETS.get(frozenset(subset), (None, None)) if compares else ()
            rows.append([", ".join(named) or "none", *scores, f"{fitness[subset]:.4f}", *quoted])
        header = [
            "features" if is_paper else "groups left out",
            "training",
            "validation",
            "fitness",
        ]
        header += ["published training", "published validation"] * compares
        caption = f"Accuracy of the {task} model: the best {len(rows)} of {len(fitness)} subsets."
        section.table(header, rows, caption, best=0)
