import json
import re
import shlex

import pytest

from kubegraft.documents.read import parse_documents, read_objects
from scripts import ensure_table
from tests.support.ensure import FOLDER
from tests.support.manual import ROOT, example_with
from tests.support.sessions import commands_in

LIVE, REQUIRED = (ROOT / "examples" / "ensure" / f"{name}.yaml" for name in ("live", "required"))


@pytest.fixture
def merge(cli, tmp_path):
    def run(live, required, *options):
        (tmp_path / "live.yaml").write_text(live)
        (tmp_path / "required.yaml").write_text(required)
        return cli(
            "ensure", "--live", tmp_path / "live.yaml", "--required", tmp_path / "required.yaml", *options
        )

    return run


def test_the_example_in_the_docs_prints_what_they_show(cli, monkeypatch):
    [(command, shown)] = commands_in(example_with("$ kubegraft ensure --live"))
    monkeypatch.chdir(ROOT)
    result = cli(*shlex.split(command)[1:])
    assert [result.stdout.strip(), result.stderr.strip()] == shown.splitlines()


def test_the_table_in_the_docs_is_current():
    assert ensure_table.PAGE.read_text() == ensure_table.current_page(), "run python scripts/ensure_table.py"


def test_the_yaml_result_read_back_is_unchanged(cli):
    first = cli("ensure", "--live", LIVE, "--required", REQUIRED, "--prune")
    second = cli(
        "ensure", "--live", "-", "--required", REQUIRED, "--prune", "-o", "patch", stdin=first.stdout
    )
    assert (second.exit_code, second.stdout, second.stderr) == (0, "[]\n", "Deployment shop/web: unchanged\n")
    expected = read_objects(LIVE)[0].value
    container = expected["spec"]["template"]["spec"]["containers"][0]
    container["image"] = "example.com/web:2"
    del container["env"]
    assert parse_documents(first.stdout, "output")[0].value == expected


def test_a_diff_shows_only_what_changed(cli):
    lines = cli("ensure", "--live", LIVE, "--required", REQUIRED, "-o", "diff").stdout.splitlines()[2:]
    assert [line[0] + line.split()[-1] for line in lines if line[0] in "+-"] == [
        "-example.com/web:1",
        "+example.com/web:2",
    ]


def test_a_definition_tells_defaults_from_changes(merge):
    live = "apiVersion: ensure.example.com/v1\nkind: Widget\nspec: {pools: {a: {zones: [{spot: true}]}}}"
    required = "spec: {pools: {a: {zones: [{}]}}}"
    assert json.loads(merge(live, required, "-o", "patch").stdout) != []
    assert json.loads(merge(live, required, "-o", "patch", "--crd", FOLDER / "widgets.yaml").stdout) == []


def test_an_immutable_field_fails_only_once_the_object_is_stored(merge):
    required = "spec: {selector: {matchLabels: {app: other}}}"
    stored = merge(LIVE.read_text(), required)
    assert (stored.exit_code, stored.stdout) == (1, "")
    assert "Deployment shop/web: cannot change the immutable spec.selector.matchLabels.app" in stored.stderr
    assert merge(re.sub(r"  uid: .*\n", "", LIVE.read_text()), required).exit_code == 0


POD = "{apiVersion: v1, kind: Pod}"


@pytest.mark.parametrize(
    ("live", "required", "options", "message"),
    [
        ("", POD, [], "live.yaml: holds no object"),
        (POD, f"{POD}\n---\n{POD}", [], "required.yaml:3: a second object"),
        (POD, "text", [], "required.yaml:1: expected a Kubernetes object, not a string"),
        ("spec: {}", POD, [], "live.yaml:1: the object has no apiVersion"),
        (POD, "kind: Service", [], "required.yaml:1: the required object's kind is 'Service', not 'Pod'"),
        (POD, POD, ["--crd", FOLDER / "widgets.yaml"], "holds no definition of Pod in v1"),
        (POD, POD, ["--live", "-", "--required", "-"], "only one file can come from standard input"),
    ],
)
def test_bad_input_is_named(merge, live, required, options, message):
    result = merge(live, required, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_key_cannot_control_the_terminal(merge):
    result = merge("{apiVersion: v1, kind: ConfigMap, data: {}}", r'data: {"\e[2J\nforged": a}', "-o", "json")
    assert result.stderr == "ConfigMap: changed data.\\x1b[2J\\nforged\n"
