"""The pages that follow from declarations: docs/features.md and docs/steps.md."""

import re
from collections.abc import Iterable
from pathlib import Path

from opsuite.cases.features import STEP_FEATURES, common_features
from opsuite.ops import OPERATORS
from opsuite.ops.kernel import features as kernel_features
from opsuite.program.dtypes import DTYPES, family
from opsuite.program.features import Feature
from opsuite.program.step import KINDS, Composite, Step, about

DOCS = Path(__file__).parents[1] / "docs"
_FEATURES = """\
# Features

A feature is a named fact about a case. Domains (`where`), conditions and coverage all speak in features. One that a
case lacks is false. Each size marked *tiles* also has the flags `NAME_not_multiple_of_2`, `_4` and so on up to `_128`.
A *corner* is a feature that a thorough run must reach. `python -m maintenance page` writes this page from the code."""
_STEPS = """\
# Steps

Every case is lowered to steps, and a `graph` is any program of them. Each kind is one class in `opsuite/steps/`, and
`python -m maintenance page` writes this table from those classes. Where graphs do not draw a kind, the table says why.
`call`, `composite`, tuples, shardings and `shard_map` are read as the steps inside them.

| kind | meaning | drawn | derivative | read from |
|---|---|---|---|---|
{rows}

## Not covered

These have no step. Where a program that is read holds one, it is named and counted, and its result may be anything.

{uncovered}

Every other primitive of `jax.lax` is read as steps, except in these forms.

- A sum or product whose initial value is not the identity, since StableHLO lets that value count any number of times.
- A reducer that rounds and is no sum, product or running `logaddexp`. The order of its operations is left open, and
  another order may change its result by any amount.
- A window of over 64 taps whose reducer has several operations, if all its windows hold over 67 million elements.
  The reference would have to keep them all.

A module from elsewhere may also hold other custom calls, `infeed`, `outfeed`, shapes that are known only at run time,
quantised types, a `scatter` of several arrays or by another reducer, a `select_and_scatter` that does not sum, or a
comparator that is no lexicographic order. These have no step either."""
UNCOVERED = {
    ("rng_uniform",): "Its state is hidden. JAX's default generator lowers to integer steps, which are covered.",
    ("approx_top_k",): "It promises only an expected recall, which no single result can break.",
    ("dot_general_ext",): "JAX does not say in which type it scales its operands, and XLA cannot run it on a CPU.",
    ("empty",): "It promises nothing of its values.",
    ("psum_scatter_start",): "It gives a future in place of an array. `psum_scatter` itself is covered.",
    ("create_token", "after_all", "dce_sink"): "They only order or keep effects, and give no array.",
    ("psend", "precv"): "They pass data by an effect, so that the result of one is no function of its operands.",
}
"""Primitives of `jax.lax`, and why they have no step."""


def _feature_table(features: Iterable[Feature], corners: Iterable[str] = ()) -> str:
    by_name = {feature.name: feature for feature in features}
    rows = []
    for name, feature in by_name.items():
        if not re.search(r"_not_multiple_of_|^has_|^(?!with_)\w+_(before|after)$|operand[1-9]$", name):
            kind = {bool: "flag", int: "number", str: "name"}[feature.type]
            marks = [kind, *["tiles"] * (f"{name}_not_multiple_of_2" in by_name), *["corner"] * (name in corners)]
            about = feature.about
            if 0 < len(feature.values) <= 4:
                about += f" It is one of {', '.join(f'`{value}`' for value in feature.values)}."
            rows.append(f"| `{name}` | {', '.join(marks)} | {about} |")
    return "\n".join(["| name | type | meaning |", "|---|---|---|", *rows])


def _family_table() -> str:
    members: dict[str, list[str]] = {}
    for name in DTYPES:
        members.setdefault(family(name), []).append(f"`{name}`")
    rows = [f"| `{name}` | {', '.join(dtypes)} |" for name, dtypes in members.items()]
    return "\n".join(["| family | dtypes |", "|---|---|", *rows])


def features_page() -> str:
    parts = [_FEATURES, "## Families of dtypes", _family_table()]
    parts += ["## Of any case", _feature_table(common_features())]
    parts.append("Each `with_KIND` also has `KIND_before` and `KIND_after`, and each `operand0` its later operands.")
    parts += ["## Of the steps of any case", "There is also a flag `has_KIND` for each [kind of step](steps.md)."]
    parts.append(_feature_table(STEP_FEATURES.values()))
    for name, operator in sorted(OPERATORS.items(), key=lambda item: not item[1].built_in):
        parts += [f"## `{name}`", _feature_table(operator.features, operator.corners)]
    parts.append("A kernel's other features take the names of its sizes and options, here `k`, `m` and `tile`.")
    parts.append(_feature_table(filter(None, map(kernel_features.named, kernel_features.EXAMPLES))))
    return "\n\n".join(parts) + "\n"


def steps_page() -> str:
    rows = []
    for name, kind in sorted(KINDS.items(), key=lambda item: (item[1].__module__, item[0])):
        derivative = kind.tangent is not Step.tangent or issubclass(kind, Composite) or kind.between_shards
        derivative = derivative and getattr(kind, "slope", True) is not None
        names = (re.sub(r"^lapack_\w", "lapack_?", op) for op in kind.reads if not op.startswith(("mhlo.", "hip")))
        reads = ", ".join(f"`{name}`" for name in dict.fromkeys(names)).replace("stablehlo.", "")
        drawn = "yes" if kind.weight else kind.why_undrawn
        rows.append(f"| `{name}` | {about(kind)} | {drawn} | {'yes' * derivative} | {reads} |")
    uncovered = (f"- {', '.join(f'`{name}`' for name in names)}. {why}" for names, why in UNCOVERED.items())
    return _STEPS.format(rows="\n".join(rows), uncovered="\n".join(uncovered)) + "\n"


PAGES = {DOCS / "features.md": features_page, DOCS / "steps.md": steps_page}
