"""What is known of a finding, as a title and as labelled lines."""

import re

from opsuite.cases import module_text
from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.needs import in_words
from opsuite.database.finding import Finding
from opsuite.database.folders import PRIVATE
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle.evidence import Mismatch
from opsuite.oracle.kernels import poison_of
from opsuite.oracle.pattern import Look
from opsuite.program.graph import Node
from opsuite.results.outcome import LOST_DIGITS, MISSED_TOLERANCE, WRONG_DTYPE, WRONG_SHAPE
from opsuite.search.shrinking import is_identity
from opsuite.triage.calls import function_of, operator_function

_NOUNS = {"conv": "convolution", "dot": "dot product", "expand": "broadcast", "gemm": "GEMM"}
_TRANSFORMS = {"grad": "the gradient of {}", "jvp": "the JVP of {}", "vmap": "{} under vmap", "scan": "{} in a scan"}
# By signature, or else by symptom.
_WRONG = {
    "zero": "gives zeros",
    "NaN": "gives NaN",
    "infinite": "gives infinities",
    "rearranged": "gives values in the wrong places",
    "lost precision": "loses precision",
    "NaN lost": "drops NaN",
    "saturated": "saturates",
    WRONG_SHAPE: "gives the wrong shape",
    WRONG_DTYPE: "gives the wrong dtype",
}
_OF_SWEEPS = {LOST_DIGITS: "loses its digits or its range", MISSED_TOLERANCE: "misses a tolerance that it accepted"}
# The names of the features that `_subject` already tells of.
_IN_THE_SUBJECT = re.compile(
    r"(has|with|uses)_\w+|(grad|jvp|vmap|scan)(_operand\d)?|gradient|derivative|(composed_)?transforms|sharding"
)
_LONGEST_TITLE = 140
_LONGEST_CHAIN = 4
_MOST_BITS_BY_DESIGN = 16


def title(finding: Finding) -> str:
    """One plain sentence without its full stop, as an issue tracker wants it. A place in user code comes first."""
    return f"{finding.place}: {_sentence(finding)}" if finding.place else _sentence(finding)


def _sentence(finding: Finding) -> str:
    is_unreduced = finding.needs_its_program and finding.place
    if finding.outcome.verdict in ("unstable", "differs") or is_unreduced:  # Its summary names the operation.
        return finding.outcome.summary
    if finding.known and finding.catalogue:
        note = finding.known.note
        is_name = re.match(r"jit\b|\w*[_A-Z]", note)
        return note if is_name else note[:1].upper() + note[1:]
    text = f"{_subject(finding.case, in_jax=not finding.target)} {_does(finding)}{_place(finding)}"
    text = text[0].upper() + text[1:]
    if not finding.conditions:
        return text
    needs = finding.conditions[0].needs
    unsaid = {name: need for name, need in needs.items() if not (need is True and _IN_THE_SUBJECT.fullmatch(name))}
    unsaid.pop("routine", None)
    when = " and ".join(in_words(Condition(unsaid), "title"))
    longer = f"{text} when {when}"
    return longer if when and len(longer) <= _LONGEST_TITLE else text


def _does(finding: Finding) -> str:
    outcome = finding.outcome
    if outcome.symptom in _OF_SWEEPS:
        return _OF_SWEEPS[outcome.symptom]
    if outcome.mismatch and outcome.mismatch.equation:
        return f'breaks "{outcome.mismatch.equation}"'
    if outcome.verdict == "wrong":
        pattern = outcome.mismatch.pattern if outcome.mismatch else None
        if pattern and pattern.look == Look.SCALED and outcome.signature:
            return f"gives values {outcome.signature}"
        return _WRONG.get(outcome.signature) or _WRONG.get(outcome.symptom, "gives wrong values")
    if mistake := finding.case.context.mistake:
        return f"accepts invalid arguments ({mistake.replace('_', ' ')})"
    does = {"error": "raises an error", "crash": "crashes", "hang": "hangs"}[outcome.verdict]
    return f"{does} while {outcome.stage}" if outcome.stage in ("tracing", "compiling", "running") else does


def _place(finding: Finding) -> str:
    backend = re.sub("^.pu", lambda name: name[0].upper(), finding.backend)
    place = "" if finding.outcome.stage == "tracing" else f" on {backend}"
    if not finding.target:
        return place
    blame = finding.blame
    if blame and blame.evaluated and blame.stage not in ("tracing", "compiler"):  # The target's own module is right.
        return f"{place}, as {finding.target} writes it"
    return f" in {finding.target}"


def functions_of(case: Case) -> list[str]:
    """Those of JAX that matter in it, each once."""
    if not _is_of_steps(case) and (function := operator_function(case)):
        return [function]
    return list(dict.fromkeys(filter(None, map(function_of, _telling_nodes(case)))))


def _is_of_steps(case: Case) -> bool:
    """Whether it is a graph, or an operator that only carries its neighbours."""
    return bool(case.geometry.dtype or (is_identity(case) and case.context.neighbours))


def _telling_nodes(case: Case) -> list[Node]:
    idle = ("", "shard_map") if case.geometry.dtype else ("", "broadcast_in_dim", "identity")
    nodes = (node for node in case.plan.forward.everywhere() if node is node.results[0])
    return [node for node in nodes if node.step and node.operands and node.step.kind not in idle]


def _subject(case: Case, in_jax: bool) -> str:
    """A target's fault is told by its operations, since no function of JAX has it."""
    called = operator_function(case) if in_jax else None
    if isinstance(sweep := case.geometry, Sweep):
        function = f"`{called or sweep.function}` in {case.dtype}"
        return f"the function {function}" if sweep.derivative == "none" else f"the derivative of {function}"
    if traits := module_text.traits(case.geometry.module):
        return f"a module with {' and '.join(traits)}"
    if _is_of_steps(case):
        noun = _chain([function_of(node) if in_jax else node.step.kind for node in _telling_nodes(case) if node.step])
    else:
        noun = _NOUNS.get(case.op, case.op.replace("_", " "))
        if routine := called or case.features.get("routine") or case.features.get("transform"):
            noun = f"`{routine}`"
        if neighbours := list(dict.fromkeys(n.kind.replace("_", " ") for n in case.context.neighbours)):
            noun += f" with {' and '.join(neighbours[:3])}"
    types = f"{case.dtype} to {case.result_dtype}" if case.result_dtype else case.dtype
    words = f"sharded {types} {noun}" if case.plan.mesh else f"{types} {noun}"
    words = f"{'an' if words[0] in 'aeio' else 'a'} {words}"
    words = _TRANSFORMS["grad"].format(words) if "gradient" in case.features else words
    kinds = [transform.kind for transform in case.context.transforms[:2]]
    if kinds == ["vmap", "vmap"]:
        return f"{words} under two vmaps"
    for kind in kinds:
        words = _TRANSFORMS[kind].format(words)
    return words


def _chain(names: list[str]) -> str:
    quoted = [f"`{name}`" for name in names]
    if len(quoted) > _LONGEST_CHAIN:
        return f"program of {len(quoted)} operations, ending in {quoted[-1]},"
    return (" followed by " if len(quoted) <= 2 else ", then ").join(quoted) or "array"


def condition_of(finding: Finding) -> str:
    """When it shows, in words."""
    variation = finding.variation
    if not finding.conditions:
        return "not established"
    either = "; or when ".join(", and ".join(in_words(condition)) or "always" for condition in finding.conditions)
    regardless = f", with each {' and '.join(variation.regardless)} tried" if variation and variation.regardless else ""
    return either + regardless + ("" if variation and variation.exact else " (partial: there may be more to it)")


def facts(finding: Finding) -> list[tuple[str, str]]:
    rows = [("Case", finding.case.name), ("Symptom", finding.outcome.summary)]
    if wrong := finding.outcome.mismatch:
        pattern = f"; pattern: {wrong.pattern}" if wrong.pattern else ""
        varies = "; not the same on every call or replica" if wrong.varies else ""
        data = ", with ".join([f"{wrong.fill} fill", *wrong.unusual])
        rows.append(("Wrong", f"{wrong.wrong} of {wrong.total}, {wrong.where}{pattern}{varies} ({data})"))
        if wrong.right_bits and wrong.right_bits <= _MOST_BITS_BY_DESIGN:
            stated = "If the kernel is approximate by design, OPERAND_BITS says how far."
            rows.append(
                ("Accuracy", f"About {wrong.right_bits} bits are right, fewer than the bound asks for. {stated}")
            )
        if _shows_poison(wrong):
            rows.append(("Padding", 'If such elements never hold that, an argument\'s "unused" in ARGS can say so.'))
        if finding.outcome.estimated:
            rows.append(("Bound", "It is an estimate, from running the reference in float64 on perturbed arguments."))
    own_frames = re.findall(r'(?m)^  File "([^/"]+)", line (\d+).*\n +(.*)', finding.outcome.trace.log)
    if finding.target and own_frames and finding.outcome.stage == "tracing":
        rows.append(("Raised at", "{}:{}: {}".format(*own_frames[-1])))
    if flaky := finding.flaky:
        listed = f"{len(flaky.before)} cases before it and {len(flaky.beside)} beside it"
        rows.append(("Flaky", f"it passed when run again alone; its file lists {listed}"))
    if private := _privacy(finding):
        rows.append(("Private", private))
    if finding.whole:
        rows.append(("Whole", finding.whole))
    elif finding.shrunk != "no":
        rows.append(("Fails when", condition_of(finding)))
    if finding.variation and finding.variation.nearest_pass:
        rows.append(("Passes", finding.variation.nearest_pass.name))
    if finding.blame:
        rows.append(("At fault", finding.blame.summary))
    if finding.releases:
        rows.append(("Releases", finding.releases.summary))
    if known := finding.known:
        rows.append(("Known", f"{known.note} (fixed in jax {known.fixed_in})" if known.fixed_in else known.note))
    return rows


def _shows_poison(wrong: Mismatch) -> bool:
    """Whether elements are wrong on a fill that had something planted in its padding."""
    return bool(poison_of(wrong.fill) and wrong.unusual and not wrong.equation)


def _privacy(finding: Finding) -> str:
    place = f"the database's folder `{PRIVATE}`, which git ignores"
    if finding.withheld:
        return f"it needs a user's own values, which stayed in {place}, so it cannot be replayed here"
    if finding.case.geometry.is_private:
        return f"its case holds your own values, so they and its report are in {place}; a clone cannot replay it"
    if finding.private_report:
        return f"its report holds the target's sources, constants or example values, and so is in {place}"
    if any(case.geometry.is_private for case in (finding.original, *finding.others) if case):
        return f"its smallest case has only generated values; the cases with your own are in {place}"
    return ""


def plain(text: str) -> str:
    """As one line of Markdown that shows it as it is."""
    return escaped(" ".join(text.split()))


def escaped(text: str) -> str:
    return re.sub(r"([\\*\[\]<>&#|]|\b_|_\b)", r"\\\1", text)
