"""docs/settings.md and docs/commands.md say what the code does."""

import ast
import importlib
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from kubegraft.settings import Setting
from scripts import commands_page

SETTINGS_PAGE = Path("docs/settings.md").read_text()
CONTEXTS = list(commands_page.command_contexts())


class Row(NamedTuple):
    default: str
    # None in the tables of what Terraform has no part in.
    terraform: str | None
    meaning: str


def documented_settings():
    """The first row of each setting. A later one gives its meaning for the commands."""
    rows = {}
    for name, cells in re.findall(r"^\| `(KUBEGRAFT_\w+)` \| (.*) \|$", SETTINGS_PAGE, re.M):
        default, *terraform, meaning = cells.split(" | ")
        rows.setdefault(name, Row(default, terraform[0] if terraform else None, meaning))
    return rows


ROWS = documented_settings()


def setting_read_by(node):
    """The setting, if the node is a call such as `Setting.MAX_AGE.seconds(...)`."""
    if isinstance(node, ast.Call) and (found := re.fullmatch(r"Setting\.(\w+)\.\w+", ast.unparse(node.func))):
        return Setting[found[1]]
    return None


@pytest.fixture(scope="module")
def source_nodes():
    """Each node of the modules that read settings, with its module's name."""
    return [
        (".".join(file.with_suffix("").parts[1:]), node)
        for file in Path("shared/kubegraft").rglob("*.py")
        if "Setting." in (text := file.read_text())
        for node in ast.walk(ast.parse(text))
    ]


def fixed_defaults(source_nodes):
    for module, node in source_nodes:
        match node:
            case ast.BoolOp(ast.Or(), [read, ast.Constant(default)]) if setting_read_by(read):
                yield setting_read_by(read), default
            case ast.Call(ast.Attribute(attr=method), arguments, keywords) if setting := setting_read_by(
                node
            ):
                if method == "is_true":
                    yield setting, "false"
                elif method == "seconds":
                    seconds = eval(ast.unparse(arguments[0]), vars(importlib.import_module(module)))
                    yield setting, f"{seconds:g}"
                for keyword in keywords:
                    if keyword.arg == "default" and isinstance(keyword.value, ast.Constant):
                        yield setting, keyword.value.value


def test_every_setting_has_a_row_and_no_other_is_named():
    assert set(ROWS) == set(Setting)
    assert set(re.findall(r"KUBEGRAFT_\w+", SETTINGS_PAGE)) == set(Setting)


def test_the_defaults_are_those_of_the_code(source_nodes):
    documented = {(name, row.default.strip("`")) for name, row in ROWS.items() if row.default.startswith("`")}
    assert documented == set(fixed_defaults(source_nodes))


def test_every_choice_of_a_setting_is_explained(source_nodes):
    choices = [
        (setting, argument.value)
        for _, node in source_nodes
        if (setting := setting_read_by(node)) and node.func.attr == "choice"
        for argument in node.args
    ]
    assert (Setting.AUTH, "platform") in choices
    assert [(name, choice) for name, choice in choices if f"`{choice}`" not in ROWS[name].meaning] == []


def test_the_page_says_which_settings_terraform_sets():
    module = "".join(file.read_text() for file in Path("terraform").glob("*.tf") if file.stem != "outputs")
    documented = {name for name, row in ROWS.items() if row.terraform not in (None, "Not set")}
    assert documented == set(re.findall(r"KUBEGRAFT_\w+", module))

    variables = set(re.findall(r'^variable "(\w+)"', module, re.M))
    named = {ROWS[name].terraform.strip("`").partition(".")[0] for name in documented}
    assert named - variables == {"Automatic"}


def test_the_other_variables_that_terraform_sets_are_listed():
    names = set(re.findall(r"^ +([A-Z_]+) +=", Path("terraform/settings.tf").read_text(), re.M))
    others = names - set(Setting)
    assert "KUBECONFIG" in others
    assert [name for name in others if f"| `{name}` |" not in SETTINGS_PAGE] == []


def test_the_settings_that_stand_in_for_options_are_listed_for_the_commands():
    section = SETTINGS_PAGE.partition("## The commands\n")[2].partition("\n## ")[0]
    names = {option.envvar for context in CONTEXTS for option in commands_page.options_of(context)} - {None}
    assert Setting.URL in names
    assert [name for name in names if f"`{name}`" not in section] == []


def test_the_commands_page_is_current():
    assert commands_page.PAGE.read_text() == commands_page.current_page(), (
        "run python scripts/commands_page.py"
    )


@pytest.mark.parametrize("context", CONTEXTS, ids=lambda context: context.command_path)
def test_a_command_and_its_options_have_help_and_stand_on_the_page(context):
    options = commands_page.options_of(context)
    for text in (context.command.help, *(option.help for option in options)):
        assert text, "every command and option needs help"
        assert not re.search(r"(?<!secret )(?<!pod )\btemplate", " ".join(text.lower().split()))

    _, heading, rest = commands_page.PAGE.read_text().partition(f"\n## {context.command_path}\n")
    assert heading
    section = rest.partition("\n## ")[0]
    assert [it.opts for it in options if not re.search(rf"{it.opts[-1]}[] ]", section)] == []
