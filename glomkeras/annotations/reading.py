"""Read any annotation file. Its content says which format it has, not its name."""

import csv
import gzip
import json
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import IO, Any

import shapely
from defusedxml import DefusedXmlException, ElementTree
from PIL import Image

from glomkeras.annotations import asap, run_lengths
from glomkeras.annotations.cytomine import read_cytomine
from glomkeras.annotations.histomics import read_histomics
from glomkeras.annotations.imagescope import read_imagescope
from glomkeras.annotations.masks import read_mask
from glomkeras.annotations.qupath import read_qupath
from glomkeras.annotations.shapes import Frame, Shape
from glomkeras.errors import DatasetError
from glomkeras.files import read_at_most
from glomkeras.tables import read_table

MOST_BYTES = 200_000_000  # of text, once unpacked
_TIFFS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"BM", b"GIF8")
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte order marks and space
_FAULTS = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError),
    *(SyntaxError, EOFError, csv.Error, zlib.error, zipfile.BadZipFile),
    *(shapely.errors.ShapelyError, Image.DecompressionBombError),
)
_UNKNOWN = "it is no QuPath, ImageScope, HALO, ASAP, HistomicsUI, Cytomine, HuBMAP or mask file"


def read_shapes(path: Path, frame: Frame | None = None) -> tuple[list[Shape], int]:
    """The file's areas in level-0 pixels, and how many points and lines were skipped."""
    try:
        found = list(_shapes(path, frame))
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror or error}.") from error
    except DefusedXmlException as error:
        raise DatasetError(f"{path} declares XML entities, which no viewer writes.") from error
    except _FAULTS as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise DatasetError(f"{path} cannot be read as outlines: {reason}.") from error
    shapes = [shape for shape in found if shape.area.area]
    return shapes, len(found) - len(shapes)


def _shapes(path: Path, frame: Frame | None) -> Iterable[Shape]:
    with path.open("rb") as file:
        magic = file.peek(4)
        if magic.startswith(_TIFFS + _PICTURES):
            return read_mask(path, frame, tiff=magic.startswith(_TIFFS))
        content = read_at_most(_unpacked(file, magic), MOST_BYTES)
    first = content[:1024].lstrip(_BEFORE_TEXT)[:1]
    if first == b"<":
        return _from_xml(content, frame)
    if first in (b"{", b"["):
        return _from_json(json.loads(content), frame)
    return _from_csv(content.decode("utf-8-sig"), frame)


def _unpacked(file: IO[bytes], magic: bytes) -> IO[bytes] | gzip.GzipFile:
    """In memory: an archive's names never reach the disk."""
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if not magic.startswith(b"PK\x03\x04"):
        return file
    archive = zipfile.ZipFile(file)
    members = [
        it
        for it in archive.infolist()
        if not it.is_dir() and not PurePosixPath(it.filename).name.startswith(".")
    ]
    if len(members) != 1:
        raise ValueError(f"it is an archive of {len(members)} files, where one is needed")
    if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("its compression is not the usual one; unpack it")  # these are unbounded
    return archive.open(members[0])


def _from_xml(content: bytes, frame: Frame | None) -> Iterable[Shape]:
    root = ElementTree.fromstring(content)
    if root.tag == asap.ROOT:
        return asap.read_asap(root, frame.origin if frame else (0, 0))
    if root.tag == "Annotations":
        return read_imagescope(root)
    raise ValueError(_UNKNOWN)


def _from_json(document: Any, frame: Frame | None) -> Iterable[Shape]:
    items = document if isinstance(document, list) else document.get("collection", [document])
    if not items:
        return []
    if "location" in items[0]:
        return read_cytomine(items, frame)
    if "annotation" in items[0] or "elements" in items[0]:
        return read_histomics(items)
    if "type" in items[0] or isinstance(items[0], list):
        return read_qupath(items)
    raise ValueError(_UNKNOWN)


def _from_csv(text: str, frame: Frame | None) -> Iterable[Shape]:
    table = [cells for _, cells in read_table(text, ["location", *run_lengths.COLUMNS])]
    if not table:
        raise ValueError(_UNKNOWN)
    blank = dict.fromkeys(table[0], "")
    rows = [blank | dict(zip(table[0], cells, strict=False)) for cells in table[1:]]
    return (read_cytomine if "location" in blank else run_lengths.read_run_lengths)(rows, frame)
