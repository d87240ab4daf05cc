"""Settings are declared once; forms, command-line options and the recipe derive from that."""

from dataclasses import dataclass
from typing import Any, Self

import pydantic

from napari_cellpheno.errors import CellphenoError

AUTO = "auto"


@dataclass(frozen=True)
class Declared:
    """One setting, as a form or a command line needs to know it."""

    name: str
    default: Any
    title: str
    help: str
    unit: str
    kind: str
    """JSON's name for the type of the value or, if `many`, of each of its items."""
    many: bool
    """Whether the value is a list."""
    optional: bool
    """Whether the value may be None, which users know as "auto"."""
    choices: tuple[str, ...]
    least: float | None
    most: float | None

    def to_text(self, value: Any) -> str:
        """The value as a user would type it."""
        if self.many:
            return ", ".join(map(str, value))
        return AUTO if value is None else str(value)

    def from_text(self, text: str) -> Any:
        """The value that a user typed. `Settings.checked` converts and checks it."""
        if self.many:
            return text.replace(",", " ").split()
        return None if self.optional and text.strip().lower() == AUTO else text


class Settings(pydantic.BaseModel):
    """An immutable group of settings, each declared with `setting`."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build from a user's values, or say in one message which of them are wrong."""
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc'])) or 'settings'} = {problem['input']!r}: "
                f"{problem['msg'].removeprefix('Value error, ')}"
                for problem in error.errors()
            )
            raise CellphenoError(f"Cannot use {'; '.join(problems)}.") from None

    def changed(self, **values: Any) -> Self:
        """A copy with some values replaced, and checked."""
        return self.checked(**{**dict(self), **values})

    @classmethod
    def declared(cls) -> list[Declared]:
        """A description of each setting, in the order of declaration."""
        found = []
        for name, schema in cls.model_json_schema()["properties"].items():
            value_schema = schema.get("anyOf", [schema])[0]
            item_schema = value_schema.get("items", value_schema)
            found.append(
                Declared(
                    name=name,
                    default=cls.model_fields[name].default,
                    title=schema["title"],
                    help=schema["description"],
                    unit=schema["unit"],
                    kind=item_schema["type"],
                    many="items" in value_schema,
                    optional="anyOf" in schema,
                    choices=tuple(item_schema.get("enum", ())),
                    least=item_schema.get("minimum"),
                    most=item_schema.get("maximum"),
                )
            )
        return found


def setting(default: Any, title: str, help: str, *, unit: str = "", **bounds: Any) -> Any:
    """Declare a setting. `bounds` are pydantic's `ge` and `le`; a default of None means "auto"."""
    return pydantic.Field(
        default, title=title, description=help, json_schema_extra={"unit": unit}, **bounds
    )
