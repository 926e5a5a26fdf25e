"""The pytest hooks that compile a project and define its proof, task and gate tests."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import get_args

import pytest

from entc import gating
from entc.errors import EntcError
from entc.masking import mask_secrets
from entc.options.gate import OptionError, parse_gate_options
from entc.project import Project
from entc.pytest_plugin.nodes import SpecFileCollector, SpecTestDefinition, SpecTestKind
from entc.suite import Suite, Trial
from entc.traces.numbering import number_trials
from entc.trials.formatting import MAX_PRINTED_TRIALS, format_trial_details, format_trial_name
from entc.trials.masking import mask_graded, mask_results
from entc.trials.sets import TrialFiles
from entc_compiler.diagnostics import Diagnostic
from entc_compiler.util.text import replace_control_characters
from entc_runtime.traces.records import Trace
from entc_runtime.verdicts import Graded


class EvaluationPlugin:
    """The state of one pytest session: the compiled project, and the trials that its tests share."""

    def __init__(self, config: pytest.Config) -> None:
        """Compile the project and grade any recorded traces. Raises `pytest.UsageError` if an option is invalid."""
        try:
            self.options = options = parse_gate_options(
                config.option.entc_options, trace_files=config.option.entc_traces, agent=config.option.entc_agent
            )
            self.project = Project.find(options.specs, options.generated, options.plugin, config.rootpath)
            self.build = self.project.compile()
            self.suite = Suite(self.project, self.build.index, self.build.files)
            self.has_trials = bool(options.trace_files or options.agent) and not self.build.failed
            self.benchmark = options.prepare_trial_source(self.suite) if self.has_trials else None
            self.policy_id: str | None = config.option.entc_policy or options.policy_id
            if self.policy_id and not self.build.failed:
                if options.task_id or not options.trace_files:
                    raise EntcError("a policy is checked on --entc-traces, and without --task")
                self.suite.get_policy(self.policy_id)
            has_task_traces = self.has_trials and options.trace_files and not self.policy_id
            self.recorded_results = self._grade_trace_files() if has_task_traces else {}
        except OptionError as error:
            raise pytest.UsageError(f"--entc-options: {error}") from None
        except (EntcError, OSError) as error:
            raise pytest.UsageError(f"entc: {error}") from None
        self.live_trials: dict[str, list[Trial]] = {}
        for kind in get_args(SpecTestKind):
            config.addinivalue_line("markers", f"entc_{kind}: an entc {kind}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """Add the specs directory to the collected paths, unless one of them contains it or is inside it.

        `testpaths` rarely includes the specs, and a session that collects none of them would look successful.
        """
        config = session.config
        specs_directory = self.project.layout.specs
        paths = [(config.invocation_params.dir / arg.partition("::")[0]).resolve() for arg in config.args]
        if not any(path.is_relative_to(specs_directory) or specs_directory.is_relative_to(path) for path in paths):
            config.args.append(str(specs_directory))

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SpecFileCollector | None:
        """Return a collector if `file_path` is a spec file that defines tests."""
        definitions = self._definitions_by_path.get(file_path)
        return SpecFileCollector.from_parent(parent, path=file_path, definitions=definitions) if definitions else None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Fail `session` if the specs do not compile, even if the error is in a file that was not selected."""
        if self.build.failed and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        """Report that the specs do not compile, if so."""
        if self.build.failed:
            terminalreporter.write_line("entc: the specs do not compile; run `entc compile` for the errors", red=True)

    @cached_property
    def _compile_errors(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.build.diagnostics if diagnostic.severity == "error"]

    @cached_property
    def _definitions_by_path(self) -> dict[Path, list[SpecTestDefinition]]:
        definitions: dict[Path, list[SpecTestDefinition]] = defaultdict(list)

        def add_test(kind: SpecTestKind, subject_id: str, file: str, line: int, run_test: Callable[[], None]) -> None:
            definitions[self.project.layout.get_path(file)].append(SpecTestDefinition(kind, subject_id, line, run_test))

        errors_by_subject: dict[tuple[str, str], list[Diagnostic]] = defaultdict(list)
        for error in self._compile_errors:
            errors_by_subject[error.file, error.task_id or "compiles"].append(error)
        for (file, subject_id), errors in errors_by_subject.items():
            add_test("proof", subject_id, file, errors[0].line, partial(self._check_proof, errors))
        for task_id, task in self.suite.index.tasks.items():
            if (task.file, task_id) not in errors_by_subject:
                add_test("proof", task_id, task.file, task.line, partial(self._check_proof, []))
            if self.has_trials and not self.policy_id:
                add_test("task", task_id, task.file, task.line, partial(self._check_task, task_id))
        if self.has_trials and self.policy_id:
            policy = self.suite.index.policies[self.policy_id]
            add_test("policy", self.policy_id, policy.file, policy.line, partial(self._check_policy, self.policy_id))
        for gate_id, gate in self.suite.index.gates.items() if self.has_trials else ():
            if not self.policy_id or self.policy_id in self.suite.gates[gate_id].policies:
                add_test("gate", gate_id, gate.file, gate.line, partial(self._check_gate, gate_id))
        return definitions

    def _check_proof(self, errors: list[Diagnostic]) -> None:
        if errors:
            pytest.fail("\n\n".join(map(str, errors)), pytrace=False)
        if self.build.failed:
            first_error = self._compile_errors[0]
            pytest.skip(f"the specs do not compile: {first_error.file}:{first_error.line}")

    def _check_task(self, task_id: str) -> None:
        results = [trial.graded for trial in self._run_tasks([task_id])] or self.recorded_results.get(task_id)
        if not results:
            pytest.skip("the agent has no script for this task" if self.benchmark else "no trace is of this task")
        _require_passes(results, lambda graded: f"trial {graded.trial}")

    def _check_policy(self, policy_id: str) -> None:
        results = self.suite.with_policy(policy_id).map_files(_grade_masked, self.options.trace_files)
        numbered_results = number_trials(chain.from_iterable(results))
        _require_passes(
            (graded for graded in numbered_results if graded.verdict != "skipped"),
            lambda graded: format_trial_name(graded.task_id, graded.trial, graded.trace_id),
        )

    def _check_gate(self, gate_id: str) -> None:
        suite, options = self.suite, self.options
        task_ids = gating.list_gate_tasks(suite, gate_id)
        trials = (
            self._run_tasks(task_ids) if self.benchmark else TrialFiles(suite, options.trace_files, options.task_id)
        )
        baseline = TrialFiles(suite, options.baseline_files, options.task_id) if options.baseline_files else None
        decision = gating.decide_gate(suite, gate_id, trials, baseline, pool_agents=options.pool_agents)
        if not decision.is_open:
            pytest.fail(gating.format_text(decision), pytrace=False)

    def _grade_trace_files(self) -> dict[str, list[Graded]]:
        results_by_task: dict[str, list[Graded]] = defaultdict(list)
        has_policy_gate = any(gate.policies for gate in self.suite.gates.values())
        files = TrialFiles(self.suite, self.options.trace_files, self.options.task_id)
        for _, number, graded in files.map_trials(lambda trial: mask_graded(self.suite, trial.trace, trial.graded)):
            graded.trial = number
            if graded.task_id not in self.suite.tasks and (graded.task_id or not has_policy_gate):
                raise EntcError(f"cannot grade a trace: {graded.reason}")
            results_by_task[graded.task_id].append(graded)
        if not results_by_task:
            raise EntcError("the trace files contain no trace to grade")
        return results_by_task

    def _run_tasks(self, task_ids: list[str]) -> Iterable[Trial]:
        """Return the live trials of `task_ids`. Each task runs once, however many tests need its trials."""
        pending_ids = [task_id for task_id in task_ids if task_id not in self.live_trials]
        if self.benchmark and pending_ids:
            trials = list(self.benchmark.run(pending_ids, self.options.trial_count))
            self.live_trials |= {task_id: [] for task_id in pending_ids}
            for trial in trials:
                self.live_trials[trial.graded.task_id].append(trial)
        return [trial for task_id in task_ids for trial in self.live_trials.get(task_id, ())]


def _grade_masked(suite: Suite, traces: Sequence[Trace]) -> list[Graded]:
    return mask_results(suite, suite.examine_batch(traces))


def _require_passes(results: Iterable[Graded], format_name: Callable[[Graded], str]) -> None:
    """Fail the current test unless there are `results` and all pass. `format_name` names one that does not."""
    trial_count = unsuccessful_count = 0
    lines = []
    for graded in results:
        trial_count += 1
        unsuccessful_count += graded.verdict != "pass"
        if graded.verdict != "pass" and unsuccessful_count <= MAX_PRINTED_TRIALS:
            lines.append(" ".join([f"{format_name(graded)}: {graded.verdict}", *graded.labels]))
            lines += [f"  {line}" for line in format_trial_details(graded)]
    if unsuccessful_count:
        details = mask_secrets("\n".join(map(replace_control_characters, lines)))
        pytest.fail(f"{unsuccessful_count} of {trial_count} trials did not pass\n{details}", pytrace=False)
    if not trial_count:
        pytest.fail("no conversation was checked", pytrace=False)
