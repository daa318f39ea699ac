"""Builds and caches an environment that holds one JAX release and nothing else."""

import datetime
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from opsuite.database.files import locked
from opsuite.errors import CannotRun, InputError
from opsuite.releases import index, uv

# JAX sets no upper bounds, and later NumPy, SciPy and CUDA libraries break it. So a release gets those of its own
# time, though none from before the first ml_dtypes that opsuite can use.
_NEEDS = ("ml_dtypes>=0.5", "scipy")  # The newest JAX does not depend on SciPy.
_FOLDER = "env-2"  # A new number has the cached environments built again, as a change of `_NEEDS` calls for.
_EARLIEST = datetime.date(2024, 10, 1)
_GRACE = datetime.timedelta(days=14)
# Where the index keeps no dates: for releases below the first version, these bounds.
_BOUNDS = (("0.6", "numpy<2.3 scipy<1.16 ml_dtypes<0.6"), ("0.9", "numpy<2.4 scipy<1.17 ml_dtypes<0.6"))
# The older one first, because it runs on more drivers.
_CUDA_EXTRAS = ("cuda12", "cuda13")


def cache_folder() -> Path:
    if chosen := os.environ.get("OPSUITE_CACHE"):
        return Path(chosen).expanduser().absolute()
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or usual).absolute() / "opsuite"


def python_for(version: str, backend: str) -> str:
    """An interpreter with this JAX; for `gpu`, with its CUDA plugin too.

    Raises `InputError` if there is no such release, and `CannotRun` if it cannot be installed here.
    """
    if backend in ("rocm", "oneapi"):
        raise InputError(f"opsuite installs no {backend} plugin; make an environment that has one, and give --python")
    version = index.checked(version)
    cuda = backend in ("gpu", "cuda")
    home = cache_folder() / (f"jax-{version}-cuda" if cuda else f"jax-{version}")
    python = home / _FOLDER / "bin" / "python"
    if not python.exists():  # Also where the interpreter that it links to is gone.
        date = index.published(version)
        with locked(home):
            if not python.exists():
                _build(home, version, cuda, date)
    return str(python)


def _build(home: Path, version: str, cuda: bool, date: datetime.date | None) -> None:
    """The environment appears by a rename, so it is whole or absent however a build ends."""
    for leftover in home.iterdir():
        shutil.rmtree(leftover, ignore_errors=True)
    base, pins = _resolve(version, cuda, date)
    print(f"Installing jax {version} in {home}", file=sys.stderr)
    draft = home / f"draft-{secrets.token_hex(4)}"
    try:
        uv.run("venv", "--no-project", "--relocatable", f"--python={base}", str(draft))
        python = draft / "bin" / "python"
        uv.run("pip", "install", f"--python={python}", "--compile-bytecode", "--no-deps", "-r", "-", given=pins)
        draft.rename(home / _FOLDER)
    except uv.Failed as error:
        raise CannotRun(f"jax {version} cannot be installed: {error}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _resolve(version: str, cuda: bool, date: datetime.date | None) -> tuple[str, str]:
    """An installed Python that the release supports, and the pinned packages for it."""
    pythons = uv.pythons()
    reason = "it has no CUDA plugin for this system"
    for python in pythons.values():
        try:
            if pins := next((p for p in _pins(version, cuda, date, f"--python={python}") if _whole(p, cuda)), None):
                return python, pins
        except uv.Failed as error:
            if not error.unsatisfiable:
                raise CannotRun(f"jax {version} cannot be installed: {error}") from None
            reason = str(error)
    for other in (f"3.{minor}" for minor in range(11, sys.version_info.minor + 5) if f"3.{minor}" not in pythons):
        try:
            options = f"--python={sys.executable}", f"--python-version={other}"
            if any(_whole(pins, cuda) for pins in _pins(version, cuda, date, *options)):
                reason = f"it needs another Python than {' or '.join(pythons)}: uv python install {other}"
                break
        except uv.Failed:
            continue
    raise CannotRun(f"jax {version} cannot be installed: {reason}")


def _pins(version: str, cuda: bool, date: datetime.date | None, *options: str) -> Iterator[str]:
    bounds = ""
    if date:
        options += (f"--exclude-newer={max(date + _GRACE, _EARLIEST)}",)
    else:
        bounds = next((text for below, text in _BOUNDS if Version(version) < Version(below)), "")
    names = [f"jax[{extra}]" for extra in _CUDA_EXTRAS] if cuda else ["jax"]
    for name in names:
        yield uv.resolve("\n".join([f"{name}=={version}", *_NEEDS, *bounds.split()]), *options)


def _whole(pins: str, cuda: bool) -> bool:
    """An extra that a release lacks resolves without complaint, to no plugin."""
    return not cuda or "-plugin==" in pins
