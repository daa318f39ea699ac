"""`opsuite export`."""

import argparse
import collections
import itertools
import os
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.limits import FULL_WORK
from opsuite.cli.selection import Filter, sources_from
from opsuite.cli.stored import stored_findings
from opsuite.database.files import write_json, writing
from opsuite.engine.filters import in_shard
from opsuite.errors import CannotRun, printable
from opsuite.options import SharedOptions
from opsuite.program.assumptions import Assumptions
from opsuite.report.terminal import Progress, plural

# A vector is stored whole, and read by people.
_MAX_ELEMENTS = 1 << 20


def export(args: argparse.Namespace, shared: SharedOptions) -> int:
    started = time.monotonic()
    folder = Path(args.folder)
    wanted = Filter(args, shared)
    Assumptions().switched(shared.assume)
    stored, others = stored_findings(shared, args.sources)
    sources = sources_from(args, shared, others) if others else None
    cases: Iterator[Case] = in_shard(wanted(itertools.chain((x.case for x in stored), sources or ())), args.shard)
    shown_on = {x.case: x.outcome.mismatch.fill for x in stored if x.outcome.mismatch}
    os.environ["JAX_PLATFORMS"] = "cpu"  # Nothing is compiled, and no other device is to be woken.
    from opsuite.export import forms, vectors

    written = dict[str, str]()
    left_out = collections.defaultdict[str, list[str]](list)
    all_zeros = 0
    with Progress() as progress, warnings.catch_warnings(action="ignore"):  # Odd cases draw many.
        progress.status = lambda: f"{plural(len(written), 'vector')} written"
        for case in cases:
            try:
                limits = shared.max_elements or _MAX_ELEMENTS, shared.max_work or FULL_WORK
                vector = vectors.vector_of(case, shared.assume, *limits, shown_on.get(case))
                files = forms.FORMS[args.form](vector)
            except vectors.NotExported as reason:
                left_out[str(reason)].append(case.name)
                continue
            for name, content in files.items():
                with writing(path := folder / name):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
            all_zeros += not any(output.astype(bool).any() for output in vector.outputs)
            written[forms.name_of(vector)] = case.name
    lines = [f"{plural(len(written), 'vector')} written to {folder}"]
    if all_zeros:
        lines.append(f"  {all_zeros:,} of them expect nothing but zeros, and so check little")
    for text, names in sorted(left_out.items(), key=lambda item: -len(item[1])):
        lines.append(f"  {len(names):,} not exported, such as {names[0][:60]}: {text}")
    notes = sources.summary() if sources else []
    lines += [f"  {note}" for note in (*notes, *wanted.summary())]
    print(printable("\n".join(lines)))
    count = len(written) + sum(map(len, left_out.values()))
    seconds = round(time.monotonic() - started, 2)
    write_json(shared.json, {"cases": count, "seconds": seconds, "exported": written, "not_exported": left_out})
    if not written:
        raise CannotRun("no case could be exported")
    return 0
