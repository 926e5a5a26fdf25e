"""`entc grade`."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Raw, Struct, json, to_builtins

from entc.cli import terminal
from entc.cli.commands import common
from entc.cli.drift import DriftedCall, list_drifted_calls, print_drifted_calls
from entc.cli.summary import VerdictSummary, print_trial
from entc.options.common import add_project_options, parse_positive_int
from entc.suite import Suite, Trial
from entc.traces.io import find_trace_files, is_compressed
from entc.traces.numbering import TrialCounter
from entc.trials.formatting import MAX_PRINTED_TRIALS
from entc.trials.masking import create_trial_masker, mask_results
from entc_runtime.traces.records import Trace
from entc_runtime.verdicts import Graded, Verdict
lazy from entc.running.cluster import map_on_cluster

_TRIAL_NUMBER_MARKER = b"\0"
"""Stands for a trial number that a worker cannot know, because it depends on earlier blocks. JSON has no such byte."""
_UNNUMBERED: Any = Raw(_TRIAL_NUMBER_MARKER)

_encode_lines = json.Encoder().encode_lines
_decode_graded = json.Decoder(Graded).decode


class _EncodedBatch(NamedTuple):
    """The results of consecutive traces, in a form that is cheap to send from a worker."""

    lines: bytes
    """A `Graded` as JSON on each line."""
    unnumbered_task_ids: list[str]
    """The task of each result that has `_TRIAL_NUMBER_MARKER` as its trial."""
    verdicts: set[Verdict]
    """The verdicts that count for the exit code."""


class _DriftFields(Struct):
    drifted_calls: list[DriftedCall]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `entc grade` to `parser`."""
    common.add_trace_options(parser)
    common.add_policy_option(parser)
    parser.add_argument("--all", action="store_true", help=f"explain every failure, not the first {MAX_PRINTED_TRIALS}")
    parser.add_argument(
        "--show-drift", action="store_true", help="show each call whose recorded result contradicts the replay's"
    )
    common.add_judge_options(parser)
    parser.add_argument(
        "--workers",
        type=parse_positive_int,
        metavar="N",
        help="number of processes (default: one for each core)",
    )
    parser.add_argument("--cluster", metavar="ADDRESS", help="grade on the Dask scheduler at this address")
    add_project_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Grade the traces in `args.files`, print the results and return the exit code."""
    paths = find_trace_files(args.files)
    suite = common.load_suite(args)
    common.require_task(suite, args.task)
    common.install_judge(suite, args)
    distributed_map = partial(map_on_cluster, args.cluster, suite) if args.cluster else None
    summary = VerdictSummary(None if args.all else MAX_PRINTED_TRIALS)
    unreadable = common.UnreadableRecordCounter()
    counter = TrialCounter()
    verdicts: set[Verdict] = set()
    with terminal.show_progress("Grading", _get_total_size(paths)) as on_progress:
        blocks = suite.map_files(
            partial(_grade_and_encode, shows_drift=args.show_drift),
            paths,
            args.task,
            unreadable,
            workers=args.workers,
            on_progress=on_progress,
            distributed_map=distributed_map,
        )
        for batch in chain.from_iterable(blocks):
            verdicts |= batch.verdicts
            lines = _insert_trial_numbers(batch, counter)
            if args.json:
                sys.stdout.buffer.write(lines)
                sys.stdout.buffer.flush()
            else:
                _print_failures(lines, summary, shows_drift=args.show_drift)
    if not verdicts:
        common.print_warning("there was nothing to grade")
    elif not args.json:
        summary.print_totals(drift_advice="" if args.show_drift else " --show-drift lists them.")
    if unreadable.count:
        common.print_warning(f"unreadable records: {unreadable.count:,}")
    return common.get_exit_code(Counter(verdicts), unreadable.count)


def _grade_and_encode(suite: Suite, traces: Sequence[Trace], *, shows_drift: bool) -> list[_EncodedBatch]:
    trials = suite.examine_batch(traces)
    results = mask_results(suite, trials)
    # The log that a draft was made from meets the draft's checks, so it is no reason to fail a pipeline.
    verdicts: set[Verdict] = {
        "pass" if graded.verdict == "undecided" and graded.reason_code == "unreviewed_draft" else graded.verdict
        for graded in results
    }
    unnumbered_task_ids = []
    for graded in results:
        if graded.trial is None:
            graded.trial = _UNNUMBERED
            unnumbered_task_ids.append(graded.task_id)
    documents = map(_add_drifted_calls, trials, results, strict=True) if shows_drift else results
    return [_EncodedBatch(_encode_lines(documents), unnumbered_task_ids, verdicts)]


def _add_drifted_calls(trial: Trial, masked_result: Graded) -> dict[str, Any]:
    if drifted_calls := list_drifted_calls(trial.runs):
        drifted_calls = create_trial_masker(trial).mask(drifted_calls)
    return {**to_builtins(masked_result, builtin_types=[Raw]), "drifted_calls": drifted_calls}


def _insert_trial_numbers(batch: _EncodedBatch, counter: TrialCounter) -> bytes:
    template = batch.lines.replace(b"%", b"%%").replace(_TRIAL_NUMBER_MARKER, b"%d")
    return template % counter.allocate_numbers(batch.unnumbered_task_ids)


def _print_failures(lines: bytes, summary: VerdictSummary, *, shows_drift: bool) -> None:
    for line in lines.splitlines():
        graded = _decode_graded(line)
        if summary.count_trial(graded):
            print_trial(graded)
        if graded.drift and shows_drift:
            print_drifted_calls(graded, json.decode(line, type=_DriftFields).drifted_calls)


def _get_total_size(paths: list[str]) -> int | None:
    """Return the size of `paths` in bytes, or None if one is compressed or is not a regular file."""
    if all(Path(path).is_file() and not is_compressed(path) for path in paths):
        return sum(Path(path).stat().st_size for path in paths)
    return None
