"""JAX as a program's file leaves it. The file stands in for nothing, but may have changed a setting or a rule."""

from typing import Any, Self

from opsuite.protocol.target import Target
from opsuite.results.environment import Traits
from opsuite.subjects.base import Subject
from opsuite.subjects.functions import own_functions_in
from opsuite.subjects.python_program import is_program


class AlteredJax(Subject):
    precedence = 1
    defines = "`function` and `args`"
    traits = Traits(changes_jax=True)

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        if is_program(namespace) and not own_functions_in(namespace):
            return cls()
        return None
