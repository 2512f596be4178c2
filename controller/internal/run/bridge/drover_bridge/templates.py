"""Filters, tests and lookups."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from ansible._internal._templating._engine import TemplateEngine, TemplateOptions
from ansible._internal._templating._jinja_common import Marker, UndefinedMarker
from ansible._internal._templating._utils import TemplateContext
from ansible.errors import AnsibleError
from ansible.plugins import loader as plugins
from ansible.template import trust_as_template
from jinja2 import Undefined

from .link import Encoded, Message, as_authored, encode
from .session import LOADERS, Session


@functools.cache
def bare_engine() -> Any:
    return TemplateEngine()


def find(kind: str, name: str) -> Any:
    try:
        return LOADERS[kind].get(name)
    except KeyError:
        return None


def locate(_: Session, request: Message) -> str | None:
    plugin = find(request["type"], request["name"])
    return str(plugin._original_path) if plugin else None


def arguments(request: Message) -> tuple[list[Any], Message]:
    given = request["args"], request["kwargs"]
    return as_authored(given) if request.get("authored") else given


def apply(session: Session, request: Message) -> object:
    kind, name = request["op"], request["name"]
    if not (plugin := find(kind, name)):
        raise AnsibleError(f"no plugin file that could be loaded defines the {kind} {name}")
    session.plugin = plugin._original_path
    args, kwargs = arguments(request)
    wants = getattr(getattr(plugin.j2_function, "jinja_pass_arg", None), "name", "")
    if wants in ("", "environment"):
        engine = bare_engine()
        first = [engine.environment] if wants else []
        with TemplateContext(template_value=name, templar=engine, options=TemplateOptions.DEFAULT):
            return Encoded(encode(plugin.j2_function(*first, *args, **kwargs)))
    # Only a template has a context to give it, and compiling one costs more than most calls.
    expression = f"_value {'|' if kind == 'filter' else 'is'} {name}(*_args, **_kwargs)"
    given = {"_value": args[0], "_args": args[1:], "_kwargs": kwargs}
    return session.templar()[0].evaluate_expression(trust_as_template(expression), local_variables=given)


def with_markers(value: Any) -> Any:
    """Makes each undefined value Ansible's own kind, which fails only when it is used."""
    if isinstance(value, Undefined):
        return UndefinedMarker(hint=value._undefined_message, _no_template_source=True)
    if type(value) is dict:
        return {key: with_markers(item) for key, item in value.items()}
    return type(value)(map(with_markers, value)) if type(value) in (list, tuple) else value


def lookup(session: Session, request: Message) -> Encoded:
    templar, files, variables = session.templar()
    if not (plugin := plugins.lookup_loader.get(request["name"], loader=files, templar=templar)):
        raise AnsibleError(f"ansible-core finds no lookup {request['name']}")
    session.plugin = plugin._original_path
    try:
        with TemplateContext(template_value=request["name"], templar=templar._engine, options=TemplateOptions.DEFAULT):
            terms, options = with_markers(arguments(request))
            if not getattr(plugin, "accept_args_markers", False):
                for given in (*terms, *options.values()):
                    if isinstance(given, Marker):
                        given.trip()
            found = plugin.run(terms, variables=variables, **options)
            if found is None or isinstance(found, (str, bytes, Mapping, int, float)):
                raise AnsibleError(f"it returned a {type(found).__name__}, not a list")
            return Encoded(encode(list(found)))
    finally:
        files.cleanup_all_tmp_files()
