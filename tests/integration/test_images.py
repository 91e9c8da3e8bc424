"""Images are pinned through the real API server, against a real registry."""

import base64
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from kubegraft import limits
from kubegraft.documents.read import parse_documents
from kubegraft.frontends.load import load_rules
from kubegraft.local.google_identity import ACCESS_TOKEN
from kubegraft.local.process import StartError
from tests.support.manual import example_with
from tests.support.objects import review, rule, saved
from tests.support.registry import front_of, registry_access
from tests.support.webhooks import mutate_configuration

GOOGLE_HOST = "europe-docker.pkg.dev"


def pod_of(image, name="web"):
    spec = {"containers": [{"name": "app", "image": image}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def forge(function, image):
    return function.request("POST", json=review(pod_of(image))).json()["response"]


@pytest.fixture
def start(start_function, tmp_path):
    def function(*documents, **env):
        rules = saved(tmp_path / "rules.json", *documents)
        return start_function("mutate", {"KUBEGRAFT_RULES": rules, "KUBEGRAFT_AUTH": "none"} | env, tls=True)

    return function


@pytest.fixture
def install(start, register_webhooks, control_plane, front, namespace, tmp_path):
    """A rule that sends Docker Hub's images to the registry, and pins them."""

    def function(on_error="deny"):
        steps = f"[{{images: {{mirror: {{docker.io: '{front.address}'}}, pin: true}}}}]"
        pin = rule(steps, "pin", on_error, kinds=["Pod", "Job"], namespaces=[namespace])
        mutate = start(pin, registry_access(f"{front.address}/shop"))
        rules = load_rules([tmp_path / "rules.json"]).rules
        register_webhooks(mutate_configuration(rules, mutate.url, ca_bundle=control_plane.authority.bundle))
        return mutate

    return function


@pytest.fixture
def create(control_plane, namespace):
    return lambda subject: control_plane.request("POST", f"/api/v1/namespaces/{namespace}/pods", json=subject)


def image_in(reply):
    assert reply.ok, reply.text
    spec = reply.json()["spec"]
    return spec.get("template", {}).get("spec", spec)["containers"][0]["image"]


def test_pods_are_pinned_or_denied_by_the_rules_name(install, create, front, registry):
    mutate = install()
    index = registry.digest("shop/web:1")
    assert index != registry.digest("shop/web:1", "--platform=linux/amd64")
    assert image_in(create(pod_of("shop/web:1"))) == f"{front.address}/shop/web:1@{index}"
    assert any(call.path.startswith("/token") for call in front.calls)
    assert image_in(create(pod_of("other/web:1", "other"))) == f"{front.address}/other/web:1"
    assert not any("other" in call.path for call in front.calls)

    missing = create(pod_of("shop/web:2", "missing")).json()["message"]
    assert (
        f"rule pin failed: cannot look up {front.address}/shop/web:2: the registry does not have it"
        in missing
    )

    with front_of(registry) as elsewhere:
        front.fault = lambda call: (307, {"Location": f"http://{elsewhere.address}{call.path}"}, b"")
        redirected = create(pod_of("shop/web:docker", "redirected")).json()["message"]
    assert not elsewhere.calls
    assert "not in otherHosts" in redirected
    assert elsewhere.address not in redirected
    assert elsewhere.address in mutate.log

    front.fault = lambda call: (429, {}, b"")
    assert "rate limit" in create(pod_of("shop/api:1", "limited")).json()["message"]


def test_under_warn_an_outage_admits_the_pod_as_it_is(install, create, front):
    install("warn")
    front.fault = lambda call: (429, {}, b"")
    reply = create(pod_of("shop/web:1"))
    assert image_in(reply) == "shop/web:1"
    assert "429" in reply.headers["Warning"]


def test_a_running_pod_keeps_its_image_and_a_debugger_is_pinned(
    install, create, control_plane, namespace, front, registry
):
    assert create(pod_of("shop/web:1")).ok
    install()
    path = f"/api/v1/namespaces/{namespace}/pods/web"
    headers = {"Content-Type": "application/strategic-merge-patch+json"}
    labels = {"metadata": {"labels": {"a": "b"}}}
    assert image_in(control_plane.request("PATCH", path, json=labels, headers=headers)) == "shop/web:1"
    assert not front.calls

    debugger = {"spec": {"ephemeralContainers": [{"name": "debugger", "image": "shop/api:1"}]}}
    reply = control_plane.request("PATCH", f"{path}/ephemeralcontainers", json=debugger, headers=headers)
    assert image_in(reply) == "shop/web:1"
    [added] = reply.json()["spec"]["ephemeralContainers"]
    assert added["image"] == f"{front.address}/shop/api:1@{registry.digest('shop/api:1')}"


def test_a_manifest_applied_again_keeps_its_digest_after_the_tag_has_moved(
    install, control_plane, namespace, front, registry
):
    """A Job's template cannot change, so the manifest is accepted only if the stored image is put back."""
    mutate, first = install(), registry.push("shop/nightly:1", "first")
    template = {"spec": pod_of("shop/nightly:1")["spec"] | {"restartPolicy": "Never"}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"suspend": True, "template": template}}

    def apply(name):
        path = f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}?fieldManager=ci"
        body = json.dumps(job | {"metadata": {"name": name}})
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return image_in(control_plane.request("PATCH", path, data=body, headers=headers))

    assert apply("old").endswith(first)
    second = registry.push("shop/nightly:1", "second")
    mutate.restart()
    assert apply("new").endswith(second)
    assert apply("old").endswith(first)


def test_impact_finds_a_pod_that_is_not_pinned(
    cli, create, control_plane, namespace, front, registry, tmp_path
):
    assert create(pod_of(f"{front.address}/shop/web:1")).ok
    rules = saved(tmp_path / "rules.json", rule("[{images: {pin: true}}]"), registry_access(front.address))
    done = cli(
        "impact", "--rules", rules, "--kubeconfig", control_plane.kubeconfig, "-n", namespace, "-o", "json"
    )
    assert registry.digest("shop/web:1") in done.stdout


def test_a_registry_that_hangs_holds_up_no_other_review(start, front, registry):
    released = threading.Event()
    front.fault = lambda call: released.wait() and None
    mutate = start(rule("[{images: {pin: true}}]"), registry_access(front.address, registry.address))
    started = time.monotonic()
    with ThreadPoolExecutor(16) as pool:
        hanging = [pool.submit(forge, mutate, f"{front.address}/shop/web:{tag}") for tag in range(16)]
        time.sleep(0.5)
        assert "patch" in forge(mutate, f"{registry.address}/shop/web:1")
        assert not any(lookup.done() for lookup in hanging)
        assert len(front.calls) <= limits.REGISTRY_CALLS_AT_ONCE
    released.set()
    assert all("in time" in lookup.result()["status"]["message"] for lookup in hanging)
    assert time.monotonic() - started < limits.REGISTRY_SECONDS + 2


def test_artifact_registry_gets_the_google_token_and_no_other_host_does(start, registry, identity):
    """The front is the function's HTTPS proxy, and answers for every host itself."""
    digest, authority = registry.push("acme/apps/web:1"), trustme.CA()
    credentials = "Basic " + base64.b64encode(f"oauth2accesstoken:{ACCESS_TOKEN}".encode()).decode()
    settings = {"caCertificate": authority.cert_pem.bytes().decode(), "otherHosts": ["tokens.example"]}
    rules = [
        rule("[{images: {pin: true}}]"),
        registry_access(f"{GOOGLE_HOST}/acme/apps", "registry.example", "uncertified.example", **settings),
    ]
    public = {"apiVersion": "kubegraft.io/v1", "kind": "PublicData", "metadata": {"name": "images"}}
    with front_of(registry, authority.issue_cert(GOOGLE_HOST, "tokens.example", "registry.example")) as front:
        env = identity.env | dict.fromkeys(("https_proxy", "HTTPS_PROXY"), f"http://{front.address}")
        with pytest.raises(StartError, match=f"reads {GOOGLE_HOST}/acme/apps with credentials"):
            start(*rules, **env)
        mutate = start(*rules, public | {"spec": {"images": [f"{GOOGLE_HOST}/acme"]}}, **env)

        front.realm, front.credentials = f"https://{GOOGLE_HOST}/token", credentials
        assert digest in base64.b64decode(forge(mutate, f"{GOOGLE_HOST}/acme/apps/web:1")["patch"]).decode()

        front.calls.clear()
        for image, realm in [
            (f"{GOOGLE_HOST}/acme/apps/web:2", "tokens"),
            ("registry.example/a:1", "registry"),
        ]:
            front.realm = f"https://{realm}.example/token"
            assert "does not let kubegraft read it" in forge(mutate, image)["status"]["message"]
        assert [call.authorization for call in front.calls] == [""] * 4
        assert "out of reach" in forge(mutate, "uncertified.example/a:1")["status"]["message"]
    assert "CERTIFICATE_VERIFY_FAILED" in mutate.log
    assert ACCESS_TOKEN not in mutate.log


def test_the_manuals_private_repository_is_pinned_only_with_its_public_data(
    start, registry, identity, tmp_path
):
    example = example_with("images: [europe-docker.pkg.dev/acme/apps]")
    access, public = (document.value for document in parse_documents(example, "example"))
    pin, digest, authority = rule("[{images: {pin: true}}]"), registry.push("acme/apps/api:1"), trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with front_of(registry, authority.issue_cert(GOOGLE_HOST)) as front:
        front.needs_token = False
        env = identity.env | dict.fromkeys(("https_proxy", "HTTPS_PROXY"), f"http://{front.address}")
        with pytest.raises(StartError, match=f"reads {GOOGLE_HOST}/acme/apps with credentials"):
            start(pin, access, **env)
        mutate = start(pin, access, public, SSL_CERT_FILE=tmp_path / "ca.pem", **env)
        assert digest in base64.b64decode(forge(mutate, f"{GOOGLE_HOST}/acme/apps/api:1")["patch"]).decode()
