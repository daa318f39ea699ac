"""Runs the bodies of tests side by side, while the runner still reports them one by one and in order."""

import concurrent.futures
import functools
import unittest
from collections.abc import Callable, Iterator
from typing import Any

__unittest = True  # Keeps the frames of this file out of tracebacks.


def suite_class(threads: concurrent.futures.Executor) -> Callable[..., unittest.TestSuite]:
    """For a loader. The tests must need no `setUp`, since a body may run long before its turn."""
    started: set[int] = set()

    class Suite(unittest.TestSuite):
        def run(self, result: unittest.TestResult, debug: bool = False) -> unittest.TestResult:
            # A property is worth a hundred named cases, so it must not be the last to start.
            for test in sorted(_tests(self), key=lambda test: "property" not in _name(test)):
                if id(test) not in started:
                    started.add(id(test))
                    _start(test, threads)
            return super().run(result, debug)

    return Suite


def _start(test: unittest.TestCase, threads: concurrent.futures.Executor) -> None:
    body = getattr(test, _name(test))

    def attempt() -> Exception | None:
        try:
            body()
        except Exception as error:
            return error
        return None

    future = threads.submit(attempt)

    @functools.wraps(body)
    def wait() -> None:
        if error := future.result():
            raise error

    setattr(test, _name(test), wait)


def _name(test: unittest.TestCase) -> str:
    return test.id().partition(" ")[0].rpartition(".")[2]


def _tests(suite: Any) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from [item] if isinstance(item, unittest.TestCase) else _tests(item)
