"""A binding and its policy as one rule for the engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from kubegraft.budget import OverBudgetError
from kubegraft.documents.document import Document
from kubegraft.errors import EditError
from kubegraft.frontends.cel_policies.activation import Activation
from kubegraft.frontends.cel_policies.kubernetes.params import Params, compile_params
from kubegraft.frontends.cel_policies.kubernetes.policy import REFUSED_OPERATIONS, CompiledPolicy
from kubegraft.frontends.cel_policies.kubernetes.spec import BindingSpec
from kubegraft.frontends.cel_policies.match import (
    Match,
    compile_match,
    require_operations,
)
from kubegraft.frontends.cel_policies.mutations import CompiledMutation
from kubegraft.frontends.cel_policies.reads import fields_read, named
from kubegraft.kube.api_types import type_of
from kubegraft.kube.decoding import DecodingError, require_decodable
from kubegraft.rules.model import Context, Denial, Rule, Skip
from kubegraft.rules.needs import Capability, Lookup, Need
from kubegraft.values import Object

if TYPE_CHECKING:
    from kubegraft.rules.footprint import Footprint


@dataclass(frozen=True)
class BoundPolicy:
    name: str
    policy: CompiledPolicy
    match: Match
    params: Params | None
    # The binding's spec.
    document: Document

    def as_rule(self) -> Rule:
        lookups = {"namespaceObject": self.policy.lookups} if self.policy.lookups else {}
        if self.params and not self.params.given:
            fields = tuple(
                field for _, field in fields_read(self.policy.expressions.sources, named("params"))
            )
            lookups["params"] = (Lookup(self.document.at("paramRef"), self.params.api_path, fields),)
        return Rule(
            name=self.name,
            scope=self.match.scope,
            edit=self._edit,
            on_error="deny" if self.policy.spec.failure_policy == "Fail" else "warn",
            needs=frozenset(Need(Capability.ADMISSION_LOOKUPS, feature) for feature in lookups),
            lookups=tuple(lookup for each in lookups.values() for lookup in each),
            footprint=self._footprint,
            reinvocation_policy=self.policy.spec.reinvocation_policy,
        )

    def _footprint(self) -> "Footprint":
        # Imported here, since only the commands need it and the functions start faster without it.
        from kubegraft.frontends.cel_policies.footprint import edited_fields
        from kubegraft.rules.footprint import Footprint

        edited = edited_fields(self.policy.mutations, self.policy.expressions.variables.values())
        return Footprint(tuple(self.match.narrow_scopes()) or (self.match.scope,), edited)

    def _edit(self, subject: Object, context: Context) -> Object:
        # The API server matches all policies before the first of them runs.
        if reason := self.match.mismatch(context.request, context.request["object"]):
            raise Skip(reason)
        turn = _Turn(self.policy, context, subject)
        turn.run(self.params.for_request(context) if self.params else (None,))
        if turn.invoked and self.policy.spec.reinvocation_policy == "IfNeeded":
            context.second_turn = partial(self._edit_again, turn.invoked)
        if turn.ignored and turn.subject is subject:
            raise EditError("; ".join(turn.ignored))
        if not turn.invoked:
            raise Skip(turn.why_not)
        return self._result_of(turn)

    def _edit_again(self, params: Sequence[Object | None], subject: Object, context: Context) -> Object:
        # The API server matches afresh, so a label from the first turn may stop the second.
        if self.match.mismatch(context.request, subject):
            return subject
        turn = _Turn(self.policy, context, subject)
        turn.run(params)
        return self._result_of(turn)

    def _result_of(self, turn: "_Turn") -> Object:
        for failure in turn.ignored:
            turn.context.remark = f"a part was skipped: {failure}"
            if (warning := f"rule {self.name}: {turn.context.remark}") not in turn.context.warnings:
                turn.context.warnings.append(warning)
        return turn.subject


class _Turn:
    """One turn of a binding, in which its policy runs once for each param."""

    def __init__(self, policy: CompiledPolicy, context: Context, subject: Object) -> None:
        self._policy = policy
        self.context = context
        self.subject = subject
        # The params for which the conditions held.
        self.invoked: list[Object | None] = []
        self.why_not = "it has no param, and parameterNotFoundAction is Allow"
        # The failures that `failurePolicy: Ignore` has passed over.
        self.ignored: list[str] = []

    def run(self, params: Sequence[Object | None]) -> None:
        for param in params:
            activation = Activation.of(
                self.subject, self.context, self._policy.expressions.variables, shows_objects=False
            )
            activation["params"] = param
            if not self._policy.conditions.programs or self._conditions_hold(activation):
                self.invoked.append(param)
                for mutation in self._policy.mutations:
                    self._mutate(mutation, activation)

    def _conditions_hold(self, activation: Activation) -> bool:
        activation["namespaceObject"] = None
        try:
            unmet = self._policy.conditions.first_false(activation)
        except EditError as error:
            self._fail(error, str(error))
            return False
        del activation["namespaceObject"]
        if unmet:
            self.why_not = f"the condition {unmet} does not hold"
        return not unmet

    def _mutate(self, mutation: CompiledMutation, activation: Activation) -> None:
        try:
            after = mutation.apply(activation)
        except EditError as error:
            self._fail(error, f"{mutation.title}: {error}")
            return
        if mutation.is_json_patch and after is not self.subject:
            try:
                require_decodable(self.subject, after, type_of(self.subject))
            except DecodingError as error:
                # As in the API server, an unknown field or a wrong type denies the write even under Ignore.
                raise Denial(f"{mutation.title}: {error}") from None
        self.subject = after
        activation.move_on_to(after)

    def _fail(self, error: EditError, message: str) -> None:
        if self._policy.spec.failure_policy == "Fail" or isinstance(error, OverBudgetError):
            raise EditError(message) from None
        self.ignored.append(message)


def bind(
    name: str, policy: CompiledPolicy, binding: BindingSpec, document: Document, objects: Sequence[Document]
) -> BoundPolicy:
    """`document` is the binding's spec, and `objects` are the documents that may be its params."""
    resources = document.at("matchResources")
    require_operations(binding.match_resources, resources, REFUSED_OPERATIONS)
    match = policy.match.narrowed_by(compile_match(binding.match_resources, resources))
    kind, ref = policy.spec.param_kind, binding.param_ref
    params = compile_params(kind, ref, document.at("paramRef"), objects) if kind and ref else None
    return BoundPolicy(name, policy, match, params, document)
