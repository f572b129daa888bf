import wave
from datetime import datetime

import h5py
import numpy as np
import polars as pl
import pytest
import pyuff
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat, wavfile

from pdm_core.errors import BadFile


def write_uff(path, samples, binary=0, func_type=1):
    records = [
        pyuff.prepare_58(
            binary=binary,
            id1=name,
            func_type=func_type,
            rsp_node=1,
            rsp_dir=index + 1,
            ref_node=1,
            ref_dir=1,
            data=samples[:, index],
            x=np.arange(len(samples)) / 12_000,
            abscissa_spacing=1,
            abscissa_spec_data_type=17,
            ordinate_spec_data_type=12,
            orddenom_spec_data_type=0,
        )
        for index, name in enumerate("xy")
    ]
    pyuff.UFF(str(path)).write_sets(records, mode="add")


def write_tdms(path, samples):
    properties = {"wf_increment": 1 / 12_000, "wf_start_time": np.datetime64("2026-03-04T08:00")}
    with TdmsWriter(path) as writer:
        writer.write_segment(
            [
                ChannelObject("rig", name, samples[:, index].copy(), properties)
                for index, name in enumerate("xy")
            ]
        )


def write_hdf_mat(path, samples):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["rig/y"], file["fs"] = samples[:, 1:].T, [[12_000.0]]
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def timed(samples):
    return {"time": np.arange(200) / 12_000, "x": samples[:, 0], "y": samples[:, 1]}


# The file, how to ask for the second channel, and a writer. Only a plain NPY cannot hold the rate.
FORMATS = [
    ("a.npy", "2", np.save),
    ("rows.npy", "2", lambda path, s: np.save(path, s.T)),
    ("vector.npy", "1", lambda path, s: np.save(path, s[:, 1].astype(">f8"))),
    ("named.npy", '"y"', lambda path, s: np.save(path, np.rec.fromarrays(s.T, names="x,y"))),
    ("a.npz", '"y"', lambda path, s: np.savez(path, y=s[:, 1], fs=12_000)),
    ("a.WAV", "2", lambda path, s: wavfile.write(path, 12_000, s)),
    ("a.mat", '"Y"', lambda path, s: savemat(path, timed(s) | {"note": "warm"})),
    ("struct.mat", '"rig.de.y"', lambda path, s: savemat(path, {"rig": {"de": timed(s)}})),
    ("matrix.mat", "2", lambda path, s: savemat(path, {"data": s, "Fs": 12_000})),
    ("part.mat", '"data.2"', lambda path, s: savemat(path, {"data": s, "other": s, "fs": 12e3})),
    ("hdf.mat", '"rig.y"', write_hdf_mat),
    ("a.parquet", '"y"', lambda path, s: pl.DataFrame(timed(s)).write_parquet(path)),
    ("cell.parquet", '"y"', lambda path, s: pl.DataFrame([timed(s)]).write_parquet(path)),
    ("a.uff", '"y"', write_uff),
    ("binary.unv", "2", lambda path, s: write_uff(path, s, binary=1)),
    ("a.tdms", '"rig.y"', write_tdms),
    ("leaf.tdms", '"y"', write_tdms),
]
each_format = pytest.mark.parametrize(
    ("name", "channel", "write"), FORMATS, ids=[name for name, *_ in FORMATS]
)


@each_format
def test_samples_and_rate(machine, read_all, samples, name, channel, write):
    folder = machine(f"[{channel}]", top="sample_rate_hz = 12000" * name.endswith(".npy"))
    write(folder / name, samples)
    [signal] = read_all(folder)
    np.testing.assert_allclose(signal.samples, samples[:, 1], atol=1e-6)
    assert signal.sample_rate_hz == 12_000


@each_format
@pytest.mark.parametrize("share", [0.02, 0.7])
def test_a_truncated_file_is_refused(machine, read_all, samples, name, channel, write, share):
    folder = machine(f"[{channel}]")
    write(folder / name, samples)
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(BadFile):
        read_all(folder)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_wav_scale_is_per_full_scale(machine, read_all, width):
    folder = machine(top="scale = 50")
    half = 2 ** (8 * width - 2)
    values = [128 + half, 128 - half] if width == 1 else [half, -half]
    with wave.open(str(folder / "a.wav"), "wb") as file:
        file.setparams((1, width, 8000, 0, "NONE", ""))
        file.writeframes(
            b"".join(v.to_bytes(width, "little", signed=width > 1) for v in values) * 50
        )
    assert list(read_all(folder)[0].samples[:2]) == [25, -25]


def test_tdms_gives_the_time(machine, read_all, samples):
    write_tdms(machine() / "a.tdms", samples)
    assert read_all(machine())[0].time == datetime(2026, 3, 4, 8)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.npy", lambda path, s: np.save(path, s.astype(object)), "not a NPY file"),
        ("a.npy", lambda path, s: np.save(path, s * 1j), "complex128"),
        ("a.npy", lambda path, s: np.save(path, s.reshape(10, 20, 2)), "shape"),
        ("a.npy", lambda path, s: np.save(path, s[:10]), "10 samples"),
        ("a.npy", lambda path, s: np.save(path, np.where(s > 2, np.nan, s)), "not a number"),
        ("a.mat", lambda path, s: savemat(path, {"x": s[:, 0], "y": s[:, 1]}), "name the channel"),
        ("a.uff", lambda path, s: write_uff(path, s, func_type=9), "not a waveform"),
    ],
)
def test_what_is_no_waveform_is_refused(machine, read_all, samples, name, write, cause):
    write(machine() / name, samples)
    with pytest.raises(BadFile, match=cause):
        read_all(machine())
