"""Writers of mzML and mzXML that share no code with the readers.

A scan is a dict: `time` (seconds), `mz`, `intensity`, and optionally `level`, `window`
(target, offset below, offset above), `polarity`, `id`, `points`, `ranges` (of m/z, as scanned)
and `extra` (markup).
"""

import base64
import gzip
import zlib
from itertools import count

import numpy as np
import pytest

UNITS = {"second": ("UO:0000010", 1), "minute": ("UO:0000031", 60)}
UNITS |= {"millisecond": ("UO:0000028", 1e-3)}
TYPES = {"f4": (1000521, "32-bit float"), "f8": (1000523, "64-bit float")}
TYPES |= {"i4": (1000519, "32-bit integer"), "i8": (1000522, "64-bit integer")}
POLARITIES = {"+": (1000130, "positive scan"), "-": (1000129, "negative scan")}
NUMPRESS = {
    "linear": (1002312, 1002746, "MS-Numpress linear prediction compression"),
    "pic": (1002313, 1002747, "MS-Numpress positive integer compression"),
    "slof": (1002314, 1002748, "MS-Numpress short logged float compression"),
}


def param(accession, name, value="", unit=""):
    return f'<cvParam cvRef="MS" accession="MS:{accession}" name="{name}" value="{value}"{unit}/>'


def numpress(values, method):
    import pynumpress

    values = np.asarray(values, float)
    if method == "pic":
        return pynumpress.encode_pic(values).tobytes()
    scale = getattr(pynumpress, f"optimal_{method}_fixed_point")(values)
    return getattr(pynumpress, f"encode_{method}")(values, scale).tobytes()


def array(values, content, kind, packed):
    if kind in NUMPRESS:
        plain, zipped, name = NUMPRESS[kind]
        data = numpress(values, kind)
        terms = param(*TYPES["f8"])
        terms += (
            param(zipped, f"{name} followed by zlib compression") if packed else param(plain, name)
        )
    else:
        data = np.asarray(values).astype(f"<{kind}").tobytes()
        terms = param(*TYPES[kind])
        terms += param(1000574, "zlib compression") if packed else param(1000576, "no compression")
    text = base64.b64encode(zlib.compress(data) if packed else data).decode()
    return (
        f'<binaryDataArray encodedLength="{len(text)}">{terms}{content}'
        f"<binary>{text}</binary></binaryDataArray>"
    )


def mzml(scans, types=("f8", "f4"), packed=True, unit="second", groups=False, swapped=False):
    shared = "".join(
        f'<referenceableParamGroup id="ms{n}">{param(1000511, "ms level", n)}'
        "</referenceableParamGroup>"
        for n in (1, 2, 3)
    )
    text = (
        '<?xml version="1.0" encoding="utf-8"?>'
        '<mzML xmlns="http://psi.hupo.org/ms/mzml" version="1.1.0">'
        f'<referenceableParamGroupList count="3">{shared}</referenceableParamGroupList>'
        f'<run id="test"><spectrumList count="{len(scans)}">'
    )
    accession, seconds = UNITS[unit]
    timed = f' unitCvRef="UO" unitAccession="{accession}" unitName="{unit}"'
    for index, scan in enumerate(scans):
        level = scan.get("level", 2 if scan.get("window") else 1)
        text += (
            f'<spectrum index="{index}" id="{scan.get("id", f"scan={index + 1}")}" '
            f'defaultArrayLength="{scan.get("points", len(scan["mz"]))}">'
        )
        if level:
            ref = f'<referenceableParamGroupRef ref="ms{level}"/>'
            text += ref if groups else param(1000511, "ms level", level)
        text += param(*POLARITIES[scan.get("polarity", "+")]) + scan.get("extra", "")
        time = param(1000016, "scan start time", scan["time"] / seconds, timed)
        ranges = "".join(
            f"<scanWindow>{param(1000501, 'scan window lower limit', low)}"
            f"{param(1000500, 'scan window upper limit', high)}</scanWindow>"
            for low, high in scan.get("ranges", [])
        )
        ranges = ranges and f"<scanWindowList>{ranges}</scanWindowList>"
        text += f'<scanList count="1"><scan>{time}{ranges}</scan></scanList>'
        if window := scan.get("window"):
            names = ("target m/z", "lower offset", "upper offset")
            terms = "".join(
                param(1000827 + n, f"isolation window {names[n]}", x) for n, x in enumerate(window)
            )
            one = f"<precursor><isolationWindow>{terms}</isolationWindow></precursor>"
            text += f'<precursorList count="1">{one}</precursorList>'
        arrays = [
            array(scan["mz"], param(1000514, "m/z array"), types[0], packed),
            array(scan["intensity"], param(1000515, "intensity array"), types[1], packed),
        ]
        listed = "".join(arrays[::-1] if swapped else arrays)
        text += f'<binaryDataArrayList count="2">{listed}</binaryDataArrayList></spectrum>'
    return text + "</spectrumList></run></mzML>"


def mzxml(scans, bits=32, packed=True, nested=False, minutes=False):
    text = (
        '<?xml version="1.0" encoding="ISO-8859-1"?>'
        '<mzXML xmlns="http://sashimi.sourceforge.net/schema_revision/mzXML_3.2">'
        f'<msRun scanCount="{len(scans)}">'
    )
    pending = ""
    for index, scan in enumerate(scans):
        window, seconds = scan.get("window"), scan["time"]
        if not window:
            text, pending = text + pending, ""
        time = f"PT{seconds // 60:.0f}M{seconds % 60:.6f}S" if minutes else f"PT{seconds:.6f}S"
        limits = "".join(f'startMz="{low}" endMz="{high}" ' for low, high in scan.get("ranges", []))
        text += (
            f'<scan num="{index + 1}" msLevel="{2 if window else 1}" retentionTime="{time}" '
            f'{limits}polarity="{scan.get("polarity", "+")}" peaksCount="{len(scan["mz"])}">'
        )
        if window:
            wide = f' windowWideness="{sum(window[1:])}"' if window[1:] else ""
            text += f'<precursorMz precursorIntensity="0"{wide}>{window[0]}</precursorMz>'
        data = np.c_[scan["mz"], scan["intensity"]].astype(f">f{bits // 8}").tobytes()
        text += (
            f'<peaks precision="{bits}" byteOrder="network" contentType="m/z-int" '
            f'compressionType="{"zlib" if packed else "none"}">'
            f"{base64.b64encode(zlib.compress(data) if packed else data).decode()}</peaks>"
        )
        if nested and not window:
            pending = "</scan>"
        else:
            text += "</scan>"
    return text + pending + "</msRun></mzXML>"


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """write(scans, format, edit=, gzipped=, ...) gives a path. `edit` changes the text."""
    folder, numbers = tmp_path_factory.mktemp("runs"), count()

    def write(scans, format="mzML", edit=str, gzipped=False, **style):
        data = edit({"mzML": mzml, "mzXML": mzxml}[format](scans, **style)).encode()
        path = folder / f"run{next(numbers)}.{format}{'.gz' * gzipped}"
        path.write_bytes(gzip.compress(data, 1) if gzipped else data)
        return path

    return write


@pytest.fixture(scope="session")
def dia():
    """dia(windows, cycles) gives scans 2 s apart; a scan's peaks add up to 100 x its channel."""

    def dia(windows=((412.5, 12.5, 12.5), (437.5, 12.5, 12.5)), cycles=6, ms1=True):
        cycle = list(enumerate([None, *windows], 1))[not ms1 :]
        return [
            {"time": 2.0 * n, "window": w, "mz": [300.5, 900.5], "intensity": [25 * c, 75 * c]}
            for n, (c, w) in enumerate(cycle * cycles)
        ]

    return dia
