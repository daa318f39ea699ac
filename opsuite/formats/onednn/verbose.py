"""The log that `ONEDNN_VERBOSE` writes. A line is read as the benchdnn problem that says the same."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from opsuite.errors import InputError, require
from opsuite.formats import logs
from opsuite.formats.base import Entry, Note
from opsuite.formats.onednn import descriptors
from opsuite.formats.onednn.arithmetic import Types, stated_types
from opsuite.formats.onednn.problems import Settings, conv_entries, matmul_entries
from opsuite.formats.rows import LeftOut, integer

_LINE = re.compile(r"(?:onednn|dnnl|mkldnn)_verbose,(?:v\d+,)?(?:[\d.]+,)?(?:primitive,)?([^\"]*)")
_USE = re.compile(r"(graph,)?(?:exec|create(?::\w*cache\w*|:start)?),[cg]pu(?::\d+)?,(.*)")
"""A primitive that crashes has only its creation in the log."""
_HEADER = re.compile(r"(?:\w+,)?info,")
_ARRAY = re.compile(
    r"(?<!\S)(?:diff_)?(src|wei|bia|dst)[_:](?!fused)(\w+):\w*:(\w+):(\w*):([\dx]*)\S*?(?:_mask(\d+))?(?!\S)"
)
_ATTRIBUTE = re.compile(r"([\w-]+)(?::('[^']*'|[^\s;]*))?")
_OLD_ATTRIBUTES = {"post_ops": "attr-post-ops", "scratchpad_mode": "attr-scratchpad"}
_DIRECTIONS = {
    **dict.fromkeys(("forward_training", "forward_inference"), "FWD_D"),
    **{"backward_data": "BWD_D", "backward_weights": "BWD_W"},
}


class _Array(NamedTuple):
    dtype: str
    kind: str
    tag: str
    strides: str
    mask: str


class Verbose(logs.LineReader):
    hints = ("_verbose,",)

    def calls(self, line: str) -> list[str]:
        """The fields from the primitive's kind to its problem. The time is left off, so that repeats are equal."""
        if not (found := _LINE.search(line)):
            return []
        if use := _USE.match(found[1]):
            return ["graph partition" if use[1] else ",".join(use[2].split(",")[:7])]
        return [""] if _HEADER.match(found[1]) else []

    def entries(self, call: str, number: int) -> Iterable[Entry]:
        kind, *fields = call.split(",")
        if not call:
            return []
        if kind not in ("convolution", "deconvolution", "matmul", "inner_product"):
            return [Note("left out", "no case has this oneDNN primitive", name=kind[:40])]
        require(len(fields) == 6, f"the line of a {kind} is cut short")
        _, direction, arrays, attributes, _, problem = fields
        settings, types = _settings(arrays, attributes)
        if "*" in problem:
            raise LeftOut(f"a {kind} whose sizes are given only when it runs")
        if kind == "matmul":
            return matmul_entries(descriptors.parse_matmul(problem), settings, types)
        require(direction in _DIRECTIONS, f"{direction!r:.40} must be one of {', '.join(_DIRECTIONS)}")
        settings["dir"] = _DIRECTIONS[direction]
        transposed = kind == "deconvolution"
        if kind == "inner_product":
            return _inner_product(problem, settings, types)
        return conv_entries(descriptors.parse_conv(problem, transposed), settings, types, transposed, self.options)


def _settings(described: str, attributes: str) -> tuple[Settings, Types]:
    arrays = {name: _Array(*rest) for name, *rest in _ARRAY.findall(described)}
    if missing := {"src", "wei", "dst"} - arrays.keys():
        raise InputError(f"the line has no memory descriptor for {min(missing)}")
    settings = {_OLD_ATTRIBUTES.get(name, name): value for name, value in _ATTRIBUTE.findall(attributes)}
    for name in ("src", "wei", "dst"):
        if arrays[name].kind == "sparse":
            raise LeftOut("a sparse or grouped matmul")
        # An opaque layout has no tag. Its capital makes it count as a blocked one.
        settings[f"{name[0]}tag"] = arrays[name].tag or ("any" if arrays[name].kind == "any" else "Opaque")
        if arrays[name].strides:
            settings["strides"] = arrays[name].strides
    if bias := arrays.get("bia"):
        settings |= {"bia-dt": bias.dtype, "bia-mask": bias.mask or "2"}
    types = stated_types({"dt": ":".join(arrays[name].dtype for name in ("src", "wei", "dst"))})
    assert types
    return settings, types


def _inner_product(problem: str, settings: Settings, types: Types) -> Iterator[Entry]:
    """A matmul by the transposed weights."""
    if settings["dir"] != "FWD_D":
        raise LeftOut("the backward pass of an inner product")
    sizes = {key: integer(key, value) for key, value in re.findall(r"(mb|oc|i[cdhw])([0-9]+)", problem)}
    require({"mb", "ic", "oc"} <= sizes.keys(), f"{problem!r:.80} must give mb, ic and oc")
    m = sizes.pop("mb")
    n = sizes.pop("oc")
    k = math.prod(sizes.values())
    if len(sizes) > 1:
        yield Note("simplified", "an inner product's spatial axes run as part of its channels")
        settings |= {"stag": "ab", "wtag": "ab"}
    settings["wtag"] = {"ab": "ba", "ba": "ab"}.get(settings["wtag"], settings["wtag"])
    yield from matmul_entries(descriptors.MatmulDescriptor((m, k), (k, n), (m, n), problem), settings, types)
