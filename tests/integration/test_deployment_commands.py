"""The manual's `make` commands deploy from a checkout, and its `gcloud` commands work on what they deployed.

The API server, `mutate`, Terraform and gcloud are real, and Google's APIs are a stand-in.
"""

import base64
import json
import sys
from pathlib import Path

import pytest
import yaml

from kubegraft.local import webhooks
from kubegraft.local.process import child_environment
from tests.support import autopilot
from tests.support.google_cloud import log_filter
from tests.support.google_cloud.gcloud import gcloud_environment
from tests.support.google_cloud.resources import PROJECT
from tests.support.google_cloud.server import GoogleCloud, control_plane_that_trusts_the_stand_in
from tests.support.manual import ROOT, example_with
from tests.support.objects import pod, rule, saved
from tests.support.repository import point_at_stand_in, terraform_settings
from tests.support.sessions import output_of
from tests.support.terraform import copy_module

COPY, LOG_IN, *MAKE = example_with("make smoke").splitlines(keepends=True)
ADD_LABEL = "[{mergePatch: {metadata: {labels: {proxy: '2'}}}}]"
FAIL = "[{jsonPatch: [{op: test, path: /spec/hostname, value: absent}]}]"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane_that_trusts_the_stand_in(tmp_path_factory.mktemp("gke")) as plane:
        plane.create_namespace("team-a")
        yield plane


@pytest.fixture(scope="module")
def google(plane, tmp_path_factory):
    with GoogleCloud(plane.authority, tmp_path_factory.mktemp("google")) as google:
        yield google
    assert google.strays == []


def copy_checkout(folder):
    """As `make setup` leaves it."""
    copy_module(folder / "terraform")
    for name in ("Makefile", "pyproject.toml", "requirements"):
        (folder / name).symlink_to(ROOT / name)
    (folder / ".venv").mkdir()
    for name in ("bin", "lib", "pyvenv.cfg"):
        (folder / ".venv" / name).symlink_to(Path(sys.prefix, name))
    (folder / ".venv/.installed").touch()


def edit_the_copy(root):
    """The stand-in runs no function that needs Pub/Sub, so this leaves doctor no batch and no tag to try."""
    (root / "rules/secrets.yaml").unlink()
    trial = rule(ADD_LABEL, "proxy-2", names=["audited"])
    trial["spec"]["mode"] = "audit"
    saved(root / "rules/logged.json", trial, rule(FAIL, "broken", "warn", names=["failing"]))
    changes = {
        "module": {"kubegraft": {"enable_queue": False, "senders": {}}},
        # Without this output, `make smoke` checks the cluster of KUBECONFIG.
        "output": {"gke_endpoint": {"value": ""}},
    }
    (root / "edits_override.tf.json").write_text(json.dumps(changes))


@pytest.fixture(scope="module")
def deployment(plane, google, tmp_path_factory):
    """What the commands printed."""
    checkout = tmp_path_factory.mktemp("checkout")
    copy_checkout(checkout)
    output_of(COPY, cwd=checkout)
    root = checkout / COPY.split()[3]
    edit_the_copy(root)
    # Logging in needs Google and a browser. The stand-in takes a made-up token.
    assert LOG_IN.startswith("gcloud auth ")
    assert "gcloud" not in "".join(MAKE)
    env = child_environment(terraform_settings(google) | plane.env | {"MAKEFLAGS": "--no-print-directory"})
    with autopilot.api_server(plane, is_autopilot=False) as api_server:
        point_at_stand_in(root, checkout / "terraform", google, api_server)
        return output_of("".join(MAKE), cwd=checkout, env=env)


@pytest.fixture
def shell(google, tmp_path):
    env = gcloud_environment(google, tmp_path)
    return lambda script: output_of(script, cwd=tmp_path, env=env)


def admitted(plane, name):
    webhooks.settle(plane, "MutatingWebhookConfiguration")
    return plane.create(pod(name=name, namespace="team-a"), "--dry-run=server")


def test_make_deploys_the_rules_and_doctor_finds_nothing_wrong(deployment, plane, google):
    assert "kubegraft-mutate selects what the rules need" in deployment
    assert deployment.endswith("no check failed\n")
    assert ("acme-prod-terraform-state", "kubegraft/default.tfstate") in google.storage.contents
    assert admitted(plane, "web")["metadata"]["labels"] == {"team": "team-a"}


def test_the_command_that_logs_in_exists(shell):
    """It is never run."""
    words = LOG_IN.strip().removeprefix("gcloud ")
    assert f"gcloud {words} - acquire new user credentials" in " ".join(shell(f"gcloud help {words}").split())


@pytest.mark.usefixtures("deployment")
def test_the_topic_that_is_added_to_a_secret_leads_to_reconcile(google, shell):
    stored, secret = google.resources.stored, f"projects/{PROJECT}/secrets/shop-db"
    stored[secret] = {"name": secret}
    shell(example_with("gcloud secrets update"))

    [topic] = stored[secret]["topics"]
    subscriptions = google.resources.of("subscriptions").values()
    [push] = [each["pushConfig"] for each in subscriptions if each["topic"] == topic["name"]]
    assert push["pushEndpoint"] == f"{google.url}/run/kubegraft-reconcile/rotation"
    [publisher] = google.resources.members(topic["name"], "roles/pubsub.publisher")
    assert "secretmanager" in publisher


@pytest.mark.usefixtures("deployment")
def test_dead_letters_are_listed_and_cleared_and_no_payload_is_printed(google, shell):
    payload, acknowledged = base64.b64encode(b"made-up-password").decode(), []
    attributes = {"CloudPubSubDeadLetterSourceSubscription": "kubegraft-hints"}
    letter = {"ackId": "first", "message": {"data": payload, "attributes": attributes}}
    resources = google.resources
    topic = resources.of("subscriptions")["kubegraft-hints"]["deadLetterPolicy"]["deadLetterTopic"]
    [kept_in] = [each["name"] for each in resources.of("subscriptions").values() if each["topic"] == topic]
    resources.custom_methods |= {
        "pull": lambda name, _: {"receivedMessages": [letter] if name == kept_in else []},
        "acknowledge": lambda name, body: acknowledged.append((name, body["ackIds"])) or {},
    }
    output = shell(example_with("gcloud pubsub subscriptions pull"))

    assert "kubegraft-hints" in output
    assert payload not in output
    assert "made-up-password" not in output
    assert acknowledged == [(kept_in, ["first"])]


@pytest.mark.usefixtures("deployment")
def test_the_queries_find_the_lines_that_mutate_logs(google, plane, shell):
    for name in ("plain", "failing", "audited"):
        admitted(plane, name)
    entries = google.cloud_run.log_entries("kubegraft-mutate")
    google.resources.custom_methods["list"] = lambda _, body: {
        "entries": [entry for entry in entries if log_filter.selects(body["filter"], entry)]
    }
    warnings, audits = (
        {entry["jsonPayload"]["name"] for entry in yaml.safe_load_all(shell(command))}
        for command in example_with("gcloud logging read").splitlines()
    )
    assert (warnings, audits) == ({"failing"}, {"audited"})
