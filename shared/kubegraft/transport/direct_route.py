"""Taking a POST straight to the function.

The Functions Framework serves a function as a Starlette application, and makes up an execution id for each
request. Our log lines carry no such id, and the router has nothing to decide for a POST. Yet these layers
take about an eighth of the time of a review.

This relies on the framework's internals, so a test compares its answers with the framework's own.
"""

from typing import Any

from functions_framework.aio import ExceptionHandlerMiddleware
from starlette.requests import Request
from starlette.types import Receive, Scope, Send


class DirectRoute:
    """An ASGI application that answers as the framework's does, and leaves all but POSTs to it."""

    def __init__(self, framework_app: Any) -> None:
        self._framework_app = framework_app
        # The last route is the one that takes any path to the function.
        route = framework_app.routes[-1]
        self._paths = route.path_regex
        # This is the framework's own handler, without the decorator that sets the execution id.
        self._handler = route.endpoint.__wrapped__
        self._direct_app = ExceptionHandlerMiddleware(self._call_function)  # type: ignore[no-untyped-call]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_direct = scope["method"] == "POST" and self._paths.match(scope["path"])
        app = self._direct_app if is_direct else self._framework_app
        await app(scope, receive, send)

    async def _call_function(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._handler(Request(scope, receive, send))
        await response(scope, receive, send)
