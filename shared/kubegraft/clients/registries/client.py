"""The part of the OCI distribution protocol that leads from a tag to a digest, a manifest and a config."""

import base64
import hashlib
import re
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar
from urllib.request import parse_http_list

import msgspec

from kubegraft import limits
from kubegraft.clients.deadline import Deadline
from kubegraft.clients.registries.connection import Answer, Connection
from kubegraft.clients.registries.model import ImageContent, Registry
from kubegraft.errors import KubegraftError, PermanentError, TransientError
from kubegraft.kube.image_names import SHA256_DIGEST, ImageName

_Model = TypeVar("_Model")
# The first two are indexes. Without them a registry answers for amd64 alone, or not at all.
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_BEARER_TOKEN = re.compile(r"[!-~]+")
# A registry may offer other schemes before it.
_BEARER_CHALLENGE = re.compile(r"(?:^|,)\s*bearer\s(.*)", re.IGNORECASE)
_NO_ACCESS = "the registry does not have it, or does not let kubegraft read it"
_REFUSALS = {401: _NO_ACCESS, 403: _NO_ACCESS, 404: "the registry does not have it"}


class RateLimitError(TransientError):
    """The registry has asked for fewer calls."""


class _Platform(msgspec.Struct, frozen=True):
    os: str = ""
    architecture: str = ""


# Of an image for several platforms, Kyverno reads this one, whatever the cluster's nodes run.
_DESCRIBED_PLATFORM = _Platform("linux", "amd64")


class _Descriptor(msgspec.Struct):
    digest: str
    platform: _Platform = _DESCRIBED_PLATFORM


class _Manifest(msgspec.Struct):
    """An index has `manifests`, and the manifest of one platform has `config`."""

    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None


class _Token(msgspec.Struct):
    token: str | None = None
    access_token: str | None = None


class RegistryClient:
    """Calls block, and fail with a PermanentError or a TransientError."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._connection = Connection(registry)

    def digest(self, image: ImageName) -> str:
        """The digest of the image's index, or of its manifest if it has no index.

        With the digest of the index, every node still pulls the image for its own platform.
        HEAD is tried first, because Docker Hub does not count it as a pull.
        """
        repository, path = self._repository_of(image), f"manifests/{image.identifier}"
        stated = repository.call("HEAD", path).headers.get("Docker-Content-Digest")
        if stated:
            return _checked(stated)
        body = repository.call("GET", path).body
        if _decode(body, _Manifest) == _Manifest():
            raise PermanentError("the registry's answer is not a manifest")
        return _digest_of(body)

    def content(self, pinned: ImageName) -> ImageContent:
        """Docker Hub counts this as a pull, against an outgoing address that Cloud Run may share."""
        repository = self._repository_of(pinned)
        index, manifest = b"", repository.fetch("manifests", pinned.digest)
        if (listed := _decode(manifest, _Manifest).manifests) is not None:
            chosen = next((each for each in listed if each.platform == _DESCRIBED_PLATFORM), None)
            if chosen is None:
                raise PermanentError("its index has no image for linux/amd64")
            index, manifest = manifest, repository.fetch("manifests", chosen.digest)
        config = _decode(manifest, _Manifest).config
        if config is None:
            raise PermanentError("its manifest names no config")
        return ImageContent(manifest, repository.fetch("blobs", config.digest), index)

    def _repository_of(self, image: ImageName) -> "_Repository":
        credentials = self._google_credentials if self._registry.uses_google_identity else None
        return _Repository(self._connection, image.path, credentials)

    def _google_credentials(self) -> str:
        try:
            user_and_password = f"oauth2accesstoken:{self._access_tokens()}"
        except KubegraftError as error:
            raise TransientError("kubegraft could not get a Google access token") from error
        return f"Basic {base64.b64encode(user_and_password.encode()).decode()}"

    @cached_property
    def _access_tokens(self) -> Callable[[], str]:
        from kubegraft.clients.google_auth import access_tokens

        return access_tokens()


class _Repository:
    """The calls of one lookup, which share a deadline and a token."""

    def __init__(self, connection: Connection, path: str, credentials: Callable[[], str] | None) -> None:
        self._connection, self._path, self._credentials = connection, path, credentials
        self._deadline = Deadline(limits.REGISTRY_SECONDS, "the registry")
        self._headers = {"Accept": ", ".join(_MANIFEST_TYPES)}

    def fetch(self, collection: str, digest: str) -> bytes:
        body = self.call("GET", f"{collection}/{_checked(digest)}").body
        if _digest_of(body) != digest:
            raise PermanentError("what the registry sent does not match its digest")
        return body

    def call(self, method: str, path: str) -> Answer:
        url = self._connection.url.copy_with(path=f"/v2/{self._path}/{path}")
        answer = self._connection.send(method, url, self._headers, self._deadline)
        if answer.status == 401 and not answer.was_redirected and "Authorization" not in self._headers:
            self._headers["Authorization"] = self._authorization_for(
                answer.headers.get("WWW-Authenticate", "")
            )
            answer = self._connection.send(method, url, self._headers, self._deadline)
        return _successful(answer)

    def _authorization_for(self, challenge: str) -> str:
        if bearer := _BEARER_CHALLENGE.search(challenge):
            return f"Bearer {self._token_from(_parameters_in(bearer[1]))}"
        if challenge.lower().startswith("basic") and self._credentials:
            return self._credentials()
        raise PermanentError(_NO_ACCESS)

    def _token_from(self, challenge: dict[str, str]) -> str:
        realm = self._connection.listed_url(self._connection.url, challenge.get("realm", ""), "token service")
        query = {"service": challenge.get("service", ""), "scope": f"repository:{self._path}:pull"}
        headers = {}
        # The Google token opens other APIs too, so it goes to the registry's own host alone.
        if self._credentials and self._connection.is_own(realm):
            headers["Authorization"] = self._credentials()
        answer = self._connection.send("GET", realm.copy_merge_params(query), headers, self._deadline)
        issued = _decode(_successful(answer).body, _Token)
        token = issued.token or issued.access_token
        if not (token and _BEARER_TOKEN.fullmatch(token)):
            raise PermanentError("the registry issued no token")
        return token


def _parameters_in(challenge: str) -> dict[str, str]:
    pairs = (parameter.partition("=") for parameter in parse_http_list(challenge))
    return {name.lower(): value.strip('"') for name, _, value in pairs}


def _successful(answer: Answer) -> Answer:
    if answer.status == 200:
        return answer
    if answer.status == 429:
        raise RateLimitError("the registry answered 429: its rate limit is used up")
    if answer.status == 401 and answer.was_redirected:
        raise PermanentError(
            "the registry redirected to a place that asks for credentials, which never go along"
        )
    if answer.status >= 500:
        raise TransientError(f"the registry answered {answer.status}")
    raise PermanentError(_REFUSALS.get(answer.status, f"the registry answered {answer.status}"))


def _decode(body: bytes, model: type[_Model]) -> _Model:
    try:
        return msgspec.json.decode(body, type=model)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise PermanentError("the registry's answer is not what the protocol says") from None


def _checked(digest: str) -> str:
    if not SHA256_DIGEST.fullmatch(digest):
        raise PermanentError("a digest of it is not sha256: and 64 hex digits")
    return digest


def _digest_of(body: bytes) -> str:
    return f"sha256:{hashlib.sha256(body).hexdigest()}"
