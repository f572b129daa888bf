"""Simulated machines as feature tables, without the detour through files."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from pdm_core.features import extract
from pdm_core.features.history import with_history
from pdm_core.machine import Bearing, Machine
from pdm_core.monitor import assess
from pdm_core.simulate import Rig, recording, severity_at

RIG = Rig(samples=4096)
START = datetime(2026, 1, 1)
TEN_MINUTES, DAY = timedelta(minutes=10), timedelta(days=1)


def machine_of(rig=RIG, bearings="1", geometry=True, events=()):
    orders = rig.orders if geometry else None
    return Machine(
        name="pump",
        origin="plant",
        bearings=tuple(
            Bearing(name=name, channels=("x", "y"), fault_orders=orders, events=events)
            for name in bearings
        ),
    )


def feature_rows(machine, snapshots, rig=RIG, interval=TEN_MINUTES):
    """A snapshot is samples, or a dict of them by bearing or (bearing, channel), with `rpm`."""
    rows = []
    for index, snapshot in enumerate(snapshots):
        signals = dict(snapshot) if isinstance(snapshot, dict) else {"1": snapshot}
        rpm = signals.pop("rpm", rig.rpm)
        for key, samples in signals.items():
            bearing, channel = key if isinstance(key, tuple) else (key, "x")
            orders = machine.bearing(bearing).fault_orders
            rate = float(rig.sample_rate_hz)
            rows.append(
                {"machine": machine.name, "bearing": bearing, "channel": channel, "label": None}
                | {"time": START + index * interval, "file": f"{index:07}", "sample_rate_hz": rate}
                | {"duration_s": len(samples) / rate, "rpm": None if rpm is None else float(rpm)}
                | extract(samples.astype(np.float32), rate, rpm and rpm / 60, orders, "g")
            )
    return pl.DataFrame(rows, infer_schema_length=None)


def monitored(snapshots, rig=RIG, interval=TEN_MINUTES, **described):
    machine = machine_of(rig, **described)
    return assess(machine, with_history(feature_rows(machine, snapshots, rig, interval), machine))


def first(history, state):
    return history.filter(state=state)["snapshot"].min()


def knock(rng, samples, size=40):
    """The samples, with one hammer blow of `size` times their RMS."""
    ring = np.arange(len(samples)) - rng.integers(len(samples) - 300)
    blow = np.exp(-np.abs(ring) / 60) * np.sin(ring * rng.uniform(0.5, 2.5)) * (ring >= 0)
    return samples + size * samples.std() * blow


def working_life(rng, count, rig=RIG, part=None, onset=0.6):
    """A plant's snapshots: run-in, speeds within 20% but logged up to 1% off, a gain that wanders
    by 30%, a load that varies by 10%, stops for 15% of the time, and knocks in 5% of the rest."""
    phase, cycles, stopped = rng.random(), rng.uniform(0.5, 3), False
    for index in range(count):
        age = (index + 1) / count
        stopped = rng.random() < (0.83 if stopped else 0.03)
        rpm = rig.rpm * rng.uniform(0.8, 1.2)
        if stopped:
            samples = rng.normal(0, 0.003, rig.samples)
        else:
            samples = recording(rng, rig, part, severity_at(age, onset), rpm)
            samples *= rng.lognormal(sigma=0.1) * (1 + 0.8 * np.exp(-index / 20))
        if rng.random() < 0.05:
            samples = knock(rng, samples, rng.uniform(10, 100))
        gain = 1.3 ** np.sin(2 * np.pi * (cycles * age + phase))
        yield {"1": samples * gain, "rpm": rpm * rng.uniform(0.99, 1.01)}
