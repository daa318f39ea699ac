"""Joining a Ray cluster that is already running."""

import contextlib
import logging
import os
import signal
import socket
import threading
import urllib.parse
from collections.abc import Iterator
from typing import Any

from opsuite.errors import CannotRun, InputError

_CONNECT_SECONDS = 5.0
# The opening of an HTTP/2 connection, to which a gRPC server answers with a frame of type 4.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"


@contextlib.contextmanager
def joined(address: str) -> Iterator[Any]:
    """The module `ray`, connected. A connection that the caller had made is used, and left open."""
    _check_address(address)
    try:
        import ray
    except ImportError:
        raise CannotRun("--ray needs Ray, in the version that the cluster runs: pip install ray") from None
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            _connect(ray, address)
        yield ray


def _check_address(address: str) -> None:
    """Ray itself tries a dead address for minutes."""
    if address == "auto":
        return
    try:
        parts = urllib.parse.urlsplit(address if address.startswith("ray://") else f"//{address}")
        host = parts.hostname
        port = parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise InputError(f"--ray {address!r} is not HOST:PORT, ray://HOST:PORT or auto")
    try:
        with socket.create_connection((host, port), _CONNECT_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                connection.sendall(_GREETING)
                if connection.recv(4, socket.MSG_WAITALL)[3:] != b"\4":
                    raise OSError("something else answers there")
    except (OSError, UnicodeError) as error:
        raise CannotRun(f"there is no Ray cluster at {address}: {getattr(error, 'strerror', None) or error}") from None


def _connect(ray: Any, address: str) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise CannotRun(f"cannot join the Ray cluster at {address}: {' '.join(str(error).split())[:400]}") from None
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray's own exits without saving what was found.
