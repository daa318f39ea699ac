"""Turns an exception or a dead process into an outcome whose symptom is the same for every case that hits it."""

import re
import signal
import traceback
from pathlib import Path

from opsuite.runner.outcome import Outcome

_DTYPE = r"\b(b?float\d+\w*|u?int\d+|complex\d+|bool|pred|bf16|[sufc]\d+(e\d\w+)?|BF16|PRED|[SUFC]\d+(E\d\w+)?)\b"
_NORMAL_FORMS = (
    (r"(?s).*(CUDA_ERROR_\w+).*", r"JaxRuntimeError: \1"),  # Whichever call comes next reports it.
    (r"Failed to get configs for: .*?Example failure: ", ""),
    (r"INTERNAL: All backends failed to find supported configs: - ", ""),
    (r"\[executable_name=.*", ""),
    (r"during context \[[^]]*\]: ", ""),
    (r"\b0x[0-9a-f]+", "N"),
    (r"\{'\w+': \d.*?\}", ""),
    (r"\bALG_DOT_\w+", "ALGORITHM"),
    (r"[\w./~+-]*/([\w.-]+\.\w+)(:\d+)*", r"\1"),
    (r"(\.(cc|h|cpp|inc|py)):\d+", r"\1"),
    (r"(%|\bloc\(|tensor<|\bShapedArray|\w+\[[\d,<=@\w ]*\]\{).*", ""),  # An instruction, and whatever follows it.
    (r"\b\w+\[[\d,<=@ij ]*\]", "ARRAY"),
    (_DTYPE, "T"),
    (r"\b[a-z_-]+(\.\d+)+", "NAME"),
    (r"(?<![A-Za-z_\d])-?\d+(\.\d+)?", "N"),
    (r"[(\[{](\s|,|N|x|None|[()\[\]])*[)\]}]", "()"),
    (r"\s+", " "),
)
_FATAL = re.compile(r"(?m)^F\d{4} .*?([\w.]+:\d+)\] (.*)|^.*\bF (\S+:\d+)\] (.*)")
_ASSERTED = re.compile(r"(?m)^(LLVM ERROR.*|.*Assertion .* failed.*|UNREACHABLE.*|.*what\(\): .*)")
_CORRUPTION = re.compile(
    r"(?m)^.*(malloc|free|realloc|munmap_chunk)\(\): .*|^.*(corrupted|double free|stack smashing).*"
)


def normalised(text: str) -> str:
    """Without numbers, dtypes, paths and the names of instructions."""
    text = text[:600]
    for pattern, replacement in _NORMAL_FORMS:
        text = re.sub(pattern, replacement, text)
    return text.strip(" :,=(")[:130].rstrip()


def first_line(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    text = " ".join(lines[:2]) if lines and lines[0].endswith(":") else "".join(lines[:1])
    return f"{type(error).__name__.replace('XlaRuntime', 'JaxRuntime')}: {text}"[:400]


def of_exception(error: BaseException, stage: str, has_target: bool) -> Outcome:
    frames = traceback.extract_tb(error.__traceback__)
    line, inside_jax = first_line(error), "jax" in Path(frames[-1].filename).parts
    symptom = normalised(line)
    if stage == "tracing" and not symptom.startswith("JaxRuntimeError"):
        symptom += f" (in {frames[-1].name})"
    # What a target raises, or makes JAX raise, may have many causes behind one message.
    specific = not has_target or (inside_jax and stage == "compiling")
    details = "".join(traceback.format_exception(error, limit=-6))[-3000:]
    return Outcome("error", line, symptom, specific, stage, {"log": details})


def of_death(status: int, reason: str | None, log: str, stage: str) -> Outcome:
    """`status` is an exit code, or minus a signal. `reason` is set where the supervisor killed the process."""
    how = signal.Signals(-status).name if -status in signal.valid_signals() - _REALTIME else f"exit status {status}"
    evidence = {"log": log[-3000:], "status": status}
    if reason or status == -signal.SIGKILL:
        return Outcome(
            "crash", reason or "SIGKILL, probably for lack of memory", "out of memory", False, stage, evidence
        )
    if fatal := _FATAL.search(log):
        line = f"{fatal[1] or fatal[3]}: {fatal[2] or fatal[4] or ''}"
        # The operands of a failed check, and its free text, vary with the case.
        check = re.sub(r"(Check failed: .*?)( \(.* vs\. .*|(?<=[\w)])  ?[A-Z][a-z]+ .*)", r"\1", line)
        return Outcome("crash", f"{how}: {line}"[:400], normalised(check), True, stage, evidence)
    if asserted := _ASSERTED.search(log):
        return Outcome("crash", f"{how}: {asserted[0].strip()}"[:400], normalised(asserted[0]), True, stage, evidence)
    corruption = _CORRUPTION.search(log)
    last = corruption[0] if corruption else (log.strip().splitlines() or [""])[-1].strip()
    # One stray write ends in any of these, by chance.
    symptom = "memory fault" if corruption or how in ("SIGSEGV", "SIGBUS") else how
    return Outcome("crash", f"{how} while {stage}{': ' if last else ''}{last}"[:400], symptom, False, stage, evidence)


_REALTIME = set(range(32, 128))
