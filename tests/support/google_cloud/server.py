"""A loopback stand-in for Google's APIs, and the settings that send Terraform to it and nowhere else."""

import json
import mmap
import re
import threading
from contextlib import ExitStack
from functools import cache
from urllib.parse import parse_qsl, unquote, urlsplit

from kubegraft.local.control_plane import ControlPlane
from kubegraft.local.toolchain import TERRAFORM
from tests.support.api_proxy import scripted_server
from tests.support.google_cloud.cloud_run import CloudRun
from tests.support.google_cloud.resources import Resources
from tests.support.google_cloud.storage import Storage

# For the `google` provider. In Google's own universe it would ask Google whose token it has.
PROVIDER_SETTINGS = {"universe_domain": "stand-in.invalid", "batching": {"send_after": "0.1s"}}
_CA_SETTINGS = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")


@cache
def _api_names():
    """Every API that the pinned provider knows, so that none is left at its default address."""
    [provider] = TERRAFORM.install().glob("plugins/*/hashicorp/google/*/*/terraform-provider-*")
    with provider.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as program:
        names = re.findall(rb"GOOGLE_((?:(?!GOOGLE_)\w){2,40}?)_CUSTOM_ENDPOINT", program)
    return {name.decode() for name in names}


def control_plane_that_trusts_the_stand_in(folder):
    """The webhooks have no caBundle, so the stand-in's authority takes the place of the public ones."""
    plane = ControlPlane(folder)
    plane.api_server.env["SSL_CERT_FILE"] = str(plane.authority.path)
    return plane


class GoogleCloud(ExitStack):
    """Serves each API at /API/VERSION/, and each function at /run/NAME."""

    def __init__(self, authority, folder):
        super().__init__()
        self.resources = Resources(function_url=lambda name: f"{self.url}/run/{name}")
        self.storage = Storage(self.resources)
        self.cloud_run = self.enter_context(CloudRun(self.resources, self.storage, folder))
        # What was sent to any other host. The proxy that gets it passes nothing on.
        self.strays = []
        self._authority = authority
        self._lock = threading.Lock()
        self.url = self.enter_context(scripted_server(self._answer, pem=authority.server_pem))
        self._proxy = self.enter_context(scripted_server(self._refuse_stray))
        self._metadata = self.enter_context(scripted_server(lambda _: (404, b"")))

    @property
    def env(self):
        endpoints = {f"GOOGLE_{api}_CUSTOM_ENDPOINT": f"{self.url}/{api.lower()}/v1/" for api in _api_names()}
        return {
            **endpoints,
            **dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), self._proxy),
            **dict.fromkeys(_CA_SETTINGS, str(self._authority.path)),
            "GOOGLE_OAUTH_ACCESS_TOKEN": "made-up",
            # Even with a token, Google's Go libraries ask the metadata server for the project.
            "GCE_METADATA_HOST": urlsplit(self._metadata).netloc,
        }

    def _refuse_stray(self, request):
        self.strays.append(request.path)
        return 403, b""

    def _answer(self, request):
        url = urlsplit(request.path)
        first, _, rest = unquote(url.path).removeprefix("/").partition("/")
        if first == "run":
            name, _, path = rest.partition("/")
            status, reply = self.cloud_run.answer(name, f"/{path}", request)
        else:
            with self._lock:
                status, reply = self._answer_api(first, rest, dict(parse_qsl(url.query)), request)
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        return status, content, {"Content-Type": "application/json"}

    def _answer_api(self, api, path, query, request):
        if api in self.storage.buckets:
            return self.storage.download(api, path)
        if api == "upload":
            return self.storage.upload(path.split("/")[3], query["name"], request)
        path = re.sub(r"^(v\d\w*/)+", "", path)
        body = json.loads(request.body or b"{}") or {}
        if api == "storage":
            return self.storage.answer(request.method, path, query, body)
        return self.resources.answer(api, request.method, path, query, body)
