"""The manual's ways to have Vault and AWS trust kubegraft's Google account."""

import base64
import json
import re
from urllib.parse import parse_qsl, urlsplit

import google.auth.jwt
import httpx
import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from kubegraft.errors import PermanentError
from kubegraft.local import google_identity
from kubegraft.local.emulators import without_internet
from kubegraft.local.google_identity import ISSUER, SUBJECT
from kubegraft.local.process import child_environment
from kubegraft.local.toolchain import VAULT
from kubegraft.local.vault import WITHOUT_PROBES, Vault
from kubegraft.secrets.providers import open_readers, reference_to
from tests.support.api_proxy import scripted_server
from tests.support.manual import example_with, filled_in
from tests.support.sessions import output_of


def attributes_of(variable):
    return dict(re.findall(r'(\w+) *= "(.*)"', variable))


def as_base64(number):
    return base64.urlsafe_b64encode(number.to_bytes((number.bit_length() + 7) // 8)).decode().rstrip("=")


@pytest.fixture
def read(monkeypatch):
    """Signs in afresh, and reads a key as a tag would."""

    def function(provider, key, settings):
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        return open_readers([provider])[provider].read(reference_to(provider, key, {}).path, 30)

    return function


@pytest.fixture
def issuer(identity, monkeypatch):
    """In the place of accounts.google.com. It publishes the key of the made-up account's tokens."""
    numbers = load_pem_public_key(identity.public_key.encode()).public_numbers()
    key = {"kty": "RSA", "n": as_base64(numbers.n), "e": as_base64(numbers.e)}

    def answer(request):
        documents = {
            "/.well-known/openid-configuration": {"issuer": url, "jwks_uri": f"{url}/keys"},
            "/keys": {"keys": [key]},
        }
        return 200, json.dumps(documents[request.path]).encode(), {"Content-Type": "application/json"}

    with scripted_server(answer) as url:
        monkeypatch.setattr(google_identity, "ISSUER", url)
        yield url


@pytest.fixture
def untrusting_vault(identity, tmp_path):
    """One of its own, without the trust that the local stack sets up."""
    with Vault(tmp_path, identity) as vault:
        vault.call("DELETE", "v1/sys/auth/jwt")
        vault.call("DELETE", "v1/sys/policies/acl/kubegraft")
        yield vault


def administrators_environment(vault, home):
    settings = {
        "PATH": f"{VAULT.install() / 'bin'}:/usr/bin:/bin",
        "HOME": str(home),
        "VAULT_ADDR": vault.url,
        "VAULT_TOKEN": vault.call("POST", "v1/auth/token/create", {})["auth"]["client_token"],
    }
    return child_environment(settings | WITHOUT_PROBES | without_internet(vault.url))


def test_vault_lets_only_that_account_read_only_that_path(
    untrusting_vault, issuer, read, tmp_path, monkeypatch
):
    vault, variable = untrusting_vault, attributes_of(example_with("vault = {"))
    ours = {ISSUER: issuer, variable["address"]: vault.url, "NUMERIC_ID": SUBJECT}
    script = filled_in(example_with("vault auth enable jwt"), ours)
    assert "https://" not in script
    output_of(script, env=administrators_environment(vault, tmp_path))

    settings = vault.env | {"KUBEGRAFT_VAULT_ROLE": variable["role"]}
    for key in ("secret/shop/db", "secret/blog/db"):
        vault.add_version(key, b'{"a": "b"}')
    assert read("vault", "secret/shop/db", settings) == b'{"a":"b"}'
    with pytest.raises(PermanentError, match="refused access"):
        read("vault", "secret/blog/db", settings)
    monkeypatch.setattr(google_identity, "SUBJECT", "100000000000000000002")
    with pytest.raises(PermanentError, match="refused kubegraft's sign-in"):
        read("vault", "secret/shop/db", settings)


def test_the_trust_policy_for_aws_describes_the_sign_in_that_kubegraft_sends(aws, read):
    """moto lets any token assume any role, so the policy is compared with the request here."""
    role_arn = attributes_of(example_with("aws = {"))["role_arn"]
    policy = filled_in(example_with("sts:AssumeRoleWithWebIdentity"), {"NUMERIC_ID": SUBJECT})
    iam, name = aws.client("iam"), role_arn.rpartition("/")[2]
    assert iam.create_role(RoleName=name, AssumeRolePolicyDocument=policy)["Role"]["Arn"] == role_arn
    # Only here does moto check the policy's grammar.
    iam.update_assume_role_policy(RoleName=name, PolicyDocument=policy)
    aws.add_secret_version("trusted", b"made-up")
    bodies = []

    def forward(request):
        bodies.append(request.body.decode())
        reply = httpx.post(aws.url, content=request.body, headers=request.headers, trust_env=False)
        return reply.status_code, reply.content

    with scripted_server(forward) as url:
        settings = {"KUBEGRAFT_AWS_EMULATOR_HOST": urlsplit(url).netloc, "KUBEGRAFT_AWS_ROLE_ARN": role_arn}
        assert read("aws", "trusted", aws.env | settings) == b"made-up"

    sign_in = dict(parse_qsl(bodies[0]))
    claims = google.auth.jwt.decode(sign_in["WebIdentityToken"], verify=False)
    provider = urlsplit(claims["iss"]).netloc
    assert sign_in["RoleArn"] == role_arn
    assert iam.get_role(RoleName=name)["Role"]["AssumeRolePolicyDocument"]["Statement"] == [
        {
            "Effect": "Allow",
            "Principal": {"Federated": provider},
            "Action": f"sts:{sign_in['Action']}",
            "Condition": {
                "StringEquals": {f"{provider}:sub": [claims["sub"]], f"{provider}:oaud": claims["aud"]}
            },
        }
    ]
