"""Finds the plug-ins of a package, so that adding one takes a single file."""

import pkgutil
from importlib import import_module
from typing import Any


def collect_attribute(package_name: str, attribute: str) -> list[Any]:
    """Returns `attribute` of each public module of the package, in order of module name."""
    modules = pkgutil.iter_modules(import_module(package_name).__path__)
    names = sorted(module.name for module in modules if not module.name.startswith("_"))
    return [getattr(import_module(f"{package_name}.{name}"), attribute) for name in names]
