"""From a rocBLAS YAML file to the `Arguments` records that `rocblas_gentest.py` would write."""

import fnmatch
import functools
import hashlib
import marshal
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from opsuite.errors import CaseError, InputError
from opsuite.formats.amd.rocblas.expansion import Expander, Layer, Values
from opsuite.formats.amd.rocblas.loader import PlacedDict, Source
from opsuite.formats.base import Note

MAX_RECORDS = 2_000_000
"""rocBLAS's largest test file has 1.1 million."""

TYPES = ("a_type", "b_type", "c_type", "d_type", "compute_type")
SCALARS = ("alpha", "alphai", "beta", "betai")
STORAGE = tuple(prefix + name for prefix in ("ld", "stride_") for name in "abcd")
TYPE_LETTERS = {"h": "f16_r", "s": "f32_r", "d": "f64_r", "c": "f32_c", "z": "f64_c"}

_SIZES = ("M", "N", "K", *STORAGE)
_INTEGERS = frozenset((*_SIZES, "batch_count", "scan", "threads", "streams", "devices"))
_WORDS = frozenset(("function", "rocblas_function", "name", "category", "transA", "transB"))
_SCANNED = -999
_TYPED_GEMM = re.compile(r"([hsdcz])(gemm(?:_batched|_strided_batched)?)")

# What stands in for rocBLAS's template and `rocblas_common.yaml` where a file brings neither.
_DEFAULTS = {
    **dict.fromkeys(("M", "N", "K"), 128),
    **dict.fromkeys(("alphai", "beta", "betai", "threads", "streams", "devices"), 0),
    **{"alpha": 1, "batch_count": 1, "transA": "*", "transB": "*", "name": "rocblas-bench", "category": "nightly"},
}
_MERGED = [
    *("arguments", "transA_transB", "alpha_beta", "alphai_betai", "incx_incy", "matrix_size", "precision"),
    *({"function": "precision"}, "threads_streams"),
]
_ALIASES = {"half": "f16_r", "single": "f32_r", "double": "f64_r", "single complex": "f32_c", "double complex": "f64_c"}


class Arguments(NamedTuple):
    values: Values
    where: str
    """The place of the test that it comes from."""
    repeated: bool
    """Whether an earlier record is the same. Upstream drops it."""
    logged: bool
    """Whether it comes from a profile log, and so from a real call."""


def records(path: Path) -> Iterator[Arguments | Note]:
    """Every record, after a check that the file stays within `MAX_RECORDS`. A malformed test gives a warning."""
    source = Source(path)
    total = 0
    tests: list[tuple[_Document, str, Layer | Note]] = []
    for content in filter(None, source.documents()):
        try:
            document = _Document(content)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        for index, test in enumerate(document.tests):
            where = source.where(test.line) if isinstance(test, PlacedDict) else str(path)
            try:
                if not isinstance(test, PlacedDict):
                    raise CaseError(f"test {index + 1} must be a mapping, not {reprlib.repr(test)}")
                layer = document.expander.layer(test)
                total += document.expander.count(document.defaults, layer, MAX_RECORDS)
                tests.append((document, where, layer))
            except CaseError as error:
                tests.append((document, where, Note("warning", str(error), where)))
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            while document.slips:
                tests.append((document, where, Note("warning", document.slips.pop(), where)))
            if total > MAX_RECORDS:
                raise InputError(f"{where}: with this test the file expands past the limit of {MAX_RECORDS:,} cases")
        document.tests.clear()
    seen: set[bytes] = set()
    for document, where, checked in tests:
        if isinstance(checked, Note):
            yield checked
            continue
        try:
            for values in document.expander.expand(document.defaults, checked):
                document.complete(values)
                identity = _digest(list(map(values.get, document.fields)))
                yield Arguments(values, where, identity in seen, document.logged)
                seen.add(identity)
        except CaseError as error:
            yield Note("warning", str(error), where)


class LoggedCalls:
    """The records of a profile log, one line at a time."""

    def __init__(self) -> None:
        self._document = _Document([])
        self._seen: set[bytes] = set()

    def records(self, call: dict[Any, Any]) -> Iterator[Arguments | Note]:
        document = self._document
        layer = self._document.expander.layer(call)
        while document.slips:
            yield Note("warning", document.slips.pop())
        if document.expander.count(document.defaults, layer, MAX_RECORDS) > MAX_RECORDS:
            raise InputError(f"the line expands past the limit of {MAX_RECORDS:,} cases")
        for values in document.expander.expand(document.defaults, layer):
            document.complete(values)
            identity = _digest(sorted(item for item in values.items() if item[0] != "call_count"))
            yield Arguments(values, "", identity in self._seen, True)
            self._seen.add(identity)


def function_values(name: str) -> Values:
    """The function that a name in rocBLAS's API stands for, and its types if the name says them."""
    name = name.removeprefix("rocblas_").removesuffix("_64")
    if typed := _TYPED_GEMM.fullmatch(name):
        return {"function": typed[2], **dict.fromkeys(TYPES, TYPE_LETTERS[typed[1]])}
    return {"function": name}


def _digest(fields: list[Any]) -> bytes:
    # Version 2 writes equal values as equal bytes, and NaN as itself.
    return hashlib.blake2b(marshal.dumps(fields, 2), digest_size=12).digest()


class _Document:
    """One YAML document: its tests, and the sections that say how to read them."""

    def __init__(self, content: Any):
        self.logged = isinstance(content, list)
        self.slips: list[str] = []
        """What upstream reads without complaint, though not as its author meant."""
        self._content = {"Tests": content} if self.logged else content
        if not isinstance(self._content, dict):
            raise InputError(f"must hold a `Tests:` list or a profile log, not {reprlib.repr(content)}")
        self.tests = list(self._section("Tests", list))
        self._content.pop("Tests", None)
        arguments = {str(name): str(type) for entry in self._mappings("Arguments") for name, type in entry.items()}
        self._spellings = self._read_spellings(arguments)
        merged = self._section("Dictionary lists to expand", list) or _MERGED
        if not all(isinstance(entry, str) or _is_pair(entry) for entry in merged):
            raise InputError("`Dictionary lists to expand` must hold names and pairs of names")
        kept = {name for name in self._section("Lists to not expand", list) if isinstance(name, str)}
        self.expander = Expander(merged, kept, self._settle)
        self._arguments = arguments
        unset = dict.fromkeys((*STORAGE, *TYPES, "function"))
        self._names = {*unset}
        """Every name that has been given a value."""
        given = self.expander.layer(_DEFAULTS | self._section("Defaults", dict))
        self.defaults = Layer(unset | given.settled, given.pending)
        self._functions = self._section("Functions", dict)
        self._function = functools.cache(self._read_function)
        self._bugs = [
            self.expander.layer({key: value for key, value in bug.items() if key != "category"})
            for bug in self._mappings("Known bugs")
        ]

    def complete(self, values: Values) -> None:
        """Fills in what follows from the other values."""
        if "rocblas_function" in values:
            values |= self._function(values.pop("rocblas_function"))
        if not values["function"]:
            raise CaseError("the test names no function")
        if values.get("scan", _SCANNED) not in (_SCANNED, None):
            values |= {name: values["scan"] for name in _SIZES if values[name] == _SCANNED}
        _fill_storage(values)
        # This stands in for the vector strides that upstream derives, for other functions.
        if "stride_scale" in values and "gemm" not in values["function"] and "strided" in values["function"]:
            values["vector_strides"] = values["stride_scale"]
        if self._bugs and any(_matches(bug, values) for bug in self._bugs):
            values["category"] = "known_bug"

    @functools.cached_property
    def fields(self) -> list[str]:
        """What a record holds. Without `Arguments`, that is all that the tests name, once they have been counted."""
        return [*(self._arguments or self._names - {"call_count"}), "function", "vector_strides"]

    def _read_function(self, name: str) -> Values:
        if isinstance(self._functions.get(name), dict):
            return self.expander.layer(self._functions[name]).settled
        return function_values(name)

    def _settle(self, name: str, value: Any) -> Any:
        self._names.add(name)
        if name in _INTEGERS:
            if type(value) is int and abs(value) < 2**63:
                return value
            expected = "a 64-bit integer"
        elif name in SCALARS:
            try:
                return float(value)  # YAML 1.1 takes `1e-3` and `nan` for strings.
            except (TypeError, ValueError, OverflowError):
                expected = "a number"
        elif name in _WORDS:
            if isinstance(value, str):
                return value
            expected = "a string"
        elif isinstance(value, list | dict):
            return reprlib.repr(value)
        else:
            if value is None and ":" in name:
                self.slips.append(f"{name!r:.40} sets nothing, since no plain space follows its colon")
            value = int(value) if isinstance(value, bool) else value
            return self._spellings[name].get(value, value) if name in self._spellings else value
        raise CaseError(f"{name} must be {expected}, not {reprlib.repr(value)}")

    def _read_spellings(self, arguments: dict[str, str]) -> dict[str, dict[Any, str]]:
        """For each argument that is an enum, the member that each number or alias stands for."""
        enums = {}
        aliases = dict(_ALIASES)
        for entry in self._mappings("Datatypes"):
            for name, declared in entry.items():
                if isinstance(declared, str):
                    aliases[name] = aliases.get(declared, declared)
                elif isinstance(declared, dict) and isinstance(declared.get("attr"), dict):
                    enums[name] = {number: key for key, number in declared["attr"].items() if isinstance(number, int)}
        spellings: dict[str, dict[Any, str]] = dict.fromkeys(TYPES, aliases)
        return spellings | {name: {**aliases, **enums[type]} for name, type in arguments.items() if type in enums}

    def _section(self, name: str, kind: type) -> Any:
        section = self._content.get(name) or kind()
        if not isinstance(section, kind):
            raise InputError(f"`{name}` must be a {'list' if kind is list else 'mapping'}")
        return section

    def _mappings(self, name: str) -> list[dict[Any, Any]]:
        entries = self._section(name, list)
        if not all(isinstance(entry, dict) for entry in entries):
            raise InputError(f"each item of `{name}` must be a mapping")
        return entries


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, dict) and len(entry) == 1 and all(isinstance(x, str) for x in (*entry, *entry.values()))


def _fill_storage(values: Values) -> None:
    m = values["M"]
    n = values["N"]
    k = values["K"]
    trans_a = values["transA"]
    trans_b = values["transB"]
    known = "*" not in (trans_a, trans_b)
    stored = (m, k) if trans_a in "Nn" else (k, m), (k, n) if trans_b in "Nn" else (n, k), (m, n), (m, n)
    for ld, stride, (rows, columns) in zip(STORAGE, STORAGE[4:], stored):
        if values.get(ld) is None:
            values[ld] = (rows or 1) if known else 0
        if values.get(stride) is None:
            values[stride] = values[ld] * columns if known and values["batch_count"] > 0 else 0


def _matches(bug: Layer, values: Values) -> bool:
    # A bug of named AMD GPUs says nothing of any other device, and upstream never expands a bug's lists.
    if bug.pending or bug.settled.get("known_bug_platforms"):
        return False
    return all(
        fnmatch.fnmatchcase(values[key], value) if key == "function" else values.get(key) == value
        for key, value in bug.settled.items()
    )
