"""Lines of JSON to and from Drover, with tags for the types that JSON lacks."""

from __future__ import annotations

import datetime
import json
import os
import re
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ansible._internal._datatag._tags import VaultedValue
from ansible._internal._templating._jinja_common import ExceptionMarker
from ansible._internal._templating._utils import Omit
from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils._internal._datatag._tags import Deprecated
from ansible.parsing.vault import EncryptedString
from ansible.template import is_trusted_as_template, trust_as_template
from jinja2 import StrictUndefined, Undefined

from .variables import Variables

Message = dict[str, Any]
OPENS_TEMPLATE = re.compile(r"\{[{%#]|^#jinja2:")
MICROSECOND = datetime.timedelta(microseconds=1)
UNMARKED = frozenset((str, int, bool, float, list, dict, type(None)))  # A value with a mark is of a subclass.


class RelayedError(AnsibleConnectionFailure):  # type: ignore[misc]
    """Drover could not do what it was asked, and remembers why."""


@dataclass
class Encoded:
    """A value that is ready to send."""

    content: object


def tagged(tag: str, content: object) -> Message:
    return {"$": tag, "v": content}


def encode(value: object) -> object:
    if value is None or type(value) in (str, int, bool, float):
        return value
    if isinstance(value, Encoded):
        return value.content
    if isinstance(value, (str, EncryptedString)):
        if is_trusted_as_template(value) and OPENS_TEMPLATE.search(str(value)):
            return tagged("template", str(value))
        vault = VaultedValue.get_tag(value)
        return tagged("vaulted", [str(value), vault.ciphertext]) if vault and isinstance(value, str) else str(value)
    if isinstance(value, ExceptionMarker):
        value.trip()
    if isinstance(value, Undefined):
        return tagged("undefined", value._undefined_message)
    if isinstance(value, (int, float)):
        return value
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="surrogateescape")
    if isinstance(value, Mapping):
        return encode_mapping(value)
    if isinstance(value, tuple):
        return tagged("tuple", [encode(item) for item in value])
    if isinstance(value, datetime.date):
        return tagged("date", value.isoformat())
    if isinstance(value, datetime.timedelta):
        return tagged("timedelta", value // MICROSECOND)
    if value is Omit:
        return tagged("omit", None)
    # An object with a text of its own, such as a network, may have countless items.
    if isinstance(value, Iterable) and type(value).__str__ is object.__str__ or isinstance(value, list):
        return [encode(item) for item in value]
    return str(value)


def encode_mapping(value: Mapping[Any, Any]) -> object:
    pairs = list(value.items())
    encoded: object
    if all(isinstance(key, str) and key != "$" for key, _ in pairs):
        encoded = {key: encode(item) for key, item in pairs}
    else:
        encoded = tagged("dict", [encode(part) for pair in pairs for part in pair])
    notices = {
        key: notice_of(tag)
        for key, item in pairs
        if type(item) not in UNMARKED and isinstance(key, str) and key != "$" and (tag := Deprecated.get_tag(item))
    }
    return tagged("deprecated", [encoded, notices]) if notices else encoded


def notice_of(tag: Any) -> Message:
    """A deprecated value's mark, as a result's deprecations list it."""
    owner = getattr(tag.deprecator, "resolved_name", None) or ""
    when = {"date": str(tag.date)} if tag.date else {"version": tag.version}
    return {"msg": tag.msg, "collection_name": ".".join(owner.split(".")[:2]) or None} | when


def as_authored(value: Any) -> Any:
    """Lets a plugin evaluate the user's own text as an expression. Text with braces was rendered, and is never rendered again."""
    if isinstance(value, str):
        return value if OPENS_TEMPLATE.search(value) else trust_as_template(value)
    if type(value) is dict:
        return {key: as_authored(item) for key, item in value.items()}
    return type(value)(map(as_authored, value)) if type(value) in (list, tuple) else value


class Link:
    def __init__(self, descriptor: int) -> None:
        self.reader = os.fdopen(descriptor, "rb")
        self.writer = os.fdopen(descriptor, "wb", closefd=False)
        self.lock = threading.RLock()  # Plugins may have threads.

    def send(self, kind: str, **fields: object) -> None:
        line = json.dumps(encode({"kind": kind, **fields}), separators=(",", ":"))
        with self.lock:
            self.writer.write(line.encode() + b"\n")
            self.writer.flush()

    def receive(self) -> Message:
        if not (line := self.reader.readline()):
            raise SystemExit
        message: Message = json.loads(line, object_hook=self.decode)
        return message

    def ask(self, question: str, **fields: object) -> Message:
        with self.lock:
            self.send(question, **fields)
            reply = self.receive()
        if "error" in reply:
            raise RelayedError(reply["error"])
        return reply

    def decode(self, fields: Message) -> object:
        if "$" not in fields:
            return fields
        content = fields["v"]
        match fields["$"]:
            case "dict":
                return dict(zip(content[::2], content[1::2], strict=True))
            case "tuple":
                return tuple(content)
            case "date":
                return (datetime.datetime if "T" in content else datetime.date).fromisoformat(content)
            case "timedelta":
                return content * MICROSECOND
            case "template":
                return trust_as_template(content)
            case "vaulted":
                return VaultedValue(ciphertext=content[1]).tag(content[0])
            case "mapping":
                return Variables(self.ask, content)
            case "undefined":
                return StrictUndefined(hint=content)
            case "unset":  # Among variables, that is a template which fails when it is used.
                return trust_as_template("{{ undef(hint='" + re.sub(r"[^\w .:/-]", "", content) + "') }}")
        return Omit
