"""The protocols: which stretches of which recordings train, validate and test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Self

import numpy as np
import polars as pl

from pdm_core.datasets.splits import Role, block_bounds, file_split, random_split
from pdm_core.errors import InputError
from pdm_core.storage import Location
from pdm_core.tasks.diagnosis.corpus import MIN_SAMPLES, Corpus
from pdm_core.tasks.diagnosis.lines import FAULTS
from pdm_core.tasks.diagnosis.trial import DISTURBED_TEST, NOISY_TEST, TRAINING
from pdm_core.tasks.diagnosis.windows import CLASS, END, FIELDS, RECORDING, START, shortest, tiled
from pdm_core.trials import Dataset

SIZES_IN = (0.007, 0.014, 0.021)
FOLDS = range(len(SIZES_IN))
PAPER_CONDITIONS = (
    "normal",
    *(f"{part}_{size}" for part in ("inner", "ball") for size in ("007", "014", "021")),
    *(f"outer_{size}_{clock}" for size in ("007", "021") for clock in (3, 6, 12)),
)
ALL_CONDITIONS = (*PAPER_CONDITIONS, "outer_014_6", "inner_028", "ball_028")
TRAINING_LOAD_HP, TEST_LOADS_HP = 1, (2, 3)
PAPER_PER_CLASS, PAPER_TEST_SHARE = 300, 0.5


def stretches_of(table: pl.DataFrame, classes: Sequence[str], column: str = "label") -> np.ndarray:
    """Each recording as one stretch."""
    numbers = pl.col(column).replace_strict(list(classes), range(len(classes)))
    return table.with_columns(numbers.alias("class")).select(FIELDS).to_numpy().astype(np.int64)


def with_folds(table: pl.DataFrame) -> pl.DataFrame:
    """CWRU's records with a `fold` for each size. The one normal bearing is dealt out by load."""
    size = pl.col("fault_size_in").replace_strict(SIZES_IN, FOLDS, default=None)
    turn = (pl.col("load_hp").rank("dense").over("fault") - 1) % len(FOLDS)
    return table.with_columns(fold=pl.when(fault="normal").then(turn).otherwise(size)).drop_nulls(
        "fold"
    )


def lacking_folds(table: pl.DataFrame) -> list[str]:
    """What the test on unseen bearings needs and these records do not have."""
    present = set(with_folds(table).select("fault", "fold").rows())
    names = [
        "normal at three loads" if fault == "normal" else f"{fault} at {SIZES_IN[fold]} in"
        for fault, fold in product(FAULTS, FOLDS)
        if (fault, fold) not in present
    ]
    return list(dict.fromkeys(names))


@dataclass(frozen=True)
class Planner:
    """Plans for telling `classes` apart. `own` lists the recordings that may be trained on."""

    corpus: Corpus
    folder: Location
    classes: tuple[str, ...]
    own: pl.DataFrame
    other_loads: dict[str, np.ndarray]
    notes: list[str]

    @classmethod
    def of(cls, corpus: Corpus, conditions: str | list[str] | None, folder: Location) -> Self:
        """`conditions` is `all`, or labels with commas between; by default the paper's for CWRU."""
        own, wanted = corpus.table, _wanted(corpus, conditions)
        where = ""
        if corpus.is_cwru:
            own, where = own.filter(load_hp=TRAINING_LOAD_HP), f" at {TRAINING_LOAD_HP} hp"
        classes = tuple(label for label in wanted if label in set(own["label"]))
        notes = list(corpus.notes)
        if missing := [label for label in wanted if label not in classes]:
            notes.append(f"No data{where} for {', '.join(missing)}.")
        if len(classes) < 2:
            raise InputError(
                f"{corpus.title}: diagnosis needs two classes or more, and has "
                f"{classes[0] if classes else 'none'}. {' '.join(notes)}".strip()
            )
        is_wanted = pl.col("label").is_in(classes)
        own = own.filter(is_wanted)
        other_loads = {}
        for load in TEST_LOADS_HP if corpus.is_cwru else ():
            table = corpus.table.filter(is_wanted, load_hp=load)
            if missing := [label for label in classes if label not in table["label"]]:
                notes.append(f"The test at {load} hp has no data for {', '.join(missing)}.")
            if len(table):
                other_loads[f"load_{load}hp"] = stretches_of(table, classes)
        files = own.group_by("label", maintain_order=True).agg(
            pl.struct("machine", "file").n_unique().alias("files")
        )
        if not corpus.is_cwru and (lone := files.filter(files=1)["label"].to_list()):
            notes.append(
                f"Only one file for {', '.join(lone)}: its last 30% is the test, "
                "so the score does not show how other recordings will fare."
            )
        if corpus.is_cwru and (lacking := lacking_folds(corpus.table)):
            notes.append(f"No test on unseen bearings: no data for {', '.join(lacking)}.")
        planner = cls(corpus, folder, classes, own, other_loads, notes)
        if min(map(shortest, planner.blocks.values())) < MIN_SAMPLES:
            raise InputError(
                f"{corpus.title}: the recordings are too short to cut into training, validation "
                "and test; give each label three files or more."
            )
        return planner

    @cached_property
    def blocks(self) -> dict[Role, np.ndarray]:
        """Whole files for each role where a label has enough of them, else blocks of a file."""
        parts: dict[Role, list[np.ndarray]] = {
            role: [] for role in (Role.TRAINING, Role.VALIDATION, Role.TEST)
        }
        for table in self.own.partition_by("label"):
            # Bearings that were recorded together stay on one side.
            files = table.partition_by("record" if self.corpus.is_cwru else ["machine", "file"])
            for group in [[file] for file in files] if self.corpus.is_cwru else [files]:
                for file, role in zip(group, file_split(len(group)), strict=True):
                    rows = stretches_of(file, self.classes)
                    if role == Role.TRAINING and len(group) < 3:
                        for cut_role, cut in _cut(rows, with_test=len(group) == 1).items():
                            parts[cut_role].append(cut)
                    else:
                        parts[Role(role)].append(rows)
        return {role: np.vstack(rows) for role, rows in parts.items()}

    def search(self) -> Dataset:
        validation = self.blocks[Role.VALIDATION]
        return self.save(
            self.blocks[Role.TRAINING], {"validation": validation, DISTURBED_TEST: validation}
        )

    def blocked(self) -> Dataset:
        """Each recording trains up to where its test begins."""
        training, test = stretches_of(self.own, self.classes), self.blocks[Role.TEST]
        tested = np.searchsorted(training[:, RECORDING], test[:, RECORDING])
        training[tested, END] = test[:, START]
        training = training[training[:, END] > training[:, START]]
        return self.save(training, dict.fromkeys(["blocked", NOISY_TEST], test))

    def whole(self) -> Dataset:
        """Everything that may be trained on, with the other loads as tests."""
        return self.save(stretches_of(self.own, self.classes), self.other_loads)

    def paper(self, window: int, seed: int, with_loads: bool = False) -> Dataset:
        """The first 300 windows of each class, halved at random."""
        own = self.own
        if self.corpus.is_cwru:  # the paper took the 12 kHz records where there are both
            own = own.filter(pl.col("sample_rate_hz") == pl.min("sample_rate_hz").over("label"))
        rows = _first_windows(stretches_of(own, self.classes), window)
        roles = random_split(rows[:, CLASS], PAPER_TEST_SHARE, np.random.default_rng(seed))
        tests = {"paper": rows[roles == Role.TEST]}
        if with_loads:
            tests |= {name: _first_windows(each, window) for name, each in self.other_loads.items()}
        return self.save(rows[roles == Role.TRAINING], tests)

    def save(
        self,
        training: np.ndarray,
        tests: Mapping[str, np.ndarray],
        classes: Sequence[str] | None = None,
    ) -> Dataset:
        facts = {"classes": list(classes or self.classes)}
        return Dataset.save(self.folder, {TRAINING: training, **tests}, facts)


def plan_all(
    corpora: Sequence[Corpus], conditions: str | None, folder: Location
) -> tuple[list[Planner], list[str]]:
    """The kinds that can be trained, the one with most recordings last, and why others cannot."""
    planners, causes = [], []
    for corpus in corpora:
        try:
            planners.append(Planner.of(corpus, conditions, folder))
        except InputError as error:
            causes.append(str(error))
    if not planners:
        raise InputError(" ".join(causes))
    return sorted(planners, key=lambda planner: len(planner.own)), causes


def _wanted(corpus: Corpus, conditions: str | list[str] | None) -> Sequence[str]:
    if isinstance(conditions, list):
        return conditions
    if conditions not in (None, "all"):
        return list(dict.fromkeys(label.strip() for label in str(conditions).split(",")))
    if corpus.is_cwru and corpus.members[0][1].name == "drive_end":
        return ALL_CONDITIONS if conditions else PAPER_CONDITIONS
    return sorted(set(corpus.table["label"]))


def _cut(rows: np.ndarray, with_test: bool) -> dict[Role, np.ndarray]:
    """Cut each stretch in time: training, validation and, if asked for, the test."""
    lengths = rows[:, END] - rows[:, START]
    inner = [block_bounds(n) if with_test else block_bounds(n, 0)[:1] for n in lengths]
    edges = np.column_stack([rows[:, START], rows[:, [START]] + inner, rows[:, END]])
    cuts = [np.column_stack([start, end, rows[:, CLASS:]]) for start, end in pairwise(edges.T)]
    return dict(zip((Role.TRAINING, Role.VALIDATION, Role.TEST), cuts, strict=False))


def _first_windows(stretches: np.ndarray, window: int) -> np.ndarray:
    """Up to 300 windows of each class, taken from its recordings in turn."""
    chosen = []
    for value in np.unique(stretches[:, CLASS]):
        own = stretches[stretches[:, CLASS] == value]
        rows = tiled(own, window)
        offsets = (
            rows[:, START] - own[np.searchsorted(own[:, START], rows[:, START], "right") - 1, START]
        )
        chosen.append(rows[np.sort(np.argsort(offsets, kind="stable")[:PAPER_PER_CLASS])])
    return np.vstack(chosen)
