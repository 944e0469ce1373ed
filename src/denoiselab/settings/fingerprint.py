"""Hashes of source files, blind to comments, annotations, layout and Python's version."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from denoiselab.errors import UserError

PACKAGE = Path(__file__).resolve().parents[1]
_ANNOTATIONS = ("annotation", "returns")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def source_hashes(modules: Iterable[str]) -> dict[str, str]:
    """Of these modules, and of the model code that they import in turn."""
    waiting, hashes = list(modules), {}
    for module in waiting:
        if _source(module) is None:
            raise UserError(
                f"Cannot find the module {module}. Put it in the current folder or the config folder."
            )
    own = {module.partition(".")[0] for module in waiting}
    while waiting:
        module = waiting.pop()
        if module not in hashes and (path := _source(module)):
            hashes[module] = file_hash(path)
            package = module if path.stem == "__init__" else module.rpartition(".")[0]
            waiting += [name for name in _imports(_parse(path), package) if _is_model_code(name, own)]
    return hashes


def file_hash(path: Path) -> str:
    return _tree_hash(_parse(path))


def _source(module: str) -> Path | None:
    """The module's file, found without importing it or its packages."""
    parts = module.split(".")
    folders = [str(PACKAGE.parent)] if parts[0] == "denoiselab" else sys.path
    origin = None
    for part in parts:
        spec = PathFinder.find_spec(part, folders)
        if spec is None:
            return None
        origin, folders = spec.origin, list(spec.submodule_search_locations or [])
    return Path(origin) if origin and origin.endswith(".py") else None


def _is_model_code(module: str, own: set[str]) -> bool:
    """Ours under `models`, or the user's. The engine is hashed apart, and libraries have their pins."""
    top = module.partition(".")[0]
    if top == "denoiselab":
        return module.startswith("denoiselab.models.")
    if top in own:
        return True
    path = None if top in sys.stdlib_module_names else _source(top)
    return path is not None and "site-packages" not in path.parts and top not in _libraries()


_libraries = cache(packages_distributions)


def _parse(path: Path) -> ast.Module:
    try:
        return _tree(path.read_bytes())
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}.") from None


_tree = cache(ast.parse)


@cache
def _tree_hash(tree: ast.Module) -> str:
    return digest(_canonical(tree))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                module = resolve_name("." * node.level + (node.module or ""), package)
            except ImportError:  # Python will refuse it too, unless the file catches that
                continue
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _canonical(node: Any) -> Any:
    """The syntax tree as JSON, less docstrings, annotations and empty fields, which differ by version."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):  # Python 3.12 puts empty strings among an f-string's parts
        return [part for part in _canonical(node.values) if part != "''"]
    if isinstance(node, ast.AnnAssign) and node.value:
        return _canonical(ast.Assign([node.target], node.value))
    if isinstance(node, ast.AST):
        fields = {
            name: _canonical(value) for name, value in ast.iter_fields(node) if name not in _ANNOTATIONS
        }
        return [type(node).__name__, {name: value for name, value in fields.items() if value}]
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_docstring(item)]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
