"""The versions and builds that a report names."""

import hashlib
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import metadata

import numpy as np

from pydta._version import __version__
from pydta.models.audit import now
from pydta.parity import shipped
from pydta.parity.calls import Answer

_SOURCE_SUFFIXES = (".py", ".R", ".toml", ".json", ".csv", ".html")


def identity(r_platform: Mapping[str, str], answers: Iterable[Answer]) -> dict[str, str]:
    found = {
        "date": now(),
        "pydta": __version__,
        "pydta source SHA-256": source_checksum(),
        "Python": platform.python_version(),
        "system": platform.platform(),
    }
    for name in ("numpy", "scipy", "pandas", "formulaic", *(["rpy2"] if r_platform else [])):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    blas = np.show_config(mode="dicts").get("Build Dependencies", {}).get("blas", {})
    found["numpy BLAS"] = f"{blas.get('name', 'unknown')} {blas.get('version', '')}".strip()
    versions: dict[str, set[str]] = {name: {value} for name, value in r_platform.items()}
    for answer in answers:
        for name, version in answer.versions.items():
            versions.setdefault(name, set()).add(version)
    return found | {name: ", ".join(sorted(seen)) for name, seen in versions.items()}


def source_checksum() -> str:
    """Identifies the code, limits, cases, recordings, templates and data where a commit cannot.

    It is the same in a checkout and in the wheel built from it.
    """
    digest = hashlib.sha256()
    for folder in (shipped.PACKAGE, shipped.VALIDATION, shipped.RECORDINGS):
        files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
        for name, path in sorted(files.items()):
            hidden = any(part.startswith((".", "_shipped")) for part in name.split("/"))
            if path.suffix in _SOURCE_SUFFIXES and not hidden:
                content = path.read_bytes().replace(b"\r\n", b"\n")
                digest.update(f"{folder.name}/{name} {len(content)}\n".encode() + content)
    return digest.hexdigest()
