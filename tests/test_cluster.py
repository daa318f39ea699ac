"""Lanes on Ray. The cluster is real: two nodes on loopback, kept from every other host."""

import contextlib
import importlib.util
import json
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest
from core_tools import write_cases

from opsuite.datasets import DATASETS
from opsuite.errors import CannotRun, InputError
from opsuite.ops import BUILT_IN
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.workers.cluster import cluster_pool
from opsuite.workers.cluster.resources import plan_lanes
from opsuite.workers.cluster.shipment import arguments
from opsuite.workers.target_files import target_files

ROOT = Path(__file__).parents[1]
needs_ray = pytest.mark.skipif(
    not importlib.util.find_spec("ray") or sys.platform != "linux", reason="needs Ray, and /proc to see its processes"
)

# Even with the dashboard and usage reporting off, Ray starts a process that asks the cloud metadata services
# which cloud this is. No option stops that, so the process is left out. A node without accelerators asks nothing.
# Nodes start as in Ray's own `cluster_utils`, since `ray start` puts a second node on an outward address.
NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
assert hasattr(Node, "start_api_server")
Node.start_api_server = lambda *_, **__: None
head, address = sys.argv[1] == "head", sys.argv[2]
role = {"gcs_server_port": int(address.split(":")[1]), "no_monitor": True} if head else {"gcs_address": address}
parameters = RayParams(
    node_ip_address="127.0.0.1", num_cpus=1, num_gpus=0, resources={"TPU": 0}, object_store_memory=80_000_000,
    include_dashboard=False, include_log_monitor=False, min_worker_port=0, max_worker_port=0,
    dashboard_agent_listen_port=0, **role,
)
node = Node(parameters, head=head)
print("node is up", flush=True)
signal.pause()
"""
OFFLINE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds to loopback, and looks for no route to the outside.
    "RAY_enable_metrics_collection": "0",
    "SPT_NOENV": "1",  # Keeps a process's title from overwriting the variables that mark it as ours.
    "RAY_AUTH_MODE": "disabled",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
}

# Wrong for an operand of 3 elements. It notes where it runs, and waits for as long as that node is held.
TARGET = """
import os, pathlib, time
from jax import lax
from offsets import offset

def broadcast_in_dim(x, shape, broadcast_dimensions):
    folder = pathlib.Path(os.environ["SIGNALS"])
    (folder / f"{os.environ['NODE']}-{os.getpid()}.ran").write_text(__file__)
    while (folder / f"hold-{os.environ['NODE']}").exists():
        time.sleep(0.05)
    return lax.broadcast_in_dim(x, shape, broadcast_dimensions) + offset(x)
"""
KERNEL = """
ARGS = {"x": "m k"}
kernel, reference = lambda x: x[:, :4].sum(1), lambda x: x.sum(1)
"""
MODEL = """
import numpy as np
from offsets import offset
function, args = lambda x: x.T + offset(x), (np.ones((3, 1), np.float32),)
"""
MODULE = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = stablehlo.negate %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""


def until(condition, what):
    for _ in range(1200):
        if result := condition():
            return result
        time.sleep(0.1)
    pytest.fail(f"waited in vain for {what}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.folder, self.address, self.nodes = folder, f"127.0.0.1:{free_port()}", {}
        # Should that process start after all, a launcher's configuration in the home folder also keeps it from asking.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "OPSUITE_", "PYTHONPATH"))}
        self.env = inherited | OFFLINE | dict.fromkeys(("HOME", "TMPDIR", "SIGNALS"), str(folder))

    def start(self, name):
        log = self.folder / f"{name}.log"
        with log.open("w") as output:
            self.nodes[name] = subprocess.Popen(
                [sys.executable, "-c", NODE, name, self.address],
                env=self.env | {"NODE": name},
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        until(lambda: "node is up" in log.read_text() or self.nodes[name].poll() is not None, name)
        assert self.nodes[name].poll() is None, log.read_text()

    def processes(self, name):
        """The command line of everything that descends from a node, by process id. It goes by inherited variables."""
        found, marks = {}, {f"NODE={name}".encode(), f"SIGNALS={self.folder}".encode()}
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if marks <= set((path / "environ").read_bytes().split(b"\0")):
                    found[int(path.name)] = (path / "cmdline").read_bytes()
        return found

    def workers(self):
        lines = [line for name in self.nodes for line in self.processes(name).values()]
        return [line for line in lines if b"opsuite.device.supervisor" in line or b"ray::OpsuiteLane" in line]

    def kill(self, name):
        for pid in sorted(self.processes(name), reverse=True):  # Youngest first, as is hardest to tell from a crash.
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.nodes[name].wait()

    @contextlib.contextmanager
    def session(self, project, *arguments, command=("run", "cases.jsonl", "--target=kernel.py")):
        command = [sys.executable, "-m", "opsuite", *command, "--json=out.json"]
        with (project / "log").open("w") as log:
            process = subprocess.Popen(
                [*command, f"--ray={self.address}", "--shrink-time=0", *arguments],
                env=self.env | {"PYTHONPATH": str(ROOT)},
                cwd=project,
                stdout=log,
                stderr=log,
            )
        try:
            yield process
        finally:
            process.kill()
            process.wait()
            print((project / "log").read_text())

    def held_on(self, name, session):
        """Waits until the target is running there, and returns the file that it was loaded from."""

        def loaded():
            assert session.poll() is None
            return next((path.read_text() for path in self.folder.glob(f"{name}-*.ran")), None)

        return Path(until(loaded, f"a case on {name}"))


@pytest.fixture(scope="module")
def ray_cluster():
    with tempfile.TemporaryDirectory(prefix="r", dir="/tmp") as folder:  # A socket's path must be short.
        nodes = Cluster(Path(folder))
        try:
            nodes.start("head")
            yield nodes
        finally:
            for name in nodes.nodes:
                nodes.kill(name)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "kernel.py").write_text(TARGET)
    (tmp_path / "offsets.py").write_text("def offset(x):\n    return int(x.size == 3)\n")
    cases = ({"op": "expand", "geometry": {"shape": [2, size], "dimensions": [1]}} for size in range(8, 2, -1))
    (tmp_path / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    return tmp_path


@needs_ray
def test_a_node_killed_mid_session_costs_no_case_and_makes_no_finding(ray_cluster, project):
    ray_cluster.start("second")
    for name in ("head", "second"):
        (ray_cluster.folder / f"hold-{name}").touch()
    with ray_cluster.session(project, "--timeout=300") as session:
        for name in ("head", "second"):
            ray_cluster.held_on(name, session)
        ray_cluster.kill("second")
        (ray_cluster.folder / "hold-head").unlink()
        assert session.wait(120) == 1
    result = json.loads((project / "out.json").read_text())
    assert result["verdicts"] == {"pass": 5, "wrong": 1}
    assert "was lost" in (project / "log").read_text()
    (stored,) = (json.loads(path.read_text()) for path in project.glob(".opsuite/findings/*.json"))
    assert (stored["case"]["geometry"]["shape"], stored["target"], stored["reproducer"]) == (
        [2, 3],
        "kernel",
        "verified",
    )
    until(lambda: not ray_cluster.workers(), "the workers to end")


@needs_ray
def test_every_operator_and_a_kernel_file_run_on_a_node(ray_cluster, project):
    cases = [next(iter(DATASETS[f"{op.replace('_', '-')}-corners"])) for op in BUILT_IN]
    write_cases(project / "cases.jsonl", *cases)
    with ray_cluster.session(project, command=["run", "cases.jsonl"]) as session:
        assert session.wait(300) == 0
    assert json.loads((project / "out.json").read_text())["verdicts"] == {"pass": len(cases)}
    (project / "kernel.py").write_text(KERNEL)
    with ray_cluster.session(project, "--cases=12", "--seed=1", command=["fuzz", "--target=kernel.py"]) as session:
        assert session.wait(300) == 1
    (finding,) = json.loads((project / "out.json").read_text())["findings"]
    assert finding["op"] == "kernel" and "Unverified" not in (project / finding["reproducer"]).read_text()


@needs_ray
def test_whole_programs_run_on_a_node(ray_cluster, project):
    (project / "model.py").write_text(MODEL)
    (project / "negate.mlir").write_text(MODULE)
    with ray_cluster.session(project, command=["run", "--whole", "model.py", "negate.mlir"]) as session:
        assert session.wait(300) == 0
    programs = json.loads((project / "out.json").read_text())["programs"]
    assert [(each["name"], each["verdict"]) for each in programs] == [("model.py", "pass"), ("negate.mlir", "pass")]


@needs_ray
def test_a_node_gets_what_it_lacks_and_an_interrupt_ends_its_worker(ray_cluster, project):
    for path in ray_cluster.folder.glob("*.ran"):
        path.unlink()
    (ray_cluster.folder / "hold-head").touch()
    with ray_cluster.session(project, "--timeout=300", "--workers=1") as session:
        ray_cluster.held_on("head", session)
        (project / "offsets.py").unlink()  # The node sees this file system, so it lacks only what is deleted.
        for path in ray_cluster.folder.glob("*.ran"):
            path.unlink()
        (actor,) = (pid for pid, line in ray_cluster.processes("head").items() if b"ray::OpsuiteLane" in line)
        os.kill(actor, signal.SIGKILL)
        copy = ray_cluster.held_on("head", session)
        assert copy.is_relative_to(ray_cluster.folder) and (copy.parents[1] / "opsuite" / "errors.py").exists()
        assert all(str(copy.parents[1]).encode() in line for line in ray_cluster.workers() if b"supervisor" in line)
        session.send_signal(signal.SIGINT)
        assert session.wait(120) == 3
    assert "is back" in (project / "log").read_text()
    assert json.loads((project / "out.json").read_text())["interrupted"]
    assert not copy.exists() and not list(project.glob(".opsuite/findings/*"))
    until(lambda: not ray_cluster.workers(), "the workers to end")


@pytest.mark.parametrize("address", ["", "local", "127.0.0.1", "127.0.0.1:port", "127.0.0.1:70000", "[::1", "ray://"])
def test_a_malformed_address_is_bad_usage(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        cluster_pool(Settings(), address)


@contextlib.contextmanager
def answering(reply):
    def serve():
        with server.accept()[0] as connection:
            connection.recv(100)
            connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_no_cluster_and_no_ray(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with socket.socket() as closed, pytest.raises(CannotRun, match="no Ray cluster at .*refused"):
        closed.bind(("127.0.0.1", 0))
        cluster_pool(Settings(), f"127.0.0.1:{closed.getsockname()[1]}")
    with answering(b"HTTP/1.1 400\r\n") as address, pytest.raises(CannotRun, match="something else answers"):
        cluster_pool(Settings(), address)
    with pytest.raises(CannotRun, match="pip install ray"):
        cluster_pool(Settings(), "auto")


NODES = [{"CPU": 16.0, "GPU": 2.0}, {"CPU": 2.0, "GPU": 1.0}, {"CPU": 8.0, "TPU": 4.0}, {"GPU": 8.0}]


@pytest.mark.parametrize(
    ("settings", "count", "device"),
    [
        (Settings(), 26, {}),
        (Settings(workers=3), 3, {}),
        (Settings(workers=99), 26, {}),
        (Settings(backend="gpu"), 10, {"GPU": 0.25}),
        (Settings(backend="gpu", workers=7), 7, {"GPU": 0.3333}),
        (Settings(backend="gpu", exclusive=True), 3, {"GPU": 1}),
        (Settings(backend="tpu"), 1, {"TPU": 4}),
        (Settings(backend="tpu", lower_only=True), 26, {}),
    ],
)
def test_lanes_fit_the_resources(settings, count, device):
    assert plan_lanes(settings, NODES) == (count, {"CPU": 1, **device})


def test_a_lane_on_a_pod_slice_does_not_wait_for_the_other_hosts():
    def hosts_awaited(variables):
        """Stands in for libtpu, which takes the extent of its slice from any of these."""
        bounds = [math.prod(map(int, variables[f"TPU_{name}_BOUNDS"].split(","))) for name in ("HOST", "PROCESS")]
        lists = [len(variables[name].split(",")) for name in ("TPU_WORKER_HOSTNAMES", "TPU_PROCESS_ADDRESSES")]
        return max(*bounds, *lists, int(variables["TPU_WORKER_ID"]) + 1)

    second_host = {
        "TPU_HOST_BOUNDS": "1,1,2",
        "TPU_PROCESS_BOUNDS": "1,1,2",
        "TPU_WORKER_HOSTNAMES": "first,second",
        "TPU_PROCESS_ADDRESSES": "first:8471,second:8471",
        "TPU_WORKER_ID": "1",
    }
    settings = Settings(backend="tpu")
    count, resources = plan_lanes(settings, [{"CPU": 8.0, "TPU": 4.0}] * 2)
    in_lane = second_host | arguments(settings, resources)[0]
    assert (count, hosts_awaited(second_host), hosts_awaited(in_lane)) == (2, 2, 1)
    assert in_lane["TPU_CHIPS_PER_PROCESS_BOUNDS"] == "2,2,1"
    assert "TPU_HOST_BOUNDS" not in arguments(Settings(), {"CPU": 1})[0]


def test_a_backend_that_no_node_has():
    with pytest.raises(CannotRun, match="resource GPU"):
        plan_lanes(Settings(backend="gpu"), [{"CPU": 4.0}])


def test_a_target_travels_with_what_it_imports_and_nothing_else(tmp_path, monkeypatch):
    sources = {"kernel.py": "import os, tiles.big", "tiles/big.py": "from util import f", "util.py": "import kernel"}
    (tmp_path / "tiles").mkdir()
    for name, source in (sources | {"private.py": ""}).items():
        (tmp_path / name).write_text(source)
    expected = tmp_path, {name: source.encode() for name, source in sources.items()}
    assert target_files(Target.named(str(tmp_path / "kernel.py"))) == expected
    monkeypatch.chdir(tmp_path)
    assert target_files(Target.named("tiles.big")) == expected
