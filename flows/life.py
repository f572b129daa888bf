"""python -m flows.life SOURCE"""

from pathlib import Path

from flows.runtime import Session, SourceOptions, TrainingOptions, main
from pdm_core.datasets.lives import finished_lives
from pdm_core.tasks.life.data import life_dataset
from pdm_core.tasks.life.study import BUDGETS, study_life, trainable


class LifeOptions(TrainingOptions, SourceOptions):
    """The remaining-life model, from lives that ended in failure; scored on unseen bearings."""


def life(options: LifeOptions, session: Session) -> None:
    train_life(options.source, options, session)


def train_life(source: Path, options: TrainingOptions, session: Session) -> None:
    from pdm_core.report.life import life_section  # Matplotlib would slow --help

    by_kind, passed_over = trainable(finished_lives(session.ingest(source)))
    for reason in passed_over:
        session.say(f"passed over for the life model: {reason}")
    profile = options.profile
    if profile == "paper":
        session.say("Neither paper covers remaining life, so this runs the default profile.")
        profile = "default"
    budget = BUDGETS[profile]
    budget = budget.model_copy(update={"repeats": options.repeats or budget.repeats})
    params = {"profile": profile, "seed": options.seed, "repeats": budget.repeats}

    studies = []
    for lives in by_kind:
        data = life_dataset(lives, session.workspace.datasets)
        with session.study("life", params | {"data": data.fingerprint}) as lab:
            studies.append(study_life(lab, lives, data, budget, options.seed))
        session.register(studies[-1].predictor, profile)
    session.publish(life_section(studies, passed_over))


if __name__ == "__main__":
    main("life", LifeOptions, life)
