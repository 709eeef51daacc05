"""QuPath's annotations as GeoJSON, in the forms that versions 0.2 to 0.6 write."""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from mslight.errors import InputError
from mslight.io.formats import GZIP_START

MAX_BYTES = 100_000_000  # after unpacking
MAX_REGIONS = 1000
WITHIN = 0.95  # share of a region that another covers, from which it lies within that
FRAME = "Region*"  # the ignored class that QuPath offers for drawing around other annotations
_OTHER_OBJECTS = re.compile(r"Path(Detection|Cell|Tile|Root)Object|TMACoreObject")
_FAULTS = (
    ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, EOFError,
    ShapelyError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, RuntimeError,
)  # fmt: skip


class Annotation(NamedTuple):
    name: str
    label: str
    outline: Any


class Annotations(NamedTuple):
    regions: list[Annotation]
    ignored: Any  # the outline of what is in a class such as Ignore*, and in no region


def read_annotations(path: Path) -> Annotations:
    try:
        drawn = []
        for each in _annotations(json.loads(_content(path)), within=""):
            drawn.append(each)
            if len(drawn) > MAX_REGIONS:
                raise ValueError(f"it has over {MAX_REGIONS:,} regions, the limit")
        return _without_ignored(drawn)
    except InputError:
        raise
    except _FAULTS as error:
        raise InputError(
            f"{path} cannot be read as GeoJSON regions ({type(error).__name__}: "
            f"{str(error)[:100]}). In QuPath, export the annotations as GeoJSON."
        ) from None


def _content(path: Path) -> bytes:
    with open(path, "rb") as file:
        stream: Any = file
        if file.peek().startswith(GZIP_START):
            stream = gzip.GzipFile(fileobj=file)
        elif file.peek().startswith(b"PK"):
            archive = zipfile.ZipFile(file)
            (name,) = (n for n in archive.namelist() if re.match(r"(?!__MACOSX).*json$", n))
            stream = archive.open(name)
        if len(content := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"{path} is over 100 MB, the limit. Export the annotations alone.")
    return content


def _annotations(content: Any, within: str) -> Iterator[Annotation]:
    """Of a collection, a list, a feature or a bare geometry. A child is cut out of its parent."""
    for feature in content if isinstance(content, list) else content.get("features", [content]):
        if "coordinates" in feature or "geometries" in feature:
            feature = {"geometry": feature}
        properties = feature.get("properties") or {}
        label = _class_name(properties.get("classification")).strip()
        outline = _outline(feature["geometry"]) if _is_annotation(feature, properties) else None
        # A child without a class is just a part of its parent.
        counts = outline is not None and not outline.is_empty and (label or not within)
        inner = label if counts and not label.endswith("*") else within
        children = list(_annotations(properties.get("childObjects") or [], inner))
        if counts:
            inside = [child.outline for child in children if not child.label.endswith("*")]
            own = shapely.difference(outline, shapely.union_all(inside)) if inside else outline
            yield Annotation(str(properties.get("name") or label).strip(), label, own)
        yield from children


def _is_annotation(feature: dict[str, Any], properties: dict[str, Any]) -> bool:
    """The cells that QuPath detects are no regions. Version 0.2 gave the type as the id."""
    kind = properties.get("objectType") or properties.get("object_type") or "annotation"
    return "annotation" in kind.lower() and not _OTHER_OBJECTS.fullmatch(str(feature.get("id")))


def _class_name(found: Any) -> str:
    """A derived class, such as Tumor: Positive, has a list of names, or a parent."""
    if isinstance(found, str) and found.lstrip().startswith("{"):  # GeoPandas saves it as text
        found = json.loads(found if '"' in found else found.replace("'", '"'))
    if isinstance(found, list):
        return ": ".join(map(str, found))
    if not isinstance(found, dict):
        return str(found or "")
    names = [_class_name(found.get("parentClass")), str(found.get("name") or "")]
    return _class_name(found.get("names")) or ": ".join(filter(None, names))


def _outline(geometry: dict[str, Any] | None) -> Any:
    """Its polygons as one. Points and lines enclose nothing."""
    if geometry and geometry["type"] == "GeometryCollection":
        return shapely.union_all([_outline(part) for part in geometry["geometries"]])
    if not geometry or geometry["type"] not in ("Polygon", "MultiPolygon"):
        return shapely.Polygon()
    if not np.isfinite(shapely.get_coordinates(outline := shape(geometry))).all():
        raise ValueError("a region has a coordinate that is no number")
    return shapely.make_valid(outline, method="structure", keep_collapsed=False)


def _without_ignored(drawn: list[Annotation]) -> Annotations:
    """QuPath ignores a class that ends in *. It is cut out of a region, unless drawn around it."""
    ignored = [each for each in drawn if each.label.endswith("*")]
    regions = []
    for number, (name, label, outline) in enumerate(drawn, 1):
        if label.endswith("*"):
            continue
        own = outline
        for other in (each for each in ignored if outline.intersects(each.outline)):
            shared = outline.intersection(other.outline).area
            frames = other.label == FRAME and shared < WITHIN * other.outline.area
            if shared < WITHIN * outline.area and not frames:
                own = own.difference(other.outline)
        if not own.is_empty:
            regions.append(Annotation(f"{number} {name}".strip(), label, own))
    unused = shapely.union_all([each.outline for each in ignored if each.label != FRAME])
    return Annotations(regions, unused.difference(shapely.union_all([r.outline for r in regions])))
