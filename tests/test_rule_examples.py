"""The manual's rules, policies and error messages, on files. Each does what its page says."""

import json

import pytest

from kubegraft.patch import diff
from tests.support import cel_policies
from tests.support.manual import ROOT, example_with
from tests.support.objects import pod, value

STATUS = "kubegraft.io/status"
CONFIG = example_with("metadata: {name: config}")
CONTAINER_NAMES = example_with("metadata: {name: container-names}")
NON_ROOT = example_with("metadata: {name: non-root}")
TEAM_LABEL = example_with("namespaceLabels: [team,")
LOG_SHIPPER = example_with("kind: MutatingAdmissionPolicyBinding")
PULL_ALWAYS = example_with("name: pull-always")
CONDITION = example_with("c.name == 'logs')\n").strip()
IF_NO_LOGS = json.dumps(
    cel_policies.mutating_policy(cel_policies.label("met"), matchConditions=cel_policies.named(a=CONDITION))
)
APP_AND_PROXY = pod("{containers: [{name: proxy, image: a}, {name: app, image: a, env: [{name: A}]}]}")
WITH_LOGS = pod("{containers: [{name: app, image: a}, {name: logs, image: a}]}")
SHIPPED = {"example.com/logs": "ship"}

# The rules, the object, the labels of its namespace, and all that changes but the status annotation.
CASES = {
    "a team's Pod gets an init container, a label and a CPU request": (
        CONFIG,
        pod(namespace="team-a"),
        "",
        """
        /metadata/labels: {team: team-a}
        /spec/initContainers:
        - {name: fetch, image: "example.com/fetch:1", volumeMounts: [{name: config, mountPath: /out}]}
        /spec/volumes: [{name: config, emptyDir: {}}]
        /spec/containers/0/volumeMounts: [{name: config, mountPath: /config}]
        /spec/containers/0/resources: {requests: {cpu: 10m}}
        """,
    ),
    "a Pod of no team gets nothing": (CONFIG, pod(), "", "{}"),
    "a Pod on the host's network gets nothing": (
        CONFIG,
        pod("{hostNetwork: true, containers: [{name: app, image: a}]}", namespace="team-a"),
        "",
        "{}",
    ),
    "each container but the proxy is told its name": (
        CONTAINER_NAMES,
        APP_AND_PROXY,
        "",
        "/spec/containers/1/env/1: {name: CONTAINER_NAME, value: APP}",
    ),
    "a container with no env is told its name": (
        CONTAINER_NAMES,
        pod(),
        "",
        "/spec/containers/0/env: [{name: CONTAINER_NAME, value: APP}]",
    ),
    "ensure applies what it states and keeps the rest": (
        NON_ROOT,
        pod("{hostNetwork: true, securityContext: {fsGroup: 1}, containers: [{name: app, image: a}]}"),
        "",
        "{/spec/hostNetwork: false, /spec/securityContext/runAsNonRoot: true}",
    ),
    "a Pod gets the team of its namespace": (TEAM_LABEL, pod(), "team=a", "/metadata/labels: {team: a}"),
    "a namespace with no team gives none": (TEAM_LABEL, pod(), "tier=a", "/metadata/labels: {team: none}"),
    "a labelled Pod gets the shipper of the params": (
        LOG_SHIPPER,
        pod(labels=SHIPPED),
        "",
        "/spec/containers/1: {name: logs, image: 'example.com/logs:3'}",
    ),
    "a Pod with no label gets no shipper": (LOG_SHIPPER, pod(), "", "{}"),
    "every container always pulls": (
        PULL_ALWAYS,
        APP_AND_PROXY,
        "",
        "{/spec/containers/0/imagePullPolicy: Always, /spec/containers/1/imagePullPolicy: Always}",
    ),
    "the condition is true with no container named logs": (
        IF_NO_LOGS,
        pod(),
        "",
        "/metadata/labels: {met: 'yes'}",
    ),
    "the condition is false with one": (IF_NO_LOGS, WITH_LOGS, "", "{}"),
}


@pytest.fixture
def mutate(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(rules, subject, *options):
        (tmp_path / "rules.yaml").write_text(rules)
        (tmp_path / "pod.yaml").write_text(subject if isinstance(subject, str) else json.dumps(subject))
        return cli("mutate", "--rules", "rules.yaml", "--output=json", *options, "pod.yaml")

    return run


def result_of(done):
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.mark.parametrize(("rules", "subject", "labels", "expected"), CASES.values(), ids=CASES)
def test_an_example_makes_these_changes_and_no_other(mutate, rules, subject, labels, expected):
    result = result_of(mutate(rules, subject, *(["--namespace-labels", labels] if labels else [])))
    assert result["metadata"].pop("annotations", {}).keys() <= {STATUS}
    assert {change["path"]: change["value"] for change in diff(subject, result)} == value(expected)


def test_the_exception_exempts_its_namespace_only(mutate):
    exception = example_with("kind: PolicyException")
    options = ["--rules", ROOT / "examples/kyverno/policies.yaml"]
    options += ["--namespace-labels", "example.com/mirror=true"]

    def image_in(namespace):
        subject = pod("{containers: [{name: web, image: nginx}]}", namespace=namespace)
        return result_of(mutate(exception, subject, *options))["spec"]["containers"][0]["image"]

    assert image_in("shop") == "nginx"
    assert "/nginx" in image_in("blog")


def test_the_answers_of_a_registry_pin_an_image(mutate, tmp_path):
    (tmp_path / "images.yaml").write_text(example_with("digest: sha256:aaaa"))
    rules = example_with("docker.io: mirror.example.com/hub")
    done = mutate(rules, pod("{containers: [{name: web, image: 'nginx:1.27'}]}"), "--images", "images.yaml")
    [container] = result_of(done)["spec"]["containers"]
    assert container["image"] == f"mirror.example.com/hub/library/nginx:1.27@sha256:{'a' * 64}"


def test_broken_yaml_is_refused_in_the_words_shown(mutate):
    twice_named = CONFIG.replace("  - inject:\n", "  - {name: a, name: b}\n  - inject:\n")
    with_a_tab = "apiVersion: v1\nkind: Pod\nmetadata:\n\tname: web\n"
    errors = mutate(twice_named, pod()).stderr + mutate(CONFIG, with_a_tab).stderr
    assert errors == example_with("duplicate key 'name'")


def test_cel_fails_in_the_words_shown(mutate):
    no_key = cel_policies.mutating_policy(cel_policies.apply("object.metadata.labels"))
    no_overload = cel_policies.mutating_policy(
        cel_policies.label("port", "variables.port"), variables=cel_policies.named(port="\n'port' + 80")
    )
    shown = example_with("no such overload").splitlines()
    for policy, message in zip((no_key, no_overload), shown, strict=True):
        assert f": {message}\n" in mutate(json.dumps(policy), pod()).stderr
