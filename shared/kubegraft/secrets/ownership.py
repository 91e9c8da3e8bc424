"""Which template a generated Secret belongs to, and the removal of its former ones. Calls block."""

from collections.abc import Iterator

from kubegraft.clients.kubernetes.cluster import Cluster
from kubegraft.secrets import generated
from kubegraft.secrets.errors import Refusal
from kubegraft.secrets.marks import ROLE, TARGET, TEMPLATE_UID, Role
from kubegraft.secrets.resources import RESOURCES, Conflict, delete, read, tagged_object_of
from kubegraft.secrets.tagged_object import TaggedObject


def claimed(cluster: Cluster, template: TaggedObject, secret: TaggedObject) -> TaggedObject:
    """The Secret with the template as its controller, if it is an orphan. Any other is returned as it is.

    A restore gives a template a new uid, and drops its Secret's owner reference or leaves it dangling.
    The Secret's labels can be trusted here, since whoever can set them could write the Secret anyway.
    `kubectl replace --force` creates a new Secret without those labels, which is therefore not taken back.
    """
    if generated.owns(template, secret) or not _is_orphan(cluster, secret):
        return secret
    former_uid = secret.labels[TEMPLATE_UID]
    if former_uid != template.uid:
        for other in _other_templates(cluster, template):
            if other.uid == former_uid:
                raise Refusal(f"the Secret {secret.name} belongs to the {other.kind} {other.name}")
            if generated.name_of(other) == secret.name:
                raise Refusal(
                    f"the Secret {secret.name} has lost its template, and the {other.kind} {other.name} "
                    "names it too; give one of the two another target"
                )
    # `kubectl delete --cascade=orphan` may have orphaned it on purpose since the template was read.
    _require_unchanged(cluster, template)
    return tagged_object_of(generated.with_controller(secret.object, generated.reference_to(template)))


def delete_former_targets(cluster: Cluster, tagged: TaggedObject) -> None:
    """Delete the Secrets that `replace` listed in FORMER_TARGETS, on a template or a former template."""
    for name in generated.former_targets(tagged):
        secret = read(cluster, "Secret", tagged.namespace, name)
        if secret and _was_generated_by(tagged, secret) and name != tagged.annotations.get(TARGET):
            # What looks left over may be the new Secret of a template that has changed since it was read.
            _require_unchanged(cluster, tagged)
            delete(cluster, secret)


def delete_if_superseded(cluster: Cluster, secret: TaggedObject) -> None:
    """Delete a generated Secret that its template no longer names, once any new one exists.

    This catches those that FORMER_TARGETS lacks, because `replace` did not see the template change.
    """
    owner = _living_controller(cluster, secret)
    if owner is None or not _was_generated_by(owner, secret):
        return
    if owner.terminating or owner.annotations.get(TARGET) == secret.name:
        return
    if owner.is_template:
        successor = read(cluster, "Secret", owner.namespace, generated.name_of(owner))
        if not (successor and generated.owns(owner, successor)):
            return
    delete(cluster, secret)


def _was_generated_by(owner: TaggedObject, secret: TaggedObject) -> bool:
    return generated.owns(owner, secret) and secret.labels.get(TEMPLATE_UID) == owner.uid


def _is_orphan(cluster: Cluster, secret: TaggedObject) -> bool:
    if not secret.has_generated_labels or secret.terminating:
        return False
    return secret.controller is None or (
        _has_template_kind_as_controller(secret) and _living_controller(cluster, secret) is None
    )


def _has_template_kind_as_controller(secret: TaggedObject) -> bool:
    owner = secret.controller
    return owner is not None and owner.api_version == "v1" and owner.kind in RESOURCES


def _living_controller(cluster: Cluster, secret: TaggedObject) -> TaggedObject | None:
    if secret.controller is None or not _has_template_kind_as_controller(secret):
        return None
    owner = read(cluster, secret.controller.kind, secret.namespace, secret.controller.name)
    return owner if owner and generated.owns(owner, secret) else None


def _other_templates(cluster: Cluster, template: TaggedObject) -> Iterator[TaggedObject]:
    """An object cannot be read by its uid, so taking over an orphan is the one visit that needs a list."""
    selector = f"{ROLE}={Role.TEMPLATE}"
    for resource in RESOURCES.values():
        listed = cluster.objects(resource, template.namespace, labels=selector, metadata_only=True)
        yield from (
            each for each in map(tagged_object_of, listed) if each.is_template and each.uid != template.uid
        )


def _require_unchanged(cluster: Cluster, tagged: TaggedObject) -> None:
    latest = read(cluster, tagged.kind, tagged.namespace, tagged.name)
    if latest is None or latest.resource_version != tagged.resource_version:
        raise Conflict("the template changed meanwhile")
