"""Every public name is documented, with an example that runs."""

import doctest
import inspect
from contextlib import nullcontext

import pytest

import featlab
from featlab.datasets.table_spec import TableSpec
from featlab.ensemble import fit_candidates
from featlab.ensemble.candidates import Candidate
from featlab.experiments.config import SETTINGS
from featlab.paper import reproduction


@pytest.mark.filterwarnings("ignore::featlab.DataWarning")
@pytest.mark.parametrize("name", featlab.__all__)
def test_docstring_examples(name, executor, monkeypatch, tmp_path):
    monkeypatch.setattr("featlab.execution.executors._get_shared_executor", lambda _owner: executor)
    monkeypatch.chdir(tmp_path)
    # One kind of net is enough for the examples that fit a model.
    candidates = [Candidate("plain", 1, 1, 0.02)]
    monkeypatch.setattr(fit_candidates, "get_initial_candidates", lambda *_: candidates)
    monkeypatch.setattr(fit_candidates, "get_refined_candidates", lambda *_, **__: [])
    monkeypatch.setattr(fit_candidates, "start_estimator_fits", lambda _: nullcontext([]))
    monkeypatch.setattr(reproduction, "CLAIM_CHECKS", reproduction.CLAIM_CHECKS[:1])
    public = getattr(featlab, name)
    assert "Examples\n--------" in inspect.getdoc(public)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(
        public, name, module=False, globs={"featlab": featlab}
    ):
        runner.run(example)
    assert (runner.failures, runner.tries > 0) == (0, True)


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (featlab.run, set(SETTINGS)),
        (featlab.compare, {"trials", *TableSpec.model_fields} - {"path"}),
        (featlab.advise, set(TableSpec.model_fields) - {"path"}),
        (featlab.fit, set(TableSpec.model_fields) - {"path"}),
    ],
    ids=["run", "compare", "advise", "fit"],
)
def test_keywords_are_spelled_out(function, keywords):
    parameters = inspect.signature(function).parameters
    assert keywords <= set(parameters)
    assert [name for name in parameters if f"\n{name} : " not in function.__doc__] == []


def test_unknown_attribute():
    assert not hasattr(featlab, "absent")
