"""`mutateExisting`: edits to stored objects, worked out from the live trigger once it is stored."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kubegraft.budget import Budget
from kubegraft.errors import EditError
from kubegraft.expressions.cel.admission import FailedConditionError
from kubegraft.frontends.cel_policies.activation import Activation
from kubegraft.frontends.cel_policies.kyverno.existing_checks import (
    SECRET_DATA,
    refuse_what_follow_ups_cannot_do,
)
from kubegraft.frontends.cel_policies.kyverno.policy import CompiledPolicy
from kubegraft.frontends.cel_policies.kyverno.stored_objects import StoredObjects
from kubegraft.frontends.cel_policies.kyverno.targets import (
    Target,
    Targets,
    compile_targets,
    for_stored_objects,
    stored_scope,
)
from kubegraft.frontends.cel_policies.resources import ANY
from kubegraft.kube.validity import first_field_problem
from kubegraft.rules.guards.fixed_fields import allowed_edits
from kubegraft.rules.lookups import require_cluster, with_real_plural
from kubegraft.rules.model import ClusterReader, Context, FollowUp, Rule, Skip
from kubegraft.rules.needs import Capability, Need
from kubegraft.rules.offline import request_for
from kubegraft.rules.possible_writes import possible_writes
from kubegraft.rules.target_writes import Run, edited_safely, operation_for
from kubegraft.values import Object, same

if TYPE_CHECKING:
    from kubegraft.rules.outlines import Outline


@dataclass(frozen=True)
class OnExisting:
    policy: CompiledPolicy
    targets: Targets
    # Whether it has `targetMatchConstraints`. If not, whatever it matches is both a trigger and a target.
    has_own_targets: bool

    @classmethod
    def of(cls, policy: CompiledPolicy, *, has_targets: bool) -> "OnExisting":
        targets = compile_targets(policy) if has_targets else Targets(for_stored_objects(policy.match), None)
        field = "targetMatchConstraints" if has_targets else "matchConstraints"
        refuse_what_follow_ups_cannot_do(policy, targets.match, field)
        return cls(policy, targets, has_targets)

    def as_rules(self) -> list[Rule]:
        if not self.has_own_targets:
            # A sweep visits every object anyway, so it runs only the rule that edits the trigger itself.
            # Neither rule has an outline: they do match their own output, but come to rest after one edit.
            return [
                self._rule(FollowUp(self._for_itself)),
                self._rule(FollowUp(self._for_targets, swept=False)),
            ]
        triggers = self.policy.match.included
        # An object's mere existence says that it was created, but not that it was ever updated.
        swept = all(
            "CREATE" in each.operations and ANY not in (each.group, each.resource) for each in triggers
        )
        return [self._rule(FollowUp(self._for_targets, swept=swept, outlines=self._outlines))]

    def _outlines(self) -> list["Outline"]:
        # Imported here, since only the commands need it and the functions start faster without it.
        from kubegraft.frontends.cel_policies.kyverno.outline import outline_of

        return [outline_of(self.policy, self.targets)]

    def _rule(self, follow_up: FollowUp) -> Rule:
        needs = frozenset([Need(Capability.FOLLOW_UP_LOOKUPS, "mutateExisting")])
        return Rule(self.policy.name, stored_scope(self.policy.match), afterwards=follow_up, needs=needs)

    def _for_itself(self, trigger: Object, cluster: ClusterReader) -> list[Object]:
        stored = StoredObjects(cluster)
        if (activation := self._as_trigger(trigger, stored)) is None:
            return []
        context = activation.context
        return self._operations([Target(trigger, context.request["subResource"])], context)

    def _for_targets(self, trigger: Object, cluster: ClusterReader) -> list[Object]:
        stored = StoredObjects(cluster)
        if (activation := self._as_trigger(trigger, stored)) is None:
            return []
        found = self.targets.find(activation, stored)
        if not self.has_own_targets:
            found = (each for each in found if each.identity != Target(trigger, each.subresource).identity)
        return self._operations(found, activation.context)

    def _as_trigger(self, stored: Object, cluster: ClusterReader) -> Activation | None:
        """The first of the writes that may have stored the object for which the policy applies."""
        match = self.policy.match
        subresources = (pattern.subresource for pattern in match.included)
        for write in possible_writes(stored, subresources, match.scope.operations):
            request, subject = with_real_plural(write, cluster) | {"oldObject": None}, write["object"]
            if match.covers(request) and not match.mismatch(request, subject):
                activation = self.policy.activation_for(subject, Context(request, stored, cluster=cluster))
                if self._conditions_hold(activation):
                    return activation
        return None

    def _conditions_hold(self, activation: Activation) -> bool:
        """As in Kyverno, an object on which a condition fails sets nothing off."""
        with Budget(), suppress(FailedConditionError):
            return self.policy.conditions.first_false(activation) is None
        return False

    def _operations(self, targets: Iterable[Target], of_trigger: Context) -> list[Object]:
        """A target that fails holds up no other. Its failure is raised once nothing else is left to do."""
        operations, failure = [], None
        for target in targets:
            try:
                edited = self._edited_safely(target, of_trigger)
            except EditError as error:
                failure = failure or f"{target}: {error}"
                continue
            if not same(target.stored, edited):
                operations.append(_operation_for(target, edited))
        if failure and not operations:
            raise EditError(failure)
        return operations

    def _edited_safely(self, target: Target, of_trigger: Context) -> Object:
        stored, cluster = target.stored, require_cluster(of_trigger.cluster)
        if not self.has_own_targets:
            if (own := self._as_trigger(stored, cluster)) is None:
                return stored
            of_trigger = own.context

        def this_run() -> Run:
            return Run(self.policy.name, of_trigger.start, self._as_trigger(stored, cluster) is not None)

        def edit(before: Object) -> Object:
            return self._edited(target._replace(stored=before), of_trigger)

        return edited_safely(stored, edit, this_run, varies=self.policy.varies)

    def _edited(self, target: Target, of_trigger: Context) -> Object:
        policy, stored = self.policy, target.stored
        update = request_for(stored, namespace="", operation="UPDATE") | {"subResource": target.subresource}
        activation = policy.activation_for(stored, of_trigger)
        activation.of_object = Context(update, stored, cluster=of_trigger.cluster)
        # Each target has a budget of its own.
        with Budget(), suppress(Skip):
            policy.require_applicable(policy.target_conditions, activation)
            if not self.has_own_targets:
                policy.require_applicable(policy.conditions, activation)
            return self._guarded(update, policy.mutated(activation))
        return stored

    def _guarded(self, update: Object, edited: Object) -> Object:
        """As much of the edit as the API server would take."""
        stored: Object = update["object"]
        if "data" in edited and (stored["apiVersion"], stored["kind"]) == ("v1", "Secret"):
            raise EditError(SECRET_DATA)
        allowed = allowed_edits(update, stored, edited)
        # A policy that runs at admission too may well be meant to set fields that are fixed from then on.
        if self.has_own_targets and allowed.dropped and allowed.object is stored:
            raise EditError(f"its edits were to immutable {allowed.dropped[0]}")
        if problem := first_field_problem(stored, allowed.object):
            raise EditError(str(problem))
        return allowed.object


def _operation_for(target: Target, edited: Object) -> Object:
    operation = operation_for(target.stored, edited, target.subresource)
    if "jsonPatch" in operation and "data" in edited and "data" not in target.stored:
        # The target may have data that was hidden for its secret tags, which an `add` would wipe out.
        operation["jsonPatch"].insert(0, {"op": "test", "path": "/data", "value": None})
    return operation
