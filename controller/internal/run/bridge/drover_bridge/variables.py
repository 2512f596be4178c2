"""Variables that stay in Drover until a plugin reads them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from copy import deepcopy
from typing import Any

from ansible._internal._templating import _jinja_bits


class Variables(MutableMapping[Any, Any]):
    """A mapping that Drover holds, read as it is needed. Changes stay here. Number 0 is the task's variables."""

    GONE = object()

    def __init__(self, ask: Callable[..., dict[str, Any]], number: int = 0) -> None:
        self._ask, self._number = ask, number
        self._known: dict[Any, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        if key not in self._known:
            reply = self._ask("get", mapping=self._number, key=key)
            self._known[key] = reply["value"] if reply["found"] else self.GONE
        if self._known[key] is self.GONE:
            raise KeyError(key)
        return self._known[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._known[key] = value

    def __delitem__(self, key: Any) -> None:
        self[key]
        self._known[key] = self.GONE

    def __iter__(self) -> Iterator[Any]:
        keys = dict.fromkeys([*self._ask("keys", mapping=self._number)["value"], *self._known])
        return (key for key in keys if self._known.get(key) is not self.GONE)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def copy(self) -> Variables:
        twin = Variables(self._ask, self._number)
        twin._known = dict(self._known)
        return twin

    __copy__ = copy

    def __or__(self, other: Mapping[Any, Any]) -> Variables:
        twin = self.copy()
        twin.update(other)
        return twin

    def __ror__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**other, **self}

    def __deepcopy__(self, memo: dict[int, Any]) -> Variables:
        twin = self.copy()
        twin._known = {key: deepcopy(value, memo) for key, value in self._known.items() if value is not self.GONE}
        return twin


class Rendered(Mapping[Any, Any]):
    """Variables as a template sees them: Ansible renders each as it is read."""

    def __init__(self, raw: Variables) -> None:
        self._raw = raw
        self._known: dict[Any, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        if key not in self._known:
            value = self._raw[key]
            self._known[key] = Rendered(value) if isinstance(value, Variables) else next(iter(ansible_layers({key: value})))[key]
        return self._known[key]

    def __contains__(self, key: object) -> bool:
        return key in self._raw

    def __iter__(self) -> Iterator[Any]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)

    def __repr__(self) -> str:
        return repr(dict(self))


def layers(variables: Mapping[Any, Any]) -> Iterable[Mapping[Any, Any]]:
    return [Rendered(variables)] if isinstance(variables, Variables) else ansible_layers(variables)


# Ansible's templates take variables only from a dict, which would mean sending them all with each call.
ansible_layers: Callable[[Mapping[Any, Any]], Iterable[Mapping[Any, Any]]] = _jinja_bits._flatten_and_lazify_vars
_jinja_bits._flatten_and_lazify_vars = layers
