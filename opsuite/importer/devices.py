"""How many devices a module needs, whether or not it says so."""

import math
import re
from typing import Any

import numpy as np

from opsuite.cases.compiled import Grid
from opsuite.importer import meshes
from opsuite.importer.attributes import attributes_of
from opsuite.importer.parsing import grid_of, refused, target_of, walk
from opsuite.importer.refusal import Refused

_MOST_DEVICES = 4096
_COLLECTIVES = (
    "all_gather",
    "all_reduce",
    "all_to_all",
    "collective_broadcast",
    "collective_permute",
    "partition_id",
    "reduce_scatter",
)
_SHARD_MAPS = ("sdy.manual_computation", "xla.sdy.LocalToGlobalShape", "SPMDShardToFullShape")
_PARTITIONED = "the module is partitioned already, and XLA would partition it again; give it as it was before that"


def needed_by(module: Any) -> Grid:
    """Raises `Refused` where the module cannot run on any number of them."""
    declared = grid_of(module)
    partitions = _partitions(module, declared.partitions)
    replicas = declared.replicas
    ops = list(walk(module.operation))
    if not any(target_of(op) in _SHARD_MAPS for op in ops):
        for op in ops:
            if op.name.rpartition(".")[2] not in _COLLECTIVES:
                continue
            spanned = _spanned_by(op)
            has_channel = "channel_handle" in op.attributes
            if partitions > 1 or (has_channel and spanned > declared.replicas):
                raise refused(op, _PARTITIONED)
            replicas = max(replicas, spanned)
    grid = Grid(replicas, partitions)
    if replicas > 1 and partitions > 1:
        raise Refused(f"it has {replicas} replicas of {partitions} partitions, and opsuite runs only one of the two")
    if not 1 <= grid.devices <= _MOST_DEVICES:
        raise Refused(f"it needs {grid.devices:,} devices, and opsuite runs a module on 1 to {_MOST_DEVICES:,}")
    return grid


def _partitions(module: Any, declared: int) -> int:
    """HLO keeps its shardings and meshes in strings, so they are found in the text."""
    text = module.operation.get_asm(print_generic_op_form=True, large_elements_limit=0).replace("\\22", '"')
    counts = {math.prod(map(int, tiles.split(","))) for tiles in re.findall(r"\{devices=\[([\d,]+)\]", text)}
    counts |= {math.prod(meshes.mesh_in(axes).values()) for axes in re.findall(r"\bmesh<?(\[[^]]*\])", text)}
    counts = (counts | {declared}) - {1}
    if len(counts) > 1:
        listed = " and ".join(map(str, sorted(counts)))
        raise Refused(f"its shardings and its `num_partitions` disagree: they speak of {listed} devices")
    singled_out = re.findall(r"(?:\{maximal device=|mesh<\[\], device_ids=\[)(\d+)", text)
    return max([*counts, *(int(device) + 1 for device in singled_out)], default=1)


def _spanned_by(collective: Any) -> int:
    attributes = attributes_of(collective)
    groups = attributes.get("replica_groups") or attributes.get("source_target_pairs") or ()
    return 1 if isinstance(groups, str) else int(np.max(groups, initial=0)) + 1
