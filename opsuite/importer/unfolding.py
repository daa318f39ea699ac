"""Refuses a module that is too long once each call is replaced by what it calls."""

from typing import Any

from opsuite.importer.parsing import callee_of, children, grid_of, main_of, named, refused

# An unrolled training step of a hundred layers has about a tenth as many.
_MOST_OPERATIONS = 2_000_000


def check_length(module: Any, devices: int) -> None:
    """It counts each function once, so it is quick however the calls multiply."""
    functions = named(module, "func.func")
    partitions = grid_of(module).partitions
    lengths: dict[str, int | None] = {}

    def of_call(call: Any, name: str) -> int:
        if name not in lengths:
            lengths[name] = None
            lengths[name] = of_body(functions[name])
        length = lengths[name]
        if length is None:
            raise refused(call, f"@{name} calls itself, which XLA does not take")
        return length

    def of_body(op: Any) -> int:
        total = 0
        for inner in children(op):
            callee = callee_of(inner)
            length = of_call(inner, callee) if callee else of_body(inner)
            if inner.name == "sdy.manual_computation" or "manual_computation_body" in (callee or ""):
                length *= partitions  # The body of a `shard_map` is read once for each device.
            total += 1 + length
            if total * devices > _MOST_OPERATIONS:
                raise refused(inner, f"with its calls unfolded, it has more than {_MOST_OPERATIONS:,} operations")
        return total

    of_body(main_of(module))
