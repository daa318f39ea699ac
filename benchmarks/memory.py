"""The peak resident megabytes of each process in each fifth of a default session, beside those at its start."""

import argparse
import concurrent.futures
import os

from benchmarks import sessions, table
from opsuite.protocol.requests import Describe
from opsuite.protocol.supervision import resident_bytes
from opsuite.sources.search import Search
from opsuite.workers.pool import WorkerPool

_PARTS = 5
_SAMPLE_SECONDS = 0.2


def _megabytes(pool: WorkerPool) -> dict[str, int]:
    # A worker's child changes whenever it is renewed.
    pids = {"parent": os.getpid()} | {f"worker {lane}": worker.pid for lane, worker in enumerate(pool.workers)}
    return {name: round(resident_bytes(pid) / 1e6) for name, pid in pids.items()}


def measure(args: argparse.Namespace) -> dict:
    seconds = args.time or 120
    with (
        sessions.engine_on(args.settings, args.shrink_time, args.db) as engine,
        concurrent.futures.ThreadPoolExecutor(1) as thread,
    ):
        for worker in engine.pool.workers:
            worker.ask(Describe())
        peaks = {name: [size] + [0] * _PARTS for name, size in _megabytes(engine.pool).items()}
        running = thread.submit(sessions.completed, engine, Search(seed=0, seconds=seconds))
        try:
            while concurrent.futures.wait([running], _SAMPLE_SECONDS).not_done:
                part = min(1 + int(_PARTS * engine.seconds / seconds), _PARTS)
                for name, size in _megabytes(engine.pool).items():
                    peaks[name][part] = max(peaks[name][part], size)
        finally:
            engine.interrupt()
    return {"seconds": seconds, "cases": running.result().cases, "megabytes": peaks}


def run(args: argparse.Namespace) -> dict:
    with sessions.fresh_processes(1) as process:
        result = process.submit(measure, args).result()
    ends = [f"to {result['seconds'] * part / _PARTS:g} s" for part in range(1, _PARTS + 1)]
    rows = [[name, *sizes] for name, sizes in result["megabytes"].items()]
    table.show([f"MB over {result['cases']} cases", "at start", *ends], rows)
    return result
