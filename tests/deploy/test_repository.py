"""`kubegraft init`. tests/integration deploys what it writes, and runs it from a wheel."""

import json
import re
import subprocess

import jsonschema
import pytest
import yaml

from kubegraft.local.toolchain import TERRAFORM
from tests.support.terraform import initialise, terraform


@pytest.fixture
def folder(cli, tmp_path):
    assert cli("init", tmp_path / "new/my rules").exit_code == 0
    return tmp_path / "new/my rules"


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_rules_pass_their_checks_with_no_notice(cli, folder, tmp_path):
    rules = folder / "rules"
    for words in (["check", rules], ["test", rules], ["bundle", "--rules", rules, "--out", tmp_path]):
        result = cli(*words)
        assert (result.exit_code, "notice" in result.output) == (0, False), result.output


def test_the_rule_names_a_schema_that_accepts_it(folder):
    text = (folder / "rules/sidecar.yaml").read_text()
    schema = folder / "rules" / re.match(r"# yaml-language-server: \$schema=(\S+)", text)[1]
    jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_text()))


def test_the_root_validates_as_it_stands(folder):
    initialise(folder / "terraform")
    assert "The configuration is valid." in terraform(folder / "terraform", "validate")
    terraform(folder, "fmt", "-check", "-recursive")


@pytest.mark.parametrize("name", ["README.md", "rules/sidecar.yaml", "terraform"])
def test_a_file_in_the_way_is_named_and_nothing_is_written(cli, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    result = cli("init", tmp_path)
    assert (result.exit_code, name in result.stderr) == (2, True)
    assert contents(tmp_path) == {name: b"mine"}


def test_other_files_may_be_there_already(cli, tmp_path):
    (tmp_path / "LICENSE").write_text("mine")
    assert cli("init", tmp_path).exit_code == 0
    assert (tmp_path / "LICENSE").read_text() == "mine"


def test_a_second_init_points_to_upgrade_and_an_upgrade_needs_a_first(cli, folder, tmp_path):
    again, too_soon = cli("init", folder), cli("init", "--upgrade", tmp_path)
    assert (again.exit_code, "--upgrade" in again.stderr) == (2, True)
    assert (too_soon.exit_code, "did not write it" in too_soon.stderr) == (2, True)


def test_an_upgrade_replaces_what_is_kubegrafts_and_keeps_what_is_the_users(cli, folder):
    for name in ("rules/sidecar.yaml", "terraform/main.tf", "cloudbuild.yaml", "vendor/other.whl"):
        (folder / name).write_text("mine")
    wanted = contents(folder)
    for name in (
        "rules/rules.schema.json",
        "terraform/kubegraft/gone.tf",
        "vendor/kubegraft/kubegraft-0.0.1.whl",
    ):
        (folder / name).write_text("old")
    assert cli("init", "--upgrade", folder).exit_code == 0
    assert contents(folder) == wanted


OFFLINE = ["kubegraft check", "kubegraft test", "kubegraft bundle"]
PLAN = ["terraform init", "terraform plan"]


@pytest.mark.parametrize(
    ("mode", "calls", "status"),
    [
        ("plan", [*OFFLINE, *PLAN], 0),
        ("apply", [*OFFLINE, *PLAN, "terraform apply", *["terraform output"] * 2, "kubegraft doctor"], 0),
        ("aply", OFFLINE, 2),
    ],
)
def test_the_build_applies_only_when_told_to(folder, mode, calls, status):
    build = yaml.safe_load((folder / "cloudbuild.yaml").read_text())
    programs, log = folder / ".venv/bin", folder / "calls"
    programs.mkdir(parents=True)
    (folder / "build").mkdir()
    for name in ("kubegraft", "terraform", "curl"):
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$1" >>"{log}"\n')
        (programs / name).chmod(0o755)
    env = build["substitutions"] | {"_MODE": mode, "PATH": f"{programs}:/usr/bin:/bin"}
    for step in build["steps"][1:]:
        if returned := subprocess.run(["/bin/sh", "-c", step["script"]], cwd=folder, env=env).returncode:
            break
    assert (build["substitutions"]["_MODE"], log.read_text().splitlines(), returned) == (
        "plan",
        calls,
        status,
    )


def test_the_build_runs_the_terraform_that_is_tested(folder):
    [version] = set(re.findall(r"hashicorp/terraform:(\S+)", (folder / "cloudbuild.yaml").read_text()))
    assert f"terraform =={version}" in TERRAFORM.conda
