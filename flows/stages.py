"""python -m flows.stages SOURCE"""

from pathlib import Path

from pydantic import Field

from flows.runtime import Session, SourceOptions, TrainingOptions, main
from pdm_core import InputError
from pdm_core.datasets.lives import Life, finished_lives
from pdm_core.lake import MachineTables
from pdm_core.report import Section
from pdm_core.tasks.health.data import health_dataset, is_paper_life, why_unusable
from pdm_core.tasks.health.recipes import HealthTask
from pdm_core.tasks.health.study import REPEATS, Studied, Study
from pdm_core.tasks.health.tuning import Variation

TASKS: tuple[HealthTask, ...] = ("stage", "onset")
UNVARIED = Variation()


class StagesOptions(TrainingOptions, SourceOptions):
    """Feature selection and the GA for the onset and stage models."""

    frugal: bool = Field(
        False, description="have the GA train only the candidates that promise most for their cost"
    )
    population: int | None = Field(
        None,
        ge=2,
        le=400,
        description="candidates in a generation of the GA; raise it to fill a large cluster",
    )


def stages(options: StagesOptions, session: Session) -> None:
    variation = Variation(frugal=options.frugal, population=options.population)
    train_stages(options.source, options, session, variation)


def train_stages(
    source: Path, options: TrainingOptions, session: Session, variation: Variation = UNVARIED
) -> None:
    from pdm_core.report.health import add_health  # Matplotlib would slow --help

    by_kind = _usable_lives(source, session.ingest(source), session)
    if options.profile == "paper":
        # The paper used one life; IMS Set 3 is of the same kind, and would otherwise join it.
        by_kind = [[life] for lives in by_kind for life in lives if is_paper_life(life)] or by_kind
    simulated = all(lives[0].simulated for lives in by_kind)
    section = Section(name="stages", title="Health stages", simulated=simulated)
    repeats = options.repeats or REPEATS[options.profile]
    for lives in by_kind:
        data = health_dataset(lives, session.workspace.datasets)
        params = {"profile": options.profile, "seed": options.seed, "repeats": repeats}
        params |= variation.model_dump(exclude_defaults=True)
        results: dict[HealthTask, Studied] = {}
        for task in TASKS:
            study = Study(lives, data, task, options.profile, options.seed, repeats, variation)
            with session.study(task, params | {"data": data.fingerprint}) as lab:
                results[task] = study.run(lab)
            session.register(results[task].champion, options.profile)
        add_health(section, study, results)
        # scores.csv has no column for the kind, so it shows that of the latest champion.
        section.scores = [score for result in results.values() for score in result.scores]
    session.publish(section)


def _usable_lives(
    source: Path, machines: list[MachineTables], session: Session
) -> list[list[Life]]:
    """The lives of each kind of machine, the real kind with the most snapshots last."""
    by_kind, causes = [], []
    for lives in finished_lives(machines).values():
        verdicts = [(life, why_unusable(life)) for life in lives]
        causes += [f"{life.name} gives no stages: {cause}" for life, cause in verdicts if cause]
        if usable := [life for life, cause in verdicts if not cause]:
            by_kind.append(usable)
    if not by_kind:
        nothing = "no bearing was recorded up to a `failed` event, so there are no stages to learn"
        raise InputError(f"{source}: {'; '.join(causes) or nothing}")
    for cause in causes:
        session.say(cause)
    return sorted(
        by_kind, key=lambda lives: (not lives[0].simulated, sum(life.rows.height for life in lives))
    )


if __name__ == "__main__":
    main("stages", StagesOptions, stages)
