"""Where the catalogue and the recordings are, and reading their TOML files."""

import tomllib
from pathlib import Path

from pydta.errors import InputError
from pydta.parity.calls import RArguments

FORMAT_VERSION = 1
PACKAGE = Path(__file__).parents[1]
IN_CHECKOUT = (PACKAGE.parent / "validation" / "cases").is_dir()
ROOT = PACKAGE.parent if IN_CHECKOUT else PACKAGE / "_shipped"
VALIDATION = ROOT / "validation"
RECORDINGS = ROOT / "reference_outputs"


def read_toml(path: Path) -> RArguments:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    if content.pop("format_version", None) != FORMAT_VERSION:
        raise InputError(f"{path} must start with `format_version = {FORMAT_VERSION}`.")
    return content


def entries(folder: str) -> dict[str, RArguments]:
    """The named tables of every TOML file in `validation/<folder>/`."""
    found: dict[str, dict[str, object]] = {}
    for path in sorted((VALIDATION / folder).glob("*.toml")):
        for name, entry in read_toml(path).items():
            if name in found:
                raise InputError(f"{path}: another file in {folder}/ already defines {name!r}.")
            found[name] = entry
    return found
