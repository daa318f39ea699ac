"""A named set of cases, in tiers."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from opsuite.cases.case import Case
from opsuite.datasets.rows import Rows
from opsuite.errors import InputError
from opsuite.options import TIERS


class Dataset:
    """`build(**row)` for each row of each tier, made when it is asked for.

    A case that `build` leaves without a label is labelled with its row, as `name/m=1:n=2`. Iteration and
    `len` cover every tier but known-bug, whose cases are expected to fail.
    """

    def __init__(
        self,
        name: str,
        build: Callable[..., Case],
        quick: Rows | None = None,
        *,
        pre_checkin: Rows | None = None,
        nightly: Rows | None = None,
        known_bug: Rows | None = None,
        origin: str = "",
    ):
        self.name = name
        self.origin = origin
        self._build = build
        given = zip(TIERS, (quick, pre_checkin, nightly, known_bug))
        self._rows = {tier: rows for tier, rows in given if rows is not None}

    def __iter__(self) -> Iterator[Case]:
        return self.cases()

    def __len__(self) -> int:
        return self.size()

    def __repr__(self) -> str:
        return f"<Dataset {self.name}>"

    def size(self, tiers: Iterable[str] = ()) -> int:
        return sum(map(len, self._selected(tiers)))

    def filtered(self, tiers: Iterable[str] = ()) -> int:
        """How many rows `Rows.where` took out."""
        return sum(rows.filtered for rows in self._selected(tiers))

    def cases(self, tiers: Iterable[str] = ()) -> Iterator[Case]:
        """The cases of just these tiers. None at all means every tier but known-bug."""
        selected = self._selected(tiers)
        return (self._case(row) for rows in selected for row in rows)

    def _selected(self, tiers: Iterable[str]) -> list[Rows]:
        wanted = [tiers] if isinstance(tiers, str) else list(tiers) or TIERS[:-1]
        for tier in wanted:
            if tier not in TIERS:
                raise InputError(f"unknown tier {tier!r}; choose from {', '.join(TIERS)}")
        return [rows for tier, rows in self._rows.items() if tier in wanted]

    def _case(self, row: dict[str, object]) -> Case:
        case = self._build(**row)
        if case.label:
            return case
        return dataclasses.replace(case, label=f"{self.name}/" + ":".join(f"{key}={row[key]}" for key in row))
