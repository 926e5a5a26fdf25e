"""Prints the totals of a live run."""

from collections import Counter, defaultdict

from entc.cli import terminal
from entc.cli.summary import VerdictSummary, print_trial
from entc.running.versions import ReportedVersions
from entc.suite import Trial
from entc_runtime.verdicts import Graded

_USAGE_PREFIXES_BY_TITLE = {"Tokens": "", "User tokens": "user_", "Judge tokens": "judge_", "Reader tokens": "reader_"}


class RunSummary:
    """The verdict, error and token counts of a run.

    `max_printed_trials` limits the trials that are explained in detail. None means no limit.
    """

    def __init__(self, max_printed_trials: int | None) -> None:
        self.error_count = 0
        """The number of trials whose trace has an `error`."""
        self._summary = VerdictSummary(max_printed_trials)
        self._usage: Counter[str] = Counter()
        self._stop_reason_counts: Counter[str] = Counter()
        self._reported_versions = ReportedVersions()
        self._trials_to_print: list[Graded] = []
        self._verdicts_by_difficulty: dict[str, Counter[str]] = defaultdict(Counter)

    @property
    def verdict_counts(self) -> Counter[str]:
        """The number of trials with each verdict."""
        return self._summary.verdict_counts

    def add_trial(self, trial: Trial) -> None:
        """Add `trial` to the counts."""
        graded = trial.graded
        if self._summary.count_trial(graded):
            self._trials_to_print.append(graded)
        difficulty = trial.task.difficulty if trial.task else None
        self._verdicts_by_difficulty[difficulty or "none"][graded.verdict] += 1
        if trial.trace.error:
            self.error_count += 1
        self._reported_versions.add_trace(trial.trace)
        for log in trial.trace.stages or ():
            # A stored run may have null for a count that was not finite.
            self._usage.update({name: count for name, count in (log.usage or {}).items() if count})
            if log.stop_reason and log.stop_reason != "finished":
                self._stop_reason_counts[log.stop_reason] += 1

    def list_warnings(self) -> list[str]:
        """Return a message for each reported version that differs between the tasks."""
        return [
            f"turn.versions[{name!r}] differs between tasks: {', '.join(sorted(values))}"
            for name, values_by_task in self._reported_versions.values_by_name.items()
            if len(values := set(values_by_task.values())) > 1
        ]

    def print_report(self) -> None:
        """Print the explained trials, the pass rate by difficulty, the totals and the token usage."""
        console = terminal.create_console()
        for graded in self._trials_to_print:
            print_trial(graded)
        if len(self._verdicts_by_difficulty) > 1:
            rows = [_format_row(*entry) for entry in sorted(self._verdicts_by_difficulty.items())]
            terminal.print_table(("difficulty", "passed", "failed", "undecided", "pass rate"), rows)
            console.print()
        self._summary.print_totals()
        if self._stop_reason_counts:
            counts = ", ".join(f"{count:,} {reason}" for reason, count in self._stop_reason_counts.most_common())
            advice = " Raise --max-tokens." if self._stop_reason_counts["truncated"] else ""
            console.print(f"Unfinished trials: {counts}.{advice}")
        for title, prefix in _USAGE_PREFIXES_BY_TITLE.items():
            prompt_tokens = self._usage[f"{prefix}prompt_tokens"]
            completion_tokens = self._usage[f"{prefix}completion_tokens"]
            if prompt_tokens or completion_tokens:
                reasoning_tokens = self._usage[f"{prefix}reasoning_tokens"]
                reasoning = f" ({reasoning_tokens:,} of them reasoning)" if reasoning_tokens else ""
                console.print(f"{title}: {prompt_tokens:,} prompt, {completion_tokens:,} completion{reasoning}.")


def _format_row(difficulty: str, verdict_counts: Counter[str]) -> list[str]:
    decided_count = verdict_counts["pass"] + verdict_counts["fail"]
    pass_rate = f"{verdict_counts['pass'] / decided_count:.0%}" if decided_count else "–"
    return [difficulty, *(f"{verdict_counts[verdict]:,}" for verdict in ("pass", "fail", "undecided")), pass_rate]
