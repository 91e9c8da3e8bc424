"""A real Vault in its development mode, which trusts the made-up Google identity."""

import os
import secrets
from pathlib import Path

import msgspec

from kubegraft.errors import InputError
from kubegraft.local.emulators import Emulator, without_internet
from kubegraft.local.google_identity import ISSUER, SUBJECT, GoogleIdentity
from kubegraft.local.process import HOST, free_port
from kubegraft.local.toolchain import VAULT
from kubegraft.settings import Setting

ROLE = "kubegraft"
# For every run of `vault`. As they load, its database drivers would start D-Bus and probe metadata servers.
WITHOUT_PROBES = {
    "DBUS_SESSION_BUS_ADDRESS": f"unix:path={os.devnull}",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}


class Vault(Emulator):
    """`secret` is a KV engine of version 2, and `kv` one of version 1, unless other `mounts` are given."""

    def __init__(self, folder: Path, identity: GoogleIdentity, mounts: dict[str, int] | None = None) -> None:
        port, root_token = free_port(), secrets.token_hex(16)
        self.url = f"http://{HOST}:{port}"
        self._identity = identity
        self._mounts = mounts or {"secret": 2, "kv": 1}
        command: list[str | Path] = [
            "/usr/bin/env",
            f"HOME={folder}",
            *(f"{name}={value}" for name, value in WITHOUT_PROBES.items()),
            VAULT.program("vault"),
            "server",
            "-dev",
            "-dev-no-kv",
            "-dev-no-store-token",
            f"-dev-root-token-id={root_token}",
            f"-dev-listen-address={HOST}:{port}",
        ]
        env = {
            Setting.VAULT_ADDRESS: self.url,
            Setting.VAULT_ROLE: ROLE,
            Setting.VAULT_MOUNTS: ",".join(f"{mount}={version}" for mount, version in self._mounts.items()),
            **identity.env,
            **without_internet(self.url),
        }
        super().__init__("vault", command, port=port, rest_port=port, folder=folder, env=env)
        self._session.headers["X-Vault-Token"] = root_token

    def wait_ready(self) -> None:
        """It keeps nothing on disk, so each start is set up anew."""
        super().wait_ready()
        self.wait_for("v1/auth/token/lookup-self")
        for mount, version in self._mounts.items():
            self.call("POST", f"v1/sys/mounts/{mount}", {"type": "kv", "options": {"version": str(version)}})
        policy = "".join(f'path "{mount}/*" {{ capabilities = ["read"] }}\n' for mount in self._mounts)
        self.call("PUT", f"v1/sys/policies/acl/{ROLE}", {"policy": policy})
        self.call("POST", "v1/sys/auth/jwt", {"type": "jwt"})
        trust = {"jwt_validation_pubkeys": [self._identity.public_key], "bound_issuer": ISSUER}
        self.call("POST", "v1/auth/jwt/config", trust)
        self.add_role(ROLE)
        for mount, version in self._mounts.items():
            if version == 2:
                self.wait_for(f"v1/{mount}/config")

    def add_role(self, name: str, **changes: object) -> None:
        role = {
            "role_type": "jwt",
            "user_claim": "sub",
            "bound_claims": {"sub": [SUBJECT]},
            "bound_audiences": [self.url],
            "token_policies": [ROLE],
            "token_ttl": "1h",
        }
        self.call("POST", f"v1/auth/jwt/role/{name}", role | changes)

    def add_version(self, name: str, value: bytes) -> None:
        """Store a JSON map as MOUNT/PATH."""
        mount = next((mount for mount in self._mounts if name.startswith(f"{mount}/")), None)
        if mount is None:
            raise InputError(f"vault:{name} is under none of the mounts {', '.join(self._mounts)}")
        try:
            fields = msgspec.json.decode(value, type=dict)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise InputError(f'the value of vault:{name} must be a JSON map, like {{"a": "b"}}') from None
        if self._mounts[mount] == 2:
            self.call("POST", f"v1/{mount}/data{name.removeprefix(mount)}", {"data": fields})
        else:
            self.call("POST", f"v1/{name}", fields)
