"""Assigns trial numbers to records that have none: 0, 1, 2, ... within each task, in input order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Protocol


class TrialIdentity(Protocol):
    """A trace, a verdict or any other record of one trial."""

    trial: int | str | None

    @property
    def task_id(self) -> object: ...


class TrialCounter:
    """The next free trial number of each task."""

    def __init__(self) -> None:
        self._counters: defaultdict[str, Iterator[int]] = defaultdict(count)

    def allocate_number(self, task_id: object) -> int:
        """Return the next trial number of `task_id`. The ids `7` and `"7"` are the same task."""
        return next(self._counters[str(task_id)])

    def allocate_numbers(self, task_ids: Iterable[str]) -> tuple[int, ...]:
        """Return the next trial number of each of `task_ids`."""
        return tuple(map(next, map(self._counters.__getitem__, task_ids)))


def number_trials[T: TrialIdentity](records: Iterable[T]) -> Iterator[T]:
    """Yield each of `records`, after setting its `trial` if that is None."""
    counter = TrialCounter()
    for record in records:
        if record.trial is None:
            record.trial = counter.allocate_number(record.task_id)
        yield record
