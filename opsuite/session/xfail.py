"""A file of expected failures. docs/conformance.md describes it."""

import collections
import dataclasses
import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.features import check_needs
from opsuite.errors import InputError, require
from opsuite.formats.text import read_text
from opsuite.program import records
from opsuite.program.assumptions import Assumptions
from opsuite.runner.outcome import Outcome

_LONGEST = 1 << 22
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
        require(self.reason.strip(), "it needs a reason")

    def matches(self, case: Case, outcome: Outcome) -> bool:
        alike = outcome.verdict == self.verdict and (self.symptom in outcome.symptom or self.symptom in outcome.summary)
        return alike and self.where.holds(case.features)

    def to_toml(self) -> str:
        fields = {name: value for name, value in records.encode(self, whole=True).items() if value or name == "link"}
        return "\n".join(["[[xfail]]", *(f"{name} = {_toml(value)}" for name, value in fields.items())]) + "\n"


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


class ExpectedFailures:
    def __init__(self, rules: Iterable[tuple[int, Rule]] = (), assume: Iterable[str] = (), text: str = ""):
        """Each rule comes with its line."""
        self.rules, self.assume, self.text = list(rules), tuple(assume), text
        self.excused = 0
        self._counts: collections.Counter[tuple[int, bool]] = collections.Counter()

    @classmethod
    def read(cls, name: str) -> "ExpectedFailures":
        text = read_text(Path(name), _LONGEST)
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
            for key in data.keys() - {"assume", "xfail"}:
                line = line_of(key)
                raise InputError(f"there is no {key!r:.40}; the file has `assume` and [[xfail]] tables")
            line = line_of("assume")
            assume = records.decode(tuple[str, ...], data.get("assume", []), "assume")
            Assumptions().switched(assume)
            line = line_of("xfail")
            require(isinstance(tables := data.get("xfail", []), list), "each rule starts with [[xfail]]")
            for index, table in enumerate(tables):
                line = headers[index] if len(headers) == len(tables) else line
                rules.append((line, records.decode(Rule, table, "the rule")))
        except InputError as error:
            raise InputError(f"{name}:{line}: {str(error).replace('the rule.', '')}") from None
        return cls(rules, assume, text)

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
