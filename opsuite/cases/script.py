"""A plan as Python source. The worker executes this very text, and a reproducer prints it."""

import dataclasses
import math
import re
from collections.abc import Collection, Mapping

from opsuite.cases import compiled
from opsuite.cases.context import RESULT
from opsuite.cases.lowering import Plan
from opsuite.program.graph import Node
from opsuite.program.source import function_source, is_baked
from opsuite.program.step import call
from opsuite.program.types import MESH_AXES
from opsuite.steps import raw

IMPORTS = "import jax\nimport jax.numpy as jnp\nimport numpy as np\nfrom jax import lax"
_MODULES = {"": "lax", "nn.": "jax.nn", "linalg.": "lax.linalg"}


@dataclasses.dataclass(frozen=True)
class Script:
    """Source that expects `IMPORTS`, each input as a NumPy array, and any target as `target`."""

    definitions: str
    """Defines `run`."""
    arguments: tuple[str, ...]
    scope: str | None
    """A context manager that the arguments and the call go under."""


def render(plan: Plan, provided: Collection[str] = (), compiler_options: Mapping[str, object] | None = None) -> Script:
    """`provided` names the functions that the target defines. Compiler options put even an eager case under `jit`."""
    context = plan.context
    sharding = plan.context.sharding
    compiler_options = {**context.compiler.options, **(compiler_options or {})}
    if module := plan.geometry.module:
        grid = compiled.Grid.declared_in(module)
        shapes = [node.type.shape for node in plan.forward.outputs]
        run = f"compiled(MODULE, {grid.replicas}, {grid.partitions})[1](*arrays, shapes={shapes})"
        return Script(f"{_defined(module)}\n\n{compiled.DEFINITION}\n{_run(plan, run)}", parameters_of(plan), None)
    lines = []
    arguments = {name: f"jnp.asarray({name})" if context.eager else name for name in plan.parameters}
    options: dict[str, object] = {"donate_argnums": tuple(range(len(arguments))) if context.donate else None}
    if context.donate:
        arguments = {name: f"jnp.array({name})" for name in arguments}
    explicit = bool(sharding and sharding.explicit)
    if mesh := plan.mesh:
        devices = f"np.array(jax.local_devices()[:{math.prod(mesh)}]).reshape({mesh})"
        types = f"(jax.sharding.AxisType.Explicit,) * {len(mesh)}" if explicit else None
        lines += [
            "mesh = " + call("jax.sharding.Mesh", devices, tuple(MESH_AXES[: len(mesh)]), axis_types=types),
            "sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))",
        ]
        if explicit or context.eager:
            arguments = {name: f"jax.device_put({name}, sharded())" for name in arguments}
    if context.layouts:
        lines += [
            "from jax.experimental.layout import Format, Layout",
            "laid_out = lambda *order: Format(Layout(order), jax.device_put(0).sharding)",
        ]
    for layout in context.layouts:
        name = "" if layout.array == RESULT else plan.sources[layout.array].name
        type = plan.reference.inputs[name].type if name else plan.reference.output.type
        order = call("laid_out", *(axis for axis in range(type.rank) if axis != layout.axis), layout.axis)
        if name:
            arguments[name] = f"jax.device_put({name}, {order})"
        else:
            options["out_shardings"] = order
    outermost = f"f{len(plan.wrappers) or ''}"
    lines += [_function(plan, provided), *plan.wrappers]
    jitted = call("jax.jit", outermost, **options, compiler_options=compiler_options or None)
    lines.append(f"run = {outermost if context.eager and not compiler_options else jitted}")
    scope = "jax.set_mesh(mesh)" if explicit else None
    return Script("\n".join(lines), tuple(arguments.values()), scope)


def for_compiler(plan: Plan, module: str, provided: Collection[str]) -> Script:
    """For a target that takes the case's module."""
    runs = "compile_stablehlo(MODULE)(" if "compile_stablehlo" in provided else "run_stablehlo(MODULE, "
    run = f"jax.tree.leaves(target.{runs}list(map(np.asarray, arrays))))"
    return Script(f"{_defined(module)}\n\n{_run(plan, run)}", parameters_of(plan), None)


def _run(plan: Plan, results: str) -> str:
    """`run` returns a lone result as it is."""
    if len(plan.reference.outputs) == 1:
        return f"run = lambda *arrays: {results}[0]"
    return f"run = lambda *arrays: {results}"


def _defined(module: str) -> str:
    plain = "'''" not in module and module.replace("\n", "").isprintable()
    return f"MODULE = r'''{module}'''" if plain else f"MODULE = {module!r}"


def parameters_of(plan: Plan) -> tuple[str, ...]:
    """The inputs that its module takes."""
    return module_parameters(plan, plan.geometry.module) if plan.geometry.module else tuple(plan.parameters)


def module_parameters(plan: Plan, module: str) -> tuple[str, ...]:
    """The inputs that a module takes. Those that stand for the constants in its text come after them."""
    signature = re.search(r"@main\((.*)", module)
    count = len(re.findall(r"%[\w.$-]+: ", signature[1])) if signature else 0
    return tuple(plan.forward.inputs)[: count * compiled.Grid.declared_in(module).replicas]


def _function(plan: Plan, provided: Collection[str]) -> str:
    program = plan.forward
    context = plan.context
    geometry = plan.geometry
    instead: dict[Node, str | None] = {}
    for use in plan.uses:
        names = [f"jnp.asarray({node.name})" if is_baked(program, node) else node.name for node in use.operands]
        if context.mistake:
            source = geometry.mistakes(names, plan.options)[context.mistake]
        elif context.door:
            source = geometry.doors(names, plan.options)[context.door]
        elif geometry.operator.takes_whole_target and geometry.op in provided:
            source = geometry.whole(names, plan.options)
        elif {*geometry.operator.functions} & {*provided} and (other := geometry.for_target(names, use.options)):
            source = other
        else:
            continue
        assert use.result
        instead |= dict.fromkeys(use.nodes) | {use.result: source}
    explicit = context.sharding and context.sharding.explicit
    lines = function_source(
        "f", program, instead, "jax.sharding.reshard" if explicit else "lax.with_sharding_constraint"
    )

    def resolved(match: re.Match[str]) -> str:
        return f"{'target' if match[2] in provided else _MODULES[match[1]]}.{match[2]}"

    source = re.sub(r"\bops\.(nn\.|linalg\.|)(\w+)", resolved, "\n".join(lines))
    return f"{raw.DEFINITION}\n{source}" if f"{raw.NAME}(" in source else source


def needs_x64(plan: Plan) -> bool:
    """JAX's 64-bit mode changes index types too, so it is on only where a case has a 64-bit type."""
    return any(dtype in ("float64", "complex128", "int64", "uint64") for dtype in plan.dtypes)
