import os

from pdm_core import Workspace
from pdm_core.lake import ingest
from pdm_core.simulate import write_life


def test_files_being_written_wait_and_drop_nothing(tmp_path):
    lake, pump = Workspace(tmp_path / "w").lake, tmp_path / "pump"

    def files(**settings):
        (tables,) = ingest(lake, pump, **settings).machines
        return tables.features["file"].n_unique()

    write_life(pump, snapshots=9, recorded=3)
    assert files() == 3
    write_life(pump, snapshots=9, recorded=5)
    first = min(pump.glob("*.npy"))
    whole = first.read_bytes()
    first.write_bytes(whole[:100])
    assert files(settle_seconds=3600) == 3
    assert lake["pump"].signals(first.name)

    first.write_bytes(whole)
    for path, time in zip(sorted(pump.glob("*.npy")), [1e9] * 4 + [4e9], strict=True):
        os.utime(path, (time, time))
    assert files(settle_seconds=3600) == 5
