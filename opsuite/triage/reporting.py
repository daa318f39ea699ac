"""Makes a finding's files: its reproducer, which is run to see that it fails, its modules and its bug report."""

import dataclasses
import os
import re
from pathlib import Path

from opsuite.compilers import SHIPPED
from opsuite.database.catalogue import FOLDER, script_name
from opsuite.database.finding import VERIFIED, Finding, version
from opsuite.database.store import Database, Report
from opsuite.protocol.requests import Lower, Modules, RunScript, ScriptRun, WriteScript
from opsuite.protocol.target import Target
from opsuite.results import symptoms
from opsuite.results.outcome import ERRATIC, OUT_OF_MEMORY, WRONG, Outcome
from opsuite.triage import filing
from opsuite.workers.pool import WorkerPool
from opsuite.workers.target_files import target_files

_SCRIPT_SECONDS = 120
# In StableHLO: a constant that is an array, or a number of more than one digit with a fraction.
_NUMBERS = re.compile(r'constant dense(_resource|<[\["(]|<-?\d+\.\d*[1-9])')
_HERE = "os.path.dirname(os.path.abspath(__file__))"


@dataclasses.dataclass(frozen=True)
class _Imported:
    """How a script gets at the target."""

    lines: tuple[str, ...] = ()
    """They define `target`."""
    files: dict[str, str] = dataclasses.field(default_factory=dict)
    """What must lie beside the script."""
    private: bool = False
    """Whether those files or the lines are the user's source."""


def report_of(finding: Finding, pool: WorkerPool, target: Target | None) -> Report:
    info = pool.info_of(target)
    case = finding.case
    outcome = finding.outcome
    modules = pool.ask(Lower(case, target=target, data=outcome.data))
    imported = _imported(target, finding.target_source)
    script = ""
    verdict = "none: the source of the target function cannot be had"
    if imported:
        script = pool.ask(WriteScript(case, outcome, imported.lines, modules.stablehlo, target=target))
        run = pool.ask(RunScript(script, _SCRIPT_SECONDS + outcome.trace.timeout, imported.files, target=target))
        verdict = VERIFIED
        if not fails_alike(outcome, run):
            verdict = "unverified: in a fresh process it " + ("passed" if run.status == 0 else "failed in another way")
            script = f"# {verdict.capitalize()}.\n{script}"
    generated = {
        "repro.py": script,
        "module.mlir": modules.stablehlo,
        "module.hlo": modules.hlo,
        "repro.sh": modules.commands,
        "report.md": filing.markdown(finding, info.environment, script, modules),
    }
    imported = imported or _Imported()
    # What a target closes over becomes a constant of the module.
    holds_numbers = target and info.traits.uses_xla and _NUMBERS.search(modules.stablehlo)
    files = imported.files | {name: text for name, text in generated.items() if text}
    return Report(files, verdict, private=imported.private or bool(holds_numbers) or outcome.is_on_example)


def files_of_entry(entry: Finding) -> dict[str, str]:
    """From what the catalogue holds, so that it needs neither the entry's backend nor its release."""
    shipped = Database(FOLDER)
    stored = shipped.report(entry)
    environments = [sighting.environment for sighting in shipped.sightings(entry)]
    here = [environment for environment in environments if environment.backend == entry.backend]
    newest = max(here or environments, key=lambda environment: version(environment.jax))
    if entry.target:
        return stored | {"report.md": filing.markdown(entry, newest, "", Modules(commands=stored["repro.sh"]))}
    script = stored[script_name(entry)]
    return {"repro.py": script, "report.md": filing.markdown(entry, newest, script, Modules())}


def fails_alike(outcome: Outcome, run: ScriptRun) -> bool:
    if outcome.verdict == "hang":
        return run.status is None or (run.status != 0 and "Timeout (" in run.output)
    if not run.status:
        return False
    if outcome.verdict == "wrong":
        return WRONG in run.output
    if outcome.verdict == "crash":
        died = symptoms.of_death(run.status, None, run.output, outcome.stage)
        return died.symptom == outcome.symptom or outcome.symptom == OUT_OF_MEMORY
    wanted = symptoms.normalised(outcome.summary.removeprefix(ERRATIC).partition(": ")[2])
    lines = run.output.splitlines()
    joined = (" ".join(lines[i : i + 2]).partition(": ")[2] for i in range(len(lines)))
    return any(symptoms.normalised(line).startswith(wanted[:40]) for line in joined)


def target_source(target: Target, database: Database) -> str | None:
    """What names the target in a database that moves to another machine. A file far from it keeps only its name."""
    if target.is_object:
        return None
    if not target.is_path:
        return target.name
    file = Path(target.name).resolve()
    folder = database.outputs.resolve()
    # Only the names of folders that are committed with the database may be stored.
    checkouts = [parent for parent in folder.parents if (parent / ".git").exists()]
    projects = [*checkouts[:1], Path.cwd(), file.parent]
    if not any(folder.is_relative_to(project) and file.is_relative_to(project) for project in projects):
        return file.name
    relative = os.path.relpath(file, folder)
    return relative if relative.startswith("../") else f"./{relative}"


def _imported(target: Target | None, place: str | None) -> _Imported | None:
    """`place` is its `target_source`. None for a function whose source cannot be had."""
    if not target:
        return _Imported()
    if target.is_object:
        source = Path(target.name).with_suffix(".source")
        return _Imported((source.read_text(),), private=True) if source.is_file() else None
    if target.form == "shipped":  # Under its own name it would hide the package that it calls.
        module = f"{SHIPPED[target.name].stem}_target"
        return _Imported(_importing(module, _HERE), {f"{module}.py": SHIPPED[target.name].read_text()})
    if target.form == "module":
        return _Imported(_importing(target.name, "os.getcwd()"))
    if place and place.startswith(("./", "../")):
        return _Imported(_importing(target.label, f"os.path.join({_HERE}, {'../../' + os.path.dirname(place)!r})"))
    # It is too far from the database to be found again.
    files = {name: data.decode(errors="replace") for name, data in target_files(target)[1].items()}
    return _Imported(_importing(target.label, _HERE), files, private=True)


def _importing(module: str, folder: str) -> tuple[str, ...]:
    return "import importlib, os, sys", f"sys.path.insert(0, {folder})", f"target = importlib.import_module({module!r})"
