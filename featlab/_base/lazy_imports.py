"""Makes the imports inside large libraries lazy, which halves the time to load them.

It affects the whole process, so only featlab's own processes use it. `sys.set_lazy_imports` does
not serve: its filter cannot exempt a module without also making its `lazy import`s eager.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


def enable_lazy_imports(*package_names: str) -> None:
    """The packages must not rely on the side effects of their imports, as pandas does."""
    sys.meta_path.insert(0, _LazyFinder(package_names))


class _LazyFinder:
    def __init__(self, package_names: Sequence[str]) -> None:
        self._prefixes = tuple(f"{name}." for name in package_names)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if f"{name}.".startswith(self._prefixes) else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _LazyLoader(name, spec.loader.path)
        return spec


class _LazyLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__lazy_modules__"] = _AllNames()
        super().exec_module(module)


class _AllNames:
    def __contains__(self, name: object) -> bool:
        return True
