"""`kubegraft test`: run expected-result tests of rules and policies."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from kubegraft.cli.output import printable, say, show_diff
from kubegraft.documents.read import read_documents
from kubegraft.errors import InputError
from kubegraft.ruletests.kyverno.compare import run_kyverno
from kubegraft.ruletests.native import run_native
from kubegraft.ruletests.results import Result
from kubegraft.values import dig

_FILE_NAMES = [
    f"{tool}-test.{suffix}" for tool in ("kubegraft", "kyverno") for suffix in ("yaml", "yml", "json")
]
_COLOURS = {"ok": "green", "failed": "red", "skipped": "yellow"}


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def command(paths: tuple[Path, ...]) -> None:
    """Run each kubegraft-test.yaml and kyverno-test.yaml below PATHS. No cluster is needed.

    Hidden folders, such as .kyverno-test, are searched too. It exits with 1 if a test fails, and with 2 if a
    test file cannot run or there is none.
    """
    files = [file for path in paths for file in _test_files(path)]
    if not files:
        raise InputError(
            f"there is no kubegraft-test.yaml or kyverno-test.yaml in {', '.join(map(str, paths))}"
        )
    counts: Counter[str] = Counter()
    for file in files:
        click.secho(printable(str(file)), bold=True)
        try:
            for result in _run(file):
                counts[result.state] += 1
                _show(result)
        except InputError as error:
            counts["broken"] += 1
            for problem in error.problems:
                say(problem, "red")
    broken = f", {counts['broken']} file(s) could not run" if counts["broken"] else ""
    click.echo(f"{counts['ok']} passed, {counts['failed']} failed, {counts['skipped']} skipped{broken}")
    sys.exit(2 if counts["broken"] else 1 if counts["failed"] else 0)


def _test_files(path: Path) -> list[Path]:
    """Hidden folders are searched too, as policies often keep their tests in .kyverno-test."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*-test.*") if file.name in _FILE_NAMES)


def _run(file: Path) -> Iterator[Result]:
    results = 0
    for document in read_documents(file):
        is_native = (
            str(dig(document.value, "apiVersion")).startswith("kubegraft") or file.stem == "kubegraft-test"
        )
        for result in (run_native if is_native else run_kyverno)(document, file.parent):
            results += 1
            yield result
    if not results:
        raise InputError(f"{file}: it expects nothing")


def _show(result: Result) -> None:
    state = click.style(f"{result.state:<7}", fg=_COLOURS[result.state])
    click.echo(f"  {state} {printable(': '.join(filter(None, (result.title, result.remark))))}")
    if result.sides:
        click.echo("          (- expected, + actual)")
        show_diff(*result.sides, result.title)
