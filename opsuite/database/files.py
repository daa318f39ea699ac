"""Reading and writing files. In the database, a write leaves either the old file or the whole new one."""

import contextlib
import fcntl
import json
import os
import secrets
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
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with temporary.open("w", encoding="utf-8", errors="replace") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_output(path: str, text: str) -> None:
    """To a file that the user named. It is written in place, since it may be a link, a pipe or a device."""
    with writing(path):
        Path(path).write_text(text, encoding="utf-8")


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
