"""`webhookConfiguration.matchConditions`, which are in CEL. Only a policy that has any loads this module.

Kyverno leaves them to the API server. Here the function evaluates them, as the API server would, so that
they hold offline too, and so that one policy's conditions cannot keep a write from the other rules.
"""

from collections.abc import Sequence

from kubegraft.documents.document import Document, LocatedError
from kubegraft.expressions.cel import syntax
from kubegraft.expressions.cel.admission import Conditions, request_variable
from kubegraft.expressions.cel.compile import Environment, Program, compile_expression
from kubegraft.expressions.cel.errors import CompileError
from kubegraft.frontends.kyverno.spec import MatchCondition
from kubegraft.rules.model import Context
from kubegraft.values import Object

_ENVIRONMENT = Environment(
    variables=("object", "oldObject", "request"),
    unsupported={"authorizer": "authorizer is not supported; use an apiCall with a SubjectAccessReview"},
)
# What a stored object does not tell of the write that stored it.
_REQUEST_ONLY = ("oldObject", "request.userInfo", "request.options")


class WebhookConditions:
    def __init__(self, written: Sequence[MatchCondition], document: Document) -> None:
        self._document = document
        self._programs: dict[str, Program] = {}
        for index, condition in enumerate(written):
            if condition.name in self._programs:
                raise document.error((index, "name"), f"duplicate condition {condition.name!r}")
            try:
                self._programs[condition.name] = compile_expression(condition.expression, _ENVIRONMENT)
            except CompileError as error:
                expression = document.at(index, "expression")
                raise LocatedError(expression.problem_within(error.line, error.column, error.cause)) from None

    def refuse_what_targets_cannot_see(self) -> None:
        for index, program in enumerate(self._programs.values()):
            for name in map(syntax.dotted_name, syntax.walk(program.tree)):
                if name in _REQUEST_ONLY:
                    cause = f"{name} is not supported with targets, which see only the stored trigger"
                    raise self._document.error((index, "expression"), cause)

    def hold(self, subject: Object, context: Context) -> bool:
        """The conditions see `object` as the earlier rules have left it."""
        request = context.request
        variables = {
            "object": subject,
            "oldObject": request.get("oldObject"),
            "request": request_variable(request),
        }
        if unmet := Conditions(self._programs).first_false(variables):
            context.remark = f"the match condition {unmet} does not hold"
        return not unmet
