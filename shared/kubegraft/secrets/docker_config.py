"""Tags that a Docker config hides from the scan of its bytes.

`auth` is the base64 of USER:PASSWORD. Besides, kubectl and Helm write the `<` and `>` of any other string as
JSON escapes. Such a string is decoded, filled in like a key of its own, and encoded again.

A tag in URL-safe base64 may be missed. The API server's own search, which decides whether `replace` is
called, also misses a tag whose opening is split by a line break in `auth`.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kubegraft.secrets import tags
from kubegraft.secrets.base64_search import spellings_in_base64
from kubegraft.secrets.errors import Refusal
from kubegraft.secrets.modifiers import as_text, escape
from kubegraft.secrets.options import Options
from kubegraft.secrets.tags import Inserted, Piece, Tag

KEYS = (".dockerconfigjson", ".dockercfg", "config.json")
HIDDEN_OPENINGS = (r"\u003creplace", r"\u003Creplace", *spellings_in_base64(tags.OPENING.decode()))

_CHARACTER = r'(?:[^"\\]|\\.)'
# The base64 command breaks its output into lines, anywhere.
_LINE_BREAK = r"(?:\\r)?(?:\\n)?"
_OPENING = "|".join(_LINE_BREAK.join(map(re.escape, opening)) for opening in HIDDEN_OPENINGS)
_STRING = rf'(?<!\\)"(?={_CHARACTER}*?(?:{_OPENING})){_CHARACTER}*+"'
# A string that may hide a tag, after the name of its field if it has one. A registry's address is a key.
_FIELD = re.compile(rf'(?:"(?P<name>[\w-]+)"\s*:\s*)?(?P<string>{_STRING})'.encode())
_ANY_OPENING = re.compile(_OPENING.encode())
# Anyone can send a review. Each field has to be decoded, and a search for fields takes much memory.
_MOST_FIELDS = 1000
MAX_CONFIG_BYTES = 65_536


class HiddenTags(NamedTuple):
    """A string of the config that holds tags."""

    # Where it is, in words.
    place: str
    # A name for the string that no key of an object can have.
    key: str
    first_tag: Tag
    pieces: Iterator[Piece]


def hidden_in(key: str, pieces: Iterable[Piece], options: Options) -> Iterator[HiddenTags]:
    """Only the writer's own text is searched, and never a value that has replaced a tag."""
    if key not in KEYS:
        return
    # The string is escaped as a whole when it is encoded again.
    options = options._replace(escape=False)
    texts = [piece for piece in pieces if isinstance(piece, bytes) and _ANY_OPENING.search(piece)]
    if sum(map(len, texts)) > MAX_CONFIG_BYTES:
        raise Refusal(f"{key} has encoded tags, so it may be at most {MAX_CONFIG_BYTES:,} bytes long")
    fields = (found for text in texts for found in _FIELD.finditer(text))
    for count, found in enumerate(fields, 1):
        if count > _MOST_FIELDS:
            raise Refusal(f"{key} may hold encoded tags in at most {_MOST_FIELDS} fields")
        content = _decoded(found)
        if first_tag := next(_tags_in(content, options), None):
            inner = tags.split(content, (), options)
            yield HiddenTags(_place_of(key, found), _key_of(key, found), first_tag, inner)


def joined(key: str, filled: Mapping[str, list[Piece]]) -> bytes:
    """The content of a key. `filled` has its pieces, and those of each string that `hidden_in` found."""

    def put_back(found: re.Match[bytes]) -> bytes:
        if (pieces := filled.get(_key_of(key, found))) is None:
            return found[0]
        return found[0].removesuffix(found["string"]) + _encoded(found, tags.join(pieces)[0], key)

    def text_of(piece: Piece) -> bytes:
        if isinstance(piece, bytes):
            return _FIELD.sub(put_back, piece) if _ANY_OPENING.search(piece) else piece
        # Helm's `printf` recipe writes the password's tag as it is, and again inside `auth`.
        if isinstance(piece, Inserted) and piece.source in sources_in_auth and not piece.escaped:
            return escape(as_text(piece.text, key)).encode()
        return piece.text

    if key not in KEYS:
        return tags.join(filled[key])[0]
    auths = [pieces for name, pieces in filled.items() if name.lower().startswith(f'{key} "auth"')]
    sources_in_auth = {piece.source for pieces in auths for piece in pieces if isinstance(piece, Inserted)}
    return b"".join(map(text_of, filled[key]))


def _tags_in(content: bytes, options: Options) -> Iterator[Tag]:
    return (piece for piece in tags.split(content, (), options) if isinstance(piece, Tag))


def _key_of(key: str, found: re.Match[bytes]) -> str:
    return f"{key} {found[0].decode(errors='replace')}"


def _place_of(key: str, found: re.Match[bytes]) -> str:
    return f"the field {found['name'].decode()} of {key}" if found["name"] else f"a string of {key}"


def _is_base64(found: re.Match[bytes]) -> bool:
    """An `auth` with an escaped `<` is not base64 yet: its tag stands for the encoded text."""
    return (found["name"] or b"").lower() == b"auth" and rb"\u003c" not in found["string"].lower()


def _decoded(found: re.Match[bytes]) -> bytes:
    try:
        text: str = json.loads(found["string"])
        # Surplus padding is ignored, and some tools leave it out.
        return base64.b64decode(f"{text}==") if _is_base64(found) else text.encode()
    except ValueError:
        return b""


def _encoded(found: re.Match[bytes], content: bytes, key: str) -> bytes:
    try:
        return json.dumps((base64.b64encode(content) if _is_base64(found) else content).decode()).encode()
    except UnicodeDecodeError:
        raise Refusal(f"{_place_of(key, found)} needs UTF-8 text, and the value is not") from None
