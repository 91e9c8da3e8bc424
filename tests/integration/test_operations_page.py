"""The manual's examples of operations and follow-ups, on the whole local stack."""

import pytest

from kubegraft.local import webhooks
from kubegraft.local.rbac import grant_for_development
from kubegraft.operations import loads
from tests.support.follow_ups import secret_access
from tests.support.manual import example_with, filled_in
from tests.support.objects import rule, saved
from tests.support.polling import eventually
from tests.support.sessions import commands_in, pattern_of
from tests.support.tagged import data_of, tagged
from tests.support.terminal import Terminal

WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


@pytest.fixture(scope="module")
def monitoring(control_plane, new_namespace):
    """The pages' namespaces are replaced by fresh ones, since other tests share the cluster."""
    namespace = new_namespace("monitoring")
    control_plane.kubectl("create", "configmap", "teams", f"--namespace={namespace}")
    return namespace


@pytest.fixture(scope="module")
def rules(monitoring, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    (folder / "quota.yaml").write_text(example_with("metadata: {name: team-quota}"))
    register_team = example_with("metadata: {name: register-team}")
    (folder / "register.yaml").write_text(filled_in(register_team, {"monitoring": monitoring}))
    label = rule("[{mergePatch: {metadata: {labels: {seen: 'yes'}}}}]", kinds=["Secret"], names=["app"])
    saved(folder / "others.json", label, secret_access(["gcp:projects/acme/secrets/by-hand"], ["test-*"]))
    return folder


@pytest.fixture(scope="module")
def stack(start_stack, rules):
    return start_stack(rules, name="kubegraft", grant=grant_for_development)


@pytest.fixture
def terminal(stack, namespace, tmp_path):
    terminal = Terminal(stack, namespace, tmp_path)
    terminal.run("kubectl create deployment web --image=web")
    return terminal


def test_the_first_batch_is_queued_and_ends_as_shown(terminal, namespace, tmp_path):
    batch = example_with("operation: CreateOrUpdate")
    (tmp_path / "release.yaml").write_text(filled_in(batch, {"shop": namespace}))
    [(command, shown)] = commands_in(filled_in(example_with("$ kubegraft enqueue"), {"shop": namespace}))
    output = terminal.run(command)
    assert pattern_of(shown).fullmatch(output), output


def test_the_python_example_makes_a_dry_run(terminal, control_plane, namespace, monkeypatch, capsys):
    terminal.run("kubectl create configmap flags")
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    exec(filled_in(example_with("from kubegraft.operations import"), {"shop": namespace}), {})
    config_map, deployment, batch = capsys.readouterr().out.split("\n", 2)
    assert (config_map, deployment) == (
        f"cm {namespace}/flags changed None",
        f"deploy {namespace}/web changed None",
    )
    assert len(loads(batch)) == 2


def test_ensure_creates_the_service_and_then_mends_only_what_it_states(terminal, control_plane, namespace):
    operation = filled_in(example_with("operation: Ensure\nprune: true"), {"shop": namespace})

    def ensure():
        return terminal.run("kubegraft apply -", operation)

    assert f"Service {namespace}/web: created" in ensure()
    created = control_plane.get("service", "web", namespace)
    assert f"Service {namespace}/web: unchanged" in ensure()

    terminal.run("kubectl label service web added=yes && kubectl set selector service web app=other")
    assert f"Service {namespace}/web: changed" in ensure()
    mended = control_plane.get("service", "web", namespace)
    assert (mended["spec"], mended["metadata"]["labels"]) == (created["spec"], {"added": "yes"})


def test_a_live_object_can_be_piped_into_ensure(terminal, tmp_path):
    (tmp_path / "web.yaml").write_text(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}"
    )
    output = terminal.run(example_with("| kubegraft ensure --live -"))
    assert "\n-  replicas: 1\n+  replicas: 3\n" in output


def test_a_teams_namespace_gets_its_quota_and_gets_it_back(stack, control_plane, new_namespace):
    no_team, team = new_namespace(), new_namespace(labels={"team": "checkout"})
    quota = eventually(lambda: control_plane.get("resourcequota", "team", team))
    assert (quota["metadata"]["labels"], quota["spec"]) == ({"team": "checkout"}, {"hard": {"pods": "50"}})

    control_plane.kubectl("delete", "resourcequota", "team", f"--namespace={team}")
    stack.sweep()
    eventually(lambda: control_plane.get("resourcequota", "team", team))
    assert control_plane.get("resourcequota", "team", no_team) is None


def wait_until_registered(plane, monitoring, team):
    eventually(lambda: plane.get("configmap", "teams", monitoring).get("data", {}).get(team) == "watched")


@pytest.mark.usefixtures("stack")
def test_a_team_is_registered_in_another_namespace(control_plane, monitoring, new_namespace):
    no_team = new_namespace()
    wait_until_registered(control_plane, monitoring, new_namespace("team"))
    assert no_team not in control_plane.get("configmap", "teams", monitoring)["data"]


def test_webhooks_that_are_registered_by_hand_reach_all_three_functions(
    stack, terminal, rules, namespace, monitoring, new_namespace, tmp_path
):
    plane, functions = stack.plane, stack.functions
    terminal.run("kubectl delete mutatingwebhookconfigurations kubegraft-mutate kubegraft-replace")
    terminal.run("kubectl delete validatingwebhookconfigurations kubegraft-notify")
    (tmp_path / "rules").symlink_to(rules)
    urls = {
        # The functions here have no certificate from a public authority.
        "MUTATE_URL": f"{functions['mutate'].url} --ca-bundle {plane.authority.path}",
        "REPLACE_URL": functions["replace"].url,
        "NOTIFY_URL": functions["notify"].url,
    }
    output = terminal.run(filled_in(example_with("--notify-url NOTIFY_URL"), urls))
    assert output.count(" created\n") == 3
    for kind in WEBHOOK_KINDS:
        webhooks.settle(plane, kind)

    stack.secret_manager.add_version("by-hand", b"made-up", "acme")
    secret = plane.create(tagged({"key": "<replace(gcp):acme/by-hand>"}, namespace=namespace))
    assert secret["metadata"]["labels"]["seen"] == "yes"
    eventually(lambda: data_of(plane.get("secret", "app", namespace)) == {"key": b"made-up"})
    wait_until_registered(plane, monitoring, new_namespace("team"))
