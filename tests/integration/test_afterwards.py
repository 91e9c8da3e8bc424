"""Follow-ups from the write to the cluster: notify, reconcile, the queue and apply."""

import json
import secrets
import shutil
from pathlib import Path

import pytest

from kubegraft.reconcile.search import PAGE_SIZE
from tests.support.custom_resources import definition_of
from tests.support.follow_ups import ensure, patch, rule, saved
from tests.support.installation import CANARY, Installation
from tests.support.polling import eventually
from tests.support.tagged import data_of, review_of, tagged

EXAMPLE = Path(__file__).parents[2] / "examples" / "namespace-bootstrap"
CREDENTIAL = json.dumps({"auths": {"registry.example.com": {"password": CANARY}}}).encode()
NETWORKING = "/apis/networking.k8s.io/v1"
# It writes to its own trigger, a value that each such write makes stale.
STAMP = rule(
    {
        "operation": "MergePatch",
        "kind": "ConfigMap",
        "name": "{{ request.name }}",
        "mergePatch": {"data": {"seen": "{{ request.object.metadata.resourceVersion }}"}},
    },
    name="stamp",
    match={"names": ["stamped"], "namespaceSelector": {"matchLabels": {"stamps": "yes"}}},
)
STRAY = rule(ensure(namespace="{{ request.object.data.to }}"), name="stray", match={"names": ["stray"]})

TENANT = rule(ensure("Tenant", "afterwards.example.com/v1"), name="tenant", match={"names": ["tenant"]})
ECHO = rule(ensure(), name="echo", match={"kinds": ["v1/Event"], "namespaces": ["echo-*"]})
TRIED = rule(ensure(), name="tried", match={"names": ["tried"]}, mode="audit")
BROKEN = rule(
    ensure(name="a-{{ request.object.data.absent }}"), name="broken", match={"names": ["tried"]}, mode="audit"
)
GOLD, SILVER = (
    rule(patch("prize", {"metadata": {"labels": {"tier": tier}}}), name=tier, match={"names": ["prize"]})
    for tier in ("gold", "silver")
)
# Its triggers are only found by the sweep, since they are written under the rule's own name.
COPY = rule(
    ensure(name="{{ request.name }}-copy", data={"v": "{{ request.object.data.v }}"}),
    name="copy",
    match={"selector": {"matchLabels": {"copied": "yes"}}},
)
DENIED = rule(ensure(), name="denied", match={"names": ["denied"]})


@pytest.fixture(scope="module")
def site(control_plane, pubsub, secret_manager, tmp_path_factory):
    folder, rules = tmp_path_factory.mktemp("afterwards"), tmp_path_factory.mktemp("rules")
    shutil.copy(EXAMPLE / "rules.yaml", rules)
    saved(rules, STAMP, STRAY, TENANT, ECHO, TRIED, BROKEN, GOLD, SILVER, COPY, DENIED)
    control_plane.apply((EXAMPLE / "rbac.yaml").read_text())
    editor = [{"cluster_role": "edit"}]
    rbac = {
        "rule_roles": {"team-namespace": [], "tenant": [], "denied": []}
        | dict.fromkeys(("stamp", "stray", "echo", "tried", "broken", "gold", "silver", "copy"), editor),
        "watched": [{"group": "", "resource": plural} for plural in ("namespaces", "configmaps", "events")],
        "replace_secrets": True,
    }
    with Installation(control_plane, pubsub, secret_manager, folder, rules, **rbac) as site:
        site.store_secret(CREDENTIAL, "registry-pull")
        yield site
        site.assert_nothing_leaked()


def new_team(site, labels=None):
    name = f"team-{secrets.token_hex(4)}"
    metadata = {"name": name, "labels": {"team": "checkout"} if labels is None else labels}
    return site.plane.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})


def assert_bootstrapped(site, name):
    pull_secret = eventually(lambda: site.read("secrets", name, "registry"))
    assert (pull_secret["type"], data_of(pull_secret)) == (
        "kubernetes.io/dockerconfigjson",
        {".dockerconfigjson": CREDENTIAL},
    )
    assert site.read("networkpolicies", name, "same-namespace-only", NETWORKING)
    assert site.read("resourcequotas", name, "team")["metadata"]["labels"] == {"team": "checkout"}


def batch_ids(site, trigger):
    uid = trigger["metadata"]["uid"]
    return [batch["id"] for batch in site.published("operations") if batch.get("key") == uid]


def runs_of(site, batch_id):
    return [entry for entry in site.functions["apply"].log_entries() if entry.get("batch") == batch_id]


def test_a_team_namespace_is_bootstrapped_as_the_rules_user(site):
    other, name = (new_team(site, labels)["metadata"]["name"] for labels in ({}, None))
    assert_bootstrapped(site, name)
    assert len(site.plane.writes(namespace=name, impersonated="kubegraft:rule:team-namespace")) == 3
    assert "rule team-namespace: queued as batch hint-" in site.warning(name, "FollowUpQueued")
    assert site.read("resourcequotas", other, "team") is None


def test_repeated_and_forged_hints_collapse_while_each_sweep_repairs_drift(site):
    team = new_team(site)
    name = team["metadata"]["name"]
    assert_bootstrapped(site, name)
    quota = f"/api/v1/namespaces/{name}/resourcequotas/team"
    site.plane.request("DELETE", quota).raise_for_status()

    forged = team | {"metadata": team["metadata"] | {"labels": {"team": "forged"}}}
    assert site.functions["notify"].request("POST", json=review_of(forged)).json()["response"]["allowed"]
    [batch_id] = eventually(lambda: len(batch_ids(site, team)) >= 2 and set(batch_ids(site, team)))
    eventually(lambda: len(runs_of(site, batch_id)) >= 2)
    assert site.read("resourcequotas", name, "team") is None

    for scheduled in ("2030-01-01T00:00:00Z", "2030-01-01T00:10:00Z"):
        site.sweep(scheduled)
        eventually(lambda: site.read("resourcequotas", name, "team"))
        assert_bootstrapped(site, name)
        site.plane.request("DELETE", quota).raise_for_status()
    site.sweep("2030-01-01T00:10:00Z")
    assert len(eventually(lambda: len(batch_ids(site, team)) >= 5 and set(batch_ids(site, team)))) == 3


def test_the_sweep_bootstraps_a_namespace_made_while_notify_was_down(site):
    site.functions["notify"].kill()
    try:
        team = new_team(site)
    finally:
        site.functions["notify"].start()
    assert batch_ids(site, team) == []
    site.sweep()
    assert_bootstrapped(site, team["metadata"]["name"])


def test_a_rule_that_writes_to_its_trigger_does_not_start_itself(site, new_namespace):
    namespace = new_namespace(labels={"stamps": "yes"})
    trigger = site.plane.create(tagged({}, "ConfigMap", "stamped", namespace))
    expected = {"seen": trigger["metadata"]["resourceVersion"].encode()}
    eventually(lambda: data_of(site.read("configmaps", namespace, "stamped")) == expected)
    assert not any("supersedes" in hint for hint in eventually(lambda: site.hints_for(namespace)))


def test_reconcile_checks_the_namespace_selector_for_itself(site, namespace):
    trigger = site.plane.create(tagged({}, "ConfigMap", "stamped", namespace))
    place = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": "stamped"}
    assert site.deliver_hint({"version": 1, "place": place}) == 200
    assert (site.events(namespace, "FollowUpQueued"), batch_ids(site, trigger)) == ([], [])


def test_a_follow_up_that_strays_is_reported_on_its_trigger_and_not_queued(site, namespace):
    trigger = site.plane.create(tagged({"to": "default"}, "ConfigMap", "stray", namespace))
    assert "default/made is outside the trigger's namespace" in site.warning(namespace, "FollowUpFailed")
    assert "FollowUpFailed" in site.plane.kubectl("describe", "configmap/stray", "-n", namespace)
    assert batch_ids(site, trigger) == []


def test_a_custom_kind_that_has_no_namespace_is_out_of_a_follow_ups_reach(site, namespace):
    names = {"kind": "Tenant", "plural": "tenants"}
    site.plane.create(definition_of("afterwards.example.com/v1", names, "Cluster"))
    eventually(lambda: site.plane.request("GET", "/apis/afterwards.example.com/v1").ok)
    site.plane.create(tagged({}, "ConfigMap", "tenant", namespace))
    assert "is in no namespace" in site.warning(namespace, "FollowUpFailed")


def test_a_rule_that_follows_events_is_not_started_by_reports_on_them(site, new_namespace):
    namespace = new_namespace("echo")
    involved = {"kind": "Pod", "namespace": namespace, "name": "web"}
    metadata = {"name": "first", "namespace": namespace}
    site.plane.create({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": involved})
    eventually(lambda: site.read("configmaps", namespace, "made"))
    place = {"apiVersion": "v1", "kind": "Event", "namespace": namespace, "name": "first"}
    assert site.deliver_hint({"version": 1, "place": place}) == 200
    assert site.events(namespace, "FollowUpQueued") == []


def test_a_follow_up_in_audit_mode_is_logged_and_neither_queued_nor_reported(site, namespace):
    trigger = site.plane.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "tried"}}, namespace=namespace
    )

    def logged():
        lines = [it for it in site.functions["reconcile"].log_entries() if namespace in it.get("object", "")]
        return lines if len(lines) >= 3 else None

    tried, broken, done = eventually(logged)[:3]
    assert (tried["outcomes"], tried["operations"]) == (
        {"tried": "would-queue"},
        [f"Ensure ConfigMap {namespace}/made"],
    )
    assert (broken["outcomes"], done["severity"], done["done"]) == ({"broken": "would-fail"}, "INFO", [])
    assert batch_ids(site, trigger) == []


def test_rules_that_fight_are_stopped_and_named_in_an_event_and_in_the_line_for_the_alert(site, namespace):
    site.plane.create(tagged({}, "ConfigMap", "prize", namespace))
    assert f"rules gold, silver at ConfigMap {namespace}/prize" in site.warning(namespace, "FollowUpChainCut")
    assert "FollowUpChainCut" in site.plane.kubectl("describe", "configmap/prize", "-n", namespace)
    assert {line.get("cutRules") for line in site.functions["apply"].log_entries()} == {None, "gold, silver"}
    site.plane.kubectl("delete", "configmap/prize", "-n", namespace)


def checked_in(site, run):
    lines = [line for line in site.functions["apply"].log_entries() if line.get("run") == run]
    return sum(line["checked"] for line in lines)


def test_a_large_sweep_goes_out_in_pages_and_records_only_what_has_drifted(site, namespace):
    as_rule = site.plane.as_user("kubegraft:rule:copy")
    path, count = f"/api/v1/namespaces/{namespace}/configmaps", PAGE_SIZE + 1
    for number in range(count):
        trigger = {"metadata": {"name": f"n{number}", "labels": {"copied": "yes"}}, "data": {"v": "1"}}
        copy = {"metadata": {"name": f"n{number}-copy"}, "data": {"v": "drifted" if number == 7 else "1"}}
        for subject in (trigger, copy):
            as_rule.request("POST", path, json=subject).raise_for_status()

    counts = site.sweep("large")
    assert (counts["queued"], counts["visited"]) == (counts["found"], 0)
    eventually(lambda: site.read("configmaps", namespace, "n7-copy")["data"] == {"v": "1"})
    eventually(lambda: checked_in(site, "large") >= count)
    [recorded] = (site.folder / "records" / "rule:copy" / "batches").iterdir()
    assert eventually(lambda: runs_of(site, recorded.name))[0]["counts"] == {"changed": 1}
    assert len([message for message in site.published("operations") if message.get("run") == "large"]) == 2
    site.plane.request("DELETE", path).raise_for_status()


def test_the_check_for_drift_has_only_the_rights_of_the_rule(site, namespace):
    """`reconcile` could see that all is well, but the rule's user may not look."""
    site.plane.create(tagged({}, "ConfigMap", "made", namespace))
    trigger = site.plane.create(tagged({}, "ConfigMap", "denied", namespace))
    site.sweep()
    [batch_id] = eventually(lambda: [id for id in batch_ids(site, trigger) if id.startswith("sweep-")])
    assert eventually(lambda: runs_of(site, batch_id))[0]["state"] == "failed"
    site.plane.kubectl("delete", "configmap/denied", "-n", namespace)
