"""What the manual's `kubectl get KINDS` exports from a real API server loads as the policies' files do.

The definitions of Kyverno's and Gatekeeper's kinds have their real names and scopes, but no schemas.
"""

import re

import pytest
import yaml

from kubegraft.local.control_plane import MUTATING_ADMISSION_POLICY, ControlPlane
from tests.support import cel_policies, gatekeeper, manual
from tests.support.custom_resources import definition_of
from tests.support.objects import saved
from tests.support.polling import eventually

[COMMAND] = re.findall(r"`kubectl (get KINDS [^`]*)`", manual.TEXT)
# By the name of the format, which starts its row in the manual's table.
EXPORTED_KINDS = dict(
    re.findall(r"^\| (\w+) \| `([^`]+)`", manual.TEXT.partition(COMMAND)[2].partition("\n\n")[0], re.M)
)
# The API version, the kind, the plural and the scope.
CUSTOM_KINDS = [
    ("kyverno.io/v1", "ClusterPolicy", "clusterpolicies", "Cluster"),
    ("kyverno.io/v1", "Policy", "policies", "Namespaced"),
    ("kyverno.io/v2", "PolicyException", "policyexceptions", "Namespaced"),
    ("policies.kyverno.io/v1", "MutatingPolicy", "mutatingpolicies", "Cluster"),
    ("policies.kyverno.io/v1", "NamespacedMutatingPolicy", "namespacedmutatingpolicies", "Namespaced"),
    ("policies.kyverno.io/v1", "PolicyException", "policyexceptions", "Namespaced"),
    ("mutations.gatekeeper.sh/v1", "Assign", "assign", "Cluster"),
    ("mutations.gatekeeper.sh/v1", "AssignMetadata", "assignmetadata", "Cluster"),
    ("mutations.gatekeeper.sh/v1", "ModifySet", "modifyset", "Cluster"),
    ("mutations.gatekeeper.sh/v1alpha1", "AssignImage", "assignimage", "Cluster"),
    ("config.gatekeeper.sh/v1alpha1", "Config", "configs", "Namespaced"),
]
DEFINITIONS = [
    definition_of(api_version, {"kind": kind, "plural": plural}, scope)
    for api_version, kind, plural, scope in CUSTOM_KINDS
]
LABEL = cel_policies.label("a")
GATEKEEPER_CONFIG = {
    "apiVersion": "config.gatekeeper.sh/v1alpha1",
    "kind": "Config",
    "metadata": {"name": "config", "namespace": "gatekeeper-system"},
    "spec": {"match": [{"excludedNamespaces": ["shop"], "processes": ["*"]}]},
}


def in_shop(document, **changes):
    return document | {"metadata": document["metadata"] | {"namespace": "shop"}} | changes


CLUSTER_POLICY = next(yaml.safe_load_all((manual.ROOT / "examples/kyverno/policies.yaml").read_text()))
# For each format, one object of each of its kinds.
POLICIES = {
    "ClusterPolicy": [
        CLUSTER_POLICY,
        in_shop(CLUSTER_POLICY, kind="Policy"),
        yaml.safe_load(manual.example_with("kind: PolicyException")),
    ],
    "MutatingPolicy": [
        cel_policies.mutating_policy(LABEL),
        cel_policies.mutating_policy(LABEL, namespace="shop"),
        in_shop(cel_policies.exception("true")),
    ],
    "MutatingAdmissionPolicy": cel_policies.bound(LABEL),
    "Gatekeeper": [
        gatekeeper.assign("spec.hostname", "web"),
        gatekeeper.label("mesh"),
        gatekeeper.modify_set("spec.containers[name: *].args", ["--verbose"]),
        gatekeeper.assign_image(assignTag=":2"),
        GATEKEEPER_CONFIG,
    ],
}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """One of its own, since the API server would run these policies on other tests' Pods."""
    with ControlPlane(tmp_path_factory.mktemp("exports"), flags=MUTATING_ADMISSION_POLICY) as plane:
        plane.create(DEFINITIONS)
        for namespace in ("shop", "gatekeeper-system"):
            plane.kubectl("create", "namespace", namespace)
        items = [document for documents in POLICIES.values() for document in documents]
        everything = {"apiVersion": "v1", "kind": "List", "items": items}
        # A new kind takes a moment to be served.
        eventually(lambda: plane.run_kubectl("apply", "--filename=-", stdin=everything).returncode == 0)
        yield plane


@pytest.mark.parametrize("form", POLICIES)
def test_an_export_holds_every_kind_and_is_checked_as_the_files_are(plane, cli, tmp_path, form):
    exported = plane.kubectl(*manual.filled_in(COMMAND, {"KINDS": EXPORTED_KINDS[form]}).split())
    kinds = [item["kind"] for item in yaml.safe_load(exported)["items"]]
    assert sorted(kinds) == sorted(document["kind"] for document in POLICIES[form])

    (tmp_path / "exported.yaml").write_text(exported)
    from_cluster = cli("check", tmp_path / "exported.yaml")
    from_files = cli("check", saved(tmp_path / "written.json", *POLICIES[form]))
    assert (from_cluster.exit_code, from_cluster.stdout) == (0, from_files.stdout), from_cluster.output
    assert "Pod" in from_cluster.stdout
