"""Records what traced Python does, and turns the record into IR.

User code is traced at every call, and the record is the key under which its compiled program is
kept. So a record is made of plain tuples, which are quick to make, hash and compare, and MLIR sees
only the records that are new.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal, NamedTuple, TypeAlias

from ckc import _native
from ckc._arrays import Layout
from ckc._errors import InputError
from ckc._problems import Flags, spell_flags
from ckc._sizes import Sizes
from ckc._symbolic import Extent, Symbolic

ScopeKind = Literal["function", "launch", "loop", "branch", "combiner", "fusion"]
Line: TypeAlias = tuple[str, int] | None

#: An op's name, its operands, its first result, its result types (None if MLIR infers the one
#: result), its attributes, its regions and the user's line. Values go by their numbers.
Op: TypeAlias = tuple[
    str,
    tuple[int, ...],
    int,
    tuple[str, ...] | None,
    tuple[tuple[str, str], ...],
    tuple["Block | None", ...],
    Line,
]


class Block(NamedTuple):
    #: The number of the first argument.
    first: int
    types: tuple[str, ...]
    ops: tuple[Op, ...]


class Declaration(NamedTuple):
    """A parameter of the function, as MLIR needs it."""

    number: int
    name: str
    type: str
    #: What a pointer's address, or an integer, is a multiple of.
    alignment: int = 0


class Fusion(NamedTuple):
    """A traced epilogue or `score_mod`, and the scalars and tables that it adds to its function."""

    declarations: tuple[Declaration, ...]
    block: Block
    #: The ops that view the tables, and the tables' names and layouts.
    views: tuple[Op, ...] = ()
    tables: tuple[tuple[str, Layout], ...] = ()

    def declare(self) -> Block:
        """Adds the parameters to the function that is being traced."""
        trace, tables = current(), dict(self.tables)
        trace.declarations += self.declarations
        trace.scopes[0].ops += self.views
        for _, name, type, _ in self.declarations:
            table = name in tables and Parameter(name, "ptr", *tables[name], read=True)
            trace.parameters.append(table or Parameter(name, type))
        return self.block


class OperatorCall(NamedTuple):
    """A call of an operator in the compiler's registry. It is the last op of its function."""

    name: str
    flags: Flags
    #: The views, on the operator's logical axes, and the scalars, each under the operator's name.
    operands: Mapping[str, Handle]
    #: The views that the fusion reads.
    fused: Iterable[Handle]
    fusion: Block | None

    def finish(self, trace: Trace) -> bytes:
        """Ends the function with this call, and returns its IR."""
        flags, sizes = spell_flags(self.name, self.flags)
        values = {name: Handle(trace.compute(size)) for name, size in sizes.items()}
        return trace.finish().to_ir(
            self._replace(flags=flags, operands={**self.operands, **values})
        )


class Record(NamedTuple):
    """All that a trace holds: equal records give the same IR."""

    name: str
    declarations: tuple[Declaration, ...]
    ops: tuple[Op, ...]

    def to_ir(self, call: OperatorCall | None = None) -> bytes:
        builder = _native.IrBuilder(self.name)
        values = {each.number: builder.add_parameter(*each[1:]) for each in self.declarations}
        _build_ops(builder, self.ops, values)
        if call:
            builder.create_operator(
                call.name,
                dict(call.flags),
                {name: values[each._number] for name, each in call.operands.items()},
                [values[each._number] for each in call.fused],
                call.fusion and _build_block(builder, call.fusion, values),
            )
        return builder.finish().text


def _build_block(builder: _native.IrBuilder, block: Block, values: dict[int, int]) -> int:
    values.update(enumerate(builder.open_block(block.types), block.first))
    _build_ops(builder, block.ops, values)
    return builder.close_block()


def _build_ops(builder: _native.IrBuilder, ops: Iterable[Op], values: dict[int, int]) -> None:
    """`values` maps the record's numbers to the builder's."""
    for name, operands, first, types, attributes, regions, line in ops:
        blocks = [block and _build_block(builder, block, values) for block in regions]
        if line:
            builder.set_location(line[0].encode(errors="replace").decode(), line[1])
        results = builder.create(
            name, [values[x] for x in operands], types, dict(attributes), blocks
        )
        values.update(enumerate(results, first))


@dataclass
class Parameter:
    name: str
    #: `ptr`, `i32`, `i64` or `f32`.
    type: str
    #: The rest describes a pointer's array. A string is a formula over the integer parameters.
    dtype: str = ""
    shape: tuple[int | str, ...] = ()
    strides: tuple[int | str, ...] = ()
    alignment: int = 1
    read: bool = False
    written: bool = False

    def layout(self, sizes: Mapping[str, int]) -> Layout:
        """The array's layout, for these values of the integer parameters."""
        shape, strides = (
            tuple(n if isinstance(n, int) else _native.evaluate(n, sizes) for n in formulas)
            for formulas in (self.shape, self.strides)
        )
        return Layout(self.dtype, shape, strides, self.alignment)


@dataclass(eq=False, slots=True)
class Scope:
    """A block that is being recorded."""

    #: None once the scope has ended.
    trace: Trace | None
    kind: ScopeKind
    first: int
    types: tuple[str, ...]
    ops: list[Op]
    #: Makes the error for a use of one of the scope's values after its end, if it has its own.
    refusal: Callable[[], InputError] | None = None


class Handle:
    """An SSA value, usable until the scope that defines it ends."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._scope = current().scopes[-1]


class Trace:
    """Inside `with`, ops go to this trace. Its values are numbered from `first`."""

    def __init__(self, name: str, first: int = 0) -> None:
        self.name = name if name.isascii() and name.isidentifier() else "kernel"
        #: The number that the next value gets.
        self.count = first
        self.scopes = [Scope(self, "function", first, (), [])]
        self.parameters: list[Parameter] = []
        self.declarations: list[Declaration] = []
        self.is_in_user_code = False
        #: Whether the program may be run with other numbers than those that it is traced with.
        self.is_ahead_of_time = False
        self.sizes = Sizes()
        self._computed: dict[tuple[object, str], int] = {}
        #: For each loop that an abandoned trace saw return a value: that value's type and axes.
        self.returned: dict[object, tuple[str, Any]] = {}

    def __enter__(self) -> Trace:
        self._token = _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)
        for scope in self.scopes:
            scope.trace = None

    def declare(self, parameter: Parameter, type: str) -> int:
        alignment = parameter.alignment * ("ptr" in type)
        if any(each.name == parameter.name for each in self.parameters):
            raise InputError(
                f"'{parameter.name}' names both a size and an argument; rename the size"
            )
        self.parameters.append(parameter)
        self.declarations.append(Declaration(self.count, parameter.name, type, alignment))
        self.count += 1
        return self.count - 1

    def compute(self, size: Extent, type: str = "index") -> int:
        """Emits a size as an `index` or an `i64`. A name in it becomes a parameter."""
        if (size, type) not in self._computed:
            self._computed[size, type] = self._emit_size(size, type)
        return self._computed[size, type]

    def _emit_size(self, size: Extent, type: str) -> int:
        if not isinstance(size, Symbolic):
            return emit("arith.constant", (), (type,), {"value": f"{size} : {type}"})
        first = size.factors[0]
        operands: tuple[Extent, Extent]
        if size.coefficient != 1 or len(size.factors) > 1:
            factor = Symbolic(1, (first,), 1)
            op, operands = "arith.muli", (size // factor, factor)
        elif not isinstance(first, str):
            op, operands = _SIZE_OPS[first.operator], (first.left, first.right)
        elif type == "index":
            return self.declare(Parameter(first, "i32"), type)
        else:
            return emit("arith.index_cast", [Handle(self.compute(size))], (type,))
        return emit(op, [Handle(self.compute(each, type)) for each in operands], (type,))

    def is_inside(self, kind: ScopeKind) -> bool:
        """`kind` is "launch" or "fusion": only scopes directly in the function are looked at."""
        return len(self.scopes) > 1 and self.scopes[1].kind == kind

    def open(self, kind: ScopeKind, types: Sequence[str]) -> range:
        """Starts a block, and returns the numbers of its arguments."""
        self.scopes.append(Scope(self, kind, self.count, tuple(types), []))
        self.count += len(types)
        return range(self.count - len(types), self.count)

    def close(self, scope: Scope) -> Block:
        self.check_innermost(scope)
        self.scopes.pop().trace = None
        return Block(scope.first, scope.types, tuple(scope.ops))

    def finish(self) -> Record:
        self.check_innermost(self.scopes[0])
        return Record(self.name, tuple(self.declarations), tuple(self.scopes[0].ops))

    def check_innermost(self, scope: Scope) -> None:
        if self.scopes[-1] is not scope:
            raise refusal(
                "break and return can leave a tile.grid or a tile.loop only under an `if` on a "
                "traced value"
            )

    def run_user_code(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls a user's function. Its ops and errors get the file and line that made them."""
        self.is_in_user_code = True
        try:
            return function(*args, **kwargs)
        finally:
            self.is_in_user_code = False


_SIZE_OPS = {"+": "arith.addi", "-": "arith.subi", "/": "arith.divui", "%": "arith.remui"}
_current: ContextVar[Trace | None] = ContextVar("ckc.trace", default=None)
_RUN_USER_CODE = Trace.run_user_code.__code__


def is_tracing() -> bool:
    return _current.get() is not None


def current() -> Trace:
    trace = _current.get()
    if trace is None:
        raise refusal("this works only inside a @ckc.kernel or a fusion")
    return trace


def _user_line() -> Line:
    """The innermost line outside this package. Only for code under `run_user_code`."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__package__") == "ckc":
        frame = None if frame.f_code is _RUN_USER_CODE else frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def user_frames() -> list[FrameType]:
    """The frames of the user's code that is being traced, innermost first."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not _RUN_USER_CODE:
        if frame.f_globals.get("__package__") != "ckc":
            frames.append(frame)
        frame = frame.f_back
    return frames if frame else []


def refusal(message: str) -> InputError:
    trace = _current.get()
    line = _user_line() if trace and trace.is_in_user_code else None
    return InputError(f"{line[0]}:{line[1]}: {message}" if line else message)


def _refuse_ended(scope: Scope) -> InputError:
    if scope.refusal:
        return scope.refusal()
    return refusal(
        f"this uses a value from a {scope.kind} that has ended. To carry a value out of a "
        "loop or a branch, assign to its variable beforehand too"
    )


def emit(
    name: str,
    operands: Iterable[Handle] = (),
    types: tuple[str, ...] | None = (),
    attributes: Mapping[str, str] | None = None,
    regions: tuple[Block | None, ...] = (),
) -> int:
    """Adds an op, and returns the number of its first result. Further ones follow that.

    With `types=None` the op has one result, whose type MLIR infers.
    """
    trace = current()
    numbers = []
    for operand in operands:
        if operand._scope.trace is not trace:
            raise _refuse_ended(operand._scope)
        numbers.append(operand._number)
    first = trace.count
    trace.count += 1 if types is None else len(types)
    pairs = tuple(attributes.items()) if attributes else ()
    line = _user_line() if trace.is_in_user_code else None
    trace.scopes[-1].ops.append((name, tuple(numbers), first, types, pairs, regions, line))
    return first


def i64_array(numbers: Iterable[int]) -> str:
    text = ", ".join(map(str, numbers))
    return f"array<i64: {text}>" if text else "array<i64>"


def segments(*lists: Sequence[Handle]) -> str:
    """The attribute `operandSegmentSizes`, which tells an op's lists of operands apart."""
    return f"array<i32: {', '.join([str(len(each)) for each in lists])}>"
