"""What `opsuite diff` says of ordinary slips in a model, and of harmless refactorings."""

import argparse
import dataclasses
import os
import re
import tempfile
from pathlib import Path

import jax

from benchmarks import table
from opsuite.device.server import Server
from opsuite.differences.comparison import Comparison
from opsuite.differences.side import Saved
from opsuite.protocol.requests import Check, ReadProgram, Saving
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.results.difference import Difference

MODEL = (Path(__file__).parent / "models" / "slipping.py").read_text()
# Each replaces the first text by the second.
SLIPS = {
    "epsilon": ("variance + 1e-5", "variance + 1e-6"),
    "last epsilon": ("True) + 1e-6)", "True) + 1e-5)"),
    "epsilon outside the root": ("jax.lax.rsqrt(variance + 1e-5)", "1 / (jnp.sqrt(variance) + 1e-5)"),
    "unbiased variance": ("centred).mean(-1, keepdims=True)", "centred).sum(-1, keepdims=True) / (WIDTH - 1)"),
    "no centring": ("x - x.mean(-1, keepdims=True)", "x"),
    "mean over tokens": ("x - x.mean(-1,", "x - x.mean(-2,"),
    "gain from zero": ("inverse * gain", "inverse * (1 + gain)"),
    "GELU by tanh": ("approximate=False", "approximate=True"),
    "SiLU for GELU": ("jax.nn.gelu(hidden, approximate=False)", "jax.nn.silu(hidden)"),
    "transposed weight": ('mixed @ p["out"]', 'mixed @ p["out"].T'),
    "another weight": ('x @ p["value"]', 'x @ p["key"]'),
    "mask off by one": ("bool))", "bool), 1)"),
    "weak mask": ("-1e9", "-9.0"),
    "missing scale": (" * SIZE**-0.5", ""),
    "scale by the width": ("SIZE**-0.5", "WIDTH**-0.5"),
    "softmax over queries": ("scores, axis=-1", "scores, axis=-2"),
    "heads not transposed": ("values).transpose(0, 2, 1, 3).reshape", "values).reshape"),
    "missing bias": (' + p["bias"]', ""),
    "missing residual": ("return x + mlp(", "return mlp("),
    "another base": ("10000.0", "50000.0"),
    "rotation reversed": ("low * cos - high * sin", "low * cos + high * sin"),
    "keys not rotated": ('rotated(by_head(x @ p["key"]))', 'by_head(x @ p["key"])'),
    "no cap": ("30 * jnp.tanh(logits / 30)", "logits"),
}
_FOLDED = "jnp.exp2((scores - scores.max(-1, keepdims=True)) * 1.4426950408889634)"
_TABLE = 'np.arange(LENGTH, dtype="f")[:, None] * np.float32(1e4) ** (-np.arange(8, dtype="f") / 8)'
_STACKED = (
    'x = jax.lax.scan(lambda x, p: (layer(x, p), None), x, jax.tree.map(lambda *w: jnp.stack(w), *params["layers"]))[0]'
)
REFACTORINGS = {
    "positions from one": ("jnp.arange(LENGTH)[", "jnp.arange(1, LENGTH + 1)["),
    "scaled queries": ("queries, keys) * SIZE**-0.5", "queries * SIZE**-0.5, keys)"),
    "division by a root": ("centred * inverse * gain", "centred / jnp.sqrt(variance + 1e-5) * gain"),
    "variance by moments": (
        "(centred * centred).mean(-1, keepdims=True)",
        "(x * x).mean(-1, keepdims=True) - x.mean(-1, keepdims=True) ** 2",
    ),
    "infinite mask": ("-1e9", "-jnp.inf"),
    "added mask": ("jnp.where(visible, scores, -1e9)", "scores + jnp.where(visible, 0, -1e9).astype(x.dtype)"),
    "softmax in base 2": ("jax.nn.softmax(scores, axis=-1)", f"(e := {_FOLDED}) / e.sum(-1, keepdims=True)"),
    "GELU by erf": ("jax.nn.gelu(hidden, approximate=False)", "hidden / 2 * (1 + jax.lax.erf(hidden / 2**0.5))"),
    "product by a reciprocal": ("logits / 30", "logits * (1 / 30)"),
    "tanh by sigmoid": ("jnp.tanh(logits / 30)", "(2 * jax.nn.sigmoid(logits / 15) - 1)"),
    "table of angles": ("jnp.arange(LENGTH)[:, None] * speeds", _TABLE),
    "lookup by one-hot": (
        'params["words"][tokens]',
        'jax.nn.one_hot(tokens, WORDS, dtype=params["words"].dtype) @ params["words"]',
    ),
    "sum in halves": ('hidden @ p["down"]', 'hidden[..., :99] @ p["down"][:99] + hidden[..., 99:] @ p["down"][99:]'),
    "scan": ('for p in params["layers"]:\n        x = layer(x, p)', f"{_STACKED}\n"),
    "remat": ("x = layer(x, p)", "x = jax.checkpoint(layer)(x, p)"),
}

# A slip in a model that has been refactored elsewhere.
BOTH = {
    "epsilon": "scan",
    "last epsilon": "GELU by erf",
    "GELU by tanh": "table of angles",
    "transposed weight": "softmax in base 2",
    "mask off by one": "scan",
    "missing bias": "scaled queries",
    "missing scale": "table of angles",
    "no cap": "GELU by erf",
}


@dataclasses.dataclass(frozen=True)
class Edited:
    text: str
    line: int
    """Of the last edit."""

    @classmethod
    def by(cls, *edits: tuple[str, str]) -> "Edited":
        text = MODEL
        line = 0
        for old, new in edits:
            assert text.count(old) == 1, old
            line = text[: text.index(old)].count("\n") + 1
            text = text.replace(old, new)
        return cls(text, line)


def saved(folder: Path, name: str, text: str) -> Saved:
    """In this process."""
    (folder / f"{name}.py").write_text(text)
    jax.clear_caches()  # What JAX has traced for an earlier file keeps that file's lines.
    server = Server(Settings())
    program = Target.program(str(folder / f"{name}.py"))
    steps = server.answer(ReadProgram(target=program)).steps
    outcome = server.answer(Check(steps, target=program, values="exposed", saving=Saving(str(folder / f"{name}.npz"))))
    assert outcome.checked, outcome
    return Saved(str(folder / f"{name}.npz"))


def difference(original: Saved, edited: Edited) -> Difference:
    folder = Path(tempfile.mkdtemp(dir=Path(original.path).parent))
    return Comparison(original, saved(folder, "edited", edited.text)).difference()


def run(args: argparse.Namespace) -> dict:
    pairs = {name: Edited.by(edit) for name, edit in (SLIPS | REFACTORINGS).items()}
    for slip, refactoring in BOTH.items():
        pairs[f"{slip}, with {refactoring}"] = Edited.by(REFACTORINGS[refactoring], SLIPS[slip])
    rows = []
    for dtype in ("float32", "bfloat16"):
        os.environ["DTYPE"] = dtype
        with tempfile.TemporaryDirectory() as folder:
            wanted = [name for name in pairs if re.search(args.only, f"{dtype}/{name}")]
            original = saved(Path(folder), "original", MODEL) if wanted else None
            for name in wanted:
                found = difference(original, pairs[name])
                is_slip = name not in REFACTORINGS
                line = (found.place or "").partition(",")[0].partition(":")[2]
                row = {"dtype": dtype, "edit": name, "slip": is_slip, "verdict": found.verdict, "size": found.size}
                rows.append(row | {"right line": line == str(pairs[name].line) if is_slip else None})
                print(f"{dtype} {name}, line {pairs[name].line}: {found.verdict}: {found.summary}", flush=True)
    if rows:
        table.show(list(rows[0]), [list(row.values()) for row in rows])
    return {"pairs": rows}
