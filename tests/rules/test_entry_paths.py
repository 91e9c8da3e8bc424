"""While a deploy is under way, `mutate` has one version of the rules and its entries have another."""

import json
from functools import cache
from itertools import product
from pathlib import Path

import pytest

from kubegraft import limits
from kubegraft.frontends.load import load_rules
from kubegraft.rules.engine import engines_by_path
from kubegraft.rules.entry_paths import Routes, entry_path
from kubegraft.rules.offline import request_for
from tests.support.kyverno_cli import policy
from tests.support.objects import pod, rule, saved
from tests.support.public_data import PUBLIC

PROD, MESH = {"matchLabels": {"env": "prod"}}, {"matchLabels": {"mesh": "on"}}
BOTH = {"matchLabels": {"env": "prod", "mesh": "on"}}
LABELS = [{}, {"env": "prod"}, {"mesh": "on"}, {"env": "prod", "mesh": "on"}]
ROOT = Path(__file__).parents[2]


def native(**selectors):
    return [
        rule(f"[{{mergePatch: {{ran: {{{name}: true}}}}}}]", name, namespaceSelector=selector)
        for name, selector in selectors.items()
    ]


def kyverno(exclude=None, **selectors):
    def resources(selector):
        return {"resources": {"kinds": ["Pod"]} | ({"namespaceSelector": selector} if selector else {})}

    rules = [
        {"name": name, "match": resources(selector), "mutate": {"patchStrategicMerge": {"ran": {name: True}}}}
        | ({"exclude": resources(exclude)} if exclude else {})
        for name, selector in selectors.items()
    ]
    return [policy(rules)]


@pytest.fixture
def ran(tmp_path):
    """For each set of namespace labels, the rules that run with these entries and this function."""

    @cache
    def load(text):
        return load_rules([saved(tmp_path / "rules.json", *json.loads(text))]).rules

    def names(entries, function):
        old, new = load(json.dumps(entries)), load(json.dumps(function))
        routes = Routes(new)

        def in_namespace(labels):
            subject = pod()
            for entry in engines_by_path(old).values():
                engine = routes.engine_for(entry_path(entry.rules))
                if engine and not entry.rules[0].scope.namespace_labels_mismatch(labels):
                    subject = engine.run(request_for(subject)).object
            return "".join(sorted(subject.get("ran", ())))

        return [*map(in_namespace, LABELS)]

    return names


@pytest.mark.parametrize("form", [native, kyverno])
def test_a_rule_runs_wherever_its_entry_selects_in_a_deploy_and_in_a_rollback(ran, form):
    versions = [form(a=first, b=second) for first, second in product([None, PROD, MESH, BOTH], repeat=2)]
    for entries, function in product(versions, repeat=2):
        during, by_entries, by_function = (
            ran(entries, function),
            ran(entries, entries),
            ran(function, function),
        )
        assert any(by_entries)
        for found, old, new in zip(during, by_entries, by_function, strict=True):
            assert set(old) & set(new) <= set(found) <= set(old + new)
            assert set(old) <= set(found) or found == new


@pytest.mark.parametrize(
    ("entries", "function", "expected"),
    [
        (native(a=PROD), native(b=PROD), ["", "b", "", "b"]),
        (native(a=None), native(a=None, b=PROD), ["a"] * 4),
        (kyverno(a=None), kyverno(a=None, b=PROD), ["a"] * 4),
        (kyverno(a=PROD), kyverno(a=MESH, b=None), ["", "ab", "", "ab"]),
        (kyverno(a=None), kyverno(a=None, exclude=PROD), ["a"] * 4),
        (kyverno(a=None, exclude=PROD), kyverno(a=None, exclude=MESH), ["a", "", "a", ""]),
    ],
    ids=[
        "renamed",
        "added",
        "added to a policy",
        "added while moved",
        "exclusion added",
        "exclusion changed",
    ],
)
def test_a_new_name_runs_only_where_its_own_selector_is_known_to_hold(ran, entries, function, expected):
    assert ran(entries, function) == expected


def test_a_policy_that_is_reached_by_its_name_still_sees_only_public_data(tmp_path):
    old, new = (load_rules([saved(tmp_path / "r.json", PUBLIC, *kyverno(a=it))]).rules for it in (PROD, MESH))
    [reached] = Routes(new).engine_for(entry_path(old)).rules
    assert reached.public_data is new[0].public_data is not None


def test_the_paths_of_a_released_bundle_reach_their_rules():
    entries = json.loads((ROOT / "tests/golden/bundle-v1.json").read_text())["webhooks"]["mutate"]["webhooks"]
    rules = load_rules([ROOT / "tests/deploy/rules"]).rules
    paths = [entry["clientConfig"]["url"].removeprefix("https://function.invalid") for entry in entries]
    reached = [Routes(rules).engine_for(path).rules for path in paths]
    assert reached == [engine.rules for engine in engines_by_path(rules).values()] != []


def test_stored_paths_reach_their_rules_by_name_after_every_selector_has_changed(tmp_path):
    golden = json.loads((ROOT / "tests/golden/entry-paths-v1.json").read_text())
    documents = native(everywhere=BOTH, prod=BOTH, audited=BOTH) + kyverno(mesh=BOTH)
    routes = Routes(load_rules([saved(tmp_path / "rules.json", *documents)]).rules)
    assert {path: [each.name for each in routes.engine_for(path).rules] for path in golden} == golden


@pytest.mark.parametrize(
    "path", ["/other", "/selector/0/rules/", "/selector/0/rules/é", "/rules/" + "0" * 9000]
)
def test_a_made_up_path_reaches_nothing(path, tmp_path):
    rules = load_rules([saved(tmp_path / "rules.json", *native(a=None, b=PROD))]).rules
    assert Routes(rules).engine_for(path) is None


def test_a_path_names_as_many_rules_as_the_limit_allows_and_otherwise_none(tmp_path):
    selectors = {f"r{number}": PROD for number in range(limits.NAMES_IN_A_PATH + 1)}
    rules = load_rules([saved(tmp_path / "rules.json", *native(**selectors))]).rules
    assert Routes(rules).engine_for(entry_path(rules[1:])).rules == rules
    assert entry_path(rules) == rules[0].scope.path != entry_path(rules[1:])
