"""kubegraft secrets: list secret templates, and objects whose tags are pending."""

from collections import Counter

import click

from kubegraft.cli.options import (
    context_option,
    kubeconfig_option,
    only_namespace_option,
    text_or_json_option,
)
from kubegraft.cli.output import say, show_json, show_table
from kubegraft.clients.kubernetes.cluster import connect
from kubegraft.secrets.overview import Status, statuses


@click.command()
@only_namespace_option
@kubeconfig_option
@context_option
@text_or_json_option
def command(namespace: str | None, kubeconfig: str | None, context: str | None, form: str) -> None:
    """List each secret template, and each Secret or ConfigMap whose tags are not yet replaced.

    It shows the state of each, any problem, and the secrets that its tags name. It reads the cluster with
    your own rights, asks no secret store, and shows no value. It exits with 0 whatever the states are.
    You need `list` on Secrets and ConfigMaps.

    The state is `pending` until reconcile has done its work, and `failing` if there is a problem. A secret
    template whose Secret exists is `generated`, or `restarting` while workloads are still to be restarted.
    """
    found = statuses(connect(kubeconfig, context), namespace)
    if form == "json":
        for status in found:
            show_json(status._asdict())
    elif found:
        show_table([["NAMESPACE", "NAME", "GENERATES", "STATE", "SECRETS", "PROBLEM"], *map(_row, found)])
    counts = Counter(status.state for status in found)
    summary = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
    say(summary or "no secret templates or pending objects", "red" if counts["failing"] else None)


def _row(status: Status) -> list[str]:
    name, secrets = f"{status.kind}/{status.name}", ",".join(status.secrets)
    return [status.namespace, name, status.target or "-", status.state, secrets or "-", status.problem or "-"]
