"""Small archives with the layouts of the published ones."""

import io
import struct
import zipfile
import zlib

import libarchive
import numpy as np
from scipy.io import savemat

IMS_FILES = {
    "1st_test": "1st_test/2003.10.22.12.06.24",
    "2nd_test": "2nd_test/2004.02.12.10.32.39",
    "3rd_test": "4th_test/txt/2004.03.04.09.27.46",
}
FEMTO_SETS = {
    "Training_set": "Learning_set/Bearing1_1",
    "Test_set": "Test_set/Bearing1_3",
    "Validation_Set": "Full_Test_Set/Bearing1_3",
}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, body in files.items():
            archive.writestr(name, body)
    return content.getvalue()


def seven_zipped(files, options=""):
    content = io.BytesIO()
    with libarchive.custom_writer(content.write, "7zip", options=options) as archive:
        for name, body in files.items():
            archive.add_file_from_memory(name, len(body), body)
    return content.getvalue()


def rarred(files, mode=0o100644):
    """RAR 4 without compression: no free program writes the format."""

    def block(kind, flags, fields=b""):
        header = struct.pack("<BHH", kind, flags, 7 + len(fields)) + fields
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    content = b"Rar!\x1a\x07\x00" + block(0x73, 0, bytes(6))
    for name, body in files.items():
        stored = name.replace("/", "\\").encode()
        fields = (len(body), len(body), 3, zlib.crc32(body), 0x30210000, 20, 0x30, len(stored))
        content += block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *fields, mode) + stored) + body
    return content + block(0x7B, 0x4000)


def ims_snapshot(path):
    columns = 8 if path.startswith("1st") else 4
    return (
        b"\t".join([b"0.125"] * columns) + b"\r\n" + b"\t".join([b"-0.1"] * columns) + b"\r\n"
    ) * 10_240


def ims_zip():
    inner = {f"{name}.rar": rarred({path: ims_snapshot(path)}) for name, path in IMS_FILES.items()}
    inner["Readme Document for IMS Bearing Data.pdf"] = b"%PDF"
    packed = seven_zipped(inner, "compression-level=1")
    return zipped({"4. Bearings/": b"", "4. Bearings/IMS.7z": packed, "__MACOSX/._IMS.7z": b"?"})


def femto_zip(sets=FEMTO_SETS):
    snapshot = b"9,39,39,65664,0.552,-0.146\n9,39,39,65703,0.501,-0.48\n" * 1280
    inner = {f"{name}.zip": zipped({f"{at}/acc_00001.csv": snapshot}) for name, at in sets.items()}
    return zipped({"10. FEMTO Bearing/FEMTOBearingDataSet.zip": zipped(inner)})


def mat(name):
    content = io.BytesIO()
    savemat(content, {f"X{int(name.removesuffix('.mat')):03}_DE_time": np.arange(200.0)[:, None]})
    return content.getvalue()
