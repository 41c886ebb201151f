import importlib
import sys

from featlab._base.lazy_imports import enable_lazy_imports


def test_only_named_packages_import_lazily(tmp_path, monkeypatch):
    for name in ("deferring", "deferring_not"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("from .heavy import VALUE")
        (tmp_path / name / "heavy.py").write_text("VALUE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    enable_lazy_imports("deferring")
    package, _ = map(importlib.import_module, ("deferring", "deferring_not"))
    assert "deferring_not.heavy" in sys.modules
    assert "deferring.heavy" not in sys.modules
    assert package.VALUE == 1
