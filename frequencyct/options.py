"""Build dataclasses from the options that users type, checked against the fields' types."""

import dataclasses
import difflib
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import cache
from pathlib import Path
from types import GenericAlias
from typing import Any, TypeVar, get_type_hints

from frequencyct.errors import InputError, require

T = TypeVar("T")

_LISTED = 60


def unknown(what: str, name: object, choices: Iterable[str]) -> str:
    """The message for a name that is not among ``choices``. It suggests the closest one."""
    choices = sorted(choices)
    lowered = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(name).lower(), lowered, n=1)
    hint = f" Did you mean {lowered[close[0]]}?" if close else ""
    listed = ", ".join(choices[:_LISTED]) + ", ..." * (len(choices) > _LISTED)
    return f"unknown {what} {name!r}.{hint} Choose from: {listed or '(none)'}."


def require_known(what: str, name: object, choices: Collection[str]) -> None:
    """Raise `InputError` unless ``name`` is one of ``choices``. ``what`` says what it names."""
    if not (isinstance(name, Hashable) and name in choices):
        raise InputError(unknown(what, name, choices))


def fields_of(instance: Any) -> dict[str, Any]:
    """The options of a dataclass instance, by name."""
    return {name: getattr(instance, name) for name in declared(type(instance))}


def build(kind: Callable[..., T], values: Mapping[str, Any], group: str) -> T:
    """Make ``kind(**values)``, with each value converted to its field's type.

    ``group`` is what precedes these options on the command line, for the messages.
    """
    from pydantic import ValidationError

    known, prefix = declared(kind), f"{group}." if group else ""
    checked = {}
    for name, value in values.items():
        if name not in known:
            raise InputError(unknown("option", prefix + name, (prefix + other for other in known)))
        try:
            checked[name] = _adapter(kind, name).validate_python([value])[0]
        except ValidationError as error:
            problem = error.errors()[0]
            hint = " Write a list as [a,b]." if problem["type"].endswith("tuple_type") else ""
            raise InputError(
                f"{prefix}{name}={problem['input']}: {problem['msg']}.{hint}"
            ) from None
        if isinstance(value, bool) and type(checked[name]) in (int, float):
            raise InputError(f"{prefix}{name}={value}: Input should be a number.")
    for name, field in known.items():
        optional = (field.default, field.default_factory) != (dataclasses.MISSING,) * 2
        require(optional or name in values, f"{prefix}{name} has no default: give it a value")
        if name not in values and isinstance(field.default, str):  # As in `weights: Path = "a.pt"`.
            checked.update((name, value) for value in converted(kind, name, field.default))
    try:
        instance = kind(**checked)
    except ValueError as error:
        raise InputError(f"{group}: {error}" if group else str(error)) from None
    for name, value in fields_of(instance).items():
        require(
            not isinstance(value, Path) or value.exists(), f"{prefix}{name}: {value} does not exist"
        )
    return instance


def converted(kind: Callable[..., Any], name: str, value: Any) -> list[Any]:
    """``[value]``, converted to the type of the field ``name``, or [] if that is not possible."""
    from pydantic import ValidationError

    try:
        return list(_adapter(kind, name).validate_python([value])) if name in declared(kind) else []
    except ValidationError:
        return []


def declared(kind: object) -> dict[str, dataclasses.Field[Any]]:
    """The fields of a dataclass that are options."""
    found = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    # `name: str = "x"` is how some plugins spell their name. It is no option.
    return {
        field.name: field
        for field in found
        if field.init and field.name != "name" and field.metadata.get("option", True)
    }


@cache
def _adapter(kind: Callable[..., Any], name: str) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    config = ConfigDict(
        allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True
    )
    # For a list of one, since pydantic takes no config for a bare dataclass.
    listed: Any = GenericAlias(list, get_type_hints(kind)[name])
    return TypeAdapter(listed, config=config)
