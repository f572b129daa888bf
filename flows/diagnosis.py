"""python -m flows.diagnosis SOURCE"""

from pathlib import Path

from pydantic import Field, field_validator

from flows.runtime import Session, SourceOptions, TrainingOptions, main
from pdm_core.report import Section
from pdm_core.tasks.diagnosis.corpus import gather
from pdm_core.tasks.diagnosis.paper import Reproduction
from pdm_core.tasks.diagnosis.plans import plan_all
from pdm_core.tasks.diagnosis.recipes import PAPER_STEP_WIDTH, PAPER_WINDOW
from pdm_core.tasks.diagnosis.study import REPEATS, Study


class DiagnosisSettings(TrainingOptions):
    conditions: str | None = Field(
        None,
        description="`all`, or labels with commas between; by default the paper's 13 for CWRU, "
        "and all of your own",
    )
    bearing: str | None = Field(
        None, description="the bearing that the labels describe, where a machine has several"
    )
    step_width: int = Field(
        PAPER_STEP_WIDTH, ge=1, description="samples in each step of the paper's recipe"
    )

    @field_validator("step_width")
    @classmethod
    def _divides_the_window(cls, width: int) -> int:
        if PAPER_WINDOW % width:
            raise ValueError(f"it must divide the window of {PAPER_WINDOW} samples")
        return width


class DiagnosisOptions(DiagnosisSettings, SourceOptions):
    """The stacked-LSTM fault classifier, from CWRU records or your own labelled recordings."""


def diagnosis(options: DiagnosisOptions, session: Session) -> None:
    train_diagnosis(options.source, options, session)


def train_diagnosis(source: Path, options: TrainingOptions, session: Session) -> None:
    from pdm_core.report.diagnosis import add_diagnosis  # Matplotlib would slow --help

    settings = DiagnosisSettings(**options.model_dump(include=set(DiagnosisSettings.model_fields)))
    profile, seed, width = settings.profile, settings.seed, settings.step_width
    repeats = settings.repeats or REPEATS[profile]
    folder = session.workspace.datasets
    corpora = gather(session.ingest(source), folder, settings.bearing)
    planners, left_out = plan_all(corpora, settings.conditions, folder)
    for note in [*left_out, *(note for planner in planners for note in planner.notes)]:
        session.say(note)

    simulated = any(planner.corpus.simulated for planner in planners)
    section = Section(name="diagnosis", title="Fault diagnosis", simulated=simulated)
    section.text(" ".join([f"Profile {profile}, seed {seed}.", *left_out]))
    for planner in planners:
        study = (
            Reproduction(planner, seed, repeats, width)
            if profile == "paper"
            else Study(planner, profile, seed, repeats, width)
        )
        params = {"profile": profile, "seed": seed, "repeats": repeats, "step_width": width}
        data = {"data": planner.corpus.data.fingerprint, "plan": planner.whole().fingerprint}
        with session.study("diagnosis", {**params, **data}) as lab:
            result = study.run(lab)
        session.register(result.champion, profile)
        add_diagnosis(section, planner, result)
        # scores.csv has no column for the kind, so it shows that of the latest champion.
        section.scores = result.board.scores
    session.publish(section)


if __name__ == "__main__":
    main("diagnosis", DiagnosisOptions, diagnosis)
