"""Makes steps of any reference: by tracing it, by tracing it anew for each set of lengths, or by running it."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opsuite.errors import CaseError, InputError
from opsuite.importer import references
from opsuite.importer.tracing import in_64_bit_mode
from opsuite.ops.kernel.calls import Arrays, Estimated, Evaluated, Prepare, Retraced
from opsuite.ops.kernel.step import Reference
from opsuite.program.block import Block
from opsuite.program.dtypes import DTYPES, canonical
from opsuite.program.graph import Program
from opsuite.program.types import Type

_PAD = "Pad it to one shape, with NaN in the rows that are undefined"


@dataclasses.dataclass(frozen=True)
class Function:
    """A user's, with its options bound."""

    call: Callable[..., Any]
    blamed: Callable[[Exception, Arrays], InputError]
    """The error to raise in place of one that it raised on these arguments."""

    @contextlib.contextmanager
    def on(self, arrays: Arrays) -> Any:
        try:
            yield
        except (CaseError, MemoryError):
            raise
        except Exception as error:
            raise self.blamed(error, arrays) from None


def type_of(array: Any) -> Type:
    return Type(tuple(array.shape), canonical(array.dtype.name))


def prepared(function: Function, sample: Arrays) -> Prepare:
    types: list[Type] = []

    def prepare(arrays: Arrays) -> Arrays:
        with function.on(arrays), in_64_bit_mode(references.has_64_bits(list(map(type_of, arrays)))):
            results = [np.asarray(jnp.asarray(x)) for x in jax.tree.leaves(function.call(*map(jnp.asarray, arrays)))]
            if not results:
                raise InputError("it returns no array")
            _require_alike(list(map(type_of, results)), types, "Only the sizes may decide that")
        return results

    types += map(type_of, prepare(sample))
    return Prepare(tuple(types), prepare)


def _require_alike(types: Sequence[Any], before: Sequence[Any], advice: str) -> None:
    if before and list(types) != list(before):
        now, then = (", ".join(map(str, each)) for each in (types, before))
        raise InputError(f"it returns {now} here, and {then} on other values of the same sizes. {advice}")


def reference_of(
    function: Function, sample: Arrays, gradient: int | None, tables: Sequence[int], dtype: str, kernel: Callable
) -> Reference:
    """`sample` holds valid arguments. Those in the slots `tables` are fixed last, since a trace can do without them."""
    types = list(map(type_of, sample))
    integers = tuple(slot for slot, type in enumerate(types) if not type.inexact)
    with function.on(sample):
        for fixed in dict.fromkeys([(), tuple(slot for slot in integers if slot not in tables), integers]):
            try:
                return _traced(function, sample, gradient, fixed)
            except references.Unreadable:
                break
            except InputError:
                raise
            except Exception:
                continue
        return _estimated(function, sample, gradient, dtype, kernel)


def try_on(reference: Reference, arrays: Arrays) -> None:
    """Raises if other values give it other shapes, for which the kernel would else be blamed."""
    match reference.steps.steps[0].step:
        case Retraced() as step:
            step.trace([arrays[slot] for slot in step.fixed])
        case Estimated() as step if not reference.differentiated:
            step.run([x.astype(float) if type_of(x).kind == "float" else x for x in arrays])


def _traced(function: Function, sample: Arrays, gradient: int | None, fixed: tuple[int, ...]) -> Reference:
    types = list(map(type_of, sample))
    if not fixed:
        return references.read(function.call, types, gradient)

    def with_values(values: Arrays, eagerly: bool, *arrays: Any) -> Any:
        """Operations on NumPy arrays stay concrete at no cost. Those of `jnp` need a compile each."""
        with jax.ensure_compile_time_eval() if eagerly else contextlib.nullcontext():
            given = {slot: jnp.asarray(x) if eagerly else np.array(x) for slot, x in zip(fixed, values)}
            return function.call(*(given.get(slot, array) for slot, array in enumerate(arrays)))

    def read(values: Arrays) -> Reference:
        with contextlib.suppress(Exception):
            return references.read(functools.partial(with_values, values, False), types, gradient)
        return references.read(functools.partial(with_values, values, True), types, gradient)

    first = read([sample[slot] for slot in fixed])
    program = first.program(gradient)
    results = tuple(node.type for node in program.outputs)

    def trace(values: Arrays) -> Program:
        with function.on([dict(zip(fixed, values)).get(slot, array) for slot, array in enumerate(sample)]):
            reference = read(values)
            _require_alike(reference.steps.result_types, first.steps.result_types, _PAD)
        return reference.program(gradient).flattened()

    terms = max(node.work // max(node.type.size, 1) for node in program.nodes)
    step = Retraced(results, max(terms, 1), _Runner(function, function.call, results), fixed, trace)
    return _of_one_step(step, [node.type for node in program.arguments], first.bare, first.keys, gradient)


@dataclasses.dataclass(frozen=True, eq=False)
class _Runner:
    """Calls a reference on concrete arrays, which may be wider than those that the kernel gets."""

    function: Function
    call: Callable[..., Any]
    types: Sequence[Type]

    def __call__(self, arrays: Arrays) -> Arrays:
        with self.function.on(arrays), in_64_bit_mode(True):
            results = [np.asarray(x) for x in jax.tree.leaves(_called(self.call, arrays))]
            _require_alike([x.shape for x in results], [type.shape for type in self.types], _PAD)
        return results


def _called(call: Callable[..., Any], arrays: Arrays) -> Any:
    """On copies, which NumPy code may write to, or else on JAX's arrays."""
    with np.errstate(all="ignore"):
        with contextlib.suppress(Exception):
            return call(*map(np.array, arrays))
        return call(*map(jnp.asarray, arrays))


def _estimated(function: Function, sample: Arrays, gradient: int | None, dtype: str, kernel: Callable) -> Reference:
    types = list(map(type_of, sample))
    is_wide = references.has_64_bits(types)
    with in_64_bit_mode(is_wide):
        returned = _called(function.call, sample)
        results = [type_of(jnp.asarray(x)) for x in jax.tree.leaves(returned)]
        if not results:
            raise InputError("it returns no array")
        if not is_wide and any(map(_is_widened, jax.tree.leaves(returned))):
            results = _as_the_kernel_returns(results, jax.tree.leaves(returned), dtype, kernel, sample)
    call = function.call
    if gradient is not None:
        types += [type for type in results if type.inexact]
        call = references.pulled_back(call, len(sample), gradient)
        results = [types[gradient]]
        try:
            _called(call, [*sample, *(np.ones(x.shape, DTYPES[x.dtype].numpy) for x in types[len(sample) :])])
        except jax.errors.JAXTypeError:
            raise InputError("JAX cannot differentiate it, and GRADIENTS needs that") from None
    terms = max(size for type in types for size in (1, *type.shape))
    step = Estimated(tuple(results), terms, _Runner(function, call, results))
    bare, keys = references.structure_of(returned)
    return _of_one_step(step, types, bare, keys, gradient)


def _is_widened(result: Any) -> bool:
    """NumPy gives float64 for much, and float32 for a product of narrower matrices."""
    return not isinstance(result, jax.Array) and np.asarray(result).dtype in (np.float32, np.float64)


def _as_the_kernel_returns(
    types: list[Type], returned: list[Any], dtype: str, kernel: Callable, sample: Arrays
) -> list[Type]:
    """NumPy's float64 stands for the dtype under test, unless the kernel returns float32."""
    own = []
    with contextlib.suppress(Exception):  # Running the kernel will show what is wrong with it.
        own = [x.dtype.name for x in jax.tree.leaves(jax.eval_shape(kernel, *sample))]
    return [
        type.with_dtype(dtype) if _is_widened(x) and own[slot : slot + 1] == [dtype] else type
        for slot, (type, x) in enumerate(zip(types, returned))
    ]


def _of_one_step(
    step: Evaluated, types: Sequence[Type], bare: bool, keys: tuple[str, ...], gradient: int | None
) -> Reference:
    program = Program()
    program.outputs = list(program.apply(step, *map(program.fresh, types)).results)
    return Reference(Block.of(program), bare, keys, differentiated=gradient is not None)
