"""Saving any fit, and opening it again without a search. docs/saving.md describes the format."""

import lzma
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from pydta.arrays import Array
from pydta.data.origin import Origin, call_of
from pydta.data.participants import as_table
from pydta.data.reading import Data, Reading, to_read
from pydta.data.table import Table
from pydta.errors import FitError, InputError
from pydta.files import PathLike
from pydta.models.audit import data_checksum
from pydta.models.base import Fit
from pydta.models.registry import KINDS, fitted_model
from pydta.models.result import Savable
from pydta.models.reviews.result import Review
from pydta.models.single_study.markers import Markers, markers
from pydta.models.specification import specify
from pydta.models.storage.archive import check_target, check_unchanged, read_archive, write_archive
from pydta.models.storage.estimates import (
    restored_estimation,
    stored_estimation,
    stored_posterior,
    with_posterior,
)
from pydta.models.storage.review import restored_review, stored_review
from pydta.models.storage.values import decode, encode

# By model: each option added since format version 1, at the value that gives the earlier behaviour.
ADDED_OPTIONS: dict[str, dict[str, object]] = {
    "bivariate": {"arm_effects": "none"},
    "reitsma": {"arm_effects": "none"},
    "hsroc": {"arm_effects": "none"},
    "ipd": {"count": False, "missing": "drop", "variance_by": None},
    "thresholds": {"prespecified": True, "variance_by": None},
    "staging": {"variance_by": None},
    "latent_class": {"reference_sd": 0},
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, ValueError, AttributeError),
)
_SECTIONS = ("settings", "options", "data", "withheld", "notes", "at", "estimation", "posterior")


def save(result: Savable, path: PathLike, rows: bool = False) -> Path:
    check_target(path)
    if isinstance(result, Review):
        content = {"review": stored_review(result, _stored_fit)}
    elif isinstance(result, Markers):
        content = {
            "markers": {"settings": result.settings} | _stored_data({"data": result.rows}, rows)
        }
    else:
        assert isinstance(result, Fit)
        content = _stored_fit(result, rows)
    arrays: dict[str, Array] = {}
    return write_archive(
        path, {name: encode(part, arrays) for name, part in content.items()}, arrays
    )


def _stored_fit(fit: Fit, rows: bool = False) -> dict[str, Any]:
    contract = fit.contract
    data, notes = _stored_data(contract.inputs, rows), contract.notes
    if data["withheld"]:
        # Notes on the data name rows. They are made again from the rows that `load` is given.
        notes = tuple(note for note in notes if note not in fit.layout.notes)
    if fit.settings.get("ci") == "bootstrap":
        fit.inference()  # The draws are made on first use, and are stored with the estimates.
    return {
        "settings": fit.settings,
        "options": contract.options,
        **data,
        "notes": notes,
        "at": contract.reported,
        "estimation": stored_estimation(fit.estimation),
        "posterior": stored_posterior(fit.estimation),
    }


def _stored_data(arguments: Mapping[str, object], rows: bool) -> dict[str, Any]:
    """Participants' rows are replaced by their checksum, unless they are asked for."""
    data, withheld = dict(arguments), None
    if isinstance(table := data["data"], Table) and not rows:
        del data["data"]
        source = table.source if isinstance(table.source, Origin) else Origin.of("", "")
        withheld = {"checksum": data_checksum(table), "file": source.file, "sha256": source.sha256}
    return {"data": data, "withheld": withheld}


def load(
    path: PathLike, data: Data | None = None, **reading: Unpack[Reading]
) -> Fit | Review | Markers:
    """Open a fit that `fit.save` wrote. Nothing is estimated again, and no stored code is run.

    The model is rebuilt and its likelihood is evaluated at the stored estimates. A file that does
    not give its stored likelihood is refused.

    Parameters:
        path: A `.pydta` file.
        data: The participants' rows, as a DataFrame or a path, if the fit was saved without them.
        **reading: The options of `pydta.read`, as they were given for the fit.

    Returns:
        The result as it was saved.
    """
    try:
        document, arrays = read_archive(path)
        result = _restored(document, arrays, to_read(data, reading), path)
        check_unchanged(document, arrays)
        return result
    except InputError:
        raise
    except FitError as error:
        raise InputError(
            f"{path} cannot be trusted: {error}. Use an unaltered copy, open it with the release "
            "of pydta that saved it, or fit the data again."
        ) from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a saved fit ({error}). Use another copy, or fit the "
            "data again."
        ) from error


def _restored(
    document: Mapping[str, object], arrays: Mapping[str, Array], given: object, path: PathLike
) -> Any:
    def restored(stored: Mapping[str, object]) -> Any:
        return _rebuilt(stored, _data(stored, given, path), path)

    if "review" in document:
        return restored_review(decode(document["review"], arrays), restored)
    if "markers" in document:
        # These are closed forms and seeded bootstraps, so the options are all that is stored.
        stored = decode(document["markers"], arrays)
        options = {name: value for name, value in stored["settings"].items() if name != "model"}
        return markers(**_data(stored, given, path), **options)
    return restored({name: decode(document[name], arrays) for name in _SECTIONS})


def _data(stored: Mapping[str, Any], given: object, path: PathLike) -> dict[str, Any]:
    """The stored data, with the participants' rows that were withheld."""
    if (withheld := stored["withheld"]) is None:
        if given is not None:
            raise InputError(f"{path} holds its own data. Leave out data= or --data.")
        return stored["data"]
    origin = f" They were read from {withheld['file']}." if withheld["file"] else ""
    if given is None:
        raise InputError(
            f"{path} was saved without its participants' rows. Give them, as in "
            f"pydta.load(path, data=rows) or --data FILE.{origin}"
        )
    roles = (stored["settings"].get(role) for role in ("study", "truth", "result"))
    table = as_table(given, filter(None, roles))
    if data_checksum(table) != withheld["checksum"]:
        raise InputError(
            f"These are not the rows that {path} was fitted to: their checksum differs. Give the "
            f"same rows and columns, in the same order and form.{origin}"
        )
    if withheld["file"]:
        file = withheld["file"], withheld["sha256"]
        table = replace(table, source=Origin.of(table.source, call_of(table.source), *file))
    return stored["data"] | {"data": table}


def _rebuilt(stored: Mapping[str, Any], data: Mapping[str, object], path: PathLike) -> Any:
    if (name := stored["settings"]["model"]) not in KINDS:
        raise InputError(
            f"{path} holds a model, {name!r}, that this pydta does not have. Upgrade pydta, or "
            "import the package that registers it."
        )
    added = ADDED_OPTIONS.get(fitted_model(stored["settings"]), {})
    options = added | stored["options"]
    if options.get("covariates") and options.get("effects", "") is None:
        options["effects"] = "mixed"  # The default of the files that do not state it.
    specification = specify(name, **data, **options)
    estimation = restored_estimation(stored["estimation"], specification.models)
    notes, layout = stored["notes"], specification.layout
    if stored["withheld"]:
        notes = (*layout.notes, *notes)
    if (posterior := stored["posterior"]) is not None:
        estimation = with_posterior(estimation, posterior)
    fit = specification.result(layout, estimation, added | stored["settings"], notes)
    rebuilt = fit.contract.options
    for option in rebuilt.keys() & stored["options"].keys():
        if repr(rebuilt[option]) not in (repr(stored["options"][option]), repr(options[option])):
            raise FitError(f"its settings and its model disagree on {option}")
    return fit.contract.reporting(stored["at"]) if stored["at"] else fit
