"""Turns an exception or a dead process into an outcome whose symptom is the same for every case that hits it."""

import os
import re
import signal
import traceback
from pathlib import Path

from opsuite.results.outcome import MEMORY_FAULT, OUT_OF_MEMORY, Outcome, Trace

_DTYPE = r"\b(b?float\d+\w*|u?int\d+|complex\d+|bool|pred|bf16|[sufc]\d+([eE]\d\w+)?|BF16|PRED|[SUFC]\d+(E\d\w+)?)\b"
_NORMAL_FORMS = (
    (r"(?s).*(CUDA_ERROR_\w+).*", r"JaxRuntimeError: \1"),  # Whichever call comes next reports it.
    (r"Failed to get configs for: .*?Example failure: ", ""),
    (r"INTERNAL: All backends failed to find supported configs: - ", ""),
    (r"(Failed to materialize symbols).*", r"\1"),
    (r"\[executable_name=.*", ""),
    (r"goo\.gle/debug\w+.*", ""),  # Protobuf varies this marker on purpose, from one process to the next.
    (r"(<opsuite case>|\S+\.py)(:(\d+|N))+: (?=error: )", ""),  # The line of Python that MLIR traces an operation to.
    (r"during context \[[^]]*\]: ", ""),
    (r"\b0x[0-9a-f]+", "N"),
    (r"\{'\w+': \d.*?\}", ""),
    (r"(inconsistent axis specs).*", r"\1"),
    (r"\bALG_DOT_\w+", "ALGORITHM"),
    (r"(Invalid input layout) \{.*(for conv).*", r"\1 \2"),  # The rest spells out the rank and the order of axes.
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
    r"(?m)^.*(malloc|free|realloc|munmap_chunk)\(\): .*|^.*(corrupted|double free|fastbin|tcache|stack smashing).*"
)
_LLVM_FRAME = re.compile(r"(?m)^ *#\d+ 0x[0-9a-f]+ (?!llvm::sys::)(.*::.*)")  # The first after the signal's handlers.
# After one of these signs a slash may also divide, or be part of an address or of an operation's name.
_PATH_START = re.compile(r"(?<![\w.])(?P<after_sign>(?<=[:/+<>)\]*-]))?(?:/|~/|\.\./)(?=[^\s/])")
_PLAIN_FOLDERS = re.compile(r"(?:[\w.+~@=-]+/)+(?=[\w.+-])")
_QUOTED_FOLDERS = {
    quote: re.compile(rf"(?:\\.|[^\\{quote}\n])*/(?=(?:\\.|[^\\{quote}\n/])*{quote})") for quote in "'\""
}
_OWN_FRAME = re.compile(r"/opsuite/\w+/\w+\.py|<opsuite case>|<string>")
_WITHOUT_KERNEL = re.compile(r"No supported config found for HLO: \S+ = (\w).*kind=kCustom, calls=(\S+)")
_SECRET = re.compile(r"(?i)TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY\b")
_SHORTEST_SECRET = 8
_TRACEBACK = "Traceback (most recent call last):"
_LOG_LENGTH = 2500
_LONGEST_NAME = 256


def without_paths(text: str) -> str:
    """A file keeps its name, and within an installed package its place there. Users commit what this returns.

    So a secret from the environment gives way to its name too.
    """
    for name, value in os.environ.items():
        if _SECRET.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${name}")
    kept = []
    done = 0
    for start in _PATH_START.finditer(text):
        if start.start() < done or not (end := _end_of_folders(text, start)):
            continue
        _, package, inside = text[start.start() : end].rpartition("-packages/")
        kept += [text[done : start.start()], inside if package else ""]
        done = end
    return "".join(kept) + text[done:]


def _end_of_folders(text: str, start: re.Match[str]) -> int:
    """Where the folders of a path end, or 0. A name may hold anything, so the disk and the quotes must tell."""
    end = start.end()
    while name := _folder_named(text[start.start() : end], text[end : end + _LONGEST_NAME]):
        end += len(name)
    if start["after_sign"] is not None and end == start.end():
        return 0
    if plain := _PLAIN_FOLDERS.match(text, end):
        end = plain.end()
    quoted = _QUOTED_FOLDERS.get(text[start.start() - 1 : start.start()])
    if quoted and (within := quoted.match(text, start.end())):
        end = max(end, within.end())
    return end if end > start.end() else 0


def _folder_named(parent: str, text: str) -> str:
    """The start of `text` that names a folder in `parent`, with the slash after it if there is one."""
    name, slash, _ = text.partition("/")
    parent = os.path.expanduser(parent)
    if not name or not parent.endswith("/"):
        return ""
    if slash and os.path.isdir(parent + name):
        return name + slash
    if parent == "/":
        return ""
    # A path may end in a folder, and the sentence go on.
    for word_end in reversed(list(re.finditer(r"(?<=[^\s.])(?![\w-]|\.\w)", name))):
        if os.path.isdir(parent + name[: word_end.start()]):
            return name[: word_end.start()]
    return ""


def normalised(text: str) -> str:
    """Without numbers, dtypes, paths and the names of instructions."""
    text = text[:600]
    for pattern, replacement in _NORMAL_FORMS:
        text = re.sub(pattern, replacement, text)
    return text.strip(" :,=(")[:130].rstrip()


def first_line(error: BaseException) -> str:
    head, quotes_traceback, rest = str(error).partition(_TRACEBACK)
    if quotes_traceback:  # As the error of a callback does. Its cause is the first line that is not indented.
        head += next((line for line in rest.splitlines() if line[:1].strip()), "")
    lines = [line.strip() for line in head.splitlines() if line.strip()]
    text = " ".join(lines[:2]) if lines and lines[0].endswith(":") else "".join(lines[:1])
    return f"{type(error).__name__.replace('XlaRuntime', 'JaxRuntime')}: {without_paths(text[:2000])}"[:400]


def of_exception(error: BaseException, stage: str, has_target: bool) -> Outcome:
    frames = traceback.extract_tb(error.__traceback__)
    line = first_line(error)
    inside_jax = "jax" in Path(frames[-1].filename).parts
    symptom = normalised(line)
    if stage == "tracing" and not symptom.startswith("JaxRuntimeError"):
        symptom += f" (in {frames[-1].name})"
    # What a target raises, or makes JAX raise, may have many causes behind one message.
    specific = not has_target or (inside_jax and stage == "compiling")
    shown = [frame for frame in frames if not _OWN_FRAME.search(frame.filename)][-5:]
    message = "\n".join(text for text in str(error).splitlines() if not _OWN_FRAME.search(text))
    log = f"{''.join(traceback.format_list(shown))}{type(error).__name__}: {message[:_LOG_LENGTH]}"
    return Outcome("error", line, symptom, specific, stage, Trace(without_paths(log), _origin(error, shown, line)))


def _origin(error: BaseException, frames: list[traceback.FrameSummary], line: str) -> str:
    """For XLA the pass and the rest of the message; for a target also its own line that raised or called."""
    message = str(error)
    # The rest of this message is why each fallback declines, which varies with the case and not with the cause.
    if fusion := _WITHOUT_KERNEL.search(message):
        if "scaled-dot" in fusion[2]:
            return "in the fusion of a scaled dot"
        return "in the fusion of an integer dot" if fusion[1] in "su" else "in the fusion of a dot"
    rest = (text.strip() for text in re.split(r"\n\s*\n|\n===|\nSource", message)[0].splitlines()[1:4])
    parts = [normalised(text) for text in rest if text not in line]
    if line.startswith("JaxRuntimeError"):
        named = re.findall(r"Failed after [\w-]+|'[\w.]+' op [a-z ]+", message)[:1]
        return "" if "CUDA_ERROR" in message else "; ".join(filter(None, named or parts[:1]))
    own = [frame for frame in frames if "-packages" not in frame.filename and "jax" not in Path(frame.filename).parts]
    if not own:
        return ""
    # JAX's own explanations go on to name tracers and arguments, which vary with the case.
    said = parts if own[-1] is frames[-1] else []
    return "; ".join(filter(None, [without_paths(own[-1].line or "")[:100], *said]))


def of_death(status: int, reason: str | None, log: str, stage: str) -> Outcome:
    """`status` is an exit code, or minus a signal. `reason` is set where the supervisor killed the process."""
    how = signal.Signals(-status).name if -status in signal.valid_signals() - _REALTIME else f"exit status {status}"
    log = without_paths(log)
    fatal = _FATAL.search(log)
    asserted = _ASSERTED.search(log)
    frame = _LLVM_FRAME.search(log)
    cause = fatal or asserted or frame
    trace = Trace(log[cause.start() :][:_LOG_LENGTH] if cause else log[-_LOG_LENGTH:], status=status)
    if reason or status == -signal.SIGKILL:
        return Outcome("crash", reason or "SIGKILL, probably for lack of memory", OUT_OF_MEMORY, False, stage, trace)
    if fatal:
        line = f"{fatal[1] or fatal[3]}: {fatal[2] or fatal[4] or ''}"
        # The operands of a failed check, and its free text, vary with the case.
        check = re.sub(r"(Check failed: .*?)( \(.* vs\. .*|(?<=[\w)])  ?[A-Z][a-z]+ .*)", r"\1", line)
        return Outcome("crash", f"{how}: {line}"[:400], normalised(check), True, stage, trace)
    if asserted:
        return Outcome("crash", f"{how}: {asserted[0].strip()}"[:400], normalised(asserted[0]), True, stage, trace)
    corruption = _CORRUPTION.search(log)
    if corruption:
        last = corruption[0]
    elif frame:
        last = frame[1]
    else:
        last = (log.strip().splitlines() or [""])[-1].strip()
    # One stray write ends in any of these, by chance.
    symptom = MEMORY_FAULT if corruption or how in ("SIGSEGV", "SIGBUS") else how
    return Outcome("crash", f"{how} while {stage}{': ' if last else ''}{last}"[:400], symptom, False, stage, trace)


_REALTIME = set(range(32, 128))
