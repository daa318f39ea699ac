"""Reading and writing files. A write leaves either the old file or the whole new one."""

import contextlib
import fcntl
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opsuite.errors import InputError

_MAX_BYTES = 1 << 24
_WIDTH = 110


class CannotWrite(OSError):
    def __str__(self) -> str:
        return f"cannot write to {self.filename}: {self.strerror}"


@contextlib.contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Puts `path` into the error. That of a full disk names no file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CannotWrite(error.errno, error.strerror, str(path)) from None


def write_atomically(path: Path, text: str) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _replace(path, text.encode(errors="replace"))


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, or names whatever the shell has opened, as `/dev/stdout` does."""
    if path.is_absolute() and path.parent in (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")):
        return True
    return path.exists() and not path.is_file()


def write_output(name: str, text: str) -> None:
    """To a file that the user named. It keeps its mode, and its links still lead to it."""
    data = text.encode(errors="replace")
    path = Path(name)
    with writing(name):
        if is_stream(path):
            path.write_bytes(data)
        elif not path.exists() or _can_be_replaced(path.resolve()):
            _replace(Path(os.path.realpath(path)), data)
        else:
            _overwrite(path, data)


def _can_be_replaced(file: Path) -> bool:
    """Not one with a second name or another owner, nor one that a container mounts by itself."""
    status = file.stat()
    is_plain = status.st_nlink == 1 and status.st_uid == os.geteuid() and status.st_dev == file.parent.stat().st_dev
    return is_plain and os.access(file.parent, os.W_OK)


def _replace(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("wb") as file:
            if path.is_file():
                shutil.copymode(path, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _overwrite(path: Path, data: bytes) -> None:
    """The file grows first, so that a full disk shows before any old text is lost."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(data[size:])
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()


def write_json(path: str | None, result: Any) -> None:
    if path:
        write_output(path, json.dumps(result, indent=1) + "\n")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other threads and processes from changing `folder`. The lock dies with its holder."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Some network file systems have no locks; writes stay atomic there.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def readable_json(value: Any, indent: str = "") -> str:
    """JSON that is broken into lines only where it would not fit on one."""
    flat = json.dumps(value, ensure_ascii=False)
    if len(indent) + len(flat) <= _WIDTH or not isinstance(value, dict | list | tuple):
        return flat
    inner = indent + "  "
    if isinstance(value, dict):
        items = [f"{json.dumps(key)}: {readable_json(item, inner)}" for key, item in value.items()]
    else:
        items = [readable_json(item, inner) for item in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{closing}"


def read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"it is larger than {_MAX_BYTES} bytes")
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: {error.msg}") from None
    except (OSError, UnicodeError, RecursionError) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from None
