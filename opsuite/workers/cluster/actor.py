"""What runs on a node: an actor that holds one worker."""

import io
import os
import socket
import sys
import tempfile
import zipfile
from typing import Any


def actor_class() -> type:
    # A local class travels by value. It must not refer to opsuite, which the node lacks until `start` has run.
    class OpsuiteLane:
        def start(self, package: bytes, variables: dict[str, str], settings: Any, lane: int) -> str:
            self.folder = tempfile.TemporaryDirectory(prefix="opsuite-")
            zipfile.ZipFile(io.BytesIO(package)).extractall(self.folder.name)
            sys.path.insert(0, self.folder.name)
            os.environ.update(variables)
            from opsuite.workers.cluster.shipment import Node

            self.node = Node(settings, lane, self.folder.name)
            return socket.gethostname()

        def ask(self, request: Any, shipment: Any) -> Any:
            return self.node.ask(request, shipment)

        def ping(self) -> None:
            pass

        def clean_up(self) -> None:
            self.folder.cleanup()

    return OpsuiteLane
