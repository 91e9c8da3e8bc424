"""The front of Cloud Run: it checks the invokers, and runs a function from the zip that was uploaded."""

import io
import tempfile
import threading
import zipfile
from contextlib import ExitStack
from pathlib import Path

from kubegraft.local.function import FunctionProcess


class CloudRun(ExitStack):
    def __init__(self, resources, storage, folder):
        super().__init__()
        # How many more calls are refused although their grant exists, as while IAM spreads.
        self.refusals_left = 0
        self.on_call = lambda request, status: None
        self._resources, self._storage, self._folder = resources, storage, folder
        self._running = {}
        self._lock = threading.Lock()

    def answer(self, name, path, request):
        function = self._resources.of("functions").get(name)
        if function is None:
            status, content = 404, b"no such service"
        elif not self._is_public(function):
            status, content = 403, b"Forbidden"
        else:
            reply = self._process(function).request(request.method, path, data=request.body)
            status, content = reply.status_code, reply.content
        self.on_call(request, status)
        return status, content

    def log_entries(self, name):
        """What a function has logged, in the form that Cloud Logging gives it."""
        resource = {"type": "cloud_run_revision", "labels": {"service_name": name}}
        lines = self._process(self._resources.of("functions")[name]).log_entries()
        return [
            {"resource": resource, "severity": line.pop("severity"), "jsonPayload": line} for line in lines
        ]

    def _is_public(self, function):
        service = function["name"].replace("/functions/", "/services/")
        if "allUsers" not in self._resources.members(service, "roles/run.invoker"):
            return False
        self.refusals_left -= 1
        return self.refusals_left < 0

    def _process(self, function):
        build = function["buildConfig"]
        source = build["source"]["storageSource"]
        with self._lock:
            if source["object"] not in self._running:
                folder = Path(tempfile.mkdtemp(dir=self._folder))
                archive = self._storage.contents[source["bucket"], source["object"]]
                with zipfile.ZipFile(io.BytesIO(archive)) as files:
                    # The package is the installed one, which has the local stack's server.
                    files.extractall(
                        folder, [name for name in files.namelist() if not name.startswith("kubegraft/")]
                    )
                env = function["serviceConfig"]["environmentVariables"]
                process = FunctionProcess(build["entryPoint"], env, folder=folder, source=folder / "main.py")
                self._running[source["object"]] = self.enter_context(process)
        return self._running[source["object"]]
