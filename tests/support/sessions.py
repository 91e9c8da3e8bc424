"""Running the manual's commands. A `console` block has them after `$ `, each followed by what it prints."""

import re
import subprocess
import sys
from pathlib import Path

from kubegraft.local.process import child_environment

WITH_OUR_COMMANDS = child_environment({"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"})


def commands_in(block):
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def pattern_of(shown):
    """`...` stands for any text. On a line of its own, it also stands for no line at all."""
    parts = re.split(r"^\.\.\.\n|\.\.\.", shown, flags=re.MULTILINE)
    return re.compile(".*".join(map(re.escape, parts)), re.DOTALL)


def run_in_bash(script, **options):
    """As in a terminal, standard error is among the output."""
    command = ["bash", "-o", "pipefail", "-c", script]
    return subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)


def output_of(script, **options):
    """What a script prints. Each of its commands must succeed."""
    done = run_in_bash(f"set -e\n{script}", **options)
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout
