"""The sheet of an upload: the one that came with it, or one made from the files' names."""

from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from mslight.io.sheet import Sheet, read_sheet
from mslight.io.spectra import flex
from mslight.serve.uploads import Upload

FILE_COLUMNS = ("file", "regions", "landmarks")
_SPECTRA = (".mzml", ".mzxml")
_BESIDE = (".ibd",)  # read with another file


def sheet_among(files: list[PurePosixPath]) -> PurePosixPath | None:
    """In a folder or a zip, a sheet is known by its name."""
    found = [file for file in files if file.stem.lower() in ("samples", "sheet")]
    return found[0] if len(found) == 1 else None


def measurements(files: list[PurePosixPath]) -> list[PurePosixPath]:
    """What a sheet's `file` would name: a file, a timsTOF folder, or a Bruker spectrum's `fid`."""
    spectra = [file for file in files if file.name.lower() == "fid"]
    # Bruker's software leaves many files around its spectra, up to three folders above them.
    around = {parent for file in spectra for parent in file.parents[:-1][:4]}
    found = list(spectra)
    for file in files:
        run = next((folder for folder in file.parents if folder.suffix.lower() == ".d"), None)
        # A file with a spectrum's extension is one, wherever it lies.
        beside_fid = not around.isdisjoint(file.parents) and file.suffix.lower() not in _SPECTRA
        beside_fid |= file.name.lower() in flex.NAMES
        if run or not (beside_fid or file.suffix.lower() in _BESIDE):
            found.append(run or file)
    return list(dict.fromkeys(found))


def sheet_of(places: list[PurePosixPath], upload: Upload, with_ids: bool) -> Sheet:
    """A row for each file, whose name is its sample's id."""
    names = pd.Series([_id(place) for place in places])
    ids = names.where(~names.duplicated(keep=False), [str(place) for place in places])
    files = [str(upload.folder / place) for place in places]
    sheet = read_sheet(pd.DataFrame({"sample": ids, "file": files}))
    return sheet if with_ids else replace(sheet, frame=sheet.frame.drop(columns="sample"))


def _id(place: PurePosixPath) -> str:
    if place.name.lower() == "fid":  # in SAMPLE/SPOT/NUMBER/METHOD
        return "/".join(place.parts[-5:-2]) or str(place)
    return PurePosixPath(place.name.removesuffix(".gz")).stem


def confined(sheet: Sheet, upload: Upload) -> Sheet:
    """With every path that of an uploaded file. A row that names another becomes an error."""
    frame, whole = sheet.frame.copy(), np.ones(len(sheet), bool)
    ids = sheet.text("sample"), sheet.text("patient")
    for header in (header for header in frame if header.casefold() in FILE_COLUMNS):
        places = upload.find(frame[header])
        for name, sample, patient in zip(frame[header], *ids, strict=True):
            if sample:
                upload.owners.setdefault(str(places.get(name, name)), {})[sample] = (
                    patient or sample
                )
        for name in sorted(set(frame[header]) - {"", *places}):
            upload.errors.setdefault(
                name, "The sheet names it, but no one uploaded file has that name and folder."
            )
            whole &= (frame[header] != name).to_numpy()
        paths = {name: str(upload.folder / place) for name, place in places.items()}
        frame[header] = [paths.get(name, "") for name in frame[header]]
    return replace(sheet, frame=frame).where(whole)
