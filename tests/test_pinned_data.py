"""A released case keeps its data, whatever becomes of the bounds."""

import dataclasses
import functools
import json

import jax.numpy as jnp
import numpy as np
import pytest
from core_tools import ROOT
from data_tools import digest, fills_of
from jax import lax

from opsuite.importer import references
from opsuite.ops import OPERATORS
from opsuite.oracle.expression import assignments
from opsuite.oracle.fills import Fills
from opsuite.program.assumptions import Assumptions
from opsuite.program.evaluation import Evaluation
from opsuite.program.promises import Device
from opsuite.program.survey import SurveyDevice
from opsuite.program.types import Type

SAMPLES = [json.loads(line) for line in (ROOT / "tests/samples/data-2.jsonl").read_text().splitlines()]


def all_data():
    return [[digest(fill) for fill in fills_of(sample).every()] for sample in SAMPLES]


@functools.cache
def usual_data():
    return all_data()


@pytest.mark.parametrize("op", [op for op in OPERATORS if op != "accuracy"])  # Its cases list their own arguments.
def test_each_operator_runs_on_the_data_that_it_was_released_with(op):
    samples = [sample for sample in SAMPLES if sample["case"]["op"] == op]
    assert samples
    for sample in samples:
        # A tighter bound may let a fill be judged that the release made, and then left out.
        judged = (digest(fill) for fill in fills_of(sample))
        assert all(released in judged for released in sample["fills"]), sample


def scale_every_error(monkeypatch, factor):
    """Of each step on floats, in the walks that judge."""
    extend = Evaluation.extend

    def scaled(walk, nodes, values):
        for node in nodes:
            if node in values or not node.step:
                continue
            extend(walk, [node], values)
            for result in node.results:
                x = values[result]
                if result.type.inexact and x.error is not None and not isinstance(walk.device, SurveyDevice):
                    values[result] = dataclasses.replace(x, error=x.error * factor)

    monkeypatch.setattr(Evaluation, "extend", scaled)


@pytest.mark.parametrize(
    ("assumptions", "factor"),
    [
        (Assumptions(accumulator="float32", ulps=1), 1 / 64),
        (Assumptions(accumulator="operands", precision="bfloat16", float64="emulated", ulps=1 << 20), 64),
    ],
)
def test_other_bounds_give_the_same_data(monkeypatch, assumptions, factor):
    usual = usual_data()
    monkeypatch.setattr(Assumptions, "of", lambda *_: assumptions)
    scale_every_error(monkeypatch, factor)
    for sample, before, after in zip(SAMPLES, usual, all_data()):
        assert after == before, sample


def test_a_script_makes_the_same_data_with_nothing_but_numpy_and_jax():
    examples = {}
    for sample in SAMPLES:
        fills = fills_of(sample)
        for fill in fills:
            for name, spec in fills.program.inputs.items():
                recipe = fill.recipes[name]
                examples[recipe.kind, spec.type.dtype, spec.type.rank, spec.constant, recipe.poisoned] = recipe, spec
    kinds = {key[0] for key in examples}
    assert kinds >= {"picks", "shuffled", "every value", "overlaid", "special values", "partition", "scales", "mask"}
    for recipe, spec in examples.values():
        script = {"np": np, "jnp": jnp}
        with np.errstate(all="ignore"):
            exec("\n".join(assignments({"x": recipe.expression(spec)})), script)
        assert (script["x"].dtype.name, script["x"].shape) == (spec.type.dtype, spec.type.shape)
        assert script["x"].tobytes() == recipe.array(spec).tobytes(), (recipe, spec)


def test_a_loop_that_ends_only_under_tighter_bounds_is_judged():
    def looping(x):
        return lax.while_loop(lambda x: x.astype("int32") < 9, lambda x: x + 4, jnp.exp(x))

    program = references.read(looping, [Type((), "float32")]).steps.program
    given = dict.fromkeys(program.inputs, np.array(np.log(8.99999), np.float32))
    assert not list(Fills(program, 0, Device(assume=("ulps=16",)), given=given))
    assert next(iter(Fills(program, 0, Device(), given=given))).name == "given"
