"""The examples of the pages about secrets, on the whole local stack."""

import base64
import json

import pytest

from kubegraft.local.rbac import grant_for_development
from tests.support.follow_ups import saved, secret_access
from tests.support.manual import example_with
from tests.support.polling import eventually
from tests.support.terminal import Terminal

GRANT = example_with('namespaces: [shop, "shop-*"]')
TEMPLATE = example_with("target-type: kubernetes.io/basic-auth")
FIELDS = example_with("#password | urlEscape>")
SECRETS = {
    "shop-db-password": "made-up",
    "shop-db": json.dumps({"user": "shop", "password": "a b", "tls": {"ca": "one\ntwo\n"}}),
    "shop-registry": 'with "quotes"',
    "git-token": "made-up-token",
}


@pytest.fixture(scope="module")
def stack(start_stack, secret_manager, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    (folder / "grant.yaml").write_text(GRANT)
    saved(folder, secret_access(["gcp:projects/acme/secrets/git-token"], ["shop-*"]))
    for name, value in SECRETS.items():
        secret_manager.add_version(name, value.encode(), "acme")
    settings = {"KUBEGRAFT_RESTART_ON_ROTATION": "true"}
    return start_stack(folder, grant=grant_for_development, settings=settings)


@pytest.fixture
def terminal(stack, new_namespace, tmp_path):
    return Terminal(stack, new_namespace("shop"), tmp_path)


def test_the_first_secret_template_generates_its_secret(terminal):
    terminal.apply(TEMPLATE)
    secret = terminal.secret("db")
    assert secret["type"] == "kubernetes.io/basic-auth"
    assert secret["data"] == {"username": "shop", "password": "made-up"}


def test_fields_and_modifiers(terminal):
    metadata = "metadata: {name: template, annotations: {kubegraft.io/target: db}}"
    terminal.apply(f"apiVersion: v1\nkind: Secret\n{metadata}\n{FIELDS}")
    assert terminal.secret("db")["data"] == {
        "url": "postgres://shop:a%20b@db/shop",
        "config.yaml": "ca: |\n  one\n  two\n",
    }


def test_the_secret_for_argo_cd_gets_its_label(terminal):
    terminal.apply(example_with("argocd.argoproj.io/secret-type"))
    secret = terminal.secret("charts")
    assert secret["metadata"]["labels"]["argocd.argoproj.io/secret-type"] == "repository"
    assert secret["data"]["password"] == "made-up-token"


def test_the_pull_secret_is_made_from_what_kubectl_writes(terminal):
    terminal.run(example_with("kubectl create secret docker-registry"))
    terminal.run("kubectl apply -f pull-template.yaml")
    config = json.loads(terminal.secret("pull")["data"][".dockerconfigjson"])["auths"]["registry.example"]
    assert config["password"] == 'with "quotes"'
    assert base64.b64decode(config["auth"]) == b'shop:with "quotes"'


def test_the_annotation_makes_a_workload_restart(terminal):
    terminal.apply(TEMPLATE)
    terminal.secret("db")
    terminal.run(
        "kubectl create deployment web --image=web && kubectl set env deployment/web --from=secret/db"
    )
    terminal.run(example_with("kubectl annotate deployment web"))
    terminal.apply(TEMPLATE.replace("username: shop", "username: other"))
    eventually(lambda: "kubegraft.io/secret-versions" in terminal.run("kubectl get deployment web -o yaml"))
