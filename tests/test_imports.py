"""What each part of featlab imports, as seen in a fresh process."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import featlab

PACKAGE = Path(featlab.__file__).parent
HEAVY = {"numpy", "pydantic", "pandas", "scipy", "sklearn", "jax"}
FRONT_ENDS = ("cli", "tui", "charts")


def list_loaded_modules(code):
    program = f"{code}\nimport sys\nprint(*sys.modules, file=sys.stderr)"
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return set(process.stderr.splitlines()[-1].split())


def list_files(*, outside):
    paths = (path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*.py")))
    return [path for path in paths if path.parts[0] not in (*outside, "__main__.py")]


def format_imports(paths):
    names = (".".join(("featlab", *path.with_suffix("").parts)) for path in paths)
    return "\n".join(f"import {name.removesuffix('.__init__')}" for name in names)


def test_core_loads_no_front_end_or_jax():
    paths = list_files(outside=("engine", *FRONT_ENDS))
    drawers = [path for path in paths if "figures" in path.parts and path.stem != "rendering"]
    core = format_imports(path for path in paths if path not in drawers)
    interfaces = {"textual", "typer", "plotext", *(f"featlab.{name}" for name in FRONT_ENDS)}
    assert not list_loaded_modules(core) & {*interfaces, "jax", "matplotlib", "distributed"}
    assert "jax" not in list_loaded_modules(format_imports(list_files(outside=("engine",))))


@pytest.mark.parametrize(
    ("library", "owner"), [("jax", "engine"), ("optax", "engine"), ("plotext", "charts")]
)
def test_library_has_one_importer(library, owner):
    def iter_imports(path):
        for node in ast.walk(ast.parse((PACKAGE / path).read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield (node.module or "").partition(".")[0]

    assert {path.parts[0] for path in list_files(outside=()) if library in iter_imports(path)} == {
        owner
    }


def test_help_and_version_are_light():
    code = "from featlab.cli import main\nassert main(['--help']) == main(['--version']) == 0"
    assert not list_loaded_modules(code) & {*HEAVY, "textual"}


def test_first_frame_imports_are_light():
    code = "from featlab.cli import main\nmain(['fig4'])\nimport featlab.tui.app"
    assert not list_loaded_modules(code) & {*HEAVY, "typer"}


def test_imports_are_at_module_level():
    """A deferred import is a `lazy import`, which the layer contract can see."""
    for path in list_files(outside=()):
        tree = ast.parse((PACKAGE / path).read_bytes())
        nested = [node for statement in tree.body for node in ast.walk(statement)]
        imports = [node for node in nested if isinstance(node, ast.Import | ast.ImportFrom)]
        assert [node.lineno for node in imports if node not in tree.body] == [], path
