"""A file of expected failures. docs/conformance.md describes it."""

import collections
import contextlib
import dataclasses
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

import tomlkit

from opsuite.cases import needs
from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.datasets.conformance import PROFILES
from opsuite.errors import InputError, require
from opsuite.formats.text import read_text
from opsuite.program import records
from opsuite.program.assumptions import Assumptions
from opsuite.results.environment import LOWERED
from opsuite.results.outcome import Outcome

_LONGEST = 1 << 22
_HEADING = """\
# The failures that are expected. `opsuite conform --xfail FILE` exits 1 for any other.
# Give each rule its reason and a link, and delete it once a run says that it no longer matches a failure.
"""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rule:
    where: Condition
    verdict: Literal["wrong", "error", "crash", "hang", "unstable"]
    symptom: str = ""
    """A part of the failure's summary or symptom."""
    reason: str
    link: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "where", needs.checked(self.where))
        require(self.where.needs, "`where` must name a feature, or the rule would excuse every such failure")
        require(self.reason.strip(), "it needs a reason")

    def matches(self, case: Case, outcome: Outcome) -> bool:
        alike = outcome.verdict == self.verdict and (self.symptom in outcome.symptom or self.symptom in outcome.summary)
        return alike and self.where.holds(case.features)

    def to_toml(self) -> str:
        return "[[xfail]]\n" + _one_line_each(records.encode(self) | {"link": self.link})


def _one_line_each(fields: records.Json) -> str:
    table = tomlkit.inline_table()  # Mappings inside it stay on their line.
    table.update(fields)
    return "".join(f"{name} = {tomlkit.item(table[name]).as_string()}\n" for name in fields)


@dataclasses.dataclass(frozen=True)
class Use:
    """What became of one rule in a run."""

    line: int
    reason: str
    link: str
    failures: int
    """Those that it excused."""
    others: int
    """The other checked cases that meet it."""


def check_refusals(patterns: Iterable[str], label: str) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise InputError(f"{label} {pattern!r}: {error}") from None


@dataclasses.dataclass(frozen=True)
class Preamble:
    """What the file says before its rules."""

    assume: tuple[str, ...] = ()
    refusals: tuple[str, ...] = ()
    min_passes: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """By profile. It keeps a pass from quietly becoming a refusal."""

    def __post_init__(self) -> None:
        Assumptions().switched(self.assume)
        check_refusals(self.refusals, "the refusal")
        sizes = {f"{name}@{version}": size for (name, version), (_, size) in PROFILES.items()}
        for name, floor in self.min_passes.items():
            size = sizes.get(name.removesuffix(LOWERED), 0)
            require(size, f"min_passes: there is no profile version {name!r:.40}; choose from {', '.join(sizes)}")
            require(0 <= floor <= size, f"min_passes: {floor} must be from 0 to the {size:,} cases of {name}")


class ExpectedFailures:
    def __init__(self, rules: Iterable[tuple[int, Rule]] = (), preamble: Preamble | None = None, text: str = ""):
        """Each rule comes with its line."""
        self.rules = list(rules)
        self.preamble = preamble or Preamble()
        self.text = text
        self._counts: collections.Counter[tuple[int, bool]] = collections.Counter()

    @classmethod
    def read(cls, name: str) -> "ExpectedFailures":
        return cls.parse(name, read_text(Path(name), _LONGEST))

    @classmethod
    def parse(cls, name: str, text: str) -> "ExpectedFailures":
        try:
            settings = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            cause, _, place = str(error).partition(" (at line ")
            line = place.partition(",")[0] or len(text.splitlines())
            raise InputError(f"{name}:{line}: {cause}") from None
        tables = settings.pop("xfail", [])
        keys = records.hints(Preamble)
        for key, value in settings.items():
            with _placed(name, _lines_of(key, text)[0]):
                require(key in keys, f"there is no {key!r:.40}; the file has {', '.join(keys)} and [[xfail]]")
                records.decode(Preamble, {key: value}, "the file")
        lines = _lines_of("xfail", text)
        with _placed(name, lines[0]):
            require(isinstance(tables, list), "each rule starts with [[xfail]]")
        if len(lines) != len(tables):  # They are the items of one array.
            lines = [lines[0]] * len(tables)
        rules = []
        for line, table in zip(lines, tables):
            with _placed(name, line):
                rules.append((line, records.decode(Rule, table, "the rule")))
        return cls(rules, records.decode(Preamble, settings, "the file"), text)

    def with_rules(self, name: str, rules: Iterable[Rule], preamble: Preamble) -> str:
        """The text with more rules. What people wrote stays as it is, so only a new file gets `preamble`."""
        start = self.text if self.text.strip() else _HEADING + _one_line_each(records.encode(preamble))
        text = "\n".join([start.rstrip("\n") + "\n", *(rule.to_toml() for rule in rules)])
        try:
            self.parse(name, text)
        except InputError as error:
            raise InputError(f"rules can be added only to a file that writes each as [[xfail]]: {error}") from None
        return text

    def rule_for(self, case: Case, outcome: Outcome) -> Rule | None:
        return next((rule for _, rule in self.rules if rule.matches(case, outcome)), None)

    def expects(self, case: Case, verdict: str) -> bool:
        """Whatever the symptom will be."""
        return any(rule.verdict == verdict and rule.where.holds(case.features) for _, rule in self.rules)

    def add(self, case: Case, outcome: Outcome) -> None:
        if not outcome.checked:
            return
        for index, (_, rule) in enumerate(self.rules):
            if rule.where.holds(case.features):
                self._counts[index, rule.matches(case, outcome)] += 1

    def uses(self) -> list[Use]:
        return [
            Use(line, rule.reason, rule.link, self._counts[index, True], self._counts[index, False])
            for index, (line, rule) in enumerate(self.rules)
        ]


def _lines_of(key: str, text: str) -> list[int]:
    """The lines that set a top-level key or open its table, or else the first. No TOML reader keeps them."""
    pattern = re.compile(rf"""[\s\["']*{re.escape(key)}(["'\s]*[\]=]|\.(?!where))""")
    return [number for number, line in enumerate(text.split("\n"), 1) if pattern.match(line)] or [1]


@contextlib.contextmanager
def _placed(name: str, line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}:{line}: {re.sub('the (rule|file)[.]', '', str(error))}") from None
