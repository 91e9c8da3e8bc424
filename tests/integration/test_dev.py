"""`kubegraft dev`, run once as a user would run it. The tests take that one run through its life in order."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from kubegraft.secrets.marks import TARGET
from tests.support.manual import ROOT, example_with
from tests.support.polling import eventually
from tests.support.processes import alive
from tests.support.sessions import commands_in, pattern_of
from tests.support.tagged import tagged

RULE = """
apiVersion: kubegraft.io/v1
kind: Rule
metadata: {name: colour}
spec:
  match: {kinds: [%s]}
  steps: [{mergePatch: {metadata: {labels: {colour: %s}}}}]
"""
ACCESS = """
apiVersion: kubegraft.io/v1
kind: SecretAccess
metadata: {name: default}
spec:
  namespaces: [default]
  secrets: ["gcp:projects/acme/secrets/*", "vault:team/*", "vault:secret/shop/*", "aws:db", "ssm:/db"]
"""
BIN = Path(sys.executable).parent
[(COMMAND, SHOWN)] = commands_in(example_with("$ kubegraft dev --rules examples/"))


class Dev:
    def __init__(self, folder):
        self.rules, self.kube, self.temporary = (folder / name for name in ("rules", "home/.kube", "tmp"))
        for made in (self.rules, self.kube, self.temporary):
            made.mkdir(parents=True)
        (self.kube / "config").write_text("the user's own")
        (self.rules / "colour.yaml").write_text(RULE % ("ConfigMap", "red"))
        (self.rules / "access.yaml").write_text(ACCESS)
        self.out, self.err = folder / "out", folder / "err"
        env = {"KUBECONFIG": str(self.kube / "config"), "TMPDIR": str(self.temporary)}
        with self.out.open("w") as out, self.err.open("w") as err:
            program, *arguments = shlex.split(COMMAND)
            command = [BIN / program, *arguments, "--rules", self.rules, "--secret", "acme/db=a,b=c"]
            command += [
                "--secret",
                'vault:team/db={"key": "v1"}',
                "--secret=aws:db=a1",
                "--secret=ssm:/db=s1",
            ]
            self.process = subprocess.Popen(command, cwd=ROOT, stdout=out, stderr=err, env=os.environ | env)

    def wait_for(self, text, times=1):
        def said():
            if self.process.poll() is not None:
                pytest.fail(self.err.read_text())
            return self.err.read_text().count(text) >= times

        eventually(said, seconds=240)

    def shell(self, line, stdin=""):
        """Run a line in another terminal, after pasting what `dev` printed."""
        env = {"HOME": str(self.kube.parent), "PATH": str(BIN)}
        script = self.out.read_text() + line
        done = subprocess.run(["/bin/sh", "-c", script], input=stdin, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def colour(self, kind="configmap"):
        return self.shell(f"kubectl create {kind} a --dry-run=server -o jsonpath={{.metadata.labels.colour}}")


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    running = Dev(tmp_path_factory.mktemp("dev"))
    with running.process:
        try:
            running.wait_for("Ready")
            yield running
        finally:
            running.process.kill()


def test_it_prints_what_the_manual_shows(dev):
    def without_what_varies(text):
        text = re.sub(r"/\S*/kubegraft-\w+/", "FOLDER/", text)
        return re.sub(r"\w+(?=\.kubeconfig)|(?<=127\.0\.0\.1:)\d+", "RANDOM", text)

    # On a terminal, the settings follow this line of standard error.
    [introduction] = re.findall(r"^In another terminal.*\n", dev.err.read_text(), re.MULTILINE)
    printed = without_what_varies(introduction + dev.out.read_text())
    assert pattern_of(without_what_varies(SHOWN)).fullmatch(printed), printed


def test_the_printed_settings_reach_real_admission(dev):
    assert dev.colour() == "red"
    dev.wait_for("mutate ")


def test_the_printed_settings_reach_the_queue(dev):
    batch = {
        "operation": "Create",
        "object": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "q"}},
    }
    assert "batch first succeeded" in dev.shell("kubegraft enqueue --wait --id first -", json.dumps(batch))
    assert "first" in dev.shell("kubegraft batches list")
    assert "first" in dev.shell("kubegraft batches list --sender developer")


def test_a_secret_from_the_command_line_fills_a_tag(dev):
    dev.shell("kubectl create secret generic db --from-literal='key=<replace(gcp):acme/db>'")
    eventually(
        lambda: dev.shell("kubectl get secret db -o go-template='{{.data.key|base64decode}}'") == "a,b=c"
    )


def test_a_version_that_is_added_to_any_store_reaches_the_generated_secret(dev):
    tags = "<replace(gcp):acme/db> <replace(vault):team/db#key> <replace(aws):db> <replace(ssm):/db>"
    template = tagged({"key": tags}, namespace="default", annotations={TARGET: "out"})
    dev.shell("kubectl apply -f -", json.dumps(template))
    show = "kubectl get secret out -o go-template='{{.data.key|base64decode}}'"
    eventually(lambda: dev.shell(f"{show} --ignore-not-found") == "a,b=c v1 a1 s1")

    dev.shell("kubegraft dev add-version vault:team/db", '{"key": "v2"}')
    for secret in ("acme/db=g2", "aws:db=a2", "ssm:/db=s2"):
        dev.shell(f"kubegraft dev add-version {secret}")
    assert dev.shell(show) == "g2 v2 a2 s2"


def test_the_versions_that_the_manual_adds_have_arrived_when_its_commands_return(dev, tmp_path):
    tags = "<replace(gcp):acme/shop-db-password> <replace(vault):secret/shop/db#user>"
    template = tagged({"key": tags}, name="shop-template", namespace="default", annotations={TARGET: "shop"})
    dev.shell("kubectl apply -f -", json.dumps(template))
    (tmp_path / "db.json").write_text('{"user": "ada"}')
    dev.shell(f"set -e; cd {tmp_path}\n" + example_with("kubegraft dev add-version vault:"))
    shown = dev.shell("kubectl get secret shop -o go-template='{{.data.key|base64decode}}'")
    assert shown == "second-made-up-password ada"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kubegraft dev add-version vault:team/db=text", "must be a JSON map"),
        ("kubegraft dev add-version vault:other/db={}", "under none of the mounts"),
        ("kubegraft dev add-version aws:db:AWSPREVIOUS=a", "without a version"),
        ("kubegraft dev add-version aws:db=", "aws:db could not be stored"),
        ("KUBEGRAFT_TOKEN=old kubegraft dev add-version acme/db=a", "KUBEGRAFT_TOKEN is not the one"),
        ("KUBEGRAFT_DEV_URL= kubegraft dev add-version acme/db=a", "KUBEGRAFT_DEV_URL is not set"),
    ],
)
def test_a_version_that_cannot_be_added_is_refused_with_the_cause(dev, line, cause):
    assert cause in dev.shell(f"{line} 2>&1; test $? = 2")


def test_everything_listens_on_loopback_only(dev):
    family = psutil.Process(dev.process.pid).children(recursive=True)
    addresses = [c.laddr.ip for member in family for c in member.net_connections() if c.status == "LISTEN"]
    assert len(addresses) >= 11
    assert set(addresses) <= {"127.0.0.1", "::ffff:127.0.0.1"}


def test_a_bad_edit_is_reported_and_leaves_the_old_rules_in_force(dev):
    (dev.rules / "colour.yaml").write_text(RULE.replace("steps", "stesp") % ("ConfigMap", "green"))
    dev.wait_for("The last good rules stay in force")
    assert "colour.yaml:7" in dev.err.read_text()
    assert dev.colour() == "red"


def test_an_edit_takes_effect_and_no_write_fails_meanwhile(dev):
    seen, reloaded = [], threading.Event()

    def keep_writing():
        while not reloaded.wait(0.2):
            seen.append(dev.shell("kubectl create configmap a --dry-run=server 2>&1; true"))

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        (dev.rules / ".saving").write_text(RULE % ("ConfigMap, ServiceAccount", "blue"))
        (dev.rules / ".saving").replace(dev.rules / "colour.yaml")
        dev.wait_for("Reloaded")
    finally:
        reloaded.set()
        writer.join()
    assert set(seen) == {"configmap/a created (server dry run)\n"}
    assert (dev.colour(), dev.colour("serviceaccount")) == ("blue", "blue")


def test_it_leaves_no_process_and_no_file_and_the_users_kubeconfig_alone(dev):
    family = psutil.Process(dev.process.pid).children(recursive=True)
    dev.process.send_signal(signal.SIGTERM)
    assert dev.process.wait(60) == 0
    assert len(family) > 11
    eventually(lambda: not alive(family), seconds=10)
    assert list(dev.temporary.iterdir()) == []
    assert [(file.name, file.read_text()) for file in dev.kube.iterdir()] == [("config", "the user's own")]
    assert "Traceback" not in dev.err.read_text()
