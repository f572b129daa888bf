"""Imported once by the process from which a training flow's workers are forked."""

import gc
import importlib
import os
import signal
import threading

# Importing these starts no work, so a fork loses nothing. Polars starts a thread, and is left out.
MODULES = ("pdm_core.lstm.graph", "prefect.task_engine", "prefect_dask", "scipy.fft")


def _end_with_the_flow(flow: int, imported: threading.Event) -> None:
    """Only while importing: from then on, multiprocessing sees to it."""
    while not imported.wait(0.1):
        if os.getppid() != flow:
            os._exit(0)


def _preload() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is the flow that stops us
    imported = threading.Event()
    watcher = threading.Thread(target=_end_with_the_flow, args=(os.getppid(), imported))
    watcher.start()
    # TensorFlow then leaves out Keras 3, which is a third of its import and no part of a trial.
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    try:
        for module in MODULES:
            importlib.import_module(module)
    finally:
        del os.environ["TF_USE_LEGACY_KERAS"]
        imported.set()
        watcher.join()
    gc.freeze()  # or each worker's collections would copy the pages that they share


_preload()
