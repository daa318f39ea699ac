"""What a node is sent: opsuite, the target's sources, the variables and the settings."""

import dataclasses
import io
import os
import zipfile
from pathlib import Path
from typing import Any

from opsuite.protocol.settings import Settings
from opsuite.workers.cluster.resources import device_variables
from opsuite.workers.target_files import names_a_file, target_files


def shipment(
    settings: Settings, resources: dict[str, float]
) -> tuple[str, dict[str, bytes], dict[str, str], dict[str, Any]]:
    """The arguments of an actor's `start` that follow the package."""
    root, files = target_files(settings.target)
    fields = dataclasses.asdict(settings)
    if names_a_file(settings.target):
        fields["target"] = Path(fields["target"]).resolve().name
    if settings.python and os.sep in settings.python:
        fields["python"] = os.path.abspath(settings.python)
    environment = {name: value for name, value in os.environ.items() if name.startswith(("XLA_", "JAX_"))}
    return str(root), files, environment | device_variables(resources), fields


def package() -> bytes:
    """This copy of opsuite, so that no node needs one and none runs another."""
    folder, buffer = Path(__file__).parents[2], io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.rglob("*.py"):
            archive.writestr(f"opsuite/{path.relative_to(folder)}", path.read_bytes())
    return buffer.getvalue()
