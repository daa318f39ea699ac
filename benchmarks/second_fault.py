"""A target that stands in for nothing. It spoils each result where the rule of a catalogued fault holds.

SECOND_FAULT is the fault's name, the symptom, and how many elements a case must have.
"""

import os

import numpy as np

from opsuite.database.catalogue import catalogue
from opsuite.subjects.executable import CaseExecutable
from opsuite.triage.identity import meets_a_rule

_SYMPTOMS = {"zero": np.zeros_like, "tripled": lambda x: x + x + x, "plus_one": lambda x: x + np.ones_like(x)}
_name, _symptom, _elements = os.environ["SECOND_FAULT"].split()
(_entry,) = (entry for entry in catalogue() if entry.id == _name)
_results = CaseExecutable.results


def _spoilt(self, arrays):
    results = _results(self, arrays)
    case = self._case
    if not meets_a_rule(_entry, case) or case.plan.forward.elements < int(_elements):
        return results
    return [[np.asarray(_SYMPTOMS[_symptom](array)) for array in each] for each in results]


CaseExecutable.results = _spoilt
function = abs
args = ()
