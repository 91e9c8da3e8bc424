"""Where each kind of workload keeps its pod."""

from kubegraft.values import Json, Object, dig, dig_maps

MIRROR = "kubernetes.io/config.mirror"
CONTAINER_FIELDS = ("initContainers", "containers", "ephemeralContainers")

_TEMPLATE = ("spec", "template")

TEMPLATE_PATHS: dict[str, tuple[str, ...]] = {
    "Pod": (),
    "PodTemplate": ("template",),
    "ReplicationController": _TEMPLATE,
    "ReplicaSet": _TEMPLATE,
    "Deployment": _TEMPLATE,
    "StatefulSet": _TEMPLATE,
    "DaemonSet": _TEMPLATE,
    "Job": _TEMPLATE,
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
}


def template_path(workload: Object) -> tuple[str, ...] | None:
    """The keys that lead to the pod's `metadata` and `spec`, or None if there is no pod.

    A custom resource, such as an Argo Rollout, counts if it keeps containers where a built-in kind does.
    """
    kind = workload.get("kind")
    if type(kind) is str and kind in TEMPLATE_PATHS:
        path = TEMPLATE_PATHS[kind]
        return path if type(dig(workload, *path, "spec")) is dict else None
    candidates = (_TEMPLATE, TEMPLATE_PATHS["CronJob"])
    return next(
        (path for path in candidates if type(dig(workload, *path, "spec", "containers")) is list), None
    )


def controller_of(subject: Json) -> Object | None:
    for owner in dig_maps(subject, "metadata", "ownerReferences"):
        if owner.get("controller"):
            return owner
    return None


def has_foreign_pod(workload: Object) -> bool:
    """Whether its pod is a copy of something else, which no rule may make it differ from.

    A Deployment whose ReplicaSet came to differ from its template would make new ones without end. A mirror
    Pod is the kubelet's copy of a static Pod, and the node never reads it. So a user gains nothing by marking
    a Pod as a mirror Pod.
    """
    kind = workload.get("kind")
    if kind == "ReplicaSet":
        return controller_of(workload) is not None
    return kind == "Pod" and dig(workload, "metadata", "annotations", MIRROR) is not None


def requirement_holds(requirement: Object, labels: Object) -> bool:
    """For one of the `matchExpressions` of a workload's selector."""
    key, values = str(requirement.get("key")), requirement.get("values")
    is_found = labels.get(key) in values if type(values) is list and values else key in labels
    return is_found == (requirement.get("operator") in ("In", "Exists"))
