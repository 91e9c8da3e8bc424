"""Short ways to write operations, senders and messages."""

import base64
import json

from kubegraft.batches.message import Batch
from kubegraft.clients.pubsub import Message
from kubegraft.operations import loads
from tests.support.custom_resources import definition_of

APPEND = '.data.log += "{}"'
INCREMENT = ".data.n |= (tonumber + 1 | tostring)"


def config_map(namespace, name="c", **data):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def deployment(namespace, name="d", **container):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "app", "image": "app:1", **container}]},
    }
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def definition(group):
    """A CRD of Counters, with both subresources."""
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    names = {"kind": "Counter", "plural": "counters", "shortNames": ["cnt"]}
    return definition_of(f"{group}/v1", names, subresources={"status": {}, "scale": scale})


def whole(operation, subject, **fields):
    return {"operation": operation, "object": subject, **fields}


def on(operation, namespace, name="c", kind="ConfigMap", **fields):
    return {"operation": operation, "kind": kind, "namespace": namespace, "name": name, **fields}


def jq(source, namespace, name="c", kind="ConfigMap", **fields):
    return on("JQPatch", namespace, name, kind, jqFilter=source, **fields)


def parsed(*operations):
    return loads(json.dumps(operations))


def results(outcomes):
    return [outcome.error or outcome.result for outcome in outcomes]


def message(*operations, sender="ci@example.com", **options):
    return as_message(Batch.of(parsed(*operations), sender=sender, **options))


def as_message(batch):
    return Message(batch.encode(), id=batch.id, ordering_key=batch.key)


def id_token(email, **claims):
    """An ID token as Cloud Run hands it on."""
    payload = json.dumps({"email": email, "email_verified": True, **claims}).encode()
    return f"e30.{base64.urlsafe_b64encode(payload).decode().rstrip('=')}.SIGNATURE_REMOVED_BY_GOOGLE"
