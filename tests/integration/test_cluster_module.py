"""terraform/modules/cluster, applied to a real API server."""

import json
import re
from pathlib import Path

import pytest

from kubegraft.deploy.bundle import write_bundle
from kubegraft.frontends.load import load_rules
from kubegraft.local import webhooks
from kubegraft.local.control_plane import ControlPlane
from kubegraft.local.function import FunctionProcess
from kubegraft.local.kubectl import write_kubeconfig
from tests.support import autopilot
from tests.support.api_proxy import scripted_server
from tests.support.manual import example_with
from tests.support.terraform import (
    MODULE,
    apply_cluster_module,
    copy_module,
    destroy_cluster_module,
    initialise,
    run_on_cluster,
)

ROOT = Path(__file__).parents[2]
RULES = ROOT / "tests/deploy/rules"
KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "labels": {"app": "web"}},
    "spec": {"containers": [{"name": "web", "image": "example.com/web"}]},
}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """A control plane of its own, since the emergency switch removes every webhook of kubegraft's."""
    with ControlPlane(tmp_path_factory.mktemp("deployed")) as plane:
        plane.create_namespace("deployed-shop", {"tier": "gold"})
        plane.create_namespace("deployed-blog")
        yield plane


@pytest.fixture(scope="module")
def state_dir(plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster-module")
    manifest = write_bundle(load_rules([RULES]), folder / "bundle", {})
    env = {"KUBEGRAFT_RULES": str(RULES), "KUBEGRAFT_AUTH": "none"}
    with FunctionProcess("mutate", env, folder=folder, authority=plane.authority) as mutate:
        apply_cluster_module(
            plane.kubeconfig,
            folder,
            users={"apply": ["apply", "1042"], "reconcile": ["reconcile"], "mutate": ["mutate"]},
            senders={"ci@example.com": [{"cluster_role": "edit", "namespaces": ["deployed-shop"]}]},
            rule_roles={"companion": [{"cluster_role": "edit"}], "shop/policy": [{"cluster_role": "view"}]},
            lookup_roles=[{"cluster_role": "view", "namespaces": ["deployed-blog"]}],
            watched=[{"group": watched.group, "resource": watched.resource} for watched in manifest.watched],
            replace_secrets=manifest.secret_access,
            webhooks=manifest.webhooks,
            urls=dict.fromkeys(manifest.webhooks, mutate.url),
            ca_bundle=plane.authority.path.read_text(),
        )
        yield folder


def admitted_labels(plane, namespace):
    webhooks.settle(plane, KINDS[0])
    return plane.create(POD, "--dry-run=server", namespace=namespace)["metadata"]["labels"]


@pytest.mark.usefixtures("state_dir")
@pytest.mark.parametrize(
    ("user", "verb", "resource", "name", "namespace", "allowed"),
    [
        ("apply", "impersonate", "users", "kubegraft:ci@example.com", "", True),
        ("1042", "impersonate", "users", "kubegraft:rule:companion", "", True),
        ("apply", "impersonate", "users", "kubegraft:stranger@example.com", "", False),
        ("apply", "impersonate", "groups", "system:masters", "", False),
        ("apply", "impersonate", "serviceaccounts", "default", "kube-system", False),
        ("apply", "get", "configmaps", "", "deployed-shop", False),
        ("kubegraft:ci@example.com", "create", "configmaps", "", "deployed-shop", True),
        ("kubegraft:ci@example.com", "create", "configmaps", "", "deployed-blog", False),
        ("kubegraft:rule:companion", "create", "configmaps", "", "deployed-blog", True),
        ("kubegraft:rule:shop/policy", "get", "configmaps", "", "deployed-blog", True),
        ("reconcile", "update", "secrets", "", "deployed-shop", True),
        ("reconcile", "list", "limitranges", "", "", True),
        ("reconcile", "update", "limitranges", "", "deployed-shop", False),
        ("reconcile", "get", "pods", "", "deployed-shop", False),
        ("reconcile", "impersonate", "users", "kubegraft:rule:companion", "", False),
        ("mutate", "get", "configmaps", "", "deployed-blog", True),
        ("mutate", "get", "configmaps", "", "deployed-shop", False),
        ("mutate", "get", "secrets", "", "deployed-blog", False),
    ],
)
def test_each_user_has_its_own_rights_and_no_more(plane, user, verb, resource, name, namespace, allowed):
    attributes = {"verb": verb, "resource": resource, "name": name, "namespace": namespace}
    question = {"spec": {"user": user, "groups": ["system:authenticated"], "resourceAttributes": attributes}}
    answer = plane.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", json=question)
    assert answer.json()["status"]["allowed"] is allowed


@pytest.mark.usefixtures("state_dir")
def test_the_api_server_calls_each_entry_at_its_own_path(plane):
    assert admitted_labels(plane, "deployed-shop") == {
        "app": "web",
        "grafted": "deployed-shop",
        "tier": "gold",
    }
    assert admitted_labels(plane, "deployed-blog") == {"app": "web", "grafted": "deployed-blog"}


def test_the_servers_defaults_show_as_no_drift(plane, state_dir):
    assert "No changes." in run_on_cluster(plane.kubeconfig, state_dir, "plan", "-detailed-exitcode")


def test_changed_rules_change_the_entries_in_place(plane, state_dir, tmp_path):
    text = (RULES / "rules.yaml").read_text()
    text = text.replace("    namespaceSelector: {matchLabels: {tier: gold}}\n", "    names: [gold]\n")
    text = text.replace(
        "kinds: [LimitRange], ", "kinds: [LimitRange, Namespace], selector: {matchLabels: {a: b}}, "
    )
    (tmp_path / "rules.yaml").write_text(
        text.replace("  secrets:", "  kinds: [Secret, ConfigMap]\n  secrets:")
    )
    wanted = write_bundle(load_rules([tmp_path / "rules.yaml"]), tmp_path, {}).webhooks
    variables = json.loads((state_dir / "terraform.tfvars.json").read_text())
    before = plane.items(",".join(KINDS))

    apply_cluster_module(plane.kubeconfig, state_dir, **variables | {"webhooks": wanted})

    after = plane.items(",".join(KINDS))
    assert [each["metadata"]["uid"] for each in after] == [each["metadata"]["uid"] for each in before]
    for stored, configuration in zip(after, wanted.values(), strict=True):
        for field in ("name", "rules", "namespaceSelector", "objectSelector", "matchConditions"):
            assert [entry.get(field, {}) for entry in stored["webhooks"]] == [
                entry.get(field, {}) for entry in configuration["webhooks"]
            ]


def test_the_manuals_emergency_command_stops_the_webhooks_until_the_next_apply(plane, state_dir):
    _, *arguments = example_with("kubectl delete mutatingwebhookconfigurations").split()
    assert [len(plane.items(kind)) for kind in KINDS] == [2, 1]
    plane.kubectl(*arguments)
    assert [plane.items(kind) for kind in KINDS] == [[], []]
    assert admitted_labels(plane, "deployed-blog") == {"app": "web"}

    run_on_cluster(plane.kubeconfig, state_dir, "apply", "-auto-approve")
    assert "grafted" in admitted_labels(plane, "deployed-blog")


def test_destroying_removes_the_webhooks_first_and_leaves_nothing(plane, state_dir):
    destroyed = re.findall(
        r"(\w+)\.\w+\[.*Destruction complete", destroy_cluster_module(plane.kubeconfig, state_dir)
    )
    assert destroyed[:3] == ["kubernetes_manifest"] * 3
    kinds = ",".join([*KINDS, "clusterroles", "clusterrolebindings", "rolebindings"])
    assert plane.items(kinds, "--all-namespaces", "--selector=app.kubernetes.io/name=kubegraft") == []


def test_urls_and_users_may_be_unknown_until_the_apply(plane, tmp_path):
    """As they are in a first deployment, and whenever a function is replaced."""
    write_bundle(load_rules([RULES]), tmp_path, {})
    copy_module(tmp_path / "cluster", MODULE / "modules/cluster")
    (tmp_path / "main.tf").write_text("""
        variable "url" {}
        resource "terraform_data" "function" { input = var.url }
        module "cluster" {
          source     = "./cluster"
          name       = "late"
          users      = { reconcile = [terraform_data.function.id] }
          urls       = { notify = terraform_data.function.output }
          webhooks   = { notify = jsondecode(file("bundle.json")).webhooks.notify }
          depends_on = [terraform_data.function]
        }
    """)
    initialise(tmp_path)
    with scripted_server(lambda _: (503, b"")) as server:
        for path in ("first", "second"):
            url = f"{server.replace('http:', 'https:')}/{path}"
            run_on_cluster(plane.kubeconfig, tmp_path, "apply", "-auto-approve", f"-var=url={url}")
            stored = plane.get(KINDS[1], "late-notify")
            assert {entry["clientConfig"]["url"] for entry in stored["webhooks"]} == {f"{url}/"}
        run_on_cluster(plane.kubeconfig, tmp_path, "destroy", "-auto-approve", f"-var=url={url}")


def test_under_autopilot_a_selector_can_be_changed_and_taken_away(plane, tmp_path):
    configuration = write_bundle(load_rules([RULES]), tmp_path, {}).webhooks["mutate"]
    entry = configuration["webhooks"][0]
    del entry["namespaceSelector"]
    tier, team = ({"key": key, "operator": "Exists"} for key in ("tier", "team"))
    kubeconfig, folder = tmp_path / "kubeconfig", tmp_path / "state"
    with autopilot.api_server(plane, is_autopilot=True) as url:
        write_kubeconfig(kubeconfig, {"server": url}, {"token": "unused"})
        for requirements in ([tier, team], [team], []):
            selector = {"namespaceSelector": {"matchExpressions": requirements}} if requirements else {}
            wanted = {"mutate": configuration | {"webhooks": [entry | selector]}}
            apply_cluster_module(kubeconfig, folder, name="auto", webhooks=wanted, urls={"mutate": plane.url})
            [stored] = plane.get(KINDS[0], "auto-mutate")["webhooks"]
            assert stored["namespaceSelector"] == {"matchExpressions": [*requirements, autopilot.REQUIREMENT]}
        assert "No changes." in run_on_cluster(kubeconfig, folder, "plan")
        destroy_cluster_module(kubeconfig, folder)
