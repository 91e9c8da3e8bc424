"""The examples of Terraform's variables and of the API server's configuration."""

import pytest

from kubegraft.deploy.bundle import write_bundle
from kubegraft.frontends.load import load_rules
from kubegraft.local import webhooks
from kubegraft.local.control_plane import ControlPlane
from kubegraft.local.function import FunctionProcess
from kubegraft.local.kubectl import KubectlError
from tests.support.follow_ups import secret_access
from tests.support.manual import example_with
from tests.support.objects import rule, saved
from tests.support.terraform import copy_module, initialise, mocked_state, terraform
from tests.support.webhooks import mutate_configuration

MODULE_CALL = example_with('module "kubegraft"')
VARIABLES = example_with("rule_roles = {") + example_with("vault = {") + example_with("aws = {")


def test_the_call_of_the_module_is_valid(tmp_path):
    copy_module(tmp_path / "kubegraft/terraform")
    write_bundle(load_rules(["examples/defaults"]), tmp_path / "build/bundle", {})
    (tmp_path / "main.tf").write_text(MODULE_CALL)
    initialise(tmp_path)
    assert "Success" in terraform(tmp_path, "validate")


def test_the_variables_for_roles_and_stores_take_effect(tmp_path):
    grant = saved(tmp_path / "grant.json", secret_access(["vault:secret/shop/*", "aws:shop/*"], ["shop"]))
    write_bundle(load_rules([grant, "examples/namespace-bootstrap"]), tmp_path / "bundle", {})
    (tmp_path / "root").mkdir()
    (tmp_path / "root/page.auto.tfvars").write_text(VARIABLES)
    state = mocked_state(
        tmp_path / "root",
        project="acme-prod",
        region="europe-west1",
        bundle=str(tmp_path / "bundle"),
        cluster={"gke_endpoint": "gke-1234.europe-west1.gke.goog"},
    )
    [service] = state["google_cloudfunctions2_function.function"]["reconcile"]["service_config"]
    settings = service["environment_variables"]
    assert set(settings["KUBEGRAFT_VAULT_MOUNTS"].split(",")) == {"secret=2", "legacy=1"}
    assert settings["KUBEGRAFT_AWS_REGION"] == "eu-west-1"
    assert "user:ada@example.com" in str(state)


def test_the_admission_configuration_sends_the_token_to_the_named_host_only(tmp_path):
    rules = saved(
        tmp_path / "rules.json", rule("[{mergePatch: {data: {grafted: 'true'}}}]", kinds=["ConfigMap"])
    )
    env = {"KUBEGRAFT_RULES": str(rules), "KUBEGRAFT_AUTH": "token", "KUBEGRAFT_TOKEN": "made-up-token"}
    plane = ControlPlane(tmp_path, flags=[f"--admission-control-config-file={tmp_path}/page.yaml"])
    named, other = (
        FunctionProcess("mutate", env, folder=tmp_path, authority=plane.authority) for _ in range(2)
    )

    example = example_with("kind: AdmissionConfiguration")
    example = example.replace("/etc/kubernetes", str(tmp_path))
    example = example.replace("kubegraft-mutate-abc123-ew.a.run.app", named.url.removeprefix("https://"))
    configuration, kubeconfig = example.split("---\n")
    (tmp_path / "page.yaml").write_text(configuration)
    (tmp_path / "webhooks.kubeconfig").write_text(kubeconfig)
    (tmp_path / "kubegraft-token").write_text("made-up-token")

    def create_through(function):
        webhooks.register(plane, [mutate_configuration(load_rules([rules]).rules, function.url)])
        return plane.kubectl("create", "configmap", "flags", "--dry-run=server", "--output=yaml")

    with plane, named, other:
        assert "grafted" in create_through(named)
        with pytest.raises(KubectlError, match="credentials"):
            create_through(other)
