"""A world: its tables, its tools, and the execution of a tool call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

from msgspec import UNSET, Struct, json

from entc_runtime.answers.ids import IdFormats
from entc_runtime.definitions.arguments import coerce_value, remove_unknown_fields
from entc_runtime.definitions.call_hook import CallHook
from entc_runtime.definitions.tool_backend import CALL_PURPOSE, BackendResult, ToolBackend
from entc_runtime.definitions.tool_names import ToolNames
from entc_runtime.errors import ToolError
from entc_runtime.expressions.budget import DEFAULT_STEP_LIMIT, EXTRA_STEPS_PER_ROW, run_with_budget
from entc_runtime.state.tables import Change, Database, Key, Row, RowId, Table
from entc_runtime.state.transaction import Transaction, copy_json
from entc_runtime.traces.records import Actor
from entc_runtime.values.datatypes import INT, Optional, Primitive, Record, Ref, Type, unwrap_optional

RESULT_CACHE_BYTES = 4_000_000
"""The total size of the cached results, as JSON."""
MAX_CACHED_RESULT_BYTES = 30_000
CALL_LOG_KEY = "#"
"""The key of the table of a declared-only tool, which numbers the calls. It cannot be a parameter's name."""

_PYTHON_TYPES = {"str": str, "int": int, "bool": bool}
"""By the name of a primitive type, a Python type whose instances it accepts without exception."""


@dataclass(frozen=True)
class Param:
    """A parameter of a tool. One that has a `default` is optional."""

    name: str
    type: Type
    description: str = ""
    default: Any = None


@dataclass(eq=False)
class Tool:
    """A tool that an agent can call."""

    name: str
    domain: str
    description: str
    params: Sequence[Param] = ()
    run: Callable[..., Any] | None = None
    """Takes the tables, then the arguments in the order of `params`. None if the tool is only declared."""
    writes: bool = False
    ends_conversation: bool = False
    is_from_plugin: bool = False
    """Whether `run` comes from a plugin, and so may be nondeterministic."""
    is_from_backend: bool = False
    """Whether `run` is the `call_tool` of the world's backend, and has that method's signature."""
    actor: Actor = "agent"
    """Who can call the tool."""
    aliases: Sequence[str] = ()
    """The other names that the tool has in logs."""
    has_return: bool = True
    """False if the tool's body has no `return`, so that no recorded result contradicts it."""

    def __post_init__(self) -> None:
        fields = {
            param.name: param.type if param.default is None else Optional(unwrap_optional(param.type))
            for param in self.params
        }
        self.signature = Record("", fields)
        self._python_types = {name: _get_python_type(datatype) for name, datatype in fields.items()}
        self._required_names = {name for name, datatype in fields.items() if not isinstance(datatype, Optional)}

    def find_argument_error(self, arguments: dict[str, Any]) -> str | None:
        """Return a message that says why `arguments` do not match `signature`, or None if they do."""
        python_types, signature = self._python_types, self.signature
        for name, value in arguments.items():
            # Most arguments have exactly their parameter's Python type, and need no further validation.
            if type(value) is not python_types.get(name):
                if name not in python_types or signature.fields[name].find_type_error(value):
                    return signature.find_type_error(arguments)
        is_complete = len(arguments) == len(python_types) or self._required_names <= arguments.keys()
        return None if is_complete else signature.find_type_error(arguments)

    def with_defaults(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the value of every parameter: from `arguments` or, if it is absent or None there, its default."""
        return {
            param.name: param.default if (value := arguments.get(param.name)) is None else value
            for param in self.params
        }


class ToolResult(Struct):
    """The outcome of one tool call."""

    success: bool
    result: Any
    changes: Sequence[Change] = ()
    generated_rows: Sequence[RowId] = ()
    """The inserted rows whose key the caller did not choose."""
    consistent_text: str | None = None
    """A recorded result that does not contradict this one. Other trials share the results of calls on the seed."""


def make_error_result(message: object) -> ToolResult:
    """Return the result of a failed call, in which the agent reads `message`."""
    return ToolResult(success=False, result=f"Error: {message}")


class World:
    """The tables and tools that tasks share.

    Args:
        id: The `world_id`.
        tables: The tables, with their seed rows.
        tools: The tools, both implemented and only declared.
        description: The text that documents the world.
        system: The system prompt of its tasks.
        row_count: The number of seed rows, which raises the step budget.
        error_when: Takes a recorded result, with JSON text decoded, and returns whether it is an error.
        ignores_results: Whether the tools' return values are not modelled, and so are never compared with logs.
        volatile: The tables and fields that nothing compares, as `Table` or `Table.field`.
        after_each_call: Takes the tables, as a writing tool does, and runs after every call of a tool.
        has_lenient_arguments: Whether tools coerce arguments to their types, and ignore unknown ones.
        backend: The user's own database and tools, if the world is built on them.
    """

    def __init__(
        self,
        id: str,
        tables: Iterable[Table] = (),
        tools: Iterable[Tool] = (),
        *,
        description: str = "",
        system: str = "",
        row_count: int = 0,
        error_when: Callable[[Any], Any] | None = None,
        ignores_results: bool = False,
        volatile: Sequence[str] = (),
        after_each_call: Callable[[Any], Any] | None = None,
        has_lenient_arguments: bool = False,
        backend: ToolBackend | None = None,
    ) -> None:
        self.backend = backend
        self.id = id
        self.description = description
        self.system = system
        self.error_when = error_when
        self.ignores_results = ignores_results
        self.volatile = frozenset(volatile)
        self.volatile_field_names = frozenset(name.partition(".")[2] for name in volatile if "." in name)
        self.has_lenient_arguments = has_lenient_arguments
        self.tables = {table.name: table for table in tables}
        self.tools = {tool.name: tool for tool in tools}
        call_logs = {name: _build_call_log(tool) for name, tool in self.tools.items() if tool.writes and not tool.run}
        self.call_log_names = frozenset(call_logs)
        self.tables |= call_logs
        aliases = {alias: name for name, tool in self.tools.items() for alias in tool.aliases}
        self.tool_names = ToolNames(self.tools, aliases, server=id)
        self.executable_tools = {name: tool for name, tool in self.tools.items() if tool.run}
        self.id_formats = IdFormats(table.key_format for table in self.tables.values() if table.key_format)
        self.seed = Database(self.tables, {})
        row_count += sum(len(table.source) for table in self.tables.values() if table.source is not None)
        self.step_limit = DEFAULT_STEP_LIMIT + EXTRA_STEPS_PER_ROW * row_count
        self.after_each_call = CallHook(after_each_call, self.step_limit) if after_each_call else None
        self._seed_result_cache: dict[tuple[str, str], ToolResult] = {}
        self._cached_bytes = 0

    def get_tools(self, actor: Actor = "agent") -> dict[str, Tool]:
        """Return the tools that `actor` can call, by name."""
        return {name: tool for name, tool in self.tools.items() if tool.actor == actor}

    def coerce_arguments(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return `arguments` converted to the parameter types of the tool `name`, as `arguments: lenient` does."""
        tool = self.tools.get(name)
        if tool is None or tool.find_argument_error(arguments) is None:
            return arguments
        coerced: dict[str, Any] = coerce_value(arguments, tool.signature)
        return coerced

    def normalize_arguments(self, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments that `tool` receives when it is called with `arguments`."""
        if not self.has_lenient_arguments:
            return arguments
        coerced = self.coerce_arguments(tool.name, arguments)
        known_arguments: dict[str, Any] = remove_unknown_fields(coerced, tool.signature)
        return known_arguments

    def call_tool(
        self, db: Database, name: str, arguments: dict[str, Any], actor: Actor = "agent"
    ) -> ToolResult | None:
        """Call the tool `name` as `actor` with `arguments` on `db`, which is not modified.

        Returns None if the tool is only declared and does not write. Raises `SpecError` if its code is at fault.
        """
        tool = self.tools.get(name)
        if tool is None or tool.actor != actor:
            return make_error_result(f"There is no tool named {name!r}.") if self.tools else None
        if self.has_lenient_arguments:
            arguments = self.normalize_arguments(tool, arguments)
        if tool.run is None:
            logged = self._log_call(tool, db, arguments) if tool.writes else None
            if self.backend and CALL_PURPOSE.get() == "live":
                return _convert_backend_result(self.backend.call_tool(db, name, arguments), logged)
            return logged
        if tool.is_from_backend:
            return _convert_backend_result(tool.run(db, name, arguments))
        if db is not self.seed or tool.is_from_plugin:
            return self._execute_tool(tool, tool.run, db, arguments)
        # Every trial starts on the seed, usually with the same few reads, and a spec's tool is a pure function.
        key = name, repr(arguments)
        result = self._seed_result_cache.get(key)
        if result is None:
            result = self._execute_tool(tool, tool.run, db, arguments)
            with suppress(TypeError, ValueError, RecursionError):
                self._cache_result(key, result, size=len(json.encode((key, result))))
        return result

    def _cache_result(self, key: tuple[str, str], result: ToolResult, size: int) -> None:
        if self._cached_bytes > RESULT_CACHE_BYTES:
            self._seed_result_cache.clear()
            self._cached_bytes = 0
        if size < MAX_CACHED_RESULT_BYTES:
            self._seed_result_cache[key] = result
            self._cached_bytes += size

    def _execute_tool(
        self, tool: Tool, function: Callable[..., Any], db: Database, arguments: dict[str, Any]
    ) -> ToolResult:
        if type_error := tool.find_argument_error(arguments):
            return make_error_result(f"Bad arguments for {tool.name}: {type_error}.")
        values = []
        for param in tool.params:
            if (value := arguments.get(param.name)) is None:
                value = param.default
            elif type(value) is float and _get_python_type(param.type) is int:
                value = int(value)
            for table, key in () if type(param.type) is Primitive else param.type.iter_references(value):
                if key not in db[table]:
                    return make_error_result(f"There is no {table} {key!r}.")
            values.append(value)
        try:
            if not tool.writes and not self.after_each_call:
                return ToolResult(True, run_with_budget(function, db, *values, step_limit=self.step_limit))
            transaction = Transaction(db)
            if tool.writes:
                result = run_with_budget(_run_in_transaction, function, transaction, values, step_limit=self.step_limit)
            else:
                result = run_with_budget(function, db, *values, step_limit=self.step_limit)
            return self._commit_transaction(transaction, result)
        except ToolError as error:
            return make_error_result(error)

    def _log_call(self, tool: Tool, db: Database, arguments: dict[str, Any]) -> ToolResult:
        """Insert the call of the declared-only `tool` into its table. Raises `SpecError` if `after_each_call` does."""
        transaction = Transaction(db)
        row = (arguments | tool.with_defaults(arguments)) | {CALL_LOG_KEY: len(db[tool.name]) + 1}
        try:
            run_with_budget(partial(transaction[tool.name].insert, row, is_generated=True), step_limit=self.step_limit)
            return self._commit_transaction(transaction, UNSET)
        except ToolError as error:
            return make_error_result(error)

    def _commit_transaction(self, transaction: Transaction, result: Any) -> ToolResult:
        """Run `after_each_call`, and return the result of a successful call with the changes of `transaction`."""
        if self.after_each_call:
            result, changes = self.after_each_call.finish_call(transaction, result)
        else:
            changes = transaction.collect_changes()
        return ToolResult(True, result, changes, transaction.list_generated_rows())


def _convert_backend_result(outcome: BackendResult, logged: ToolResult | None = None) -> ToolResult:
    """Return `outcome` as a `ToolResult`. `logged` adds a successful call to the call log of a declared-only tool."""
    if outcome.is_error:
        return ToolResult(False, make_error_result(outcome.value).result, outcome.changes, outcome.generated_rows)
    effect = logged or outcome
    return ToolResult(True, outcome.value, effect.changes, effect.generated_rows)


def _build_call_log(tool: Tool) -> Table:
    record = Record(tool.name, tool.signature.fields)
    return Table(record, CALL_LOG_KEY, load=list, key_type=INT, is_call_log=True)


def _run_in_transaction(function: Callable[..., Any], transaction: Transaction, values: list[Any]) -> Any:
    return function(transaction, *copy_json(values))


def _get_python_type(datatype: Type) -> type | None:
    """Return the Python type whose every instance is a value of `datatype`, if there is one."""
    datatype = unwrap_optional(datatype)
    if isinstance(datatype, Ref):
        datatype = datatype.key
    return _PYTHON_TYPES.get(datatype.name) if isinstance(datatype, Primitive) else None


EMPTY_WORLD = World("")


class _RowFile(Struct):
    rows: list[tuple[Key, Row]]


def decode_rows(data: bytes) -> list[tuple[Key, Row]]:
    """Return the keys and rows in `data`, the content of a generated seed file."""
    rows = json.decode(data, type=_RowFile).rows
    is_composite = bool(rows) and type(rows[0][0]) is list
    return [(tuple(key), row) for key, row in rows] if is_composite else rows


def make_row_loader(module_spec: Any, file_name: str) -> Callable[[], list[tuple[Key, Row]]]:
    """Return a function that reads the seed file `file_name` from the directory of the module `module_spec`."""
    path = str(PurePath(module_spec.origin).with_name(file_name))
    return lambda: decode_rows(module_spec.loader.get_data(path))
