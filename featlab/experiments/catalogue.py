"""Locates the shipped presets. It imports nothing heavy, so `--help` can use it."""

from pathlib import Path

_TEACHING_ORDER = (
    *("fig4", "fig3", "both", "regimes", "fig2b", "fig2a", "methods", "scarce", "formula"),
    *("diabetes", "table1", "fig1", "capacity"),
)
_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_PRESET_DIRECTORY = _PACKAGE_DIRECTORY / "presets"
if not _PRESET_DIRECTORY.is_dir():  # A checkout has the presets beside the package.
    _PRESET_DIRECTORY = _PACKAGE_DIRECTORY.parent / "presets"


def list_presets() -> list[str]:
    return sorted((path.stem for path in _PRESET_DIRECTORY.glob("*.toml")), key=_get_sort_key)


def get_preset_path(name: str | Path) -> Path:
    """Returns the file of a shipped preset. Any other name is taken for a path."""
    return _PRESET_DIRECTORY / f"{name}.toml" if name in list_presets() else Path(name).expanduser()


def _get_sort_key(name: str) -> tuple[int, str]:
    return (*_TEACHING_ORDER, name).index(name), name
