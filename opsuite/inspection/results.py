"""Judges the results of the unmodified program: wrong, unstable, or right, and then where their error comes from."""

import collections
import concurrent.futures
import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from opsuite.cases.case import Case
from opsuite.importer.listing import Listing, Loop, Unit, place_of, unfolded
from opsuite.inspection import wording
from opsuite.inspection.estimates import ErrorSource, Estimator
from opsuite.inspection.instability import LITERAL, LOST, NOISY, Birth, Diagnosis, Trouble, cause_of_loss, history_of
from opsuite.inspection.lanes import EXACT, Guides, Lane, Observer, Value, Walk
from opsuite.inspection.points import wide
from opsuite.inspection.routines import has_free_choices, is_recomputed
from opsuite.inspection.spread import LOUDNESS, NOISE, Spread
from opsuite.inspection.stepwise import Stepwise
from opsuite.inspection.witness import Witness
from opsuite.oracle.norms import rms, sizes
from opsuite.oracle.tightness import INFINITELY_FAR
from opsuite.program.dtypes import DTYPES, F64
from opsuite.program.enclosure import LOOSE
from opsuite.program.evaluation import Endless
from opsuite.results.inspection import Share
from opsuite.results.outcome import Outcome

# A result is wrong after so many lanes. Where no choice is near a tie and it is far outside, the first few suffice.
_LANES = 64
_FEW_LANES = 8
_FAR_OUTSIDE = 4
# One lane is so much louder than the others. It only shows whether some choice is near a tie.
_LOUDER = 4
# The lanes of one walk hold about so many elements of the results together.
_ROOM = 200_000_000
_MOST_EXECUTIONS = 3_000_000
# A result that is this much smaller than its error is zero in exact arithmetic, as the gradient of a redundant bias is.
_ZERO = 1e-5
# Among more results than this, one that is lost must also be large enough to matter.
_FEW_RESULTS = 4
_WORTH_EXPLAINING = 1e-5
_HIDING = 1e-3
# Of two right runs, one hardly ever has so many times the error of the other.
_FAR_WORSE = 32
# A difference matters from so many times the error of one operation in a narrow type.
_MATERIAL = 64
# A sum may magnify a small error, so only one that is this much smaller than another is left out of the account.
_NEGLIGIBLE = 1e3


@dataclasses.dataclass(frozen=True)
class Judgement:
    outcome: Outcome = Outcome("pass")
    place: str = ""
    doubt: str = ""
    deviation: float | None = None
    sensitivity: float | None = None
    is_tight: bool = False
    notes: tuple[str, ...] = ()
    neighbourhoods: tuple[Case, ...] = ()


class ResultJudge:
    def __init__(
        self,
        listing: Listing,
        arguments: Sequence[np.ndarray],
        estimator: Estimator,
        threads: concurrent.futures.Executor,
        stepwise: Stepwise,
        progress: Callable[[str, int, int], None],
        witness: Witness | None,
        fused_guides: Callable[[], Guides],
    ):
        """`fused_guides` gives the factors of a run that exposes nothing else, and so rounds as the unmodified one."""
        self._fused_guides = fused_guides
        self._guides = stepwise.guides
        self._is_unsettled = False
        """Whether the results fit none of the choices that the factorisations were seen to make."""
        self._witness = witness
        self._listing = listing
        self._arguments = arguments
        self._estimator = estimator
        self._threads = threads
        self._stepwise = stepwise
        self._progress = progress
        self._dtypes = [listing.types[number].dtype for number in listing.main.results]
        self._spreads: list[Spread] = []
        self._seeds = itertools.count()
        self._tie = ""
        """Where a lane first took a discrete choice otherwise."""
        self._width = max(1, _ROOM // max(1, sum(listing.types[number].size for number in listing.main.results)) - 1)
        """How many lanes go beside the exact one."""
        units = [(path, item) for path, item in unfolded(listing.main) if isinstance(item, Unit)]
        self._follows_device = any(unit.is_followed and not is_recomputed(unit) for _, unit in units)
        self._has_free_choices = any(has_free_choices(unit) for _, unit in units)
        narrow = [
            x.relative for x in stepwise.measured.values() if x.cause in (ErrorSource.NARROW, ErrorSource.OPERANDS)
        ]
        self._is_narrow = bool(narrow)
        """Whether two right runs often take some choice differently."""
        self._material = float(np.clip(_MATERIAL * max(narrow, default=0), _HIDING, LOOSE))
        """The share of a result's size by which two runs must differ for that to matter."""
        self._executions = sum(math.prod(self._turns(x) for x in path if isinstance(x, Loop)) for path, _ in units)

    @np.errstate(all="ignore")
    def judgement(
        self, results: Sequence[np.ndarray], exposed: Sequence[np.ndarray] | None, has_values: bool
    ) -> Judgement:
        """`exposed` are the results of the run whose operations were judged."""
        try:
            if self._executions > _MOST_EXECUTIONS:
                raise Endless
            explained = self._first_walk(results, exposed)
            if self._is_wrong(results, exposed):
                return self._wrong()
            judgement = self._right(results, exposed)
            unstable = self._unstable(results) if has_values else None
        except Endless:
            return Judgement(doubt="its loops take too many turns to evaluate it in float64")
        if unstable:
            return dataclasses.replace(judgement, outcome=unstable[0], place=unstable[1], doubt="")
        if judgement.doubt or self._guides is not self._stepwise.guides:
            return judgement  # Its error may be no matter of rounding.
        return dataclasses.replace(judgement, notes=(*judgement.notes, *explained))

    @np.errstate(all="ignore")
    def beside_faults(self, results: Sequence[np.ndarray], exposed: Sequence[np.ndarray] | None) -> Judgement:
        """Wrong operations leave no exact result to hold it to, but only the run in which they were found."""
        if exposed is None:
            return Judgement(doubt="its results were not judged, since an operation is wrong")
        for position, (result, other, dtype) in enumerate(zip(results, exposed, self._dtypes)):
            spread = Spread(other, result, dtype)
            if spread.error > (self._material * spread.size if spread.is_inexact else 0):
                name = self._listing.name_of(position)
                return Judgement(doubt=f"{name} changes once the values are exposed, so there may be a further fault")
        return Judgement()

    @np.errstate(all="ignore")
    def accepts(self, results: Sequence[np.ndarray]) -> bool:
        """Whether these results of another run are within the noise."""
        return all(spread.excess_of(result) <= 1 for spread, result in zip(self._spreads, results))

    @np.errstate(all="ignore")
    def is_further_off_than(self, exposed: Sequence[np.ndarray]) -> bool:
        """Whether the noise could hide a fault of some size, and a result has more error than with no fusion at all."""
        loose = ((x, result) for x, result in zip(self._spreads, exposed) if x.sensitivity > _HIDING or not x.is_tight)
        return any(spread.is_worse_than(result) for spread, result in loose)

    def _turns(self, loop: Loop) -> int:
        return self._stepwise.counts.get(loop, loop.trips or 1)

    def _most_turns(self, loop: Loop) -> int:
        """A loop that ends on a tolerance may take more turns in another arithmetic, or none end."""
        if loop.trips is not None:
            return loop.trips
        return 4 * self._stepwise.counts[loop] + 64 if loop in self._stepwise.counts else 10_000

    def _walk(self, lanes: Sequence[Lane], doing: str, observer: Observer | None = None) -> list[Value]:
        done = itertools.count()

        def observe(*arguments: object) -> None:
            self._progress(doing, next(done), self._executions)
            if observer:
                observer(*arguments)  # type: ignore[arg-type]

        seed = next(self._seeds)
        walk = Walk(
            self._listing,
            self._estimator,
            self._threads,
            self._guides,
            self._stepwise.measured,
            self._most_turns,
            observe,
            seed,
        )
        values = walk.results(self._arguments, lanes)
        for where, item in walk.choices.values():
            self._tie = self._tie or str(place_of(where.path, item, where.turns))
        return values

    def _first_walk(self, results: Sequence[np.ndarray], exposed: Sequence[np.ndarray] | None) -> list[str]:
        """Returns what it finds out about the causes of the error."""
        causes = self._causes()
        lanes = [Lane(1.0, cause) for cause in causes] if 1 < len(causes) < self._width else []
        if witness := self._witness:
            witness.measured = self._stepwise.measured
        values = self._walk([NOISE, *lanes, *(witness.lanes if witness else [])], "simulating rounding", witness)
        self._spreads = self._spreads_of(values, results)
        if exposed is not None and not self._stepwise.sampled:
            for spread, result in zip(self._spreads, exposed):
                spread.add_right_run(result)
        error, shares = self._shares(values, causes, lanes)
        if witness:
            witness.note_results(values, self._spreads, shares, self._tie)
        if error < _WORTH_EXPLAINING or not shares:
            return []
        return [f"its error is {error:.1e} of a result's size, and {shares[0]}"]

    def _spreads_of(self, values: Sequence[Value], results: Sequence[np.ndarray]) -> list[Spread]:
        spreads = []
        for value, result, dtype in zip(values, results, self._dtypes):
            spreads.append(Spread(value.lanes[EXACT], result, dtype, self._has_free_choices))
            spreads[-1].add_lane(value.lanes[NOISE])
        return spreads

    def _causes(self) -> list[ErrorSource]:
        """Those that are not far smaller, in every operation, than the largest."""
        largest: dict[ErrorSource, float] = collections.defaultdict(float)
        for measured in self._stepwise.measured.values():
            largest[measured.cause] = max(largest[measured.cause], measured.relative)
        return [cause for cause, error in largest.items() if error > max(largest.values()) / _NEGLIGIBLE]

    def _shares(
        self, values: Sequence[Value], causes: Sequence[ErrorSource], lanes: Sequence[Lane]
    ) -> tuple[float, list[Share]]:
        """The relative error of the result that has most, and its causes from the largest."""
        floats = [(x, value) for x, value, dtype in zip(self._spreads, values, self._dtypes) if DTYPES[dtype].inexact]
        telling = [(x, value) for x, value in floats if x.error < LOST * x.size]
        if not telling:
            return 0.0, []
        spread, value = max(telling, key=lambda pair: pair[0].error / pair[0].size)
        variances = {cause: spread.error_of(value.lanes[lane]) ** 2 for cause, lane in zip(causes, lanes)}
        if len(causes) == 1:
            variances = {causes[0]: 1.0}
        total = sum(variances.values())
        if not 0 < total < math.inf:
            return 0.0, []
        device = self._estimator.device
        shares = (wording.share_of(x, variance / total, self._lines(x), device) for x, variance in variances.items())
        return spread.error / spread.size, sorted(shares, key=lambda share: -share.share)

    def _lines(self, cause: ErrorSource) -> list[str]:
        weights: dict[str, float] = collections.defaultdict(float)
        for (path, item), measured in self._stepwise.measured.items():
            if measured.cause == cause and (line := place_of(path, item).line):
                weights[line] += measured.relative**2
        return sorted(weights, key=weights.__getitem__, reverse=True)

    def _is_wrong(self, results: Sequence[np.ndarray], exposed: Sequence[np.ndarray] | None) -> bool:
        """Only signs that the device was seen to choose acquit the results. Random ones can merely spare them blame."""
        if self._has_free_choices:
            if not self._exceeds_noise(chooses_anew=False):
                return False
            if exposed is not None and self._fits_fused_guides(results, exposed):
                return False
            self._is_unsettled = True
        return self._exceeds_noise(chooses_anew=True)

    def _fits_fused_guides(self, results: Sequence[np.ndarray], exposed: Sequence[np.ndarray]) -> bool:
        """If all results do, those guides stand from here on."""
        guides = self._guides
        spreads = self._spreads
        self._guides = guides | self._fused_guides()
        self._spreads = self._spreads_of(self._walk([NOISE], "simulating rounding with other signs"), results)
        for spread, earlier, result in zip(self._spreads, spreads, exposed):
            has_same_signs = spread.excess_of(earlier.exact) <= 1
            if has_same_signs and not self._stepwise.sampled:
                spread.add_right_run(result)
        if self._exceeds_noise(chooses_anew=False):
            self._guides = guides
            self._spreads = spreads
            return False
        return True

    def _exceeds_noise(self, chooses_anew: bool) -> bool:
        """The noise only grows with each lane, so it stops as soon as every result is within it."""
        count = 1
        while (excess := max((spread.excess for spread in self._spreads), default=0)) > 1:
            may_jump = self._tie or (chooses_anew and self._has_free_choices)
            if count >= _LANES or (count > _FEW_LANES and excess > _FAR_OUTSIDE and not may_jump):
                return True
            numbers = range(count, count + min(self._width, _FEW_LANES))
            lanes = [Lane(LOUDNESS, works_anew=i % 2 == 1, chooses_anew=chooses_anew and i % 2 == 0) for i in numbers]
            loud = [Lane(_LOUDER * LOUDNESS)] if count == 1 else []
            for spread, value in zip(self._spreads, self._walk([*lanes, *loud], "simulating more rounding")):
                for lane in lanes:
                    spread.add_lane(value.lanes[lane])
            count += len(lanes)
        return False

    @property
    def _deviation(self) -> float:
        deviation = max((spread.telling.deviation for spread in self._spreads), default=0.0)
        return deviation if math.isfinite(deviation) else INFINITELY_FAR

    def _wrong(self) -> Judgement:
        wrong = tuple(position for position, spread in enumerate(self._spreads) if spread.excess > 1)
        mismatch = self._spreads[wrong[0]].telling.mismatch(wrong[0])
        outcome = Outcome.of_wrong_values(mismatch.summary, mismatch)
        outcome = dataclasses.replace(outcome, wrong_results=wrong if len(self._spreads) > 1 else ())
        return Judgement(outcome, deviation=self._deviation)

    def _right(self, results: Sequence[np.ndarray], exposed: Sequence[np.ndarray] | None) -> Judgement:
        """Where a result's noise says nothing, it must be next to the exact one, or to that of the judged run."""
        if self._is_unsettled:
            doubt = "its results fit no signs or order that its factorisations were seen to choose; that may be a fault"
            return Judgement(doubt=doubt, deviation=self._deviation)
        spreads = self._spreads
        loose = [position for position, spread in enumerate(spreads) if not spread.is_tight and spread.size]
        far = [i for i in loose if not self._is_near(i, results[i], None if exposed is None else exposed[i])]
        worse = [
            i for i, spread in enumerate(spreads) if exposed is not None and self._is_far_worse(spread, exposed[i])
        ]
        notes = []
        doubt = ""
        is_tie = self._tie and self._is_narrow and exposed is not None
        if (far or worse) and is_tie and all(np.isfinite(results[i]).all() for i in far):
            notes.append(
                f"a choice at {self._tie} is within rounding of a tie, so only the operations speak for what follows it"
            )
        elif worse:
            spread = spreads[worse[0]]
            doubt = (
                f"{self._listing.name_of(worse[0])} is off by {spread.error / spread.size:.0e} of its size, and by far "
                "less once the program's values are exposed; that is a fault, or rounding that the program magnifies"
            )
        elif far:
            doubt = f"rounding could make anything of {self._listing.name_of(far[0])}"
        elif noisy := [position for position in loose if DTYPES[self._dtypes[position]].inexact]:
            notes.append(f"noise could be half of {self._named(noisy)}, so only a gross error would have shown there")
        sensitivities = [spread.sensitivity for spread in spreads if spread.is_tight]
        is_tight = not (far or worse)
        sensitivity = max(sensitivities, default=None) if is_tight else None
        return Judgement(
            doubt=doubt, deviation=self._deviation, sensitivity=sensitivity, is_tight=is_tight, notes=tuple(notes)
        )

    def _named(self, positions: Sequence[int]) -> str:
        return self._listing.name_of(positions[0]) + (f" and {len(positions) - 1:,} more" if positions[1:] else "")

    def _is_far_worse(self, spread: Spread, exposed: np.ndarray) -> bool:
        """Whether the noise covers an error that matters, and that the run whose operations were judged lacks."""
        if not spread.is_inexact or not self._material * spread.size < spread.error < spread.size / _ZERO:
            return False
        return spread.error > _FAR_WORSE * spread.error_of(exposed)

    def _is_near(self, position: int, result: np.ndarray, exposed: np.ndarray | None) -> bool:
        spread = self._spreads[position]
        if not spread.is_inexact:
            return not spread.error or (exposed is not None and np.array_equal(result, exposed))
        if spread.error <= LOOSE * spread.size and not self._follows_device:
            return True
        if exposed is None or self._stepwise.sampled:
            return spread.error <= LOOSE * spread.size
        # It may be no more than noise in both runs, as a gradient that is zero in exact arithmetic is.
        if spread.size < spread.error <= 4 * spread.error_of(exposed) < math.inf and not self._may_be_a_basis(spread):
            return True
        apart = rms(sizes(spread.seen(result) - spread.seen(exposed)))
        return apart <= self._material * spread.size and np.array_equal(np.isnan(result), np.isnan(exposed))

    def _may_be_a_basis(self, spread: Spread) -> bool:
        """Two bases of one space are further apart than their size too."""
        return self._has_free_choices and spread.size > _ZERO * spread.error

    def _unstable(self, results: Sequence[np.ndarray]) -> tuple[Outcome, str] | None:
        """With the place."""
        floats = [position for position, dtype in enumerate(self._dtypes) if DTYPES[dtype].inexact]
        spoilt = [position for position in floats if not np.isfinite(results[position]).all()]
        lost = [position for position in floats if self._is_lost(position, floats)]
        if not spoilt and not lost:
            return None
        diagnosis = Diagnosis(self._estimator.device, self._arguments)
        values = self._walk([LITERAL, NOISY], "looking for the first instability", diagnosis)
        for position in [*spoilt, *lost]:
            history = history_of(values[position])
            result = wide(results[position], self._dtypes[position])
            birth = (cause_of_loss(history) or self._narrow_sum()) if position in lost else None
            if np.isnan(result).any():
                birth = history.nan or birth
            elif np.isinf(result).any():
                birth = history.infinity or birth
            if birth and birth.trouble != Trouble.GIVEN:
                exact = wide(values[position].lanes[EXACT], self._dtypes[position])
                summary = wording.instability(birth, result, exact, self._listing.name_of(position))
                return Outcome("unstable", summary, f"{birth.trouble} in {birth.kind}", stage="running"), birth.place
        return None

    def _narrow_sum(self) -> Birth | None:
        """The first that lost its digits on the device, by rounding each partial sum. The lanes round a sum once."""
        for (path, item), measured in self._stepwise.measured.items():
            if measured.cause == ErrorSource.NARROW and measured.relative > LOOSE and isinstance(item, Unit):
                return Birth(Trouble.NARROW_SUM, str(place_of(path, item)), item.kind, item.program.output.type.dtype)
        return None

    def _is_lost(self, position: int, floats: Sequence[int]) -> bool:
        """The reference has no more digits than a float64, and so cannot tell of one."""
        spread = self._spreads[position]
        if (
            DTYPES[self._dtypes[position]].format == F64
            or not _ZERO * spread.error < spread.size <= spread.error / LOST
        ):
            return False
        return len(floats) <= _FEW_RESULTS or spread.error >= LOOSE * max(self._spreads[i].size for i in floats)
