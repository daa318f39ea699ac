"""Runs a StableHLO module as it stands. The worker executes `DEFINITION`, and a reproducer prints it."""

import math
import re
from typing import NamedTuple

from opsuite.cases.lowering import Plan

DEFINITION = """\
def compiled(text, replicas, partitions, bytecode=None, callbacks=(), **flags):
    from jax._src import compiler
    from jax._src.sharding_impls import GSPMDSharding
    from jax.experimental.layout import Format, Layout
    from jax.extend import backend
    from jax.interpreters import mlir
    from jaxlib import xla_client
    from jaxlib.mlir import ir

    if "@lapack_" in text:
        jax.jit(jnp.linalg.cholesky).lower(np.eye(2, dtype="float32"))  # JAX loads LAPACK when it first lowers a call.
    devices = jax.local_devices()[: replicas * partitions]
    ids = np.reshape([device.id for device in devices], (replicas, partitions))
    options = compiler.get_compile_options(replicas, partitions, ids, env_options_overrides=flags)
    options.executable_build_options.use_shardy_partitioner = "sdy." in text or "{mesh[" in text
    options.executable_build_options.use_spmd_partitioning = partitions > 1
    with mlir.make_ir_context():
        module = ir.Module.parse(bytecode or text)
        module.operation.attributes["sym_name"] = ir.StringAttr.get("program")
        listed = xla_client.DeviceList(tuple(devices))
        executable = compiler.backend_compile_and_load(backend.get_backend(), module, listed, options, [*callbacks])
    whole = jax.sharding.NamedSharding(jax.sharding.Mesh(np.array(devices), "all"), jax.sharding.PartitionSpec())

    def placed(ops, count):
        return [GSPMDSharding(devices, op) for op in ops] if ops and partitions > 1 else [whole] * count

    def execute(arguments):
        if "layout_mode" in text:  # XLA takes for granted that each argument has the layout that it compiled for.
            layouts = map(Layout.from_pjrt_layout, executable.get_parameter_layouts())
            arguments = [jax.device_put(x, Format(layout, x.sharding)) for x, layout in zip(arguments, layouts)]
        return executable.execute_sharded(arguments).disassemble_into_single_device_arrays()

    def run(*arrays, shapes):
        arguments = map(jax.device_put, arrays, placed(executable.get_parameter_shardings(), len(arrays)))
        shards = execute(list(arguments))
        places = placed(executable.get_output_shardings(), len(shards))
        return tuple(map(jax.make_array_from_single_device_arrays, shapes, places, shards))

    def run_replicas(*arrays, shapes):  # The first replica's arguments and results come first, then the second's.
        count = len(arrays) // replicas
        copies = [list(map(jax.device_put, arrays[index::count], devices)) for index in range(count)]
        arguments = [jax.make_array_from_single_device_arrays(each[0].shape, whole, each) for each in copies]
        shards = execute(arguments)
        return tuple(result[replica] for replica in range(replicas) for result in shards)

    return executable, run_replicas if replicas > 1 else run"""
"""It expects `jax`, `jnp` and `np`. It takes JAX's own way into XLA, where a user's program may have put a hook."""


class Grid(NamedTuple):
    """The devices of a module. Replicas each have their own arguments, and partitions share them out."""

    replicas: int = 1
    partitions: int = 1

    @classmethod
    def declared_in(cls, text: str) -> "Grid":
        """By the header of StableHLO or HLO."""
        return cls(_declared("num_replicas|replica_count", text), _declared("num_partitions", text))

    @property
    def devices(self) -> int:
        return self.replicas * self.partitions


def _declared(name: str, text: str) -> int:
    found = re.search(rf"(?m)^(?! *//).*?(?:{name})\s*=\s*(\d+)", text[: 1 << 20])
    return int(found[1]) if found else 1


def devices_needed(plan: Plan) -> int:
    """By its mesh, or by the module that it holds."""
    return max(math.prod(plan.mesh), Grid.declared_in(plan.geometry.module).devices)
