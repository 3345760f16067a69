"""Asks the compiler's registry about a problem whose sizes may be symbolic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from ckc import _native
from ckc._symbolic import Symbolic, typical

#: A problem's flags, without their dashes. A tuple lists sizes, as `3x3` does.
Flags: TypeAlias = Mapping[str, Any]


def spell_flags(operator: str, flags: Flags) -> tuple[dict[str, str], dict[str, Symbolic]]:
    """The flags as on a command line, and the sizes that its `dyn` parameters stand for."""
    lists = {name: x if isinstance(x, tuple) else (x,) for name, x in flags.items()}
    symbolic = {
        (name, index): item
        for name, items in lists.items()
        for index, item in enumerate(items)
        if isinstance(item, Symbolic)
    }

    def spell(*dynamic: tuple[str, int]) -> dict[str, str]:
        return {
            name: "x".join(
                "dyn" if (name, index) in dynamic else str(typical(item))
                for index, item in enumerate(items)
            )
            for name, items in lists.items()
        }

    # With only one size left open, the problem's only parameter is that size's.
    names = [_native.problem_parameters(operator, spell(place))[0] for place in symbolic]
    return spell(*symbolic), dict(zip(names, symbolic.values(), strict=True))


def tensors_of(operator: str, flags: Flags) -> list[tuple[str, list[Any], list[list[int]]]]:
    """Each tensor's name, its logical shape, and the logical axes in each axis of its array."""
    return _native.problem_tensors(operator, *spell_flags(operator, flags))
