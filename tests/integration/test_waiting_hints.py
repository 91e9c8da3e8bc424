"""Hints whose writes have not landed, with an API server that shows a write late or never."""

import asyncio
import base64
import json

import pytest

from kubegraft.handlers.reconcile import service
from kubegraft.local.kubectl import write_kubeconfig
from kubegraft.reconcile import waiting
from kubegraft.transport.http import Call
from tests.support.api_proxy import scripted_server
from tests.support.follow_ups import saved, secret_access

SECRETS = {"name": "secrets", "kind": "Secret", "namespaced": True, "verbs": ["get"]}


class Server:
    def __init__(self):
        self.reads = []

    def answer(self, request):
        if request.path == "/api/v1":
            return 200, json.dumps({"resources": [SECRETS]}).encode()
        self.reads.append(name := request.path.rpartition("/")[2])
        if name == "late" and self.reads.count(name) > 1:
            marks = {"kubegraft.io/replacements": '{"version":1,"pending":["k"]}'}
            metadata = {"name": name, "namespace": "shop", "resourceVersion": "1", "annotations": marks}
            data = {"k": base64.b64encode(b"<replace(file):a>").decode()}
            return 200, json.dumps(
                {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
            ).encode()
        return 404, json.dumps({"kind": "Status", "details": {"name": name}}).encode()


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = Server()
    with scripted_server(server.answer) as url:
        write_kubeconfig(tmp_path / "kubeconfig", {"server": url}, {"token": "unused"})
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        monkeypatch.setenv("KUBEGRAFT_RULES", str(saved(tmp_path, secret_access(["file:a"]))))
        (tmp_path / "vault").mkdir()
        monkeypatch.setenv("KUBEGRAFT_SECRETS_DIR", str(tmp_path / "vault"))
        yield server


def hint_call(name):
    place = {"apiVersion": "v1", "kind": "Secret", "namespace": "shop", "name": name}
    return pushed(json.dumps({"version": 1, "place": place}).encode())


def pushed(data):
    return Call("POST", "/", {}, json.dumps({"message": {"data": base64.b64encode(data).decode()}}).encode())


def test_a_flood_of_hints_holds_no_request_open_and_is_read_less_often(server, monkeypatch):
    no_pauses = [0] * len(waiting._PAUSES_IN_A_CROWD)
    # So the crowd stays, and a request that waited for its own hint would never be answered.
    monkeypatch.setattr(waiting, "_PAUSES", (3600,))
    monkeypatch.setattr(waiting, "_PAUSES_IN_A_CROWD", (3600,))

    async def flood(handle):
        replies = await asyncio.gather(*(handle(hint_call(f"n{number}")) for number in range(40)))
        monkeypatch.setattr(waiting, "_PAUSES_IN_A_CROWD", no_pauses)
        await handle(hint_call("last"))
        while server.reads.count("last") < 4:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        return replies

    replies = asyncio.run(asyncio.wait_for(flood(service().handle), 20))
    assert {reply.status for reply in replies} == {200}
    assert server.reads.count("last") == 4


def test_a_hint_that_meets_an_outage_after_waiting_is_left_to_pubsub_to_retry(
    server, pubsub, monkeypatch, tmp_path
):
    topic = pubsub.topic("waiting-hints")
    subscription = pubsub.subscribe(topic)
    for name, value in (pubsub.env | {"KUBEGRAFT_HINTS_TOPIC": topic}).items():
        monkeypatch.setenv(name, value)
    handle = service().handle
    (tmp_path / "vault").rmdir()
    assert asyncio.run(handle(hint_call("late"))).status == 200
    [again] = pubsub.pull(subscription)
    assert asyncio.run(handle(pushed(again.data))).status == 503
