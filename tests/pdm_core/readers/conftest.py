import numpy as np
import pytest

from pdm_core.readers import discover
from pdm_core.readers.checked import read_checked


@pytest.fixture
def samples():
    """200 rows of two channels, exact at four decimals."""
    return np.random.default_rng(0).normal(size=(200, 2)).round(4)


@pytest.fixture
def machine(tmp_path):
    """Writes a machine.toml with one bearing, and returns its folder."""

    def write(channels="[1]", top="sample_rate_hz = 10000", bearing="", name="pump"):
        folder = tmp_path / name
        folder.mkdir(parents=True, exist_ok=True)
        text = f"{top}\n[bearings.de]\nchannels = {channels}\n{bearing}\n"
        (folder / "machine.toml").write_text(text, encoding="utf-8")
        return folder

    return write


@pytest.fixture
def read_all():
    """The signals of a folder's one machine, as the lake reads them."""

    def read(folder):
        [source] = discover(folder).sources
        return [signal for file in source.files() for signal in read_checked(source, file)]

    return read
