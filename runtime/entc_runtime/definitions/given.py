"""A task's own initial state, on top of its world's seed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from entc_runtime.definitions.tool_backend import CALL_HISTORY, CALL_PURPOSE, BackendCall, CallHistory
from entc_runtime.definitions.world import World
from entc_runtime.errors import SpecError
from entc_runtime.state.tables import Change, Database, Key, Row, Table
from entc_runtime.values.datatypes import ANY, INT, Optional
from entc_runtime.values.equality import matches_expected


class GivenCall(NamedTuple):
    """A call that sets up the initial state. `tool` may belong to any actor."""

    tool: str
    arguments: dict[str, Any]


class RecordedResult(NamedTuple):
    """The `result` with which a tool that is only declared answers a call with `arguments`."""

    tool: str
    arguments: dict[str, Any]
    result: Any
    success: bool = True


@dataclass(eq=False)
class Given:
    """A task's `given`: `rows` are applied to the seed of `world`, and then `calls` are executed."""

    world: World
    rows: Mapping[str, Sequence[Row]] = field(default_factory=dict)
    """By table, the rows to insert. A row whose key exists updates only the fields that it names."""
    calls: Sequence[GivenCall] = ()
    results: Sequence[RecordedResult] = ()
    defaults: Mapping[str, Row] = field(default_factory=dict)
    """By table, the values of the fields that an inserted row omits."""
    executed_calls: list[BackendCall] = field(default_factory=list, init=False)
    """Those of `calls` that a backend executed for `state`. Each trial's server repeats them, to fill its memory."""

    @cached_property
    def state(self) -> Database:
        """The initial state. Raises `SpecError` if a row is incomplete or a call fails."""
        db = self.world.seed
        for name, rows in self.rows.items():
            table = self.world.tables[name]
            changes: dict[Key, Change] = {}
            for values in rows:
                key = _get_row_key(db, table, values, changes)
                current_row = changes[key].after if key in changes else db[name].get(key)
                row = _build_row(table, key, (current_row or self.defaults.get(name, {})) | values)
                changes[key] = Change(name, key, current_row, row)
            db = db.with_changes(changes.values())
        _check_references(db)
        executed_calls: list[BackendCall] = []
        for name, arguments in self.calls:
            tool = self.world.tools[name]
            with CALL_PURPOSE.set("reference"), CALL_HISTORY.set(CallHistory("", [self], executed_calls)):
                result = self.world.call_tool(db, name, arguments, tool.actor)
            if result is None or not result.success:
                detail = str(result.result) if result else "the tool is only declared"
                raise SpecError(f"the call of {name} in `given` failed", detail=detail)
            if tool.is_from_backend:
                executed_calls.append(BackendCall(db, name, self.world.normalize_arguments(tool, arguments)))
            db = db.with_changes(result.changes)
        if self.world.backend and executed_calls:
            self.executed_calls = executed_calls
            self.world.backend.release_server([self])
        return db

    def find_result(
        self, tool: str, arguments: dict[str, Any], earlier_calls: Iterable[tuple[str, dict[str, Any]]]
    ) -> RecordedResult | None:
        """Return the recorded result that answers a call of `tool` with `arguments`, or None if there is none.

        If several do, they answer in turn, and the last repeats. `earlier_calls` has the tool and the arguments of each
        call so far.
        """
        matches = [result for result in self.results if self._is_match(result, tool, arguments)]
        if len(matches) < 2:
            return matches[0] if matches else None
        repeat_count = sum(self._is_match(matches[0], *call) for call in earlier_calls)
        return matches[min(repeat_count, len(matches) - 1)]

    def _is_match(self, result: RecordedResult, name: str, arguments: dict[str, Any]) -> bool:
        if result.tool != name:
            return False
        tool = self.world.tools.get(name)
        if tool is None:
            return matches_expected(arguments, arguments | result.arguments, ANY)
        # A required argument that `result` omits, such as free text, matches any value.
        fields = tool.signature.fields
        required_names = [key for key in arguments if key in fields and not isinstance(fields[key], Optional)]
        expected = {key: arguments[key] for key in required_names} | result.arguments
        expected |= tool.with_defaults(expected)
        return matches_expected(arguments | tool.with_defaults(arguments), expected, tool.signature)


def _get_row_key(db: Database, table: Table, values: Row, new_keys: Iterable[Key]) -> Key:
    """Return the key in `values`, or else one that follows the keys in `db` and `new_keys`."""
    if all(name in values for name in table.key_fields):
        return table.get_key(values)
    if table.key and (table.key_format or table.key_type == INT):
        return table.generate_key([*db[table.name].overlay, *new_keys])
    raise SpecError(f"a row of {table.name} in `given` lacks its key: {', '.join(table.key_fields)}")


def _build_row(table: Table, key: Key, values: Row) -> Row:
    """Return the row `key` of `table` with `values`, in which None removes a field."""
    fields = table.record.fields
    values = {table.key: key} | values
    row = {name: value for name, value in values.items() if value is not None and (name in fields or name != table.key)}
    if type_error := table.record.find_type_error(row):
        raise SpecError(f"the row {key!r} of {table.name} in `given` is invalid", detail=type_error)
    return row


def _check_references(db: Database) -> None:
    """Raise `SpecError` if a row that differs from the seed refers to a row that `db` lacks."""
    for name, overlay in db.writes.items():
        for key, row in overlay.items():
            for table, foreign_key in db.tables[name].record.iter_references(row):
                if foreign_key not in db[table]:
                    message = f"the row {key!r} of {name} in `given` refers to {table} {foreign_key!r}, which is absent"
                    raise SpecError(message)
