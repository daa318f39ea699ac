"""What a node is sent, and how it puts that in place: opsuite, the variables, the settings and each target's files."""

import dataclasses
import io
import os
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from opsuite.program import records
from opsuite.protocol.requests import A, Request
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.workers.cluster.resources import device_variables
from opsuite.workers.local import LocalWorker
from opsuite.workers.target_files import target_files


@dataclasses.dataclass(frozen=True)
class Shipment:
    """One target's files."""

    home: Path
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, target: Target) -> "Shipment":
        return cls(*target_files(target))

    def unpacked(self, scratch: str) -> Path:
        """Where the node has the very same files, they are used in place, beside their libraries and data."""
        if all(_holds(self.home / name, data) for name, data in self.files.items()):
            return self.home
        home = Path(tempfile.mkdtemp(dir=scratch))
        for name, data in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(data)
        return home


class Node:
    """A local worker that is asked about targets of another machine."""

    def __init__(self, settings: Any, lane: int, scratch: str):
        self._worker = LocalWorker(records.decode(Settings, settings, "the settings"), lane, start=False)
        self._scratch = scratch
        self._names: dict[str, str] = {}

    def ask(self, request: Request[A], shipment: Shipment | None) -> A:
        """A target's `shipment` comes with its first request."""
        if not (target := request.target):
            return self._worker.ask(request)
        if shipment and shipment.files:
            home = shipment.unpacked(self._scratch)
            if target.is_path:
                self._names[target.name] = str(home / Path(target.name).name)
            if not target.whole and home != Path.cwd():  # A process finds modules and data from where it starts.
                os.chdir(home)
                self._worker.close()
        here = dataclasses.replace(target, name=self._names.get(target.name, target.name))
        return self._worker.ask(dataclasses.replace(request, target=here))


def arguments(settings: Settings, resources: Mapping[str, float]) -> tuple[dict[str, str], records.Json]:
    """Those of an actor's `start` that follow the package."""
    if settings.python and os.sep in settings.python:
        settings = dataclasses.replace(settings, python=os.path.abspath(settings.python))
    variables = {name: value for name, value in os.environ.items() if name.startswith(("XLA_", "JAX_"))}
    return variables | device_variables(resources), records.encode(settings)


def package() -> bytes:
    """This copy of opsuite, so that no node needs one and none runs another."""
    folder = Path(__file__).parents[2]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.rglob("*.py"):
            archive.writestr(f"opsuite/{path.relative_to(folder)}", path.read_bytes())
    return buffer.getvalue()


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data
