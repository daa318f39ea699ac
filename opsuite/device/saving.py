"""Writes one side of a comparison, and takes its arguments from the other."""

from pathlib import Path

import numpy as np

from opsuite.device import backend
from opsuite.differences.side import Argument, ArrayKind, Saved, new_side, write
from opsuite.errors import InputError
from opsuite.inspection.points import wide
from opsuite.inspection.witness import Witness, digest_of
from opsuite.oracle.fills import Arrays
from opsuite.oracle.norms import distances, rms, sizes
from opsuite.program.dtypes import DTYPES
from opsuite.program.types import Type
from opsuite.protocol.requests import Check, Saving
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import Outcome
from opsuite.subjects.executable import Results
from opsuite.subjects.program import WholeProgram

_ROUNDINGS = 2


def _type_of(array: np.ndarray) -> Type:
    return Type(array.shape, array.dtype.name)


def adopted(saving: Saving, program: WholeProgram, arrays: Arrays) -> Arrays:
    if not saving.other:
        return arrays
    other = Saved(saving.other)
    theirs = {argument.leaf: argument for argument in other.side.arguments}
    taken = dict(arrays)
    for (name, array), leaf in zip(arrays.items(), program.leaves):
        argument = None if leaf is None else theirs.get(leaf)
        if not argument or argument.type != _type_of(array):
            continue
        if argument.digest == digest_of([array]):
            continue
        values = other.argument(argument)
        if saving.is_same_program or not program.is_given(name) or _differ_by_rounding(array, values):
            taken[name] = values
    return taken


def _differ_by_rounding(first: np.ndarray, second: np.ndarray) -> bool:
    """As the weights do that `jax.random` draws on two backends."""
    format = DTYPES[first.dtype.name].format
    if not format:
        return False
    first, second = (wide(array, array.dtype.name) for array in (first, second))
    return rms(distances(first, second)) <= _ROUNDINGS * format.roundoff * rms(sizes(first))


def save(
    request: Check,
    settings: Settings,
    program: WholeProgram,
    arrays: Arrays,
    results: Results,
    outcome: Outcome,
    witness: Witness,
    is_impure: bool,
) -> None:
    inspection = outcome.inspection
    assert request.saving and request.target and inspection
    leaves = {leaf: array for leaf, array in zip(program.leaves, arrays.values()) if leaf is not None}
    place = next((fault.place for fault in inspection.faults), inspection.place)
    unchecked = [f"{count:,} not checked: {reason}" for reason, count in inspection.unchecked.items()]
    side = new_side(
        program=Path(request.target.shown).name,
        way=request.target.way,
        is_sharded=program.listing.is_sharded,
        environment=backend.info(settings, None, program).environment,
        verdict=outcome.verdict,
        summary=": ".join(filter(None, [place, outcome.summary])),
        place=place,
        doubt=inspection.doubt or next(iter(unchecked), ""),
        tie=witness.tie,
        is_impure=is_impure,
        notes=program.notes,
        shares=witness.shares,
        exposed=witness.exposed if program.runs_as_listed or witness.exposed == digest_of(results) else None,
        arguments=tuple(Argument(leaf, _type_of(array), digest_of([array])) for leaf, array in leaves.items()),
        results=witness.results(list(map(_type_of, results)), list(map(program.listing.name_of, range(len(results))))),
    )
    kept: dict[tuple[ArrayKind, int], np.ndarray] = {("actual", i): array for i, array in enumerate(results)}
    kept |= {("exact", i): array for i, array in enumerate(witness.exact)}
    if not request.saving.other:
        kept |= {("argument", leaf): array for leaf, array in leaves.items()}
    try:
        write(request.saving.path, side, witness.trail, kept)
    except OSError as error:
        Path(request.saving.path).unlink(missing_ok=True)
        raise InputError(f"cannot write {request.saving.path}: {error.strerror}") from None
