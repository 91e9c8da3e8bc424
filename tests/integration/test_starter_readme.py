"""The commands in the README that `kubegraft init` writes. gcloud is real, and Google's APIs are a stand-in.

test_first_deployment.py runs the steps of the build.
"""

import io
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from kubegraft.deploy import repository
from kubegraft.local.certificates import Authority
from kubegraft.local.process import Process, child_environment
from tests.support.google_cloud.gcloud import gcloud_environment
from tests.support.google_cloud.resources import PROJECT
from tests.support.google_cloud.server import GoogleCloud
from tests.support.manual import example_with, filled_in
from tests.support.sessions import output_of


@pytest.fixture
def folder(tmp_path):
    repository.create(tmp_path / "my-rules")
    return tmp_path / "my-rules"


@pytest.fixture
def google(tmp_path):
    with GoogleCloud(Authority(tmp_path), tmp_path) as google:
        yield google
    assert google.strays == []


@pytest.fixture
def shell(google, folder, tmp_path):
    env = gcloud_environment(google, tmp_path / "gcloud")
    return lambda script: output_of(script, cwd=folder, env=env)


def test_pip_installs_the_repositorys_own_kubegraft_which_tests_the_rules_and_starts_dev(folder, tmp_path):
    *commands, start_dev = example_with("python3 -m venv").splitlines()
    settings = {
        "PATH": f"{Path(sys.base_prefix, 'bin')}:/usr/bin:/bin",
        # pip reads this as --no-compile.
        "PIP_COMPILE": "false",
    }
    output = output_of("\n".join(commands), cwd=folder, env=child_environment(settings))
    assert "2 passed, 0 failed" in output

    settings["TMPDIR"] = str(tmp_path)
    command = ["bash", "-c", start_dev]
    dev = Process("dev", command, folder=folder, env=settings, ready=lambda: "export PATH=" in dev.log)
    with dev:
        [env_file] = tmp_path.glob("kubegraft-*/env.sh")
        run_pod = "kubectl run web --image=web --annotations=kubegraft.io/inject.sidecar=true"
        script = f". {env_file}; {run_pod} -o jsonpath='{{.spec.initContainers[*].name}}'"
        assert output_of(script, env=child_environment({})) == "sidecar"


def test_the_policy_lifts_the_constraint_for_the_project(google, shell):
    shell(filled_in(example_with("gcloud org-policies set-policy"), {"PROJECT": PROJECT}))

    policy = google.resources.stored[f"projects/{PROJECT}/policies/iam.allowedPolicyMemberDomains"]
    assert policy["spec"] == {"rules": [{"allowAll": True}]}


def test_a_build_is_submitted_with_every_file_of_the_repository_and_no_other(google, shell, folder):
    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    (folder / ".venv").mkdir()
    (folder / ".venv/pyvenv.cfg").touch()
    (folder / "terraform/terraform.tfstate").touch()
    account = f"deployer@{PROJECT}.iam.gserviceaccount.com"
    shell(filled_in(example_with("gcloud builds submit"), {"PROJECT": PROJECT, "EMAIL": account}))

    [build] = google.resources.of("builds").values()
    assert build["steps"] == yaml.safe_load((folder / "cloudbuild.yaml").read_text())["steps"]
    assert (build["substitutions"]["_MODE"], build["substitutions"]["_ENVIRONMENT"]) == ("apply", "prod")
    assert build["serviceAccount"].endswith(f"/{account}")
    source = build["source"]["storageSource"]
    with tarfile.open(
        fileobj=io.BytesIO(google.storage.contents[source["bucket"], source["object"]])
    ) as sent:
        assert {member.name for member in sent if member.isfile()} == files - {".gitignore"}
