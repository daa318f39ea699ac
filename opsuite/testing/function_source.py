"""A target that is a Python object, as the source that defines it in a reproducer."""

import ast
import builtins
import functools
import inspect
import linecache
import sys
import types
from collections.abc import Mapping
from typing import Any


class _NoSource(Exception):
    pass


def source_of(members: Mapping[str, Any]) -> str | None:
    """Statements that bind `target` to these members. None where one uses what has no source, such as an array."""
    writer = _Writer()
    try:
        fields = ", ".join(f"{name}={writer.expression(member)}" for name, member in members.items())
    except (_NoSource, SyntaxError, RecursionError):
        return None
    # In a function of its own, so that the kernel's names and the script's cannot meet.
    lines = ["import types", *"\n".join(writer.statements).splitlines(), f"return types.SimpleNamespace({fields})"]
    return "\n".join(
        ["", "def kernel_under_test():", *(f"    {line}" for line in lines), "", "target = kernel_under_test()"]
    )


class _Writer:
    def __init__(self) -> None:
        self.statements: list[str] = []
        self._bound: dict[str, Any] = {}

    def expression(self, value: Any) -> str:
        if isinstance(value, types.ModuleType):
            return self._imported(value.__name__)
        if isinstance(value, functools.partial):
            arguments = [*map(self.expression, (value.func, *value.args))]
            arguments += [f"{name}={self.expression(item)}" for name, item in value.keywords.items()]
            return f"{self._imported('functools')}.partial({', '.join(arguments)})"
        module = sys.modules.get(getattr(value, "__module__", ""))
        name = getattr(value, "__name__", "")
        if module and is_library(module) and getattr(module, name, None) is value:
            return f"{self._imported(module.__name__)}.{name}"
        if isinstance(function := inspect.unwrap(value), types.FunctionType):
            return self._function(function, value)
        try:
            ast.literal_eval(repr(value))
        except (ValueError, SyntaxError):
            raise _NoSource from None
        return repr(value)

    def _imported(self, name: str) -> str:
        if not is_library(sys.modules[name]):
            raise _NoSource
        self._add(f"import {name}")
        return name

    def _add(self, statement: str) -> None:
        if statement not in self.statements:
            self.statements.append(statement)

    def _is_new(self, name: str, value: Any) -> bool:
        new = name not in self._bound
        if self._bound.setdefault(name, value) is not value:
            raise _NoSource  # Two scopes give the name different meanings.
        return new

    def _function(self, function: types.FunctionType, value: Any) -> str:
        node = _definition(function.__code__)
        if isinstance(node, ast.FunctionDef) and not self._is_new(node.name, value):
            return node.name
        cells = dict(zip(function.__code__.co_freevars, (cell.cell_contents for cell in function.__closure__ or ())))
        scope = {**function.__globals__, **cells}
        used = {name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)}
        for name in sorted(used - {*function.__code__.co_varnames, *function.__code__.co_cellvars}):
            if name not in scope and not hasattr(builtins, name) and name in _of_defaults(node):
                raise _NoSource
            if name in scope and isinstance(module := scope[name], types.ModuleType) and is_library(module):
                self._add(f"import {name}" if name == module.__name__ else f"import {module.__name__} as {name}")
            elif name in scope and name not in self._bound:
                expression = self.expression(scope[name])
                if self._is_new(name, scope[name]):
                    self.statements.append(f"{name} = {expression}")
            elif name in scope:
                self._is_new(name, scope[name])
        if isinstance(node, ast.Lambda):
            return f"({ast.unparse(node)})"
        self._add(ast.unparse(node))
        return node.name


def _of_defaults(node: ast.FunctionDef | ast.Lambda) -> set[str]:
    """The names in its default arguments, whose scope may be gone."""
    return {name.id for name in ast.walk(node.args) if isinstance(name, ast.Name)}


def _definition(code: types.CodeType) -> ast.FunctionDef | ast.Lambda:
    def first_line(node: ast.FunctionDef | ast.Lambda) -> int:
        return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))

    tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda))
    found = [
        n for n in functions if (first_line(n), getattr(n, "name", "<lambda>")) == (code.co_firstlineno, code.co_name)
    ]
    if len(found) != 1:
        raise _NoSource
    return found[0]


def is_library(module: types.ModuleType) -> bool:
    """Whether another process can import it."""
    named = module.__name__.partition(".")[0] in (*sys.stdlib_module_names, "jax", "jaxlib", "numpy", "opsuite")
    return named or "-packages" in (getattr(module, "__file__", None) or "")
