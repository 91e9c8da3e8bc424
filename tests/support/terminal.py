"""A reader's terminal, pointed at a local stack."""

import json

from kubegraft.local.toolchain import CONTROL_PLANE
from tests.support.polling import eventually
from tests.support.sessions import WITH_OUR_COMMANDS, output_of
from tests.support.tagged import data_of


class Terminal:
    """Its kubectl works in a fresh namespace, since other tests share the cluster."""

    def __init__(self, stack, namespace, folder):
        self.env, self.folder = WITH_OUR_COMMANDS | stack.env, folder
        self.alias = f'kubectl() {{ "{CONTROL_PLANE.program("kubectl")}" -n {namespace} "$@"; }}\n'

    def run(self, script, text=None):
        return output_of(self.alias + script, input=text, cwd=self.folder, env=self.env)

    def apply(self, manifest):
        lines = [line for line in manifest.splitlines() if not line.startswith("  namespace:")]
        self.run("kubectl apply -f -", "\n".join(lines) + "\n")

    def secret(self, name):
        found = json.loads(
            eventually(lambda: self.run(f"kubectl get secret {name} --ignore-not-found -o json"))
        )
        return found | {"data": {key: value.decode() for key, value in data_of(found).items()}}
