"""Runs a user's program on its own values, as it stands and with its intermediate values exposed."""

import dataclasses
import time

import numpy as np

from opsuite.device import saving
from opsuite.device.judge import Judge
from opsuite.device.raised import Raised
from opsuite.importer.exposing import Exposure
from opsuite.inspection.inspector import Exposed, Inspector, Unexposed
from opsuite.inspection.witness import Witness
from opsuite.protocol.messages import CHECKING, EXPOSING, Stage
from opsuite.protocol.requests import Check
from opsuite.results.outcome import Outcome
from opsuite.results.symptoms import first_line
from opsuite.subjects.executable import Results
from opsuite.subjects.program import WholeProgram

_PROGRESS_SECONDS = 1.0
_PARTLY_GENERATED = "some of its arguments got generated values, so whether it is stable was not judged"


class ProgramJudge(Judge):
    _subject: WholeProgram

    def _on_all_data(self, request: Check) -> Outcome:
        case = request.case
        arrays = self._subject.arguments(case)
        if request.saving:
            arrays = saving.adopted(request.saving, self._subject, arrays)
        executable = self._subject.executable(case, request.options)
        try:
            with executable.defined(arrays):
                self._compile(executable, request)
                with self._in_stage("running"):
                    results, *replicas = executable.results(arrays)
        except Raised as raised:
            return self._raised(case, executable, raised)
        del executable
        if misshapen := self._misshapen(case, self._subject.fills(case, self.device), results):
            return misshapen
        self._arguments = list(arrays.values())
        self._exposes = request.values == "exposed"
        self._doing = ""
        self._started = self._said = 0.0
        witness = Witness(request.saving.moves_constants) if request.saving else None
        outcome = self._inspected(results, witness)
        for other in replicas:
            if outcome.passed and not (again := self._inspected(other, None)).passed:
                outcome = again
        is_impure = False
        if outcome.verdict == "wrong" and (traced := self._subject.without_python(case)):
            with self._in_stage("running"):
                others = traced.results(arrays)[0]
            outcome = self._inspected(others, None)
            is_impure = outcome.verdict != "wrong"
        if witness:
            saving.save(request, self._settings, self._subject, arrays, results, outcome, witness, is_impure)
        return outcome

    def _inspected(self, results: Results, witness: Witness | None) -> Outcome:
        subject = self._subject
        inspector = Inspector(
            subject.listing, self._arguments, self.device, self._expose, self._progress, witness, subject.runs_as_listed
        )
        outcome = inspector.outcome(results, subject.has_all_values)
        if outcome.inspection and subject.has_values and not subject.has_all_values:
            notes = *outcome.inspection.notes, _PARTLY_GENERATED
            return dataclasses.replace(outcome, inspection=dataclasses.replace(outcome.inspection, notes=notes))
        return outcome

    def _expose(self, exposure: Exposure) -> Exposed:
        if not self._exposes:
            raise Unexposed("the compiler does not survive that")
        if not self._subject.listing.can_be_exposed:
            raise Unexposed("it has tuples, replicas or the shards of HLO")
        try:
            with self._in_stage(EXPOSING):
                results, outputs = self._subject.exposed(exposure, self._arguments)
        except Raised as raised:
            raise Unexposed(first_line(raised.error)[:100]) from None
        return Exposed(list(map(np.asarray, results)), outputs)

    def _progress(self, doing: str, done: int, total: int) -> None:
        now = time.monotonic()
        if doing != self._doing or not done:
            self._doing = doing
            self._started = now
        if now - self._said > _PROGRESS_SECONDS:
            self._said = now
            left = (now - self._started) * (total - done) / done if 0 < done < total else None
            self._on_stage(Stage(CHECKING, doing=doing, seconds_left=left))
