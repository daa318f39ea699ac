"""Draws the sizes and options of a user's kernel."""

import contextlib
import math

from opsuite.cases.case import Case
from opsuite.errors import CaseError, require
from opsuite.ops.kernel.geometry import Kernel
from opsuite.ops.kernel.signature import Named, numbers_in
from opsuite.strategies.sketch import Sketch

_TILE_COUNTS = {1: 8, 2: 6, 3: 3, 4: 1, 5: 1, 9: 1}
# A smaller option is more likely a count of stages or warps than a tile's width.
_NARROWEST_TILE = 4
_ROOMY = 4096


def draw(sketch: Sketch) -> Case:
    choices, signature = sketch.choices, sketch.domain.signature
    require(signature, "only a kernel file has kernel cases")
    assert signature
    options = Named({name: choices.pick(values) for name, values in signature.options.items()})
    gradient = choices.pick(signature.gradients) if signature.gradients and choices.chance(50) else None
    dtype, numbers = sketch.dtype(stored=True), numbers_in(options)
    tiles = [tile for tile in numbers.values() if tile >= _NARROWEST_TILE]
    least = signature.least(options)
    if signature.example:  # Its own sizes are costly, and a search opens with those that it needs.
        return Case(Kernel(sizes_=least, options=options, gradient=gradient, signature=signature), dtype)
    # A limit may name another size, and must leave room until that is drawn.
    known = numbers | dict.fromkeys(signature.sizes, _ROOMY)

    def size(name: str) -> int:
        # A multiple of another size is left for `nearest` to round to.
        unit, allowed = signature.unit(name, numbers | dict(least)), signature.allowed(name, numbers | dict(least))
        with contextlib.suppress(CaseError):
            allowed = max(allowed, signature.allowed(name, known), key=len)
        way = choices.weighted({"any": 3, "tiles": 6, "range": 1})
        if len(allowed) <= 8 or way == "range" and len(allowed) <= 4096:
            return choices.pick(allowed)
        if way == "tiles" and tiles:
            edge = choices.pick(tiles) * choices.weighted(_TILE_COUNTS)
            return max(unit, -(-edge // unit) * unit) + unit * choices.weighted({0: 4, 1: 4, -1: 3})
        drawn = sketch.size()
        return allowed[min(drawn, len(allowed)) - 1] if drawn < 8 else drawn

    wanted = {}
    for name in signature.sizes:
        wanted[name] = known[name] = max(least[name], sketch.clamp(choices.shrinkable(size(name))))
    if len(wanted) > 1 and choices.chance(15):  # Two axes can be mixed up only where their sizes are equal.
        first, second, *_ = choices.shuffled(list(wanted))
        wanted[first] = wanted[second]
    # A kernel is at fault only past its own tiles, so it gets room for a few along each of three axes.
    room = max((3 * max(tiles, default=1)) ** 2 * 16, 32 * math.prod(least.values()))
    while True:
        geometry = Kernel(sizes_=signature.nearest(wanted, options), options=options, signature=signature)
        work, wanted = math.prod(geometry.sizes()), dict(geometry.sizes_)
        elements = max(spec.type.size for spec in geometry.arguments(dtype))
        roomy = work <= min(room, sketch.bounds.max_work) and elements <= sketch.bounds.max_elements
        cuttable = [name for name in wanted if wanted[name] > least[name]]
        if roomy or sketch.affordable(elements, work) or not cuttable:
            break
        name = choices.weighted({name: wanted[name] // least[name] for name in cuttable})
        wanted[name] = _cut(wanted[name], tiles)
    return Case(Kernel(sizes_=geometry.sizes_, options=options, gradient=gradient, signature=signature), dtype)


def _cut(size: int, tiles: list[int]) -> int:
    """About half, and as far past a tile's edge as it was."""
    tile = max((tile for tile in (*tiles, 8) if 2 * tile <= size), default=1)
    return min(size - 1, size // tile // 2 * tile + size % tile)
