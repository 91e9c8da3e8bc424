"""Kyverno's MutatingPolicy on the real API server: autogen, lookups, `impact` and `mutateExisting`."""

import pytest

from kubegraft.frontends.load import load_rules
from kubegraft.values import dig
from tests.support.cel_policies import config_map, deployment, label, mutating_policy, named, patch, resources
from tests.support.custom_resources import definition_of
from tests.support.installation import Installation
from tests.support.objects import saved
from tests.support.polling import eventually
from tests.support.webhooks import mutate_configuration

APPS = "/apis/apps/v1"


def test_autogen_and_the_resource_library(
    control_plane, namespace, start_function, register_webhooks, tmp_path
):
    control_plane.create([config_map("a", namespace, {"x": "y"}, host="one"), config_map("b", namespace)])
    policy = mutating_policy(
        patch("[JSONPatch{op: 'add', path: '/spec/hostname', value: variables.host}]"),
        label("listed", "resource.List('v1', 'configmaps', {'x': 'y'}).items.map(i, i.kind).join('.')"),
        namespace=namespace,
        variables=named(host="resource.Get('v1', 'configmaps', 'a').data.host"),
    )
    rules = saved(tmp_path / "policy.json", policy)
    env = {
        "KUBEGRAFT_AUTH": "token",
        "KUBEGRAFT_TOKEN": control_plane.webhook_token,
        "KUBEGRAFT_LOOKUPS": "true",
    }
    function = start_function("mutate", env | control_plane.env | {"KUBEGRAFT_RULES": rules}, tls=True)
    register_webhooks(mutate_configuration(load_rules([rules]).rules, function.url, name="mutating-policy"))
    template = control_plane.create(deployment(namespace=namespace))["spec"]["template"]
    assert (template["spec"]["hostname"], template["metadata"]["labels"]["listed"]) == ("one", "ConfigMap")
    assert len(eventually(lambda: control_plane.items("replicasets", namespace=namespace))) == 1


@pytest.fixture
def mice(control_plane, namespace):
    """The group of a custom resource whose plural cannot be guessed, with one object of it."""
    group = f"{namespace}.example.com"
    control_plane.create(definition_of(f"{group}/v1", {"kind": "Mouse", "plural": "mice"}))
    eventually(lambda: group in control_plane.request("GET", "/apis").text)
    eventually(lambda: create_mouse(control_plane, group, namespace, "old"))
    yield group
    control_plane.kubectl("delete", "--wait=false", f"crd/mice.{group}")


def create_mouse(plane, group, namespace, name):
    mouse = {"kind": "Mouse", "apiVersion": f"{group}/v1", "metadata": {"name": name}}
    return plane.request("POST", f"/apis/{group}/v1/namespaces/{namespace}/mice", json=mouse).ok


def test_impact_finds_a_custom_resource_by_its_plural(control_plane, namespace, mice, cli, tmp_path):
    policy = mutating_policy(label("seen"), matchConstraints=resources("mice", group=mice))
    rules = saved(tmp_path / "policy.json", policy)
    done = cli("impact", "--rules", rules, "-n", namespace, env=control_plane.env)
    assert f"Mouse {namespace}/old" in done.stdout, done.output
    assert "seen:" in done.stdout


def test_existing_objects_are_edited_through_the_queue_as_the_policys_user(
    control_plane, pubsub, secret_manager, namespace, mice, tmp_path
):
    control_plane.create([deployment("web", namespace), deployment("other", namespace)])
    existing = {"namespace": namespace, "evaluation": {"mutateExisting": {"enabled": True}}}
    with_targets = mutating_policy(
        label("mode", "request.object.data.mode"),
        matchConstraints=resources("configmaps", resourceNames=["settings"]),
        targetMatchConstraints=resources("deployments", group="apps"),
        targetMatchConditions=named(is_named="object.metadata.name == request.object.data.app"),
        **existing,
    )
    without = mutating_policy(
        label("seen"), name="q", matchConstraints=resources("mice", group=mice), **existing
    )
    rules = saved(tmp_path / "policies.json", with_targets, without)
    roles = [{"cluster_role": "cluster-admin", "namespaces": [namespace]}]
    watched = {"": "configmaps", "apps": "deployments", mice: "mice"}
    rbac = {
        "rule_roles": {f"{namespace}.{name}": roles for name in "pq"},
        "watched": [{"group": group, "resource": resource} for group, resource in watched.items()],
    }
    with Installation(control_plane, pubsub, secret_manager, tmp_path, rules, **rbac) as site:

        def mode(name):
            return dig(site.read("deployments", namespace, name, APPS), "metadata", "labels", "mode")

        def is_seen(name):
            return dig(site.read("mice", namespace, name, f"/apis/{mice}/v1"), "metadata", "labels", "seen")

        for wanted in ("live", "test"):
            control_plane.apply(config_map("settings", namespace, app="web", mode=wanted))
            eventually(lambda wanted=wanted: mode("web") == wanted)
        assert (mode("other"), is_seen("old")) == (None, None)
        site.sweep()
        eventually(lambda: is_seen("old"))
        assert create_mouse(control_plane, mice, namespace, "new")
        eventually(lambda: is_seen("new"))
    writes = control_plane.writes(namespace=namespace, impersonated=f"kubegraft:rule:{namespace}.p", code=200)
    assert len(writes) == 2
