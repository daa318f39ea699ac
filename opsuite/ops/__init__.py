"""The operators. Each folder's `operator.py` holds one record, and nothing else needs to name it."""

import importlib
import pkgutil

from opsuite.ops.base import Operator

_found = (importlib.import_module(f"{__name__}.{m.name}.operator") for m in pkgutil.iter_modules(__path__) if m.ispkg)
OPERATORS: dict[str, Operator] = {
    module.OPERATOR.name: module.OPERATOR for module in sorted(_found, key=lambda module: -module.OPERATOR.share)
}
BUILT_IN = tuple(name for name, operator in OPERATORS.items() if operator.built_in)
"""Those that have cases without a target."""
