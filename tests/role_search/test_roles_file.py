import copy
import pickle

import pytest
from sklearn.base import clone

from featlab._base.errors import InputError
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.ensemble.roles_file import (
    OPTION_KEYS,
    AdvisedRoles,
    get_carried_options,
    resolve_roles_argument,
)

OPTIONS = {
    "target": "y",
    "train_only": ["late"],
    "group": "site",
    "time": "day",
    "decimal": ",",
    "header": False,
    "missing": ["-999"],
    "kinds": {"zip": "category"},
}


@pytest.fixture
def roles():
    options = get_carried_options(parse_table_spec({**OPTIONS, "path": "first.csv"}))
    return AdvisedRoles({"a": "input", "b": "drop", "late": "output"}, options, 0.02)


def test_every_option_is_carried_or_implied_by_roles():
    assert set(TableSpec.model_fields) - set(OPTION_KEYS) == {"path", "input", "extra", "drop"}


def test_file_and_mapping_restore_options(roles, tmp_path):
    (path := tmp_path / "roles.toml").write_text(roles.to_toml())
    expected = parse_table_spec({**OPTIONS, "extra": ["a", "late"], "drop": ["b"]})
    for argument in (roles, path, str(path)):
        resolved = resolve_roles_argument(argument, TableSpec(target="y"))
        assert resolved.spec.model_dump() == expected.model_dump()
        assert (resolved.roles, resolved.optimism) == (roles, 0.02)


def test_explicit_options_override_carried_ones(roles):
    spec = TableSpec(target="y", group="ward", header=True, missing=("?",))
    resolved = resolve_roles_argument(roles, spec).spec
    assert (resolved.group, resolved.header, resolved.missing) == ("ward", True, ("?", "-999"))


def test_explicit_scheme_replaces_contradictory_one(roles):
    spec = resolve_roles_argument(roles, TableSpec(target="y", split="random")).spec
    assert (spec.split, spec.group, spec.time) == ("random", None, ())
    random_roles = AdvisedRoles({}, {"split": "random"})
    spec = resolve_roles_argument(random_roles, TableSpec(target="y", time=("day",))).spec
    assert (spec.split, spec.time) == ("auto", ("day",))


def test_copies_keep_options(roles):
    unpickled = pickle.loads(pickle.dumps(roles))
    edited = roles | {"a": "input"}
    for each in (roles.copy(), copy.deepcopy(roles), clone(roles, safe=False), unpickled, edited):
        assert (each, each.options, each.optimism) == (roles, roles.options, 0.02)


def test_other_target_is_refused(roles):
    spec = TableSpec(target="z")
    with pytest.raises(InputError, match="roles for 'y', not for 'z'"):
        resolve_roles_argument(roles, spec)
    assert resolve_roles_argument(roles, spec, check_target=False).spec.target == "z"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("optimism = -0.1\n[roles]", "optimism must be a number"),
        ("optimism = nan\n[roles]", "optimism must be a number"),
        ('optimism = "low"\n[roles]', "optimism must be a number"),
        ('groups = "site"\n[roles]', "no key 'groups'"),
        ('[roles]\na = "shuffled"', "role of 'a' must be one of"),
        ('target = "y"', r"needs a \[roles\] section"),
    ],
)
def test_invalid_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "roles.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve_roles_argument(path, TableSpec(target="y"))
