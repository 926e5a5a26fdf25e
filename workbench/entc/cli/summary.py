"""Terminal output of verdicts: the details of one trial, and the totals of many."""

import sys
from collections import Counter
from dataclasses import dataclass, field

from entc.cli import terminal
from entc.trials.formatting import MAX_PRINTED_TRIALS, format_trial_details, format_trial_name
from entc_compiler.util.text import replace_control_characters
from entc_runtime.verdicts import Graded

_PARTY_NAMES = {"simulator": "the simulated user", "task": "the task"}
_VERDICT_STYLES = {"pass": "green", "fail": "red", "undecided": "yellow"}


@dataclass
class VerdictSummary:
    """The counts of verdicts, primary labels and drift over a set of trials."""

    max_printed_trials: int | None = MAX_PRINTED_TRIALS
    """The maximum number of failed trials to print in detail, and of undecided ones. None means no limit."""
    verdict_counts: Counter[str] = field(default_factory=Counter)
    label_counts: Counter[str] = field(default_factory=Counter)
    reason_counts: Counter[str] = field(default_factory=Counter)
    """The number of undecided trials, by reason code."""
    drift_count: int = 0
    blame_counts: Counter[str] = field(default_factory=Counter)
    """The number of failures that the agent did not cause, by `Graded.blame`."""
    rule_counts: Counter[str] = field(default_factory=Counter)
    """The number of trials that break each rule of a policy."""

    def count_trial(self, graded: Graded) -> bool:
        """Count `graded`, and return whether it should be printed in detail."""
        verdict = graded.verdict
        self.verdict_counts[verdict] += 1
        self.drift_count += graded.drift
        if verdict in ("pass", "skipped"):
            return False
        if verdict == "undecided" and graded.reason_code:
            self.reason_counts[graded.reason_code] += 1
        if graded.primary_label:
            self.label_counts[graded.primary_label] += 1
        if graded.violations:
            self.rule_counts.update({violation.evaluator: 1 for violation in graded.violations})
        if graded.blame:
            self.blame_counts[graded.blame] += 1
        return self.max_printed_trials is None or self.verdict_counts[verdict] <= self.max_printed_trials

    def print_totals(self, drift_advice: str = "") -> None:
        """Print the table of primary labels, the counts of verdicts and reasons, and any drift with `drift_advice`."""
        console = terminal.create_console()
        if self.label_counts:
            failure_count = self.verdict_counts["fail"]
            rows = [
                (label, f"{count:,}", f"{count / failure_count:.0%}")
                for label, count in self.label_counts.most_common()
            ]
            terminal.print_table(("primary label", "trials", "of failures"), rows)
            console.print()
        if self.rule_counts:
            terminal.print_table(
                ("broken rule", "trials"), [(name, f"{count:,}") for name, count in self.rule_counts.most_common()]
            )
            console.print()
        trial_count = self.verdict_counts.total() - self.verdict_counts["skipped"]
        console.print(f"{trial_count:,} {'trial' if trial_count == 1 else 'trials'}: ", end="", style="bold")
        for verdict, suffix in (("pass", "passed, "), ("fail", "failed, "), ("undecided", "undecided")):
            count = self.verdict_counts[verdict]
            console.print(f"{count:,} {suffix}", end="", style=_VERDICT_STYLES[verdict] if count else None)
        console.print()
        if self.blame_counts:
            counts = (f"{count:,} by {_PARTY_NAMES[party]}" for party, count in self.blame_counts.most_common())
            console.print(f"Failures not caused by the agent: {', '.join(counts)}.")
        if skipped_count := self.verdict_counts["skipped"]:
            console.print(f"Not selected by the policy's `when`: {skipped_count:,}.")
        if self.reason_counts:
            counts = (f"{count:,} {code.replace('_', ' ')}" for code, count in self.reason_counts.most_common())
            console.print(f"Undecided: {', '.join(counts)}.")
        if self.drift_count:
            console.print(f"{self.drift_count:,} recorded tool results differ from the replay's (drift).{drift_advice}")


def print_trial(graded: Graded) -> None:
    """Print the verdict, labels and findings of `graded`."""
    if sys.stdout.isatty():
        terminal.create_console().print(graded.verdict.upper(), style=f"bold {_VERDICT_STYLES[graded.verdict]}", end="")
    else:
        print(graded.verdict.upper(), end="")
    headline = (
        f" {format_trial_name(graded.task_id, graded.trial, graded.trace_id)}  {', '.join(graded.labels)}".rstrip()
    )
    print("\n  ".join(map(replace_control_characters, [headline, *format_trial_details(graded)])), end="\n\n")
