"""The versions and builds that a report names."""

import hashlib
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import numpy as np

from pydta._version import __version__
from pydta.parity.calls import Answer


def identity(r_platform: Mapping[str, str], answers: Iterable[Answer]) -> dict[str, str]:
    found = {
        "date": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "pydta": __version__,
        "pydta source SHA-256": _source_checksum(),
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


def _source_checksum() -> str:
    """Identifies the code where a commit cannot: in a wheel, or with uncommitted changes."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*"), key=Path.as_posix):
        if path.suffix in (".py", ".R") and "_shipped" not in path.parts:
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
