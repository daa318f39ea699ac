"""What the results of a sweep come to."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle.evidence import Mismatch, mismatch_of
from opsuite.oracle.fills import Fill
from opsuite.oracle.measurement import Breach, Errors, Measurement
from opsuite.oracle.pattern import NOISE, Look, Pattern
from opsuite.results.outcome import Outcome, Trace, symptom_of_sweep


def outcome_of_sweep(sweep: Sweep, fill: Fill, results: Sequence[np.ndarray], measure: bool) -> Outcome:
    """A failure is that of its first breach. With `measure`, the outcome lists them all."""
    errors = Errors(fill, results)
    measurement = errors.measurement()
    kept = measurement if measure else None
    if not measurement.breaches:
        return Outcome("pass", weak=not measurement.judged, measurement=kept)
    breach, places = next(errors.breaches())
    mismatch = _mismatch(errors, breach, places, fill)
    return Outcome(
        "wrong",
        _summary(sweep, errors, mismatch, measurement),
        symptom_of_sweep(sweep, breach.grade),
        stage="running",
        trace=Trace(origin=sweep.title),
        mismatch=mismatch,
        data=fill.stored,
        measurement=kept,
    )


def _mismatch(errors: Errors, breach: Breach, places: np.ndarray, fill: Fill) -> Mismatch:
    position = int(errors.positions[places[0]])
    places = places[errors.positions[places] == position]
    comparison = errors.comparison(places, breach.grade)
    with np.errstate(all="ignore"):
        found = mismatch_of(comparison, fill.evaluation.results[0].dtype)
        share = abs(comparison.actual[places] / comparison.expected[places] - 1).max()
    pattern = None
    if breach.look:
        pattern = Pattern(Look(breach.look))
    elif breach.grade == "excusable" or share < NOISE:
        pattern = Pattern(Look.LOST_PRECISION)
    where = f"in the region {breach.region}"
    return dataclasses.replace(found, fill=fill.name, result=position, pattern=pattern, where=where, grid=None)


def _summary(sweep: Sweep, errors: Errors, mismatch: Mismatch, measurement: Measurement) -> str:
    first = mismatch.elements[0]
    said = f"{sweep.title} at {errors.arguments_at(list(first.index))} is {first.actual}, not {first.expected}"
    ulps = errors.ulps[first.index]
    if not 0 < ulps < 1e30:
        return said
    return f"{said}: {ulps:.3g} ulps off, where the budget is {measurement.budget:g}"
