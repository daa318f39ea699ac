"""A finding as a Markdown report, for a maintainer who has never heard of opsuite."""

import dataclasses
import re
import shlex

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import COMPILER_SETTINGS
from opsuite.cases.condition import Condition
from opsuite.cases.needs import in_words
from opsuite.database.finding import Finding
from opsuite.errors import printable
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle.evidence import Mismatch
from opsuite.oracle.fills import EXAMPLE
from opsuite.protocol.requests import Modules
from opsuite.results.environment import Environment
from opsuite.results.outcome import ERRATIC, LOST_DIGITS, MISSED_TOLERANCE, WRONG_DTYPE, WRONG_SHAPE
from opsuite.triage.bug_report import escaped, functions_of, title

_SPECIFICATION = "https://openxla.org/stablehlo/spec"
_PLUMBING = ("constant", "optimization_barrier")
_PLATFORMS = {"cpu": "CPU", "gpu": "CUDA"}
_LONGEST_MODULE = 6000
_MOST_FUNCTIONS = 3
# The interpreter, which `run_hlo_module` compares with, shares these with the compiler.
_SHARED_WITH_THE_INTERPRETER = ("constant_folding", "the conversion to HLO")
# Features that the script shows better than words do.
_IN_THE_SCRIPT = re.compile(r"(has|with)_\w+|routine|constants|transforms|neighbours|layout|doors|compiler_setting")


def markdown(finding: Finding, environment: Environment, script: str, modules: Modules) -> str:
    parts = [f"# {_heading(finding)}", *_what_happens(finding), "## What is promised", _promise(finding)]
    if script:
        parts += ["## Reproducer", *_about_the_script(finding), _block(_without_heading(script, finding), "python")]
    if modules.commands:
        parts += ["## Commands", _about_commands(finding), _block(modules.commands, "sh")]
    if notes := _narrowed_down(finding):
        parts += ["## What is known of the cause", "\n".join(f"- {note}" for note in notes)]
    if log := finding.outcome.trace.log:
        parts.append(_folded("The full output", log))
    if (blame := finding.blame) and blame.after:
        if blame.before:
            parts.append(_folded("The module before that pass", blame.before))
        parts.append(_folded("The module after it" if blame.before else "The compiled module", blame.after))
    if modules.hlo:
        parts += ["## Module", "`module.hlo` and `module.mlir` lie beside this report."]
        if _shows_without_jax(finding, modules.hlo):
            parts += [
                "XLA's own tool should show it too, but was not run:",
                _block(_runner(finding, environment), "sh"),
            ]
        if len(modules.hlo) < _LONGEST_MODULE:
            parts.append(_folded("module.hlo", modules.hlo))
    return printable("\n\n".join([*parts, "## Versions", _code(environment.describe())])) + "\n"


def _about_the_script(finding: Finding) -> list[str]:
    features = finding.case.features
    if not features.get("round_trip"):
        return []
    if features.get("values_only"):
        return ["`f` sums the squares of the values, which also follows from the matrix with no factorisation."]
    return [
        "`f` multiplies the factors together again, and each orthonormal one by its own Gram matrix. It should thus "
        "return the matrix that it reads, whichever signs and bases are chosen, and have the derivative of that."
    ]


def _heading(finding: Finding) -> str:
    """The note of a catalogued fault seldom names a function, and a partial condition would mislead."""
    functions = functions_of(finding.case)[:_MOST_FUNCTIONS]
    if finding.known and finding.catalogue and functions and not finding.target:
        return f"{', '.join(f'`{name}`' for name in functions)}: {_prose(finding.known.note)}"
    if finding.variation and finding.variation.exact:
        return _prose(title(finding))
    return _prose(title(dataclasses.replace(finding, conditions=())))


def _what_happens(finding: Finding) -> list[str]:
    outcome = finding.outcome
    wrong = outcome.mismatch
    if not wrong or isinstance(finding.case.geometry, Sweep):
        parts = [_block(outcome.summary.removeprefix(ERRATIC), "text")]
    elif wrong.equation:
        excess = f", by {wrong.excess:.3g} times the error that rounding explains" if wrong.excess else ""
        parts = [f"It should hold that {_code(wrong.equation)}, but it does not{excess}."]
    else:
        parts = [_wrong_elements(wrong, finding.case), _table(wrong)]
    if outcome.trace.erratic:
        parts.append("The same operation runs at other sizes, or beside other operations.")
    if finding.flaky:
        parts.append("It passed when it was run again in a fresh process.")
    if finding.whole:
        parts.append(f"No smaller program is given: {_prose(finding.whole)}.")
    return parts


def _wrong_elements(wrong: Mismatch, case: Case) -> str:
    elements = "sampled elements" if wrong.sampled else "elements"
    sentences = [f"The result is wrong in {wrong.wrong} of {wrong.total} {elements}."]
    if wrong.spares_example:
        sentences.append("It is right on the values of the example arguments.")
    if wrong.fill == EXAMPLE:
        sentences.append("The inputs are the example arguments.")
    elif wrong.in_range and wrong.fill == "exact" and case.op != "linalg":  # Its matrices are made to suit it.
        sentences.append("The inputs are small integers, so rounding plays no part.")
    if wrong.unusual:
        sentences.append(f"It was seen with {_prose(' and '.join(wrong.unusual))}.")
    if wrong.varies:
        sentences.append("The wrong values differ between calls or devices.")
    return " ".join(sentences)


def _table(wrong: Mismatch) -> str:
    rows = [["index", "expected", "got", "allowed error"], ["---"] * 4]
    rows += [[str(list(e.index)), e.expected, e.actual, f"{e.bound:.3g}"] for e in wrong.elements]
    columns = 4 if any(element.bound for element in wrong.elements) else 3
    return "\n".join(f"| {' | '.join(row[:columns])} |" for row in rows)


def _promise(finding: Finding) -> str:
    known = finding.known
    if known and known.promise:
        sentences = [_sentence(known.promise)]
    elif known and known.kind == "unspecified":
        sentences = ["No document that was found rules this out, so it is a surprise and not a broken promise."]
    else:
        sentences = _usual_promises(finding)
    if known and known.arguable:
        sentences.append(f"It may be deliberate: {_prose(known.arguable)}.")
    return " ".join(sentences)


def _usual_promises(finding: Finding) -> list[str]:
    case = finding.case
    outcome = finding.outcome
    if case.context.mistake:
        return ["These arguments break the documented constraints of the function, which should raise an error."]
    if outcome.verdict in ("unstable", "differs"):
        return ["No promise is broken: the program's own arithmetic allows this result."]
    if outcome.verdict != "wrong":
        return ["The arguments are valid. A valid program should run, or be refused as not supported."]
    if outcome.symptom in (WRONG_SHAPE, WRONG_DTYPE):
        return ["The function's documentation fixes the shape and the dtype of its result."]
    if outcome.symptom == MISSED_TOLERANCE:
        return ["The documentation of `accuracy` in `jax.lax` says that a tolerance which cannot be kept is an error."]
    if outcome.symptom == LOST_DIGITS:
        return ["JAX states no accuracy for derivatives, but this one is far less accurate than its function."]
    sentences = [_definition(finding)]
    if case.plan.reference.differentiated:
        sentences.append("`jax.jvp` and `jax.vjp` give the derivative of that.")
    if case.plan.mesh:
        sentences.append("A sharding only places data, and does not change a result.")
    if outcome.estimated:
        sentences.append("The allowed error is an estimate, from running the reference on perturbed arguments.")
    return sentences


def _definition(finding: Finding) -> str:
    case = finding.case
    wrong = finding.outcome.mismatch
    if case.op == "kernel":
        return "A kernel should agree with its reference, up to rounding."
    if isinstance(case.geometry, Sweep):
        return "JAX's `docs/accuracy.md` gives the largest error of its functions."
    functions = " and ".join(f"`{name}`" for name in functions_of(case)[:_MOST_FUNCTIONS]) or "these operations"
    if wrong and wrong.equation:
        return f"That follows from the documentation of {functions}. The limits follow LAPACK's own tests."
    nodes = case.plan.forward.everywhere()
    operations = (node.step.reads[0] for node in nodes if node.step and node.step.kind and node.step.reads)
    names = [name.removeprefix("stablehlo.") for name in operations if name.startswith("stablehlo.")]
    links = [f"[{name}]({_SPECIFICATION}#{name})" for name in dict.fromkeys(names) if name not in _PLUMBING]
    if not links:
        return f"The expected values follow the documentation of {functions}."
    return f"The expected values follow StableHLO's definition of {', '.join(links)}."


def _narrowed_down(finding: Finding) -> list[str]:
    notes = []
    if (blame := finding.blame) and blame.stage != "unknown":
        notes.append(f"The fault lies in {_prose(blame.summary)}.")
    conditions = list(filter(None, map(_condition, finding.conditions)))
    # A sweep's condition lists regions by names of opsuite's own.
    if conditions and not isinstance(finding.case.geometry, Sweep):
        is_exact = finding.variation and finding.variation.exact
        doubt = "" if is_exact else " That may not be the whole condition."
        notes.append(f"Of the variants that were tried, it fails when {_prose('; or when '.join(conditions))}.{doubt}")
    if finding.releases:
        notes.append(_sentence(finding.releases.summary))
    if known := finding.known:
        if known.fixed_in:
            notes.append(f"It is fixed in jax {_prose(known.fixed_in)}.")
        if known.report:
            notes.append(f"It has been reported: {_prose(known.report)}")
    return notes


def _condition(condition: Condition) -> str:
    """In words, without the names of features."""
    clauses = []
    for name, need in condition.needs.items():
        setting = COMPILER_SETTINGS.get(name.removeprefix("setting_")) if need is True else None
        if setting:
            clauses.append(f"it is compiled with `{setting.flags or dict(setting.options)}`")
        elif not (need is True and _IN_THE_SCRIPT.fullmatch(name)):
            operator = {key: value for key, value in condition.needs.items() if key == "op"}
            clauses += in_words(Condition({**operator, name: need}), "report")
    return ", and ".join(clauses)


def _without_heading(script: str, finding: Finding) -> str:
    """Its first comments name the case in opsuite's notation, and repeat the symptom."""
    heading = rf"(?m)^# .*\n# {finding.outcome.verdict}: .*\n"
    return re.sub(heading, "", script, count=1)


def _about_commands(finding: Finding) -> str:
    if finding.outcome.verdict == "wrong":
        return "`module.mlir` lies beside this report. The last command prints the wrong result, and does not judge it."
    return "`module.mlir` lies beside this report."


def _shows_without_jax(finding: Finding, hlo: str) -> bool:
    """`run_hlo_module` calls the module once, on one device and on random data, and compares with the interpreter."""
    case = finding.case
    context = case.context
    outcome = finding.outcome
    if finding.target or case.plan.mesh or context.eager or context.threads > 1 or context.every_device:
        return False
    if outcome.verdict != "wrong":
        return outcome.stage == "compiling" and not (finding.blame and finding.blame.stage == "tracing")
    blame = finding.blame
    if not blame or blame.stage not in ("pass", "code generation") or blame.pass_ in _SHARED_WITH_THE_INTERPRETER:
        return False
    wrong = outcome.mismatch
    takes_any_data = wrong is not None and wrong.fill == "exact" and not (wrong.unusual or wrong.of_range)
    return takes_any_data and not context.donate and "custom-call" not in hlo


def _runner(finding: Finding, environment: Environment) -> str:
    platform = _PLATFORMS.get(environment.platform, environment.platform)
    setting = finding.case.context.compiler
    options = (_flag(name, value) for name, value in {**setting.options, **finding.outcome.options}.items())
    given = " ".join(filter(None, [environment.xla_flags, setting.flags, *options]))
    flags = f"XLA_FLAGS={shlex.quote(given)} " if given else ""
    return f"{flags}run_hlo_module --platform={platform} --reference_platform=Interpreter --input_format=hlo module.hlo"


def _flag(name: str, value: str | int | bool) -> str:
    text = value if isinstance(value, str) else str(value).lower()
    return f'--{name}="{text}"' if " " in text else f"--{name}={text}"


def _sentence(text: str) -> str:
    return f"{_prose(text[:1].upper() + text[1:])}."


def _prose(text: str) -> str:
    """Words in backticks stay code, and all else is shown as it is."""
    pieces = re.split(r"(`[^`]+`)", " ".join(text.split()))
    shown = (piece if index % 2 else escaped(piece).replace("`", r"\`") for index, piece in enumerate(pieces))
    return "".join(shown)


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = " ".join(text.split())
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def _block(text: str, language: str) -> str:
    return f"{_fence(text, 3)}{language}\n{text.rstrip()}\n{_fence(text, 3)}"


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{_block(text, 'text')}\n\n</details>"
