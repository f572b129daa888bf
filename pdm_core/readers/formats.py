"""Each file format, read into a `Table` by its own library."""

import struct
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import polars as pl

from pdm_core.errors import BadFile
from pdm_core.readers.limits import (
    MAX_COLUMNS,
    MAX_SAMPLES,
    check_length,
    check_shapes,
    checked_size,
)
from pdm_core.readers.settings import Settings
from pdm_core.readers.table import Column, Table, roundest
from pdm_core.readers.text import read_delimited

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc", ".prn", ".lvm")
_WAV_TAG_BYTES = 2**16  # allowed for beside the samples


def read_table(path: Path, settings: Settings) -> Table:
    """Read a file by its suffix; one that no binary format claims is text."""
    if read := _BINARY.get(path.suffix.lower()):
        checked_size(path)
        return guarded(read, path)
    return read_delimited(path, settings)


def guarded(read: Callable[[Path], Any], path: Path) -> Any:
    """Call a format's library. These raise errors of every type on a damaged file."""
    try:
        return read(path)
    except (BadFile, PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        detail = str(error).partition("\n")[0][:120] or type(error).__name__
        kind = path.suffix[1:].upper()
        raise BadFile(f"truncated, damaged or not a {kind} file: {detail}") from None


def _columns(array: np.ndarray, name: str = "", rate: float | None = None) -> list[Column]:
    """The channels of a vector or matrix, whose longer side is time."""
    array = np.atleast_1d(np.squeeze(array))
    if array.dtype.kind not in "iufM" or array.ndim > 2:
        problem = f"{name or 'it'} holds {array.dtype} of shape {array.shape}, not a signal"
        return [Column(np.empty(0), _aliases(name), problem)]
    if array.ndim == 1:
        return [Column(array, _aliases(name), sample_rate_hz=rate)]
    if min(array.shape) > MAX_COLUMNS:
        raise BadFile(f"a matrix of shape {array.shape} has over {MAX_COLUMNS} channels")
    channels = array.T if array.shape[0] >= array.shape[1] else array
    return [
        Column(values, _aliases(name and f"{name}.{number}"), sample_rate_hz=rate)
        for number, values in enumerate(channels, start=1)
    ]


def _aliases(name: str) -> tuple[str, ...]:
    """A dotted name, and its last part unless that is a column number."""
    leaf = name.rpartition(".")[2]
    return () if not name else (name,) if leaf == name or leaf.isdigit() else (name, leaf)


def _flattened(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The arrays inside nested structures, by dotted name. HDF5's are not read yet."""
    if isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        value = dict(enumerate(value if isinstance(value, list) else np.ravel(value), start=1))
    if isinstance(value, Mapping):
        for key in value:
            if not str(key).startswith(("__", "#")):
                yield from _flattened(value[key], f"{name}.{key}" if name else str(key))
    else:
        yield name, value


def _variables(variables: Mapping[str, Any]) -> Table:
    found = dict(_flattened(variables))
    check_shapes(np.shape(value) or () for value in found.values())
    arrays = {name: a for name, v in found.items() if (a := np.asarray(v)).dtype.kind in "iufc"}
    signals = {name: array for name, array in arrays.items() if array.size > 1}
    return Table(
        [column for name, array in signals.items() for column in _columns(array, name)],
        {name: float(array.real.item()) for name, array in arrays.items() if array.size == 1},
        numbered=len(signals) == 1,
    )


def _npy(path: Path) -> Table:
    # Mapping first checks the stated shape against the file's size, and refuses pickles.
    mapped = np.lib.format.open_memmap(path, mode="r")
    check_shapes([mapped.shape] * len(mapped.dtype.names or [None]))
    array = np.array(mapped)
    if array.dtype.names:
        return Table([c for name in array.dtype.names for c in _columns(array[name], name)])
    return Table(_columns(array))


def _npz(path: Path) -> Table:
    with ZipFile(path) as members:
        check_shapes(_npy_shape(members, name) for name in members.namelist())
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return _variables(archive)


def _npy_shape(archive: ZipFile, name: str) -> tuple[int, ...]:
    with archive.open(name) as member, suppress(ValueError):  # it need not be an array
        is_old = np.lib.format.read_magic(member) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
        )
        return read(member)[0]
    return ()


def _wav(path: Path) -> Table:
    from scipy.io import wavfile

    # SciPy cannot read a header alone. The format chunk gives the bytes of one sampling instant.
    with path.open("rb") as file:
        head = file.read(4096)
    if head.startswith((b"RIFF", b"RF64")) and (at := head.find(b"fmt ")) > 0:
        [frame_bytes] = struct.unpack_from("<H", head, at + 20)
        check_length((path.stat().st_size - _WAV_TAG_BYTES) // max(1, frame_bytes))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # chunks of metadata
        warnings.filterwarnings("error", "Reached EOF prematurely")
        rate, samples = wavfile.read(path)
    if samples.dtype.kind in "iu":
        # SciPy aligns 24 bits to the top of 32. Only 8-bit samples are unsigned.
        full_scale = 2.0 ** (8 * samples.dtype.itemsize - 1)
        samples = samples / full_scale - 1 if samples.dtype.kind == "u" else samples / full_scale
    return Table(_columns(samples, rate=float(rate)))


def _mat(path: Path) -> Table:
    from scipy.io import matlab

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] < 2:
            check_shapes(shape for _, shape, _ in matlab.whosmat(file))
            return _variables(matlab.loadmat(file, simplify_cells=True))
    import h5py  # version 7.3 is HDF5

    with h5py.File(path, "r") as hdf:
        return _variables(hdf)


def _parquet(path: Path) -> Table:
    columns = []
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    check_shapes([(scan.select(pl.len()).collect().item(),)] * len(scan.collect_schema()))
    pending = scan.collect().get_columns()
    while pending:
        series = pending.pop(0)
        if series.dtype == pl.Struct:
            fields = series.struct.unnest().get_columns()
            pending[:0] = [field.alias(f"{series.name}.{field.name}") for field in fields]
        elif series.dtype.is_nested() and len(series) == 1:
            pending.insert(0, series[0].alias(series.name))
        else:
            numbers = series.cast(pl.Float64) if series.dtype.is_decimal() else series
            columns += _columns(numbers.to_numpy(), series.name)
    return Table(columns)


def _uff(path: Path) -> Table:
    import pyuff

    sets = pyuff.UFF(str(path)).read_sets()
    columns: list[Column] = []
    for record in [sets] if isinstance(sets, dict) else sets:
        if record["type"] != 58:
            continue
        names = tuple(name for name in (record["id1"], record["rsp_ent_name"]) if name != "NONE")
        problem, rate = None, None
        # Function type 1 is a time response and 0 unknown; abscissa type 18 is frequency.
        if record["func_type"] > 1 or record["abscissa_spec_data_type"] == 18:
            problem = f"record {len(columns) + 1} is a spectrum or other function, not a waveform"
        elif len(record["data"]) < record["num_pts"]:
            problem = f"truncated: {len(record['data'])} values of {record['num_pts']}"
        elif record["abscissa_spacing"] == 1:
            rate = roundest(1 / record["abscissa_inc"], 5e-6)  # the format keeps six digits
        else:
            clock = Column(record["x"]).clock_rate()
            rate = clock[0] if clock else None
        unit = record["ordinate_axis_units_lab"]
        columns.append(Column(record["data"], tuple(filter(None, names)), problem, rate, unit))
    if not columns:
        raise BadFile("truncated, or holds no data set 58")
    return Table(columns)


def _tdms(path: Path) -> Table:
    from nptdms import TdmsFile

    if path.stat().st_size > MAX_SAMPLES:
        groups = TdmsFile.read_metadata(path).groups()
        check_shapes((len(channel),) for group in groups for channel in group.channels())
    file = TdmsFile.read(path)
    if file.file_status.incomplete_final_segment:
        raise BadFile("truncated: its last segment is incomplete")
    columns, facts, starts = [], dict(file.properties), []
    for group in file.groups():
        facts |= group.properties
        for channel in group.channels():
            step = channel.properties.get("wf_increment")
            # LabVIEW writes a step of 1 and a start in 1904 where it knows neither.
            rate = roundest(1 / step, 1e-9) if step and step < 1 else None
            [column] = _columns(channel[:], f"{group.name}.{channel.name}", rate)
            names = f"{group.name}.{channel.name}", channel.name
            unit = str(channel.properties.get("unit_string", ""))
            columns.append(replace(column, names=names, unit_label=unit))
            starts.append(channel.properties.get("wf_start_time"))
    times = [start.astype("M8[us]").item() for start in starts if isinstance(start, np.datetime64)]
    return Table(
        columns,
        {name: float(v) for name, v in facts.items() if isinstance(v, int | float | np.number)},
        time=min((time for time in times if time > datetime(1971, 1, 1)), default=None),
    )


_BINARY: dict[str, Callable[[Path], Table]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".wav": _wav,
    ".mat": _mat,
    ".parquet": _parquet,
    ".pq": _parquet,
    ".uff": _uff,
    ".uff58": _uff,
    ".unv": _uff,
    ".tdms": _tdms,
}
SUFFIXES = (*TEXT_SUFFIXES, *_BINARY)
