"""Definitions of custom kinds."""


def definition_of(api_version, names, scope="Namespaced", **version_fields):
    """A CustomResourceDefinition with one version, which keeps any field of its objects."""
    group, version_name = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": version_name, "served": True, "storage": True, "schema": schema, **version_fields}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{group}"},
        "spec": {"group": group, "scope": scope, "names": names, "versions": [version]},
    }
