"""The requests that may have stored an object. A follow-up sees only the object, so it tries each."""

from collections.abc import Iterable, Iterator, Sequence

from kubegraft.rules.offline import request_for
from kubegraft.values import Object, dig


def possible_writes(
    stored: Object, subresources: Iterable[str], operations: Sequence[str]
) -> Iterator[Object]:
    """A request for each subresource and operation that a rule is for, with UPDATE before CREATE."""
    for subresource in dict.fromkeys(subresources):
        subject = _binding_of(stored) if subresource == "binding" else stored
        if not subject:
            continue
        for operation in reversed(operations):
            request = request_for(stored, namespace="", operation=operation)
            yield request | {"object": subject, "subResource": subresource}


def _binding_of(pod: Object) -> Object:
    """What the scheduler sent for this Pod; empty while it has no node."""
    node = dig(pod, "spec", "nodeName")
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": pod["metadata"]}
    return binding | {"target": {"kind": "Node", "name": node}} if node else {}
