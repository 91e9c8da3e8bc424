"""PublicData: the cluster data that is as public as the rules. Once any is declared, they see no other."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, NoReturn

from msgspec import Meta

from kubegraft.clients.kubernetes.errors import ApiError
from kubegraft.documents.document import Document
from kubegraft.documents.validate import NamedMetadata, Strict, parse
from kubegraft.errors import InputError, PermanentError
from kubegraft.globs import glob_matches
from kubegraft.kube.image_names import normalised_prefix
from kubegraft.kube.names import DNS_LABEL, DNS_SUBDOMAIN
from kubegraft.rules.lookups import NAMESPACES, namespace_named_by
from kubegraft.rules.model import ClusterReader
from kubegraft.secrets.marks import MARKS
from kubegraft.values import Json, Object, dig_map

if TYPE_CHECKING:
    from kubegraft.clients.kubernetes.discovery import Resource

_KEY_GLOB = re.compile(r"[-._/a-zA-Z0-9*?]+")
_CONFIG_MAP = re.compile(f"{DNS_LABEL}/{DNS_SUBDOMAIN}")
_KEY_FORM = "a key, in which * and ? may stand"
_FORMS = {
    "namespaceLabels": (_KEY_GLOB, _KEY_FORM),
    "namespaceAnnotations": (_KEY_GLOB, _KEY_FORM),
    "configMaps": (_CONFIG_MAP, "NAMESPACE/NAME, with no wildcard"),
}
CONFIG_MAP_CONTENT = ("data", "binaryData")


class PublicDataSpec(Strict, frozen=True):
    namespace_labels: Annotated[tuple[str, ...], Meta(description="Keys, as globs")] = ()
    namespace_annotations: Annotated[tuple[str, ...], Meta(description="Keys, as globs")] = ()
    config_maps: Annotated[tuple[str, ...], Meta(description="NAMESPACE/NAME")] = ()
    images: Annotated[
        tuple[str, ...],
        Meta(description="Private repositories whose tags, digests and metadata anyone may know"),
    ] = ()

    @property
    def cluster_data(self) -> tuple[str, ...]:
        return (*self.namespace_labels, *self.namespace_annotations, *self.config_maps)


class PublicDataDocument(Strict, frozen=True):
    """Cluster data that rules may read, and that anyone who can call the webhook may therefore see."""

    api_version: Literal["kubegraft.io/v1"]
    kind: Literal["PublicData"]
    metadata: NamedMetadata
    spec: PublicDataSpec


def read_public_data(document: Document) -> PublicDataDocument:
    written = parse(document, PublicDataDocument)
    if written.spec == PublicDataSpec():
        raise document.error(("spec",), f"it declares nothing; give one of {', '.join(_FORMS)}, images")
    problems = [
        document.problem(("spec", field, index), f"{text[:200]!r} can match nothing; expected {expected}")
        for field, (form, expected) in _FORMS.items()
        for index, text in enumerate(document.value["spec"].get(field, ()))
        if not form.fullmatch(text)
    ]
    if problems:
        raise InputError(*problems)
    return written


def public_images_in(document: Document) -> Iterator[str]:
    """The prefixes that a valid PublicData lists, normalised."""
    for index in range(len(document.value["spec"].get("images", ()))):
        with (item := document.at("spec", "images", index)).locating():
            yield normalised_prefix(item.value)


class ConfigMapName(NamedTuple):
    namespace: str
    name: str

    @property
    def api_path(self) -> str:
        return f"{NAMESPACES}{self.namespace}/configmaps/{self.name}"


class PublicData:
    """What all the PublicData documents of an installation declare."""

    def __init__(self, specs: Sequence[PublicDataSpec]) -> None:
        # Globs of keys, by the field of a Namespace's metadata.
        self.namespace_keys = {
            "labels": [glob for spec in specs for glob in spec.namespace_labels],
            "annotations": [glob for spec in specs for glob in spec.namespace_annotations],
        }
        self.has_namespace_keys = any(self.namespace_keys.values())
        names = sorted({ConfigMapName(*text.split("/")) for spec in specs for text in spec.config_maps})
        # By API path.
        self.config_maps = {each.api_path: each for each in names}

    def view_of(self, cluster: ClusterReader) -> ClusterReader:
        return _PublicView(self, cluster)


class _PublicView:
    """Builds each answer from the declared parts, so that no other field can come along."""

    def __init__(self, declared: PublicData, cluster: ClusterReader) -> None:
        self._declared, self._cluster = declared, cluster

    def read(self, api_path: str) -> Json:
        if name := namespace_named_by(api_path):
            return self.namespace(name)
        config_map = self._declared.config_maps.get(api_path.removesuffix("/"))
        if config_map is None:
            _refuse()
        stored = self._cluster.read(config_map.api_path)
        if MARKS in dig_map(stored, "metadata", "annotations"):
            raise PermanentError("it has secret tags, so it cannot be public")
        content = {field: stored[field] for field in CONFIG_MAP_CONTENT if field in stored}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": config_map._asdict(), **content}

    def namespace(self, name: str) -> Object:
        metadata = {"name": name, **dict(self._declared_metadata(self._stored_namespace(name)))}
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}

    def _stored_namespace(self, name: str) -> Object:
        """One that does not exist looks like one without the keys, though timing can tell them apart."""
        try:
            return self._cluster.namespace(name) if self._declared.has_namespace_keys else {}
        except ApiError as error:
            if error.code != 404:
                raise
            return {}

    def _declared_metadata(self, stored: Object) -> Iterator[tuple[str, Object]]:
        for field, globs in self._declared.namespace_keys.items():
            entries = dig_map(stored, "metadata", field).items()
            yield field, {key: text for key, text in entries if any(glob_matches(it, key) for it in globs)}

    def objects(self, api_version: str, kind: str, namespace: str | None) -> Iterable[Object]:
        _refuse()

    def resolve(self, kind: str, api_version: str | None) -> "Resource":
        _refuse()

    def review_access(self, review: Object) -> Object:
        _refuse()


def _refuse() -> NoReturn:
    raise PermanentError("no PublicData declares it")
