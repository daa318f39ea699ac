"""What an exception from JAX or from the subject says of a case."""

import dataclasses
from collections.abc import Sequence

import jax

from opsuite.cases.case import Case
from opsuite.results import symptoms
from opsuite.results.outcome import DEVICE_FULL, Outcome
from opsuite.subjects.base import Subject
from opsuite.subjects.refusals import COMPLETE_SINCE, is_absence, is_refusal


@dataclasses.dataclass(eq=False)
class Raised(Exception):
    """JAX or the subject raised `error`. Any other exception is a bug of opsuite's own."""

    error: Exception
    stage: str


def lacks_setting(case: Case, error: Exception) -> bool:
    options = case.context.compiler.options
    messages = [f"No such compile option: '{name}'" for name in options] + ["'compiler_options'"]
    return bool(options) and any(text in str(error) for text in messages)


def is_out_of_memory(message: str, *, only_moves_data: bool = False) -> bool:
    """A case may exhaust other resources, such as a kernel's shared memory. Making or reading an array cannot."""
    said = message.lower()
    if "resource_exhausted" not in said:
        return False
    return only_moves_data or ("memory" in said and "shared" not in said)


def outcome_of(raised: Raised, case: Case, subject: Subject, line: str | None, declared: Sequence[str]) -> Outcome:
    """`line` is that of the case's script, if the script itself raised. `declared` are the user's refusals."""
    error = raised.error
    stage = raised.stage
    if explained := subject.explained(error, stage):
        return explained
    if case.context.eager:  # Each primitive is traced and compiled when it is called.
        stage = "compiling" if type(error).__name__.endswith(("JaxRuntimeError", "XlaRuntimeError")) else "tracing"
    outcome = symptoms.of_exception(error, stage, subject.may_cause(error, stage))
    if is_out_of_memory(outcome.summary):
        return DEVICE_FULL
    refusal = dataclasses.replace(outcome, verdict="unsupported", specific=False)
    if line and is_absence(error):
        if jax.__version_info__ < COMPLETE_SINCE or ("target." in line and isinstance(error, TypeError)):
            return refusal
        summary = f"jax {jax.__version__} no longer has what opsuite calls: {outcome.summary}"
        return dataclasses.replace(outcome, verdict="internal", summary=summary)
    if subject.refuses(error, stage):
        return refusal
    if is_refusal(error) and not isinstance(error, NotImplementedError):
        return dataclasses.replace(refusal, specific=outcome.specific)
    # What the user has declared a refusal is one at every size.
    return refusal if is_refusal(error, declared) else outcome
