"""The exceptions that opsuite raises on purpose, and text that is safe to show."""

import sys


class InputError(ValueError):
    """Bad usage or a bad file. The command line prints the message and exits 2."""

    def __str__(self) -> str:
        return printable(super().__str__())  # It quotes files, and a test runner prints it as it is.


class CaseError(InputError):
    """A geometry, context or case that is not valid."""


class UserCodeError(InputError):
    """A user's reference or `prepare` fails on the values of some fill. The run stops, as for any bad file."""


class CannotRun(RuntimeError):
    """The backend is absent, busy or wedged. The command line prints the message and exits 3."""


def require(holds: object, message: str) -> None:
    """Raises `CaseError` unless `holds`."""
    if not holds:
        raise CaseError(message)


def at_least(minimum: int, **values: int | tuple[int, ...]) -> None:
    """Raises `CaseError` for the first named value, or tuple of values, below `minimum`."""
    for name, value in values.items():
        if min(value, default=minimum) < minimum if isinstance(value, tuple) else value < minimum:
            raise CaseError(f"{name}={value} must be at least {minimum}")


def printable(text: str) -> str:
    """Text from files and backends must not steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def warn(line: str) -> None:
    print(printable(line), file=sys.stderr)
