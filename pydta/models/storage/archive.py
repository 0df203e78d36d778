"""The container of a saved fit: a ZIP archive of one JSON document and NumPy arrays."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pydta._version import __version__
from pydta.arrays import Array
from pydta.errors import FitError, InputError
from pydta.files import PathLike, replacing

FORMAT, FORMAT_VERSION, SUFFIX = "pydta fit", 2, ".pydta"
MOST_BYTES = 500_000_000
_DOCUMENT = "fit.json"


def check_target(path: PathLike) -> None:
    """Only an earlier saved fit is ever replaced, so no input can be."""
    target = Path(path).expanduser()
    if target.suffix.lower() != SUFFIX:
        raise InputError(f"The name of a saved fit must end in {SUFFIX}; got {path}.")
    if target.is_file() and not (
        zipfile.is_zipfile(target) and zipfile.Path(target, _DOCUMENT).exists()
    ):
        raise InputError(f"{path} exists and is not a saved fit. Choose another name.")


def write_archive(
    path: PathLike, content: Mapping[str, object], arrays: Mapping[str, Array]
) -> Path:
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "pydta_version": __version__}
    document = {**header, **content}
    document["sha256"] = _checksum(document, arrays)
    members = {_DOCUMENT: json.dumps(document, allow_nan=False).encode()}
    for name, array in arrays.items():
        np.lib.format.write_array(stream := io.BytesIO(), array, (1, 0), allow_pickle=False)
        members[name] = stream.getvalue()
    _check_size(sum(map(len, members.values())), path)
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return Path(path).expanduser()


def read_archive(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    """The document and the arrays. ZIP's own checksums reveal a damaged member."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    _check_size(file.stat().st_size, path)
    with zipfile.ZipFile(file) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), path)

        def read(name: str) -> bytes:
            with archive.open(name) as stream:
                return stream.read(archive.getinfo(name).file_size + 1)

        content = json.loads(read(_DOCUMENT))
        if content["format"] != FORMAT or content["format_version"] < 1:
            raise ValueError("it is of another format")
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {content['format_version']}, and this pydta reads up "
                f"to version {FORMAT_VERSION}. Upgrade pydta to open it."
            )
        return content, {n: _array(read(n)) for n in archive.namelist() if n.endswith(".npy")}


def check_unchanged(document: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Format 1 has no checksum."""
    if document["format_version"] > 1 and document["sha256"] != _checksum(document, arrays):
        raise FitError("it was changed after it was saved")


def _checksum(document: Mapping[str, object], arrays: Mapping[str, Array]) -> str:
    rest = {name: value for name, value in document.items() if name != "sha256"}
    digest = hashlib.sha256(json.dumps(rest).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _array(member: bytes) -> Array:
    """A view of the bytes, so that a wrong header cannot ask for more memory than they hold."""
    np.lib.format.read_magic(stream := io.BytesIO(member))
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    flat = np.frombuffer(member, dtype, math.prod(shape), stream.tell())
    return flat.reshape(shape, order="F" if fortran else "C")


def _check_size(size: int, path: PathLike) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{path} is past the limit of {MOST_BYTES // 10**6} MB for a saved fit, unpacked. "
            "Save a fit with fewer draws, or without its rows."
        )
