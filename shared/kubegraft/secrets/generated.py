"""Template mode: a template keeps its tags, and a Secret is generated from it."""

import re

from kubegraft.kube.names import DNS_SUBDOMAIN
from kubegraft.secrets import docker_config, generated_metadata
from kubegraft.secrets.access import Access
from kubegraft.secrets.errors import Refusal
from kubegraft.secrets.marks import (
    FORMER_TARGETS,
    ROLE,
    TARGET,
    TARGET_ANNOTATIONS,
    TARGET_LABELS,
    TARGET_TYPE,
    TEMPLATE_UID,
    Role,
)
from kubegraft.secrets.substitute import Filled, Values, fill_keys
from kubegraft.secrets.tagged_object import Keys, TaggedObject, tags_in, to_base64
from kubegraft.values import Object, dig_maps

# A former Secret that drops off a longer list is still found and deleted by the sweep.
_MOST_FORMER_TARGETS = 16
# The control plane turns Secrets of these types into credentials for the cluster.
_REFUSED_TYPES = ("kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token")
_REQUIRED_KEYS = {
    "kubernetes.io/dockercfg": (".dockercfg",),
    "kubernetes.io/dockerconfigjson": (".dockerconfigjson",),
    "kubernetes.io/ssh-auth": ("ssh-privatekey",),
    "kubernetes.io/tls": ("tls.crt", "tls.key"),
}


def name_of(template: TaggedObject) -> str:
    return template.annotations[TARGET]


def type_of(template: TaggedObject) -> str:
    return template.annotations.get(TARGET_TYPE) or template.type


def inputs_of(template: TaggedObject) -> tuple[object, ...]:
    """All that the generated Secret's name and content depend on."""
    annotations = [template.annotations.get(name) for name in (TARGET, TARGET_LABELS, TARGET_ANNOTATIONS)]
    return annotations, type_of(template), template.options, template.data, _binary_data(template)


def former_targets(tagged: TaggedObject) -> list[str]:
    """The Secrets that it has named before, and that may still have to be deleted."""
    names = tagged.annotations.get(FORMER_TARGETS, "").split(",")
    return [name for name in names[-_MOST_FORMER_TARGETS:] if name]


def checked_keys(template: TaggedObject, access: Access) -> Keys:
    """All the template's keys, or a Refusal if it is not valid or not granted."""
    name, secret_type = name_of(template), type_of(template)
    if not re.fullmatch(DNS_SUBDOMAIN, name):
        raise Refusal(f"the annotation {TARGET} must be the name of a Secret, not {name[:80]!r}")
    if template.kind == "Secret" and name == template.name:
        raise Refusal(f"the annotation {TARGET} must name another Secret than the template")
    if secret_type in _REFUSED_TYPES:
        raise Refusal(f"a Secret of type {secret_type} cannot be generated")
    for key in _REQUIRED_KEYS.get(secret_type, ()):
        if key not in template.data and key not in _binary_data(template):
            raise Refusal(f"a Secret of type {secret_type} needs the key {key}")
    # This raises if the labels or annotations for the Secret are not valid.
    generated_metadata.stated_by(template)
    keys = template.split(template.data)
    access.check(template.namespace, template.kind, tags_in(keys))
    # A template without tags needs a grant too, or anyone who may write a ConfigMap could write a Secret.
    access.check_namespace(template.namespace, template.kind)
    return keys


def owns(template: TaggedObject, secret: TaggedObject) -> bool:
    """Ownership is by uid, which the API server chooses, so a template cannot claim a Secret by its name."""
    return secret.controller is not None and secret.controller.uid == template.uid


def generate(template: TaggedObject, keys: Keys, values: Values, live: TaggedObject | None) -> Filled:
    """The Secret as it should be. What others added to the metadata of the live one stays."""
    if live and not owns(template, live):
        raise Refusal(f"the Secret {live.name} exists and does not belong to this {template.kind}")
    filled, warnings = fill_keys(template, keys, values, as_text=False)
    data = _binary_data(template) | {
        key: to_base64(docker_config.joined(key, filled)) for key in template.data
    }
    metadata = live.object["metadata"] if live else _new_metadata(template)
    labels, annotations = generated_metadata.merged(template, live)
    labels |= {ROLE: Role.GENERATED.value, TEMPLATE_UID: template.uid}
    secret: Object = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {**metadata, "labels": labels, "annotations": annotations},
        "type": type_of(template),
        "data": data,
        "immutable": template.immutable,
    }
    return Filled(secret, warnings)


def is_current(live: TaggedObject, wanted: TaggedObject) -> bool:
    return (
        live.type == wanted.type
        and live.immutable == wanted.immutable
        and live.controller == wanted.controller
        and live.labels == wanted.labels
        and live.annotations == wanted.annotations
        and live.data == wanted.data
    )


def must_recreate(live: TaggedObject, wanted: TaggedObject) -> bool:
    """Kubernetes lets neither a Secret's type change, nor the content of an immutable one."""
    return live.type != wanted.type or (live.immutable and (live.data != wanted.data or not wanted.immutable))


def without_history(secret: TaggedObject) -> Object:
    """The Secret without the metadata that the API server gave it, so that it can be created again."""
    copied = ("name", "namespace", "labels", "annotations", "ownerReferences")
    metadata = {field: value for field, value in secret.object["metadata"].items() if field in copied}
    return {**secret.object, "metadata": metadata}


def reference_to(template: TaggedObject) -> Object:
    return {
        "apiVersion": "v1",
        "kind": template.kind,
        "name": template.name,
        "uid": template.uid,
        "controller": True,
    }


def with_controller(secret: Object, reference: Object) -> Object:
    """The Secret with this owner reference in the place of its controller's. Other owners stay."""
    owners = dig_maps(secret, "metadata", "ownerReferences")
    others = [
        each for each in owners if not each.get("controller") and each.get("uid") != reference.get("uid")
    ]
    return {**secret, "metadata": {**secret["metadata"], "ownerReferences": [*others, reference]}}


def _new_metadata(template: TaggedObject) -> Object:
    return {
        "name": name_of(template),
        "namespace": template.namespace,
        "ownerReferences": [reference_to(template)],
    }


def _binary_data(template: TaggedObject) -> Object:
    stated = template.object.get("binaryData")
    return stated if isinstance(stated, dict) else {}
