"""A scratch folder that mirrors the file system, in which R or Python runs a user's program."""

import filecmp
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from pydta.errors import InputError

MOST_FILES = 20_000
MOST_BYTES = 1 << 30
# For each event of Python's audit hooks that changes a file, the places of its paths.
_CHANGES = {"os.remove": (0,), "os.rename": (0, 1), "os.rmdir": (0,), "shutil.rmtree": (0,)}
_CHANGES |= {"os.mkdir": (0,), "os.truncate": (0,)}
_WRITABLE: ContextVar[tuple[Path, ...]] = ContextVar("writable", default=())


def mirror(path: Path, root: Path) -> Path:
    """/a/b.csv is <root>/a/b.csv."""
    return root / path.as_posix().replace(":", "", 1 if path.drive else 0).lstrip("/")


def contents(folder: Path) -> list[Path]:
    """The folders and files to copy. Hidden folders, such as .git, and linked ones are left out."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    found, size = [], 0
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "pydta-migrate-"))]
        files = [path for name in names if (path := Path(root, name)).is_file()]
        found += [Path(root), *files]
        size += sum(path.stat().st_size for path in files)
        if len(found) > MOST_FILES or size > MOST_BYTES:
            raise InputError(
                f"The script runs in a copy of {folder}, which holds more than {MOST_FILES:,} "
                "files or 1 GiB. Put the script and its data in a folder of their own."
            )
    return found


@contextmanager
def copied(paths: Iterable[Path]) -> Iterator[Path]:
    """The root of a new mirror that holds these. Its parent is scratch space too."""
    with tempfile.TemporaryDirectory(prefix="pydta-migrate-") as name:
        root = Path(name).resolve() / "mirror"
        root.mkdir()
        for path in paths:
            target = mirror(path, root)
            try:
                (target if path.is_dir() else target.parent).mkdir(parents=True, exist_ok=True)
                if not path.is_dir():
                    shutil.copyfile(path, target)
            except OSError as error:
                raise InputError(
                    f"Cannot copy {path}: {error.strerror}. Put the script and its data in a "
                    "folder of their own."
                ) from error
        yield root


@contextmanager
def restoring(files: list[Path]) -> Iterator[list[str]]:
    """Puts back any of these that is changed meanwhile, and then fills the list with notes."""
    notes: list[str] = []
    with copied(files) as root:
        try:
            yield notes
        finally:
            for file in files:
                before = mirror(file, root)
                if file.is_file() and filecmp.cmp(file, before, shallow=False):
                    continue
                notes.append(f"{file} was changed while the script ran, and has been put back.")
                file.parent.mkdir(parents=True, exist_ok=True)
                if file.is_file():
                    # The change may have been a person's.
                    handle, kept = tempfile.mkstemp(file.suffix, f"{file.stem}-", file.parent)
                    os.close(handle)
                    shutil.copyfile(file, kept)
                    notes.append(f"Its changed form is kept as {kept}.")
                shutil.copyfile(before, file)


@contextmanager
def working_in(folder: Path, root: Path) -> Iterator[None]:
    """Within this, Python's own file functions refuse to write outside the mirror's space."""
    import matplotlib

    _install_hook()
    temporary, tempfile.tempdir = tempfile.tempdir, str(root.parent)
    caches = (Path(matplotlib.get_cachedir()).resolve(), Path(os.devnull))
    token = _WRITABLE.set((root.parent, *caches))
    try:
        with chdir(folder):
            yield
    finally:
        _WRITABLE.reset(token)
        tempfile.tempdir = temporary


@cache
def _install_hook() -> None:
    sys.addaudithook(_refuse_writing)


def _refuse_writing(event: str, arguments: tuple[object, ...]) -> None:
    if not (writable := _WRITABLE.get()):
        return
    flags = arguments[2] if event == "open" else 0
    writes = isinstance(flags, int) and flags & (os.O_WRONLY | os.O_RDWR)
    for place in (0,) if writes else _CHANGES.get(event, ()):
        if isinstance(name := arguments[place], str | bytes | os.PathLike):
            path = Path(os.fsdecode(name)).resolve()
            if "__pycache__" not in path.parts and not any(map(path.is_relative_to, writable)):
                raise PermissionError(f"{path} is outside the scratch copy; use a relative path")
