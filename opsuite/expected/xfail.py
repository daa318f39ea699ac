"""A file of expected failures. docs/conformance.md describes it."""

import collections
import dataclasses
import json
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition, Need
from opsuite.cases.features import check_needs
from opsuite.errors import InputError, require
from opsuite.formats.text import read_text
from opsuite.ops import OPERATORS
from opsuite.program import records
from opsuite.program.assumptions import Assumptions
from opsuite.program.dtypes import DTYPES, canonical, family
from opsuite.results.outcome import Outcome

_LONGEST = 1 << 22
_NAMES = {"op": list(OPERATORS), "dtype_family": list(dict.fromkeys(map(family, DTYPES)))}
_HEADING = """\
# The failures that are expected. `opsuite conform --xfail FILE` exits 1 for any other.
# Give each rule its reason and a link, and delete it once a run says that it no longer matches a failure.
"""
_HEADER = re.compile(r"\s*\[\[\s*xfail\s*\]\]")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rule:
    where: Condition
    verdict: Literal["wrong", "error", "crash", "hang"]
    symptom: str = ""
    """A part of the failure's summary or symptom."""
    reason: str
    link: str = ""

    def __post_init__(self) -> None:
        check_needs(self.where)
        require(self.where.needs, "`where` must name a feature, or the rule would excuse every such failure")
        object.__setattr__(self, "where", Condition({k: _checked(k, need) for k, need in self.where.needs.items()}))
        require(self.reason.strip(), "it needs a reason")

    def matches(self, case: Case, outcome: Outcome) -> bool:
        alike = outcome.verdict == self.verdict and (self.symptom in outcome.symptom or self.symptom in outcome.summary)
        return alike and self.where.holds(case.features)

    def to_toml(self) -> str:
        fields = {name: value for name, value in records.encode(self, whole=True).items() if value or name == "link"}
        return "\n".join(["[[xfail]]", *(f"{name} = {_toml(value)}" for name, value in fields.items())]) + "\n"


def _checked(name: str, need: Need) -> Need:
    """Refuses a need that no case can meet, and spells dtypes as features do."""
    if isinstance(need, dict):
        require(need.get("min", -math.inf) <= need.get("max", math.inf), f"{name} has a min above its max")
    elif isinstance(need, list):
        require(need, f"{name} lists no value")
        return [_checked(name, item) for item in need]
    elif isinstance(need, str) and name in ("dtype", "result_dtype"):
        return canonical(need)
    elif isinstance(need, str) and name in _NAMES:
        require(need in _NAMES[name], f"{name}={need!r:.40} must be one of {', '.join(_NAMES[name])}")
    return need


def _toml(value: object) -> str:
    if isinstance(value, dict):
        keys = (key if re.fullmatch(r"\w+", key, re.ASCII) else json.dumps(key) for key in value)
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in zip(keys, value.values()))} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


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

    def to_toml(self) -> str:
        return _HEADING + "".join(f"{name} = {_toml(value)}\n" for name, value in records.encode(self).items())


class ExpectedFailures:
    def __init__(self, rules: Iterable[tuple[int, Rule]] = (), preamble: Preamble | None = None, text: str = ""):
        """Each rule comes with its line."""
        self.rules, self.preamble, self.text = list(rules), preamble or Preamble(), text
        self.excused = 0
        self._counts: collections.Counter[tuple[int, bool]] = collections.Counter()

    @classmethod
    def read(cls, name: str) -> "ExpectedFailures":
        return cls.parse(name, read_text(Path(name), _LONGEST))

    @classmethod
    def parse(cls, name: str, text: str) -> "ExpectedFailures":
        try:
            data = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            place = re.search(r" \(at (?:line (\d+).*|end of document)\)", str(error))
            line = place and place[1] or text.count("\n") + 1
            raise InputError(f"{name}:{line}: {str(error).replace(place[0] if place else '', '')}") from None
        lines = text.split("\n")

        def line_of(key: str) -> int:
            return next((n for n, line in enumerate(lines, 1) if re.match(rf"\W*{re.escape(key)}\b", line)), 1)

        headers, rules = [n for n, line in enumerate(lines, 1) if _HEADER.match(line)], []
        try:
            settings = {key: value for key, value in data.items() if key != "xfail"}
            for key, value in settings.items():
                line, keys = line_of(key), ", ".join(records.hints(Preamble))
                require(key in records.hints(Preamble), f"there is no {key!r:.40}; the file has {keys} and [[xfail]]")
                records.decode(Preamble, {key: value}, "the file")
            line = line_of("xfail")
            require(isinstance(tables := data.get("xfail", []), list), "each rule starts with [[xfail]]")
            for index, table in enumerate(tables):
                line = headers[index] if len(headers) == len(tables) else line
                rules.append((line, records.decode(Rule, table, "the rule")))
        except InputError as error:
            raise InputError(f"{name}:{line}: {re.sub('the (rule|file)[.]', '', str(error))}") from None
        return cls(rules, records.decode(Preamble, settings, "the file"), text)

    def with_rules(self, name: str, rules: Iterable[Rule], preamble: Preamble) -> str:
        """The text with more rules. What people wrote stays as it is, so only a new file gets `preamble`."""
        start = self.text.rstrip("\n") + "\n" if self.text.strip() else preamble.to_toml()
        text = "\n".join([start, *(rule.to_toml() for rule in rules)])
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
        self.excused += bool(self.rule_for(case, outcome))
        for index, (_, rule) in enumerate(self.rules) if outcome.passed or outcome.failed else ():
            if rule.where.holds(case.features):
                self._counts[index, rule.matches(case, outcome)] += 1

    def uses(self) -> list[Use]:
        return [
            Use(line, rule.reason, rule.link, self._counts[index, True], self._counts[index, False])
            for index, (line, rule) in enumerate(self.rules)
        ]
