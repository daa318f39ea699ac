"""Meshes, shardings and groups of devices, from the text of their attributes.

HLO keeps them in strings, in three notations, and no binding reads all of those.
"""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opsuite.program.types import MESH_AXES, Shape, Spec

Mesh = Mapping[str, int]
"""The size of each named axis, outermost first."""
Splits = Sequence[Sequence[str]]
"""For each axis of an array, the mesh axes that split it."""
Tile = Sequence[tuple[int, int]]
"""For each axis of an array, which of how many parts a device holds."""


def mesh_in(text: str) -> dict[str, int]:
    pairs = re.findall(r"""["']([^"']*)["'](?:=|, size = )(\d+)""", text.partition("{stablehlo.mesh")[0])
    return {name: int(size) for name, size in pairs}


def shardings_in(text: str) -> list[tuple[str, Splits]]:
    """The mesh, by its name or spelt out, and the splits of each sharding in `text` that names its axes."""
    found = re.findall(
        r"(?:<@|\{(?=mesh\[))([\w.]+(?:\[[^]]*\])?), \[((?:\{[^}]*\}\w*(?:, )?)*)\]", text.replace("\\22", '"')
    )
    return [
        (mesh, [re.findall(r"""["']([^"']*)["']""", axes) for axes in re.findall(r"\{[^}]*\}", dims)])
        for mesh, dims in found
    ]


def groups_in(attribute: Any, meshes: Mapping[str, Mesh], devices: int) -> list[list[int]]:
    """The groups of a collective. None at all is one group of every device."""
    if not isinstance(attribute, str):
        return [[device for device in group if device >= 0] for group in attribute] or [list(range(devices))]
    head, _, tail = attribute.rpartition("axes = [#")
    named = re.search(r"mesh = @([\w.]+)", head)
    mesh = meshes[named[1]] if named else mesh_in(head)
    order = re.search(r"device_ids = dense<\[([\d, ]*)\]", head)
    return groups_along(tail, mesh, order[1].split(",") if order else ())


def groups_along(axes: str, mesh: Mesh, order: Sequence[str] = ()) -> list[list[int]]:
    """`axes` names them as StableHLO or HLO does. `order` lists the mesh's devices."""
    ids = np.array(order or range(math.prod(mesh.values())), int)
    # A device's place along each axis, or part of an axis, that the groups span.
    places = dict(zip(mesh, np.indices(tuple(mesh.values())).reshape(len(mesh), -1)))
    within = np.zeros(len(ids), int)
    rest = dict(places)
    for name, before, size in re.findall(r"""["']([^"']*)["'](?:[^>"']*?\((\d+)\)(\d+))?""", axes):
        span = int(size or mesh[name])
        step = mesh[name] // (int(before or 1) * span)
        place = places[name] // step % span
        within = within * span + place
        rest[name] = rest[name] - place * step
    keys = np.ravel_multi_index(list(rest.values()), tuple(mesh.values()))
    return ids[np.lexsort((within, keys))].reshape(len(set(keys.tolist())), -1).tolist()


@dataclasses.dataclass
class Placing:
    """Says a module's shardings on a mesh of at most two axes, as nearly as that allows."""

    named: Mapping[str, Mesh]
    axes: dict[str, int] = dataclasses.field(default_factory=dict)

    @property
    def mesh(self) -> Shape:
        return tuple(self.axes.values())

    def spec_in(self, text: str, rank: int) -> Spec | None:
        if found := shardings_in(text):
            name, splits = found[0]
            return self._spec(splits, self.named.get(name) or mesh_in(name))
        return self._tiled(text, rank)

    def _spec(self, splits: Splits, mesh: Mesh) -> Spec | None:
        self.axes = self.axes or dict([item for item in mesh.items() if item[1] > 1][: len(MESH_AXES)])
        letters = dict(zip(self.axes, MESH_AXES))
        spec = ("".join(letters.get(name, "") for name in dict.fromkeys(names)) for names in splits)
        return tuple(spec) if self.axes else None

    def _tiled(self, text: str, rank: int) -> Spec | None:
        """From GSPMD's notation, such as `{devices=[2,1]<=[2]}`, which names no axes."""
        if not (found := re.search(r"devices=\[([\d,]+)\]", text)):
            return ("",) * rank if self.axes and "replicated" in text else None
        counts = list(map(int, found[1].split(",")))
        mesh = self.axes or {str(axis): count for axis, count in enumerate(counts) if count > 1}
        left = dict(mesh)
        splits = []
        for count in counts[:rank]:
            names = [name for name, size in left.items() if size == count][:1]
            if not names and count == math.prod(left.values()) > 1:
                names = list(left)
            splits.append(names)
            left = {name: size for name, size in left.items() if name not in names}
        return self._spec(splits, mesh)


def tiles_of(splits: Splits, mesh: Mesh) -> list[Tile]:
    """That of each device."""

    def part(names: Sequence[str], places: Mapping[str, int]) -> tuple[int, int]:
        index = 0
        for name in names:
            index = index * mesh[name] + places[name]
        return index, math.prod(mesh[name] for name in names)

    return [[part(names, dict(zip(mesh, device))) for names in splits] for device in np.ndindex(*mesh.values())]
