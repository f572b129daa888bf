"""The report's section on remaining life."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from pdm_core.report import charts
from pdm_core.report.page import Section
from pdm_core.tasks.life.quantiles import METRICS
from pdm_core.tasks.life.study import LifeStudy

MODELS = {
    "champion": "quantile LSTM",
    "constant": "constant quantiles",
    "weibull": "Weibull fit on age",
    "forest": "forest on vibration",
}
DRAWN_LIVES = 18
DAYS_FROM_H = 240


def life_section(studies: Sequence[LifeStudy], passed_over: Sequence[str] = ()) -> Section:
    """scores.csv has no column for the kind, so it shows the last study, the latest champion's."""
    section = Section(
        name="life",
        title="Remaining life",
        simulated=any(study.lives[0].simulated for study in studies),
        scores=studies[-1].scores,
    )
    for study in studies:
        section.heading(f"{len(study.lives)} finished lives of kind {study.predictor.kind}")
        section.text(_verdict(study))
        _add_scores(section, study)
        _add_lives(section, study)
        _add_search(section, study)
    for reason in passed_over:
        section.text(f"Passed over: {reason}.")
    return section


def _verdict(study: LifeStudy) -> str:
    losses = {model: _mean(study, model, "pinball") for model in study.predictions}
    own = losses.pop("champion")
    rival = min(losses, key=losses.__getitem__)
    change = own / losses[rival] - 1
    return (
        f"On bearings that it had not seen, the model's loss was {abs(change):.0%} "
        f"{'below' if change < 0 else 'above'} that of the best baseline ({MODELS[rival]}). Its "
        f"interval held the truth {_mean(study, 'champion', 'coverage'):.0%} of the time, where "
        "80% is intended."
    )


def _mean(study: LifeStudy, model: str, metric: str, life: int | None = None) -> float:
    return float(np.mean([repeat[metric] for repeat in study.metrics(model, life)]))


def _add_scores(section: Section, study: LifeStudy) -> None:
    scores = {(score.model, score.metric): score for score in study.scores}
    losses = [scores[model, "pinball"] for model in MODELS]
    section.table(
        ["model", "pinball loss", "coverage", "repeats"],
        [
            [name, *(scores[model, metric] for metric in METRICS), loss.repeats]
            for (model, name), loss in zip(MODELS.items(), losses, strict=True)
        ],
        "Pinball loss of log remaining life at 10%, 50% and 90% (lower is better), and the share "
        "of truths inside the interval. Every life counts the same.",
        best=int(np.argmin([loss.value for loss in losses])),
    )


def _add_lives(section: Section, study: LifeStudy) -> None:
    unit, hours = (
        ("days", 24) if study.predictor.model.scaling.typical_h > DAYS_FROM_H else ("h", 1)
    )
    shown = "" if len(study.lives) <= DRAWN_LIVES else f" The first {DRAWN_LIVES} lives are drawn."
    section.figure(
        _intervals(study, unit, hours),
        f"Each life as seen by a model that was tuned, trained and calibrated without it.{shown}",
    )
    section.table(
        ["life", f"length ({unit})", "coverage", *(f"{model} loss" for model in MODELS)],
        [
            [
                life.name,
                f"{life.hours_left[0] / hours:,.1f}",
                f"{_mean(study, 'champion', 'coverage', number):.0%}",
                *(f"{_mean(study, model, 'pinball', number):.3f}" for model in MODELS),
            ]
            for number, life in enumerate(study.lives)
        ],
        "A life much longer or shorter than the others falls outside its interval for long spans.",
    )


def _intervals(study: LifeStudy, unit: str, hours: float) -> Markup:
    arrays, lives = study.data.arrays, study.lives[:DRAWN_LIVES]
    figure, grid = charts.panels(len(lives), 3, (3.8, 2.5))
    for number, (axes, life) in enumerate(zip(grid, lives, strict=True)):
        rows = arrays["life"] == number
        age = arrays["sequences"][rows, -1, -1] / hours
        low, median, high = np.exp(study.predictions["champion"][0][rows]).T / hours
        axes.fill_between(age, low, high, color=charts.BLUE, alpha=0.2, lw=0, label="10% to 90%")
        axes.plot(age, median, color=charts.BLUE, lw=1, label="median")
        axes.plot(age, np.exp(arrays["log_left"][rows]) / hours, color=charts.RED, label="truth")
        axes.set_title(life.name, parse_math=False)
        axes.set(yscale="log", xlabel=f"age ({unit})", ylabel=f"left ({unit})")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    grid[0].legend(frameon=False, fontsize=8, loc="lower left")
    return charts.embed(figure, "Predicted and true remaining life")


def _add_search(section: Section, study: LifeStudy) -> None:
    section.figure(
        charts.search_progress({"Search on all lives": study.final.search}, "sure gain in loss"),
        "A recipe replaces the cautious one, at zero, only if its gain holds across the lives.",
    )
    groups = study.data.arrays["group"][np.unique(study.data.arrays["life"], return_index=True)[1]]
    rows = []
    for tuned in [*study.folds, study.final]:
        names = [
            life.name for life, g in zip(study.lives, groups, strict=True) if g in tuned.left_out
        ]
        recipe = tuned.recipe
        rows.append(
            [
                ", ".join(names) or "none: the champion",
                recipe.signs,
                recipe.steps,
                recipe.lstm.units[0],
                recipe.noise,
                recipe.stretch,
                len(tuned.search.fitness),
            ]
        )
    section.table(
        ["left out", "reads", "steps", "units", "noise", "stretch", "recipes tried"],
        rows,
        "The winner of each search.",
        best=len(rows) - 1,
    )
