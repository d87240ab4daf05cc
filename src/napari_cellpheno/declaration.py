"""Settings are declared once; forms, command-line options and the recipe derive from that."""

from typing import Any, Self

import pydantic

from napari_cellpheno.errors import CellphenoError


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


def setting(default: Any, title: str, help: str, *, unit: str = "", **bounds: Any) -> Any:
    """Declare a setting. `bounds` are pydantic's `ge` and `le`; a default of None means "auto"."""
    return pydantic.Field(
        default, title=title, description=help, json_schema_extra={"unit": unit}, **bounds
    )
