"""The repository from `kubegraft init`, deployed by its own cloudbuild.yaml with the real providers.

The API server and `mutate` are real, and Google's APIs are a stand-in. The tests are stages of one
deployment, so they run in order.
"""

import json
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubegraft.local import webhooks
from tests.support import autopilot
from tests.support.google_cloud.server import GoogleCloud, control_plane_that_trusts_the_stand_in
from tests.support.objects import saved
from tests.support.repository import STATE_BUCKET, Repository

MUTATING = "MutatingWebhookConfiguration"
VARIABLES = "-var-file=environments/prod.tfvars -var bundle=../build/bundle"
RELEASED_STATE = Path(__file__).parents[1] / "golden/terraform-state-v1.json"
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "annotations": {"kubegraft.io/inject.sidecar": "true"}},
    "spec": {"containers": [{"name": "web", "image": "example.com/web"}]},
}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane_that_trusts_the_stand_in(tmp_path_factory.mktemp("gke")) as plane:
        for tier in ("gold", "silver"):
            plane.create_namespace(tier, {"tier": tier})
        yield plane


def deployment_in(folder, plane, *, is_autopilot):
    with ExitStack() as servers:
        google = servers.enter_context(GoogleCloud(plane.authority, folder))
        api_server = servers.enter_context(autopilot.api_server(plane, is_autopilot=is_autopilot))
        repository = Repository(folder / "repository", google, api_server)
        yield SimpleNamespace(google=google, repository=repository, is_autopilot=is_autopilot)
    assert google.strays == []


@pytest.fixture(scope="module", params=["standard", "autopilot"])
def deployment(request, plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    yield from deployment_in(folder, plane, is_autopilot=request.param == "autopilot")


@pytest.fixture
def undeployed(plane, tmp_path):
    yield from deployment_in(tmp_path, plane, is_autopilot=False)


def admitted(plane, namespace):
    webhooks.settle(plane, MUTATING)
    return plane.create(POD, "--dry-run=server", namespace=namespace)


def test_an_organisation_that_refuses_all_users_stops_the_apply_before_any_webhook(deployment, plane):
    deployment.google.resources.refuses_all_users = True
    output = deployment.repository.build("check", "test", "bundle", "plan", "apply", fails=True)
    deployment.google.resources.refuses_all_users = False

    symptom = "do not belong to a permitted customer"
    assert symptom in " ".join(output.split())
    assert symptom in (deployment.repository.folder / "README.md").read_text()
    assert plane.items(MUTATING) == []


def test_the_webhook_is_registered_only_once_its_function_answers(deployment, plane):
    calls, cloud_run = [], deployment.google.cloud_run
    cloud_run.refusals_left = 3
    cloud_run.on_call = lambda _, status: calls.append((status, len(plane.items(MUTATING))))
    deployment.repository.build("plan", "apply")

    assert calls == [(403, 0)] * 3 + [(200, 0)] * 3
    [entry, *_] = plane.get(MUTATING, "kubegraft-mutate")["webhooks"]
    assert (
        autopilot.REQUIREMENT in entry["namespaceSelector"]["matchExpressions"]
    ) == deployment.is_autopilot


def test_the_api_server_calls_the_deployed_zip_as_the_alert_expects(deployment, plane):
    agents = set()
    deployment.google.cloud_run.on_call = lambda request, _: agents.add(request.headers["user-agent"])
    [sidecar] = admitted(plane, "gold")["spec"]["initContainers"]
    assert (sidecar["name"], sidecar["restartPolicy"]) == ("sidecar", "Always")

    [agent] = agents
    alerts = {each["displayName"]: each for each in deployment.google.resources.of("alertPolicies").values()}
    [condition] = alerts["kubegraft: webhook-refusals"]["conditions"]
    assert f'(401 OR 403) AND httpRequest.userAgent = "{agent}"' in condition["conditionMatchedLog"]["filter"]


def test_the_workers_are_told_the_accounts_that_may_invoke_them(deployment):
    resources = deployment.google.resources
    for worker in ("kubegraft-apply", "kubegraft-reconcile"):
        function = resources.of("functions")[worker]
        callers = function["serviceConfig"]["environmentVariables"]["KUBEGRAFT_CALLERS"].split(",")
        invokers = resources.members(
            function["name"].replace("/functions/", "/services/"), "roles/run.invoker"
        )
        assert {f"serviceAccount:{caller}" for caller in callers} == invokers


def test_a_second_plan_is_empty_and_doctor_finds_nothing_wrong(deployment, plane, cli):
    assert "No changes." in deployment.repository.build("bundle", "plan", _MODE="plan")
    rules = deployment.repository.folder / "rules"
    result = cli("doctor", "--rules", rules, "--kubeconfig", plane.kubeconfig)
    assert result.exit_code == 0, result.output
    assert "kubegraft-mutate selects what the rules need" in result.stdout


@pytest.mark.parametrize("tier", ["gold", None], ids=["added", "removed"])
def test_a_rule_with_a_selector_is_deployed_in_place(deployment, plane, tier):
    repository, before = deployment.repository, plane.get(MUTATING, "kubegraft-mutate")
    spec = {
        "match": {"kinds": ["Pod"], "namespaceSelector": {"matchLabels": {"tier": tier}}},
        "steps": [{"mergePatch": {"metadata": {"labels": {"tier": tier}}}}],
    }
    rule = {"apiVersion": "kubegraft.io/v1", "kind": "Rule", "metadata": {"name": "tier"}, "spec": spec}
    # It comes first, so the other rule's entry moves.
    file = saved(repository.folder / "rules/a-tier.json", rule)
    if tier is None:
        file.unlink()
    repository.build("bundle", "plan", "apply")

    for namespace in ("gold", "silver"):
        pod = admitted(plane, namespace)
        assert pod["metadata"].get("labels") == ({"tier": tier} if namespace == tier else None)
        assert len(pod["spec"]["initContainers"]) == 1
    assert plane.get(MUTATING, "kubegraft-mutate")["metadata"]["uid"] == before["metadata"]["uid"]
    assert "No changes." in repository.build("plan")


def test_destroying_leaves_nothing(deployment, plane):
    deployment.repository.shell(f"terraform -chdir=terraform destroy -auto-approve {VARIABLES}")

    kinds = f"{MUTATING},clusterroles,clusterrolebindings,rolebindings"
    assert plane.items(kinds, "--all-namespaces", "--selector=app.kubernetes.io/name=kubegraft") == []
    google = deployment.google
    assert [name for name in google.resources.stored if name not in google.resources.given] == []
    assert [policy for policy in google.resources.policies.values() if policy.get("bindings")] == []
    assert list(google.storage.buckets) == [STATE_BUCKET]


def test_the_released_modules_state_loses_no_bucket_topic_or_subscription(undeployed):
    """The state is of terraform/examples/gke at commit cddcd9e, applied to the stand-in.

    Its providers' addresses are in their short form.
    """
    state, repository = RELEASED_STATE.read_bytes(), undeployed.repository
    undeployed.google.storage.contents[STATE_BUCKET, "kubegraft/prod/default.tfstate"] = state
    # This stand-in is empty, so a refresh would find that everything had gone.
    repository.build("bundle", "plan", TF_CLI_ARGS_plan="-refresh=false")

    types = ("google_storage_bucket", "google_pubsub_topic", "google_pubsub_subscription")
    holding_data = [each for each in json.loads(state)["resources"] if each["type"] in types]
    assert sum(len(each["instances"]) for each in holding_data) == 11
    planned = repository.created_or_destroyed()
    assert "google_artifact_registry_repository" in [each["type"] for each in planned]
    kept = (*types, "google_service_account", "google_cloudfunctions2_function")
    assert [each["address"] for each in planned if each["type"] in kept] == []
