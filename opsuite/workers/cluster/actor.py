"""What runs on a node: an actor that holds one `Worker`."""

import io
import os
import socket
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any


def actor_class() -> type:
    # A local class travels by value. It must not refer to opsuite, which the node lacks until `start` has run.
    class OpsuiteLane:
        def start(self, package: bytes, root: str, files: dict, environment: dict, fields: dict, lane: int) -> Any:
            self.folder = tempfile.TemporaryDirectory(prefix="opsuite-")
            zipfile.ZipFile(io.BytesIO(package)).extractall(self.folder.name)
            sys.path.insert(0, self.folder.name)
            from opsuite.protocol import settings
            from opsuite.workers import worker

            # Where the node has the very same sources, they are used in place, beside their libraries and data.
            same = all((p := Path(root, name)).is_file() and p.read_bytes() == data for name, data in files.items())
            root = root if same else os.path.join(self.folder.name, "target")
            for name, data in {} if same else files.items():
                Path(root, name).parent.mkdir(parents=True, exist_ok=True)
                Path(root, name).write_bytes(data)
            if files:
                os.chdir(root)
            os.environ.update(environment)
            self.worker = worker.Worker(settings.Settings(**fields), lane)
            return socket.gethostname(), self.worker.info()

        def call(self, fresh: bool, method: str, arguments: tuple, keywords: dict) -> Any:
            if fresh:
                self.worker.freshen()
            return getattr(self.worker, method)(*arguments, **keywords)

        def ping(self) -> None:
            pass

        def clean_up(self) -> None:
            self.folder.cleanup()

    return OpsuiteLane
