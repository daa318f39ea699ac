"""One distinct fault. Its file in the database has these fields, and leaves out those that are empty."""

import dataclasses
import hashlib
import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Literal, TypeVar

from packaging.version import InvalidVersion, Version

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.database.migration import FORMAT
from opsuite.errors import InputError, require
from opsuite.program import records
from opsuite.protocol.requests import CompilerOptions
from opsuite.results.outcome import MEMORY_FAULT, Outcome

T = TypeVar("T", bound=Hashable)
VERIFIED = "verified"
_MAX_OTHERS = 50


@dataclasses.dataclass(frozen=True)
class Variation:
    """What the cases around the smallest one showed."""

    regardless: tuple[str, ...] = ()
    """What made no difference."""
    nearest_pass: Case | None = None
    exact: bool = False
    """Whether the condition foretold the result of every case that it was put to. Otherwise it is partial."""

    def to_json(self) -> records.Json:
        return records.encode(self, whole=True)


@dataclasses.dataclass(frozen=True)
class Blame:
    stage: Literal["tracing", "pass", "partitioning", "code generation", "compiler", "unknown"]
    summary: str
    pass_: str | None = None
    workaround: CompilerOptions | None = None
    evaluated: bool = False
    """Whether the stage was found by evaluating the module after each pass."""
    before: str = ""
    after: str = ""
    """The instructions on either side of the pass. Where code generation is at fault, only the last ones."""


@dataclasses.dataclass(frozen=True)
class Flaky:
    """What ran around a failure that did not come back."""

    before: tuple[Case, ...] = ()
    beside: tuple[Case, ...] = ()

    def to_json(self) -> records.Json:
        return records.encode(self, whole=True)


@dataclasses.dataclass(frozen=True)
class Known:
    note: str
    kind: str | None = None
    promise: str | None = None
    """What a wrong result contradicts."""
    same_as: str | None = None
    report: str | None = None
    related: str | None = None
    arguable: str | None = None
    """Why upstream means it or may not call it a fault, with the source."""
    ordinary: bool = False
    """Whether ordinary code could meet it."""
    catalogue: str | None = None
    """The name of a shipped fault. Only those have the fields from `kind` to here."""
    accepted: bool = False
    """Of a shipped fault: whether the user has accepted it, so that it is excused in their own code too."""
    fixed_in: str | None = None
    """The JAX version from which it is no longer excused."""

    def __post_init__(self) -> None:
        _ = self.fixed_in and version(self.fixed_in)


@dataclasses.dataclass(frozen=True)
class Releases:
    """What `opsuite bisect` found."""

    summary: str
    last_good: str | None = None
    first_bad: str | None = None
    last_bad: str | None = None
    fixed_in: str | None = None
    ran: Mapping[str, str] = dataclasses.field(default_factory=dict)
    skipped: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def to_json(self) -> records.Json:
        return records.encode(self, whole=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Elsewhere:
    """How a shipped fault shows on a further backend. Each field takes the place of the finding's own."""

    backend: str
    case: Case
    outcome: Outcome
    rules: tuple[Condition, ...]
    signatures: tuple[str, ...] = ()
    symptoms: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    variation: Variation | None = None
    blame: Blame | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Finding:
    id: str
    backend: str
    target: str | None = None
    target_source: str | None = None
    """For `--target`: a module's name, or a file's path from the database's folder."""
    case: Case
    """The smallest known."""
    outcome: Outcome
    original: Case | None = None
    """The case as it was found, once it has been shrunk."""
    shrunk: Literal["no", "partly", "fully"] = "no"
    whole: str = ""
    """Why it is kept as the user's whole program, where it fails only so."""
    place: str = ""
    """Where a user's program last showed it: `FILE:LINE`, and then any scope and turn."""
    between: tuple[str, ...] = ()
    """Of a program that `differs`: the two releases of JAX, the older first."""
    rules: tuple[Condition, ...] = ()
    """A failure can be this fault only where one of these holds."""
    signatures: tuple[str, ...] = ()
    """Those that its failures have had; see `Outcome.signature`."""
    conditions: tuple[Condition, ...] = ()
    """What people are told of when it shows. Each need was tested both ways."""
    variation: Variation | None = None
    blame: Blame | None = None
    reproducer: str = ""
    """`verified`, or why not. It is empty until the report is written."""
    private_report: bool = False
    """Whether the report holds the user's values or sources, and so lies where git ignores it."""
    withheld: tuple[str, ...] = ()
    """Where its case holds the user's values and those are not here: the ids of that case, and of the original.

    `case` then only stands in, with other values, and running it shows nothing.
    """
    flaky: Flaky | None = None
    others: tuple[Case, ...] = ()
    """Cases with this symptom that there was no time to examine."""
    known: Known | None = None
    releases: Releases | None = None
    merged: tuple[str, ...] = ()
    """The ids of findings that turned out to be this one."""
    symptoms: tuple[str, ...] = ()
    """Theirs, where they differ from its own; and its own as other releases word it."""
    elsewhere: tuple[Elsewhere, ...] = ()

    def __post_init__(self) -> None:
        require(re.fullmatch(r"[\w-]+", self.id) and self.outcome.failed, "its id or its verdict is not valid")

    @classmethod
    def first_seen(cls, case: Case, outcome: Outcome, backend: str, target: str | None) -> "Finding":
        identity = repr((backend, target, outcome.verdict, outcome.symptom, case.id))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
        return cls(id=digest, backend=backend, target=target, case=case, outcome=outcome)

    @property
    def examined(self) -> bool:
        """Whether it can account for other failures."""
        return self.shrunk != "no" or bool(self.known)

    @property
    def catalogue(self) -> str | None:
        return self.known.catalogue if self.known else None

    @property
    def needs_its_program(self) -> bool:
        """Whether it is kept as a whole program but without that program's module, so that its case cannot run."""
        return bool(self.whole) and not self.case.geometry.module

    @property
    def runs_needed(self) -> int:
        """How often its case must pass before it counts as gone. A race or a stray write can pass by luck."""
        varies = self.outcome.mismatch and self.outcome.mismatch.varies
        return 5 if self.flaky or varies or self.outcome.symptom == MEMORY_FAULT else 1

    def on(self, backend: str) -> "Finding":
        """As it was recorded on that backend, if it was."""
        for other in self.elsewhere:
            if other.backend == backend:
                return dataclasses.replace(self, **{name: getattr(other, name) for name in records.hints(Elsewhere)})
        return self

    def is_of(self, case: Case) -> bool:
        """Whether that is its own case. A user's case has the newest data, whatever it had when it was stored."""
        own = [self.case]
        if self.original and self.case.geometry.module:  # It has no rule by which to know the module that it came from.
            own.append(self.original)
        alike = (each for each in own if each.geometry == case.geometry)
        return any(dataclasses.replace(case, data_version=each.data_version) == each for each in alike)

    def stands_for(self, case: Case, outcome: Outcome) -> bool:
        """Whether this failure is the very one whose values are withheld."""
        if not self.withheld or case.id not in self.withheld or not self.outcome.same_symptom(outcome):
            return False
        own = self.outcome.mismatch
        if own and outcome.mismatch and case.id == self.withheld[0]:
            return own.varies or own.digest == outcome.mismatch.digest
        return True

    def with_other(self, case: Case) -> "Finding":
        others = dict.fromkeys(other for other in (*self.others, case) if other != self.case)
        return dataclasses.replace(self, others=tuple(others)[-_MAX_OTHERS:])

    def is_known(self, jax_version: str) -> bool:
        """Accepted, and not recorded as fixed in this version."""
        if self.known is None:
            return False
        return not self.known.fixed_in or version(jax_version) < version(self.known.fixed_in)

    def state(self, *, is_known: bool) -> Literal["known", "flaky", "new"]:
        """For a list of findings, which decides for itself whether a fault that is back after its fix is known."""
        if is_known:
            return "known"
        return "flaky" if self.flaky else "new"

    def to_json(self) -> records.Json:
        outcome = dataclasses.replace(self.outcome, seconds=0.0)
        fields = records.encode(dataclasses.replace(self, outcome=outcome)) | {"shrunk": self.shrunk}
        newest = max(case.data_version for case in (self.case, self.original, *self.others) if case)
        return {"format": FORMAT, "data_version": newest, **fields}


def joined(first: Iterable[T], second: Iterable[T], but: T | None = None) -> tuple[T, ...]:
    """Each item once, in order."""
    return tuple(item for item in dict.fromkeys([*first, *second]) if item != but)


def version(text: str) -> Version:
    try:
        return Version(Version(text).base_version)
    except (InvalidVersion, TypeError):
        raise InputError(f"{text!r} is not a version") from None
