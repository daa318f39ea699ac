"""What the package index knows of JAX: its releases and their dates."""

import contextlib
import datetime
import re
import sys
import tomllib

from packaging.version import InvalidVersion, Version

from opsuite.errors import InputError
from opsuite.releases import uv

OLDEST = "0.4.30"
SHIPPED = (
    *("0.4.30", "0.4.31", "0.4.33", "0.4.34", "0.4.35", "0.4.36", "0.4.37", "0.4.38"),
    *("0.5.0", "0.5.1", "0.5.2", "0.5.3", "0.6.0", "0.6.1", "0.6.2", "0.7.0", "0.7.1", "0.7.2"),
    *("0.8.0", "0.8.1", "0.8.2", "0.8.3", "0.9.0", "0.9.0.1", "0.9.1", "0.9.2", "0.10.0", "0.10.1", "0.10.2"),
    *("0.11.0", "0.11.1", "0.11.2", "0.12.0", "0.12.0.1", "0.12.1"),
)
"""0.4.32 was withdrawn."""

# jax itself is pure Python, so a Python of the far future sees every release.
_JAX_ALONE = ("--no-deps", f"--python={sys.executable}", "--python-version=3.99")
_PATIENCE = 30.0


def checked(text: str) -> str:
    """The usual spelling of a release that opsuite can run on."""
    try:
        parsed = Version(text)
    except InvalidVersion:
        raise InputError(f"{text!r} is not a version of JAX, such as {SHIPPED[-1]}") from None
    if parsed < Version(OLDEST):
        raise InputError(f"jax {parsed} is too old: opsuite runs on {OLDEST} and later")
    return str(Version(f"{parsed}.0") if re.fullmatch(r"\d+\.\d+", str(parsed)) else parsed)


def releases() -> list[str]:
    """Oldest first: the shipped list, and whatever the index has after it.

    uv has no command that lists versions, so each costs a question: which is the newest below the last answer?
    """
    later: list[str] = []
    with contextlib.suppress(uv.Failed):
        while True:
            wanted = f"jax>{SHIPPED[-1]}" + (f",<{later[0]}" if later else "")
            pinned = uv.resolve(wanted, *_JAX_ALONE, "--prerelease=disallow", timeout=_PATIENCE)
            later.insert(0, pinned.split()[0].removeprefix("jax=="))
    return [*SHIPPED, *later]


def published(version: str) -> datetime.date | None:
    """None where the index keeps no dates. Raises `InputError` if it has no such release."""
    try:
        lock = uv.resolve(f"jax=={version}", *_JAX_ALONE, "--format=pylock.toml")
    except uv.Failed as error:
        if error.unsatisfiable and "network was disabled" not in str(error):
            raise InputError(f"the package index has no jax {version}") from None
        raise uv.Failed(f"jax {version} cannot be installed: {error}") from None
    with contextlib.suppress(LookupError):
        return tomllib.loads(lock)["packages"][0]["wheels"][0]["upload-time"].date()
    return None
