"""The examples in the docs and in examples/ work, and the links lead somewhere."""

import ast
import re
import shlex
from pathlib import Path

import click
import pytest

from kubegraft import operations
from kubegraft.cli.main import main
from kubegraft.deploy.functions import FUNCTIONS
from kubegraft.documents.read import parse_documents
from kubegraft.frontends.load import load_rules
from tests.support.manual import BLOCKS, PAGES, ROOT, example_with
from tests.support.objects import saved
from tests.support.sessions import WITH_OUR_COMMANDS, commands_in, output_of, pattern_of, run_in_bash

RULE_KINDS = {
    "Rule",
    "SecretAccess",
    "PublicData",
    "RegistryAccess",
    "ClusterPolicy",
    "Policy",
    "MutatingPolicy",
}
# A part of the one block in which there is nothing to run.
DIAGRAM = "--review-->"


def blocks(language):
    return [pytest.param(block.text, id=block.place) for block in BLOCKS if block.language == language]


def page_name(page):
    return str(page.relative_to(ROOT))


YAML_FILES = [
    pytest.param(file.read_text(), id=str(file)) for file in sorted(Path("examples").rglob("*.yaml"))
]


@pytest.mark.parametrize("text", blocks("yaml") + YAML_FILES)
def test_yaml_parses_and_its_rules_and_batches_load(text, tmp_path):
    values = [document.value for document in parse_documents(text, "example")]
    assert values
    if "operation" in values[0]:
        assert len(operations.loads(text)) == len(values)
    elif rules := [value for value in values if isinstance(value, dict) and value.get("kind") in RULE_KINDS]:
        assert load_rules([saved(tmp_path / "rules.json", *rules)]).documents == rules


def test_the_assertions_in_the_example_of_the_patch_library_hold():
    example = example_with("from kubegraft.patch import")
    assert "assert" in example
    exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_commands_and_their_options_exist(page):
    for line in re.findall(r"(?:^(?:\$ )?|`)kubegraft ([a-z]+ -[^`|#\n]*)", page.read_text(), re.M):
        name, *words = shlex.split(line.replace("[", " ").replace("]", " ").rstrip("\\"))
        command = main.get_command(click.Context(main), name)
        options = {option for parameter in command.params for option in parameter.opts} | {"-", "--help"}
        assert {word for word in words if word.startswith("-")} <= options, line


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"(?s)```.*?```", "", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ], link


ON_THE_EXAMPLES = re.compile(r"kubegraft (mutate|check|test|ensure|webhooks) .*examples/")
SESSIONS = [
    pytest.param(command, shown, id=f"{block.id}-{number}")
    for block in blocks("console")
    for number, (command, shown) in enumerate(commands_in(block.values[0]))
    if ON_THE_EXAMPLES.match(command)
]
# Here a page shows no output.
SESSIONS += [
    pytest.param(block.values[0], "", id=block.id)
    for block in blocks("sh")
    if ON_THE_EXAMPLES.match(block.values[0])
]


@pytest.mark.parametrize(("command", "shown"), SESSIONS)
def test_a_command_on_the_examples_prints_what_its_page_shows(command, shown):
    done = run_in_bash(command, env=WITH_OUR_COMMANDS)
    assert pattern_of(shown).fullmatch(done.stdout) if shown else done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("example", "file"),
    [
        pytest.param(example_with("metadata: {name: requests}"), "defaults/rules.yaml", id="defaults"),
        pytest.param(example_with("kind: Test\n"), "defaults/kubegraft-test.yaml", id="test"),
        pytest.param(example_with("docker.io: mirror.example.com/hub"), "images/rules.yaml", id="images"),
    ],
)
def test_an_example_is_the_file_that_the_tests_run(example, file):
    assert example == Path("examples", file).read_text()


def test_the_tests_among_the_examples_pass(cli):
    done = cli("test", "examples")
    assert done.exit_code == 0, done.output
    assert all(str(file) in done.stdout for file in Path("examples").rglob("*-test.yaml"))


def test_a_new_repository_passes_its_tests_and_is_bundled(tmp_path):
    output = output_of(example_with("kubegraft init "), cwd=tmp_path, env=WITH_OUR_COMMANDS)
    assert re.search(r"^[1-9]\d* passed, 0 failed", output, re.M)

    [repository] = tmp_path.iterdir()
    output_of(example_with("kubegraft bundle --rules"), cwd=repository, env=WITH_OUR_COMMANDS)
    written = {file.name for file in (repository / "build/bundle").iterdir()}
    assert written == {"bundle.json", "rule-names.json", *(f"{function}.zip" for function in FUNCTIONS)}


def test_the_first_make_commands_lead_to_the_demo_and_the_tests():
    """Only a dry run, since this suite cannot run itself. test_installing.py runs the demo."""
    env = WITH_OUR_COMMANDS | {"MAKEFLAGS": "--dry-run"}
    recipes = output_of(example_with("make demo"), cwd=ROOT, env=env)
    assert re.search(r"bin/kubegraft demo\n.*bin/pytest .*-chdir=terraform test\n", recipes, re.S)


def test_the_map_of_the_source_names_every_package_and_nothing_that_is_gone():
    top, *lines = example_with("shared/kubegraft/\n").splitlines()
    named = {ROOT / top / line.split()[0] for line in lines}
    assert [path for path in named if not path.exists()] == []
    assert {file.parent for file in (ROOT / top).glob("*/__init__.py")} <= named


def examples_that_tests_look_up():
    sources = (file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    return {
        example_with(ast.literal_eval(node.args[0]))
        for source in sources
        if "example_with(" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "example_with"
        if isinstance(node.args[0], ast.Constant)
    }


def is_run_without_a_look_up(block):
    """By tests/integration/test_guides.py, or as commands on the files in examples/."""
    commands = [command for command, _ in commands_in(block.text)] or [block.text]
    on_the_examples = block.language in ("console", "sh") and all(map(ON_THE_EXAMPLES.match, commands))
    return block.page.parent.name == "guides" or on_the_examples


def test_every_example_is_taken_up_by_a_test():
    looked_up = examples_that_tests_look_up()
    left = [block for block in BLOCKS if block.text not in looked_up and not is_run_without_a_look_up(block)]
    assert [block.place for block in left if DIAGRAM not in block.text] == []
