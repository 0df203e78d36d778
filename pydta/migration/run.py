"""Bring an R script across, and check it."""

import hashlib
from pathlib import Path

from pydta.errors import InputError
from pydta.files import PathLike
from pydta.migration.recording import record
from pydta.migration.result import Migration, check_targets

TIME_LIMIT = 600.0


def migrate(
    script: PathLike,
    *,
    python: PathLike | None = None,
    tests: PathLike | None = None,
    check: PathLike | None = None,
    folder: PathLike | None = None,
    timeout: float = TIME_LIMIT,
    encoding: str = "utf-8-sig",
) -> Migration:
    """EXECUTE an R script, repeat each statistical call in `pydta.compat`, and compare the two.

    It is no sandbox: run only a script that you trust. Raises RUnavailableError without R.

    Parameters:
        script, encoding: The script's path, and how its text is encoded.
        python, tests: Where to write the twin, and a pytest file that holds it to R's numbers.
        check: A Python port to EXECUTE too, and to hold to R's results.
        folder: R works in a scratch copy of this; by default, of the script's.
        timeout: The most seconds that R may take.

    Returns:
        The verdict on each call.

    >>> pydta.migrate("review.R", python="review.py").passed  # doctest: +SKIP
    True
    """
    check_targets(python, tests)
    if not isinstance(timeout, int | float) or not 0 < timeout <= 86_400:
        raise InputError(f"timeout must be from 0 to 86,400 seconds; got {timeout!r}.")
    if check is not None and not Path(check).expanduser().is_file():
        raise InputError(f"There is no file {check}. Give the Python port to check.")
    path = Path(script).expanduser()
    home = Path(path.parent if folder is None else folder).expanduser().resolve()
    recording = record(path, home, timeout, encoding)
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    result = Migration.of(str(script), checksum, recording)
    if starts := result.starts:
        result = Migration.of(str(script), checksum, record(path, home, timeout, encoding, starts))
    if python is not None:
        result.to_python(python, tests if any(step.checks for step in result.steps) else None)
    return result if check is None else result.checking(check)
