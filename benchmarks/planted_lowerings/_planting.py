"""Plants a fault by rewriting each jaxpr just before it is lowered for the CPU.

A rule sees an equation (and, for a pair or a triple, the equations that feed it) and returns the
equations to lower in its place, or None to leave it alone.
"""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import core, xla_bridge
from jax._src.interpreters import mlir

Eqn = core.JaxprEqn
Rewrite = list[Eqn] | None
_Rule = Callable[[Eqn, dict[core.Var, Eqn]], Rewrite]


@dataclass(frozen=True)
class Fault:
    """A miscompilation, how to switch it on, and a program that shows it."""

    about: str
    plant: Callable[[], None]
    example: Callable[[], object]


def single(names: str, rule: Callable[[Eqn], Rewrite]) -> Callable[[], None]:
    """Return a planter for `rule` on the space-separated primitives `names`."""

    def match(eqn: Eqn, _: dict[core.Var, Eqn]) -> Rewrite:
        return rule(eqn) if _matches(eqn, names) else None

    return partial(_install, match)


def pair(outer: str, inner: str, rule: Callable[[Eqn, Eqn], Rewrite]) -> Callable[[], None]:
    """Return a planter for `rule` where `inner` makes the first operand of `outer`."""

    def match(eqn: Eqn, producers: dict[core.Var, Eqn]) -> Rewrite:
        source = _source(eqn, inner, producers) if _matches(eqn, outer) else None
        return rule(eqn, source) if source else None

    return partial(_install, match)


def triple(outer: str, middle: str, inner: str, rule: Callable[[Eqn, Eqn, Eqn], Rewrite]) -> Callable[[], None]:
    """Return a planter for `rule` where `inner` makes the first operand of `middle`, and that the first of `outer`."""

    def match(eqn: Eqn, producers: dict[core.Var, Eqn]) -> Rewrite:
        second = _source(eqn, middle, producers) if _matches(eqn, outer) else None
        first = _source(second, inner, producers) if second else None
        return rule(eqn, second, first) if second and first else None

    return partial(_install, match)


def operand(eqn: Eqn) -> Any:
    """Return the shape and dtype of the first operand."""
    return eqn.invars[0].aval


def result(eqn: Eqn) -> Any:
    """Return the shape and dtype of the first result."""
    return eqn.outvars[0].aval


def takes(eqn: Eqn, kind: type) -> bool:
    """Tell whether the first operand's dtype is of the given kind."""
    return jnp.issubdtype(operand(eqn).dtype, kind)


def with_params(eqn: Eqn, **changes: Any) -> list[Eqn]:
    """Keep the equation, with some parameters changed."""
    return [eqn.replace(params=eqn.params | changes)]


def compute(eqn: Eqn, fun: Callable[..., Any], inputs: Sequence[Any] | None = None) -> list[Eqn]:
    """Compute the equation's results with `fun`, from its operands or from `inputs`."""
    invars = list(eqn.invars if inputs is None else inputs)
    return [eqn.replace(primitive=_computed_p, invars=invars, params={"fun": fun}, effects=set())]


def after(eqn: Eqn, fun: Callable[..., Any]) -> list[Eqn]:
    """Keep the equation and pass its results through `fun`."""
    results = [core.Var(var.aval) for var in eqn.outvars]
    return [eqn.replace(outvars=results), *compute(eqn, fun, results)]


def inline(jaxpr: core.Jaxpr, inputs: Sequence[Any]) -> tuple[list[Eqn], list[Any]]:
    """Return a copy of the jaxpr's equations applied to `inputs`, and its outputs."""
    names = dict(zip(jaxpr.invars, inputs, strict=True))
    eqns = []
    for eqn in jaxpr.eqns:
        names.update({var: core.Var(var.aval) for var in eqn.outvars})
        invars, outvars = _renamed(eqn.invars, names), _renamed(eqn.outvars, names)
        eqns.append(eqn.replace(invars=invars, outvars=outvars))
    return eqns, _renamed(jaxpr.outvars, names)


def run(fun: Callable[..., Any], *args: Any) -> Callable[[], object]:
    """Return an example that calls `fun` under `jax.jit`."""
    return lambda: jax.jit(fun)(*args)


def run_sharded(fun: Callable[..., Any], x: np.ndarray) -> Callable[[], object]:
    """Return an example that maps `fun` over the rows of `x` on two devices, along axis "i"."""

    def example() -> object:
        if not xla_bridge.backends_are_initialized() and jax.config.jax_num_cpu_devices < 2:
            jax.config.update("jax_num_cpu_devices", 2)
        mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[:2]), ("i",))
        rows = jax.P("i")
        return jax.jit(jax.shard_map(fun, mesh=mesh, in_specs=rows, out_specs=rows))(x)

    return example


def ramp(*shape: int) -> np.ndarray:
    """Return 1, 2, 3, ... as float32 in the given shape."""
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


_computed_p = core.Primitive("computed")
_computed_p.multiple_results = True
# Set while a replacement is lowered, so that it may use the primitive it replaces.
_replacing: ContextVar[bool] = ContextVar("replacing", default=False)


def _lower_computed(ctx: Any, *args: Any, fun: Callable[..., Any]) -> list[Any]:
    # Bare types spare the replacements from sharding and varying-axis rules.
    bare = [core.ShapedArray(aval.shape, aval.dtype) for aval in ctx.avals_in]
    rule = mlir.lower_fun(lambda *xs: jax.tree.leaves(fun(*xs)))
    token = _replacing.set(True)
    try:
        outs = rule(ctx.replace(avals_in=bare), *args)
    finally:
        _replacing.reset(token)
    typed = zip(outs, ctx.avals_out, strict=True)
    return [mlir.lower_with_sharding_in_types(ctx, out, aval) for out, aval in typed]


def _matches(eqn: Eqn, names: str) -> bool:
    return eqn.primitive.name in names.split() and all(
        isinstance(aval, core.ShapedArray)
        and aval.size > 0
        and (aval.dtype == np.bool_ or jnp.issubdtype(aval.dtype, np.number))
        for aval in (atom.aval for atom in (*eqn.invars, *eqn.outvars))
    )


def _source(eqn: Eqn, names: str, producers: dict[core.Var, Eqn]) -> Eqn | None:
    """Return the equation that makes the first operand, if it is one of `names`."""
    if isinstance(eqn.invars[0], core.Literal):
        return None
    source = producers.get(eqn.invars[0])
    return source if source and _matches(source, names) else None


def _renamed(atoms: Sequence[Any], names: dict[core.Var, Any]) -> list[Any]:
    return [a if isinstance(a, core.Literal) else names.get(a, a) for a in atoms]


def _flattened(eqns: Sequence[Eqn], names: dict[core.Var, Any]) -> Iterator[Eqn]:
    """Yield the equations with nested `jit` calls inlined, so that pairs span them."""
    for eqn in eqns:
        invars = _renamed(eqn.invars, names)
        if eqn.primitive.name == "jit" and not eqn.effects and not eqn.params["jaxpr"].constvars:
            body, outs = inline(eqn.params["jaxpr"], invars)
            yield from _flattened(body, names)
            names.update(zip(eqn.outvars, _renamed(outs, names), strict=True))
        else:
            yield eqn.replace(invars=invars)


def _rewritten(jaxpr: core.Jaxpr, rule: _Rule) -> core.Jaxpr:
    names: dict[core.Var, Any] = {}
    producers: dict[core.Var, Eqn] = {}
    eqns: list[Eqn] = []
    changed = False
    for eqn in _flattened(jaxpr.eqns, names):
        replacement = rule(eqn, producers)
        changed |= replacement is not None
        eqns += replacement or [eqn]
        producers.update(dict.fromkeys(eqn.outvars, eqn))
    return jaxpr.replace(eqns=eqns, outvars=_renamed(jaxpr.outvars, names)) if changed else jaxpr


def _install(rule: _Rule) -> None:
    lower = mlir.jaxpr_subcomp

    def lower_wrongly(ctx: Any, jaxpr: core.Jaxpr, *args: Any, **kwargs: Any) -> Any:
        if tuple(ctx.platforms) == ("cpu",) and not _replacing.get():
            jaxpr = _rewritten(jaxpr, rule)
        return lower(ctx, jaxpr, *args, **kwargs)

    mlir.register_lowering(_computed_p, _lower_computed)
    mlir.jaxpr_subcomp = lower_wrongly
