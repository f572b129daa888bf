"""python -m benchmarks.search.with_optuna keras|torch|random ARRAYS FOLDER SEED

An Optuna study with a process on each core, and every trial logged to MLflow.
"""

import importlib
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import optuna
from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from optuna.storages.journal import JournalFileBackend, JournalStorage
from threadpoolctl import threadpool_limits

from benchmarks.peers.sequences import split_sequences
from pdm_core.lstm import Lstm, train

EPOCHS, PATIENCE = 100, 10


def work(side: str, arrays: Path, folder: Path, seed: int, worker: int) -> None:
    data = dict(np.load(arrays))
    # Under another address than the parent's, so that its connection is not shared.
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db?timeout=20")
    own_seed = 100 * seed + worker
    study = optuna.load_study(
        study_name="stages",
        storage=_storage(folder),
        sampler=optuna.samplers.RandomSampler(own_seed)
        if side == "random"
        else optuna.samplers.TPESampler(seed=own_seed, multivariate=True, constant_liar=True),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=20),
    )

    def objective(trial: optuna.Trial) -> float:
        started, epochs = time.time(), []
        examples = split_sequences(data, trial.suggest_int("steps", 2, 10))
        units = (trial.suggest_int("units", 10, 150),) * trial.suggest_int("layers", 1, 5)
        settings = Lstm(units=units, epochs=EPOCHS, patience=PATIENCE)

        def after_epoch(measured: dict[str, float]) -> None:
            epochs.append(measured)
            if side == "torch":
                trial.report(measured["val_accuracy"], len(epochs))
                if trial.should_prune():
                    raise optuna.TrialPruned

        try:
            if side == "random":
                curves = train(settings, *examples, seed).curves
                for values in zip(*curves.values(), strict=True):
                    after_epoch(dict(zip(curves, values, strict=True)))
            else:
                library = importlib.import_module(f"benchmarks.peers.{side}_lstm")
                library.fit(settings, *examples, seed, after_epoch)
        finally:
            accuracy = min(epochs, key=lambda measured: measured["val_loss"])["val_accuracy"]
            print(accuracy, flush=True)
            _log(client, trial, epochs, int(1000 * started))
        return accuracy

    with threadpool_limits(1):
        study.optimize(objective)


def _log(client: MlflowClient, trial: optuna.Trial, epochs: list[dict], started: int) -> None:
    run = client.create_run("0", started).info.run_id
    points = [
        Metric(name, value, started, epoch)
        for epoch, measured in enumerate(epochs)
        for name, value in measured.items()
    ]
    client.log_batch(run, points, [Param(name, str(value)) for name, value in trial.params.items()])
    client.set_terminated(run)


def _storage(folder: Path) -> JournalStorage:
    return JournalStorage(JournalFileBackend(str(folder / "study.log")))


def main(side: str, arrays: Path, folder: Path, seed: int) -> None:
    os.chdir(folder)  # MLflow's default experiment keeps its artifacts here
    # Two processes cannot create the database at once.
    MlflowClient(f"sqlite:///{folder}/mlflow.db").get_experiment("0")
    optuna.create_study(study_name="stages", storage=_storage(folder), direction="maximize")
    for worker in range(os.cpu_count() or 1):
        arguments = (side, arrays, folder, seed, worker)
        multiprocessing.get_context("fork").Process(target=work, args=arguments).start()
    os.wait()
    os.killpg(0, signal.SIGKILL)  # a worker has died, and the study must not go on without it


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
