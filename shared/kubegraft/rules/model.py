"""The compiled form of a rule, whichever format it was written in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeAlias

import msgspec

from kubegraft.errors import EditError
from kubegraft.rules.needs import Capability, Lookup, Need
from kubegraft.rules.scope import Scope
from kubegraft.rules.selectors import Requirement
from kubegraft.rules.verdicts import Verdict
from kubegraft.values import Json, Object

if TYPE_CHECKING:
    from kubegraft.clients.kubernetes.discovery import Resource
    from kubegraft.rules.footprint import Footprint
    from kubegraft.rules.outlines import Outline
    from kubegraft.rules.public_data import PublicData
    from kubegraft.rules.registries.access import RegistryAccess
    from kubegraft.rules.registries.review import ReviewRegistries

AUDIT_PATH = "/audit"
POLICY_PATH = "/policy"


class ClusterReader(Protocol):
    """What rules may ask of a cluster. Calls block.

    A refusal or a missing object is a PermanentError, and an outage is a TransientError.
    """

    def read(self, api_path: str) -> Json: ...

    def namespace(self, name: str) -> Object: ...

    def objects(self, api_version: str, kind: str, namespace: str | None) -> Iterable[Object]: ...

    def resolve(self, kind: str, api_version: str | None) -> "Resource": ...

    def review_access(self, review: Object) -> Object: ...


class Readers(msgspec.Struct):
    """Where the lookups of one review go. Each pass of the rules gets both in its Context."""

    cluster: ClusterReader | None
    registries: "ReviewRegistries | None"


class Context(msgspec.Struct):
    """What the rules share during one pass over one object."""

    request: Object
    # The object as it was before the first rule.
    start: Object
    warnings: list[str] = []
    # None unless lookups are enabled.
    cluster: ClusterReader | None = None
    # None unless a RegistryAccess lists a repository.
    registries: "ReviewRegistries | None" = None
    # Variables that a test sets by hand.
    given_variables: Object = {}
    # Takes the verdict on each part of a policy, if an explanation was asked for.
    explain: Callable[[Verdict], None] | None = None
    # For an explanation: why the running rule has left something undone, such as that the pod opted out.
    remark: str = ""
    # The running rule may leave an edit here, to be made after all the rules. The edit is made only if
    # this rule or a later one has changed the object.
    second_turn: "Edit | None" = None


# Returns the edited object, or the very same one if there is nothing to change. It fails with an EditError.
Edit: TypeAlias = Callable[[Object, Context], Object]


class Skip(Exception):
    """Raised by an edit that finds that its rule is not for this object. The message says why."""


class Denial(EditError):
    """A failure that refuses the object, even if its rule would only warn of any other."""


class Restart(Exception):
    """Raised by a rule to take something out of the object as it arrived, so that no rule sees it.

    All the rules then run again, from `start`.
    """

    def __init__(self, start: Object) -> None:
        self.start = start


@dataclass(frozen=True)
class FollowUp:
    """What is due once an object is stored: operations as plain JSON, worked out from the live object."""

    operations: Callable[[Object, ClusterReader], list[Object]]
    swept: bool = True
    # Called only by `kubegraft check`, to find rules that can set each other off in a circle.
    outlines: Callable[[], Iterable["Outline"]] = tuple


class IndexKey(NamedTuple):
    """A field that a request must have, with one of these values if any are given."""

    path: tuple[str, ...] = ()
    values: tuple[str, ...] = ()


class GroupMember(NamedTuple):
    """Marks the rules that run as one group, again and again until the object settles. See group.py."""

    # An object that still changes in this pass is denied.
    most_passes: int
    # Whether a request is for this rule, and not for the rule of the same name in another entry.
    serves: Callable[[Object], bool]
    # The selector as its author wrote it, for explanations. The rule's scope has the entry's selector
    # instead, which also takes in those of other members.
    own_namespace_selector: tuple[Requirement, ...]


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    scope: Scope
    # What it does at admission. A rule that only follows up has none.
    edit: Edit | None = None
    # Runs after all the rules, if this one matched and a later one changed the object.
    closing_edit: Edit | None = None
    # If it does not hold, it may say why in `context.remark`.
    when: Callable[[Object, Context], bool] | None = None
    on_error: Literal["deny", "warn"] = "deny"
    # In audit mode it is worked out and reported, and has no effect.
    is_audit: bool = False
    afterwards: FollowUp | None = None
    needs: frozenset[Need] = frozenset()
    lookups: tuple[Lookup, ...] = ()
    # The loader sets it on every rule if there is any. The engine then shows them no other cluster data.
    public_data: "PublicData | None" = None
    # The loader sets it on the rules that read registries, if any repository is listed.
    registry_access: "RegistryAccess | None" = None
    # A field that the request must have for `when` to hold. The index skips the rule if it is missing.
    index_key: IndexKey = field(default_factory=IndexKey)
    # Called only to make webhook entries. A rule without one may change anything within its scope.
    footprint: Callable[[], "Footprint"] | None = None
    # A policy with several namespace selectors becomes one rule for each case (see namespace_cases.py).
    # These are the parts of the policy whose selectors hold in this case. The entry's path names them.
    holding_parts: tuple[str, ...] = ()
    # Remakes such a rule for an entry that was made from another version of the policy. Its argument tells
    # whether a part holds in that entry.
    for_other_entry: Callable[[Callable[[str], bool]], "Rule"] | None = None
    member: GroupMember | None = None
    # Most rules are safe to run again on their own result. A rule that sets this may not be, so it shares
    # its webhook entry only with other such rules.
    reinvocation_policy: Literal["Never", "IfNeeded"] | None = None

    @property
    def path(self) -> str:
        """How the URL path of its webhook entry starts. Rules in audit mode have entries of their own."""
        start = AUDIT_PATH if self.is_audit else POLICY_PATH if self.reinvocation_policy else ""
        return start + self.scope.path.rstrip("/") if start else self.scope.path

    @property
    def lookups_at_admission(self) -> list[str]:
        """The features of the rule, such as "configMap", that make a review wait for the network."""
        of_cluster = self.features_needing(Capability.ADMISSION_LOOKUPS)
        return of_cluster + self.features_needing(Capability.REGISTRY_LOOKUPS)

    def in_other_entry(self, holds: Callable[[str], bool]) -> "Rule":
        """The result of `for_other_entry`, if there is one, with what the loader has set on this rule."""
        if self.for_other_entry is None:
            return self
        return replace(
            self.for_other_entry(holds),
            is_audit=self.is_audit,
            public_data=self.public_data,
            registry_access=self.registry_access,
        )

    def features_needing(self, capability: Capability) -> list[str]:
        return sorted(need.feature for need in self.needs if need.capability is capability)
