"""RegistryAccess: the repositories that rules may look images up in. By default there are none."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from kubegraft.clients.certificates import holds_certificate
from kubegraft.clients.registries.model import Registry
from kubegraft.documents.document import Document
from kubegraft.documents.validate import NamedMetadata, Strict, parse
from kubegraft.kube.image_names import ImageName, has_prefix, is_valid_host, normalised_prefix

_ARTIFACT_REGISTRY_HOST = re.compile(r"([a-z][-a-z0-9]*)-docker\.pkg\.dev")
# The id of an older project, `example.com:acme`, is written `example.com/acme` in the name of an image.
_PROJECT_AND_REPOSITORY = re.compile(r"([^/]*\.[^/]*/[^/]+|[^/.]+)/([^/]+)(?:/.*)?")


class RegistryAccessSpec(Strict, frozen=True):
    repositories: Annotated[
        tuple[str, ...], Meta(min_length=1, description="Each is a host, or a host and the start of a path")
    ]
    other_hosts: Annotated[
        tuple[str, ...], Meta(description="Where these registries may send kubegraft for tokens and content")
    ] = ()
    anonymous: Annotated[bool, Meta(description="Read Artifact Registry without the Google identity")] = False
    ca_certificate: Annotated[str, Meta(description="The only authority to trust, as PEM")] | None = None


class RegistryAccessDocument(Strict, frozen=True):
    """Repositories in which rules may look images up."""

    api_version: Literal["kubegraft.io/v1"]
    kind: Literal["RegistryAccess"]
    metadata: NamedMetadata
    spec: RegistryAccessSpec


class GoogleRepository(Struct, frozen=True, order=True):
    """A repository in Artifact Registry, as Terraform names it.

    Terraform lets `mutate` read it, so whoever applies must be allowed to set its IAM policy.
    """

    project: str
    location: str
    repository: str


class Listing(NamedTuple):
    """One item of `repositories`."""

    prefix: str
    registry: Registry
    # Only if it is read with the Google identity.
    google_repository: GoogleRepository | None
    document: Document


def read_registry_access(document: Document) -> tuple[str, list[Listing]]:
    """Its name, and what it lists."""
    written = parse(document, RegistryAccessDocument)
    spec, at_spec = written.spec, document.at("spec")
    for index, host in enumerate(spec.other_hosts):
        if not is_valid_host(host):
            raise at_spec.error(("otherHosts", index), "expected a host or HOST:PORT, with no wildcard")
    if spec.ca_certificate is not None and not holds_certificate(spec.ca_certificate):
        raise at_spec.error(("caCertificate",), "expected a certificate in PEM")
    listings = [_listing(at_spec.at("repositories", index), spec) for index in range(len(spec.repositories))]
    return written.metadata.name, listings


def _listing(document: Document, spec: RegistryAccessSpec) -> Listing:
    with document.locating():
        prefix = normalised_prefix(document.value)
    host, _, path = prefix.partition("/")
    google_repository = None
    if not spec.anonymous and (at_google := _ARTIFACT_REGISTRY_HOST.fullmatch(host)):
        names = _PROJECT_AND_REPOSITORY.fullmatch(path)
        if names is None:
            cause = (
                f"name one repository, as {host}/PROJECT/REPOSITORY, or set `anonymous: true` if it is public"
            )
            raise document.error((), cause)
        google_repository = GoogleRepository(names[1].replace("/", ":"), at_google[1], names[2])
    registry = Registry(host, spec.other_hosts, google_repository is not None, spec.ca_certificate)
    return Listing(prefix, registry, google_repository, document)


class RegistryAccess:
    """What all the RegistryAccess documents of an installation list."""

    def __init__(self, listings: Sequence[Listing]) -> None:
        self._listings = sorted(listings, key=lambda listing: len(listing.prefix), reverse=True)
        self.registries = [listing.registry for listing in listings]
        self.google_repositories = sorted({it.google_repository for it in listings if it.google_repository})

    def registry_for(self, image: ImageName) -> Registry | None:
        """The longest prefix decides. None if the image may not be looked up."""
        return next((listing.registry for listing in self._listings if image.is_under(listing.prefix)), None)

    def private_prefixes(self, public_prefixes: Iterable[str]) -> list[str]:
        """The prefixes that are read with credentials and are not public. They need a known caller."""
        with_credentials = {listing.prefix for listing in self._listings if listing.google_repository}
        public = list(public_prefixes)
        return sorted(it for it in with_credentials if not any(has_prefix(it, each) for each in public))
