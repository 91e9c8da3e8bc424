"""The manual's line for a shell's profile makes Tab complete commands and options."""

import re

import pytest

from kubegraft.local.toolchain import ToolSet
from tests.support import manual
from tests.support.sessions import WITH_OUR_COMMANDS, output_of

ZSH = ToolSet("zsh", conda=("zsh ==5.9",))
[BASH_LINE] = set(re.findall(r'eval "[^"]*bash_source[^"]*"', manual.TEXT))
# zsh completes only on a terminal. After Tab, Ctrl-A goes to the start of the line, to have it printed.
TYPE_INTO_ZSH = r"""
    zmodload zsh/zpty
    zpty terminal $ZSH --no-globalrcs --interactive
    zpty -w terminal "kubegraft $WORDS"$'\t\C-a''echo completed:'
    zpty -w terminal exit
    zpty -r terminal
"""

pytestmark = pytest.mark.parametrize(
    ("words", "completed"), [("imp", "impact"), ("mutate --exp", "mutate --explain")]
)


def test_in_bash(words, completed):
    # bash calls the function that `complete` names when Tab is pressed.
    press_tab = f"""
        COMP_WORDS=(kubegraft {words}); COMP_CWORD={len(words.split())}
        $(complete -p kubegraft | sed 's/.* -F //')
        echo "${{COMPREPLY[@]}}"
    """
    assert output_of(BASH_LINE + press_tab, env=WITH_OUR_COMMANDS) == f"{completed.split()[-1]}\n"


def test_in_zsh_after_compinit(words, completed, tmp_path):
    line = BASH_LINE.replace("bash_source", "zsh_source")
    (tmp_path / ".zshrc").write_text(f"bindkey -e\nautoload -U compinit && compinit -u\n{line}\n")
    settings = {"ZSH": str(ZSH.program("zsh")), "ZDOTDIR": str(tmp_path), "WORDS": words, "TERM": "vt100"}
    screen = output_of("$ZSH --no-rcs", input=TYPE_INTO_ZSH, env=WITH_OUR_COMMANDS | settings)
    assert re.search(rf"(?<!echo )completed:kubegraft {completed}$", screen, re.MULTILINE), screen
