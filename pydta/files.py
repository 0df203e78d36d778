"""Writing output files whole or not at all, and never over the data or a user's edits."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from pydta.errors import InputError

PathLike = str | os.PathLike[str]

_RECORD_VERSION = 1
_INPUTS: ContextVar[list[Path] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting_inputs(files: Iterable[Path] = ()) -> Iterator[None]:
    """Within this, as during one command, these and any file that is read cannot be replaced."""
    token = _INPUTS.set([*(_INPUTS.get() or ()), *files])
    try:
        yield
    finally:
        _INPUTS.reset(token)


def protect_input(path: Path) -> None:
    if (inputs := _INPUTS.get()) is not None:
        inputs.append(path)


def is_input(path: PathLike, inputs: Iterable[PathLike] = ()) -> bool:
    path = os.path.expanduser(path)
    known = [file for file in (*inputs, *(_INPUTS.get() or ())) if os.path.exists(file)]
    return os.path.exists(path) and any(os.path.samefile(path, file) for file in known)


def check_not_input(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    if is_input(path, inputs):
        raise InputError(f"{path} holds the data that were analysed. Choose another name.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` on success.

    A file that is replaced keeps its permissions, and one that is read-only is refused.
    """
    check_not_input(path)
    target = Path(os.path.realpath(os.path.expanduser(path)))
    scratch = target.parent / f".{uuid.uuid4().hex}{target.suffix}"
    try:
        if existed := target.exists():
            if not os.access(target, os.W_OK):
                raise PermissionError("it is read-only")
            # Private from the start, since the file that it replaces may be.
            scratch.touch(0o600)
        yield scratch
        if existed:
            shutil.copymode(target, scratch)
            if hasattr(os, "chown"):
                with suppress(PermissionError):
                    os.chown(scratch, target.stat().st_uid, target.stat().st_gid)
        scratch.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Give a file name in a folder that exists and that you may write to."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_together(
    writers: Mapping[Path, Callable[[Path], object]],
    record: Path,
    *,
    named: Collection[Path] = (),
    whole_set: bool = True,
) -> list[Path]:
    """Write several files, all or none, and never at the cost of one that is the user's.

    `record` is a hidden file that keeps the checksum of each. A file is replaced only if its
    checksum shows it to be ours and unchanged, or if the user `named` it and it was never ours. If
    these files are the `whole_set`, the unchanged files of an earlier set are removed.
    """
    with writing_together(writers, record, named=named, whole_set=whole_set):
        return list(writers)


@contextmanager
def writing_together(
    writers: Mapping[Path, Callable[[Path], object]],
    record: Path,
    *,
    named: Collection[Path] = (),
    whole_set: bool = True,
) -> Iterator[None]:
    """`write_together`, whose files take their places on leaving. Nested sets are all or none."""
    known = _recorded(record)
    names = {target: Path(os.path.relpath(target, record.parent)).as_posix() for target in writers}
    gone = [name for name in known if whole_set and name not in names.values()]
    stale = [record.parent / name for name in gone if (record.parent / name).is_file()]
    stale = [file for file in stale if not is_input(file)]
    for file in stale:
        if _checksum(file) != known[Path(os.path.relpath(file, record.parent)).as_posix()]:
            raise InputError(
                f"{file} was changed after pydta wrote it, and would pass for one of the new "
                "files. Move or delete it, or choose another name."
            )
    with ExitStack() as stack:
        new_record = stack.enter_context(replacing(record))
        written, theirs = {}, []
        for target, write in writers.items():
            write(scratch := stack.enter_context(replacing(target)))
            name = names[target]
            written[name] = _checksum(scratch)
            free = not target.exists() or (target in named and name not in known)
            if not free and _checksum(target) not in (known.get(name), written[name]):
                theirs.append(str(target))
        if theirs:
            raise InputError(
                f"Nothing was written, so as not to lose {', '.join(theirs)}: pydta did not write "
                "it, or it was changed since. Move or delete it, or choose another name."
            )
        content = {
            "format_version": _RECORD_VERSION,
            "sha256": ({} if whole_set else known) | written,
        }
        new_record.write_text(json.dumps(content, indent=1), encoding="utf-8")
        yield
    for file in stale:
        file.unlink()


def record_beside(path: Path) -> Path:
    """Where the checksums are kept for the files that were written under this name."""
    return path.with_name(f".{path.name}.pydta-files")


def _recorded(record: Path) -> dict[str, str]:
    if not os.path.exists(record):
        return {}
    try:
        content = json.loads(record.read_bytes())
        if content["format_version"] == _RECORD_VERSION:
            # Only a file at or below the record's folder is ever taken for ours.
            places = {Path(name): name for name in content["sha256"]}
            inside = (n for p, n in places.items() if not p.is_absolute() and ".." not in p.parts)
            return {name: str(content["sha256"][name]) for name in inside}
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise InputError(f"{record} is damaged, or is from a later pydta. Move or delete it.")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_text(path: PathLike, text: str) -> Path:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return Path(path)
