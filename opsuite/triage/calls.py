"""The functions of JAX that a case calls, by the names that its script gives them."""

import re

from opsuite.cases.case import Case
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.program.graph import Node
from opsuite.program.step import Operand
from opsuite.steps.opaque import Opaque

_CALL = re.compile(r"\b(?:ops|lax|jnp|jax)\.[\w.]+(?=\()")
# A script writes these as Python's operators.
_OPERATORS = {
    "add": "jnp.add",
    "subtract": "jnp.subtract",
    "multiply": "jnp.multiply",
    "divide": "jnp.divide",
    "negate": "jnp.negative",
    "not": "jnp.invert",
    "and": "jnp.bitwise_and",
    "or": "jnp.bitwise_or",
    "xor": "jnp.bitwise_xor",
}


def function_of(node: Node) -> str:
    """StableHLO's name for its step, where no one function of JAX makes it."""
    assert node.step
    if isinstance(node.step, Opaque):
        return node.step.reason
    call = _CALL.match(_source(node))
    if call and not call[0].endswith(".bind"):
        return _resolved(call[0])
    return _OPERATORS.get(node.step.kind, node.step.kind)


def operator_function(case: Case) -> str | None:
    """The one that does the work of an operator, or that the case calls in its place."""
    plan = case.plan
    if isinstance(case.geometry, Sweep):
        return f"lax.{case.geometry.function}"
    if not plan.uses:
        return None
    use = plan.uses[0]
    if door := case.context.door:
        calls = _CALL.findall(case.geometry.doors([node.name for node in use.operands], plan.options)[door])
    else:
        calls = [call for node in use.nodes if node.step for call in _CALL.findall(_source(node))]
        calls = [call for call in calls if call.startswith("ops.")]
    return _resolved(calls[0]) if calls else None


def _source(node: Node) -> str:
    assert node.step
    operands = []
    for each in node.operands:
        operands.append(Operand(each.name))
        operands[-1].type = each.type
    return node.step.call(*["body"] * len(node.step.bodies()), *operands)


def _resolved(call: str) -> str:
    """`ops` stands for whatever is under test."""
    return re.sub(r"^ops\.", "lax.", re.sub(r"^ops\.nn\.", "jax.nn.", call))
