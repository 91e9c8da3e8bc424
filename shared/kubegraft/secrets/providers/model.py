"""What a store of secrets has to offer."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from kubegraft.secrets.references import Reference

# One part of a grant's glob, between two slashes.
GLOB_PART = r"[A-Za-z0-9._*?-]+"

IsRotated: TypeAlias = Callable[[Reference], bool]


def example_of(glob: str) -> str:
    """One name that a grant's glob matches."""
    return re.sub("[*?]", "x", glob)


class Reader(Protocol):
    def read(self, path: str, seconds: float) -> bytes | None:
        """The value at a reference's path, or None if there is no such secret. This may block.

        Raises TransientError for an outage, and PermanentError for whatever a retry would not mend.
        """


class Notification(Protocol):
    """A message that was pushed to `reconcile`'s /rotation route."""

    @property
    def data(self) -> bytes: ...

    @property
    def attributes(self) -> Mapping[str, str]: ...


@dataclass(frozen=True, kw_only=True)
class Provider:
    """Only `open` may import a client library. The other parts also run where none is installed."""

    # From a tag's key to its reference, or a Refusal. It is given the object's annotations that start with
    # the provider's name, without that start: kubegraft.io/NAME.region arrives as "region".
    parse: Callable[[str, Mapping[str, str]], Reference]
    # Whether a grant's glob, given without its "NAME:", could match the name of any reference.
    check_grant: Callable[[str], bool]
    # How such a glob is written, for the error message.
    grant_form: str
    # Makes the reader when a function starts. None means that the installation has not set the store up.
    # The store's address must come from settings. A tag that could choose it would get our credentials.
    open: Callable[[], Reader | None]
    # Which of this provider's references a notification concerns, or None if it changes no value here.
    # A store that sends no notifications leaves this out, and the sweep notices its changes.
    rotated: Callable[[Notification], IsRotated | None] = lambda _: None
    # For a client library that is bundled only if a grant names the provider: the extra that holds it.
    # requirements/EXTRA.txt has its pins, and the Terraform variable with its settings has the same name.
    extra: str | None = None
