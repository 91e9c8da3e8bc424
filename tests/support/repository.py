"""A repository from `kubegraft init`, whose build runs against the stand-in and a real API server."""

import json
import os
import subprocess
import sys

import yaml

from kubegraft.deploy import repository
from kubegraft.local.process import child_environment
from kubegraft.local.toolchain import TERRAFORM
from tests.support.google_cloud.server import PROVIDER_SETTINGS
from tests.support.terraform import ISOLATION

STATE_BUCKET = "acme-prod-terraform-state"


def point_at_stand_in(root, module, google, api_server_url):
    """Make the state's bucket, and override the providers of a Terraform root and the sleep of its module."""
    google.storage.buckets[STATE_BUCKET] = {}
    overrides = {
        root: {"provider": {"google": PROVIDER_SETTINGS, "kubernetes": {"host": api_server_url}}},
        module: {"resource": {"time_sleep": {"rights_spread": {"create_duration": "0s"}}}},
    }
    for folder, blocks in overrides.items():
        (folder / "stand_in_override.tf.json").write_text(json.dumps(blocks))


def terraform_settings(google):
    # Most of the time goes to the provider's own pauses, which can all pass at once.
    at_once = dict.fromkeys(("TF_CLI_ARGS_apply", "TF_CLI_ARGS_destroy"), "-parallelism=100")
    return ISOLATION | google.env | at_once


class Repository:
    def __init__(self, folder, google, api_server_url):
        self.folder = folder
        repository.create(folder)
        # In place of the build's first step, which tests of installing cover.
        (folder / ".venv").symlink_to(sys.prefix)
        point_at_stand_in(folder / "terraform", folder / "terraform/kubegraft", google, api_server_url)
        tools = TERRAFORM.install()
        self._env = child_environment(
            {
                **terraform_settings(google),
                "PATH": f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}",
                "TF_CLI_ARGS_init": f"-plugin-dir={tools / 'plugins'}",
                "_MODE": "apply",
                "_ENVIRONMENT": "prod",
                "_STATE_BUCKET": STATE_BUCKET,
            }
        )

    def build(self, *steps, fails=False, **env):
        """Run these steps of cloudbuild.yaml, and return what the last one printed."""
        scripts = {
            step["id"]: step["script"]
            for step in yaml.safe_load((self.folder / "cloudbuild.yaml").read_text())["steps"]
        }
        for step in steps[:-1]:
            self.shell(scripts[step], **env)
        return self.shell(scripts[steps[-1]], fails=fails, **env)

    def shell(self, script, *, fails=False, **env):
        done = subprocess.run(
            ["/bin/sh", "-c", script],
            cwd=self.folder,
            env=self._env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert bool(done.returncode) == fails, done.stdout[-6000:]
        return done.stdout

    def created_or_destroyed(self):
        """The resources that the last plan would create, destroy or replace."""
        plan = json.loads(self.shell("terraform -chdir=terraform show -json ../build/plan 2>/dev/null"))
        return [
            each for each in plan["resource_changes"] if {"create", "delete"} & {*each["change"]["actions"]}
        ]
