"""python -m flows.retune SOURCE"""

from typing import Any, ClassVar, Literal, cast, get_args

from pydantic import Field

from flows.runtime import Session, SourceOptions, TrainingOptions, main
from pdm_core.errors import InputError, TrialError
from pdm_core.tasks.contest import FEWEST_SEEDS, SEEDS, Contest
from pdm_core.tasks.contests import contest_for
from pdm_core.tasks.predictor import Task
from pdm_core.tracking import Decisions, Run
from pdm_core.tracking.champions import PROFILE_RANK


class RetuneOptions(TrainingOptions, SourceOptions):
    """Challenge each champion that has new labelled data, and promote only a better model."""

    trains: ClassVar[bool] = False  # most runs find nothing new

    profile: Literal["default", "quick"] = Field(
        "default", description="the challenger's budget; a quick one never meets a default champion"
    )
    repeats: int | None = Field(
        None,
        ge=FEWEST_SEEDS,
        le=1000,
        description=f"seeds that measure the challenger's noise; by default {SEEDS}",
    )


def retune(options: RetuneOptions, session: Session) -> None:
    given = {tables.machine.name for tables in session.ingest(options.source)}
    titles = [(task, kind) for task in get_args(Task) for kind in session.champions.kinds(task)]
    if not titles:
        session.say("No champion to re-tune: train one with flows.stages, diagnosis or life.")
    lake, causes = list(session.workspace.lake), []
    folder = session.workspace.datasets / "retune"
    for task, kind in titles:
        try:
            champion = session.champions.load(task, kind)
            assert champion
            # The lake still has the champion's own data, which the source need not repeat.
            wanted = given.union(champion.machines)
            machines = [tables for tables in lake if tables.machine.name in wanted]
            contest = contest_for(champion, machines, folder)
            outcome = _settle(contest, options, session) if contest else "no new labelled data"
            session.say(f"{task}, kind {kind}: {outcome}")
        except (InputError, TrialError, FileNotFoundError) as error:
            causes.append(f"{task}, kind {kind}: {error}")  # no reason to skip the other champions
    # Each new recording makes another training set, and a nightly run would keep them all.
    for used in folder.glob("*.npz"):
        used.unlink()
    if causes:
        raise InputError("; ".join(causes))


def _settle(contest: Contest[Any], options: RetuneOptions, session: Session) -> str:
    """Hold the contest unless something stands against it, and say what came of it."""
    task, profile, decisions = contest.champion.task, options.profile, Decisions(session.store)
    if cause := contest.why_not() or decisions.earlier(contest, profile):
        return cause
    version, its_profile = session.champions.holder(task, contest.champion.kind)
    if PROFILE_RANK[profile] < PROFILE_RANK[its_profile]:
        return f"a {profile} challenger cannot replace a {its_profile} champion"

    repeats = options.repeats or SEEDS
    params = {"profile": profile, "seed": options.seed, "repeats": repeats, "data": contest.key}
    with session.study(f"retune {task}", params | {"champion_version": version}) as lab:
        run_id = cast(Run, lab.tracker).id
        verdict, challenger = contest.run(lab, profile, options.seed, repeats)
    decision = "promoted" if verdict.promotes else "refused"
    evidence = {
        "champion_version": version,
        "metric": contest.metric,
        "champion_loss": verdict.champion,
        "challenger_losses": verdict.challengers,
        "gain": verdict.gain,
        "needed_gain": verdict.needed,
        "objection": verdict.objection,
        "new": sorted(contest.new),
        "held_out": contest.held_out,
    }
    with decisions.recording(run_id, contest.key, decision, evidence):
        if verdict.promotes:
            session.register(challenger, profile, contested=True)
    return (
        f"challenger {decision} against version {version}. On {len(contest.held_out)} held out of "
        f"{len(contest.new)} new, the {contest.metric} is: {verdict}"
    )


if __name__ == "__main__":
    main("retune", RetuneOptions, retune)
