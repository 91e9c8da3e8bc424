"""What the front ends share, above all the `Compiled` that each makes of a document."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from kubegraft.documents.document import Document, DocumentPath
from kubegraft.errors import InputError, suggest
from kubegraft.patch.constants import Finding
from kubegraft.rules.model import Rule
from kubegraft.values import Json, dig

_MODE_ANNOTATION = ("metadata", "annotations", "kubegraft.io/mode")
_MODES = ("audit", "enforce")


@dataclass(frozen=True)
class Summary:
    """What `kubegraft check` says of a document: "policy NAME: runs", and a line for each part."""

    noun: str
    name: str
    status: str
    # The parts of a policy by name: what each runs on, or why it is skipped.
    runs: Mapping[str, str] = field(default_factory=dict)
    skips: Mapping[str, str] = field(default_factory=dict)


def policy_status(rules: Iterable[Rule], runs: Mapping[str, str]) -> str:
    """The status for a policy's Summary. `runs` holds those of its parts that run."""
    if not runs:
        return "skipped"
    lookups = {each for rule in rules for each in rule.lookups_at_admission}
    return f"runs, with lookups ({', '.join(sorted(lookups))})" if lookups else "runs"


def without_nulls(value: Json, free_form: Collection[str] = ()) -> Json:
    """The API server drops null fields when it stores a policy. Those named in `free_form` are kept whole."""
    if type(value) is list:
        return [without_nulls(item, free_form) for item in value]
    if type(value) is not dict:
        return value
    return {
        key: item if key in free_form else without_nulls(item, free_form)
        for key, item in value.items()
        if item is not None or key in free_form
    }


@dataclass
class Compiled:
    """The result of compiling one document.

    As a context manager, it catches an InputError and keeps its problems, so that other documents still load.
    """

    document: Document
    rules: list[Rule] = field(default_factory=list)
    summary: Summary | None = None
    # What is legal, but worth telling the author.
    notices: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # The notices of constants that no server could decode. `check` and `bundle` refuse these.
    # A function still starts, and the rule fails when it writes such a value.
    wrong_types: list[str] = field(default_factory=list)
    # Whether the document goes into bundles and into the digest of the rules.
    is_accepted: bool = False
    # Other documents that decide what its rules do, such as a policy's bindings.
    companions: list[Document] = field(default_factory=list)
    # Whether its audit mode applies to another document's rules, as a binding's does to its policy's.
    passes_mode_on: bool = False

    def accept(self, summary: Summary | None = None, rules: Iterable[Rule] = ()) -> None:
        self.summary, self.rules, self.is_accepted = summary, list(rules), True

    def add_notice(self, message: str, path: DocumentPath = ()) -> None:
        self.notices.append(self.document.problem(path, message))

    def summarise_as_refused_policy(self) -> None:
        name = dig(self.document.value, "metadata", "name") or self.document.location()
        self.summary = Summary("policy", str(name), "refused")

    def depend_on(self, companion: "Compiled") -> None:
        self.companions.append(companion.document)
        companion.is_accepted = True

    @property
    def source(self) -> Json:
        """The document with its companions. It changes whenever the rules' behaviour may have changed."""
        companions = [each.value for each in self.companions]
        return self.document.value | {"companions": companions} if companions else self.document.value

    @property
    def asks_for_audit(self) -> bool:
        return bool(dig(self.document.value, *_MODE_ANNOTATION) == "audit")

    def report(self, patch: Document, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.notices.append(patch.problem(finding.path, finding.message))
            if finding.is_wrong_type:
                self.wrong_types.append(self.notices[-1])

    def apply_mode(self) -> None:
        """The loader calls this for every format. A rule that its front end put in audit mode stays in it."""
        mode = dig(self.document.value, *_MODE_ANNOTATION)
        if mode is not None and mode not in _MODES:
            cause = f"unknown mode {mode!r:.100}; {suggest(str(mode), _MODES)}"
            raise self.document.error(_MODE_ANNOTATION, cause)
        if mode == "audit":
            self.rules = [replace(rule, is_audit=True) for rule in self.rules]
        if mode == "audit" and not (self.rules or self.problems or self.passes_mode_on):
            notice = "audit mode has no effect here, since no rule comes from this document"
            self.add_notice(notice, _MODE_ANNOTATION)
        if self.summary and any(rule.is_audit for rule in self.rules):
            self.summary = replace(self.summary, status=f"{self.summary.status}, in audit mode")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, InputError):
            self.problems += error.problems
        return isinstance(error, InputError)
