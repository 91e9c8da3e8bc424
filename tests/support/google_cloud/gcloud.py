"""The real gcloud, with settings that send it to the stand-in and nowhere else."""

from kubegraft.local.process import child_environment
from kubegraft.local.toolchain import ToolSet
from tests.support.google_cloud.resources import PROJECT

# The emulator of Pub/Sub has this Python too, so it is downloaded once.
GCLOUD = ToolSet("gcloud", conda=("google-cloud-sdk ==570.0.0", "python 3.14.*"))
# A call to any other API goes to the stand-in's proxy, which counts it as a stray.
_APIS = ("cloudbuild", "logging", "orgpolicy", "pubsub", "secretmanager")


def gcloud_environment(google, folder):
    properties = {
        "config": str(folder),
        "auth_access_token": "made-up",
        "core_project": PROJECT,
        "core_check_gce_metadata": "false",
        "core_disable_prompts": "true",
        "core_disable_usage_reporting": "true",
        "component_manager_disable_update_check": "true",
        "survey_disable_prompts": "true",
        **{f"api_endpoint_overrides_{api}": f"{google.url}/{api}/" for api in _APIS},
        "api_endpoint_overrides_storage": f"{google.url}/storage/v1/",
    }
    env = child_environment(google.env)
    return {
        **{name: value for name, value in env.items() if not name.startswith("CLOUDSDK_")},
        **{f"CLOUDSDK_{name.upper()}": value for name, value in properties.items()},
        # One check for a metadata server heeds neither check_gce_metadata nor a proxy.
        **dict.fromkeys(("GCE_METADATA_ROOT", "GCE_METADATA_IP"), env["GCE_METADATA_HOST"]),
        "HOME": str(folder),
        "PATH": f"{GCLOUD.install() / 'bin'}:/usr/bin:/bin",
    }
