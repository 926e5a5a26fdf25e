"""The command-line options that configure the agent, the simulated user and the judge."""

import argparse
from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from entc.agents import (
    Agent,
    CommandAgent,
    FaultyAgent,
    FlatAgent,
    ProgressiveDailyAgent,
    PythonAgent,
    ReferenceAgent,
    ToolPrior,
)
from entc.errors import EntcError
from entc.judging import JUDGEMENT_CACHE_DIRECTORY, ModelJudge
from entc.llm import Model, connect, parse_provider_name
from entc.llm.hosted import DEFAULT_REQUEST_TIMEOUT_SECONDS, DEFAULT_RETRIES
from entc.options.common import make_range_parser, parse_positive_int, parse_temperature
from entc.running import RealBenchmark, Settings
from entc.suite import Suite
from entc_compiler.util.text import quote_value
lazy from entc.paths import ToolGraph

AGENT_SYNTAX = "openai:MODEL, anthropic:MODEL, python:MODULE:FUNCTION, command:CMD, reference or faulty"
MAX_TIMEOUT_SECONDS = 7 * 24 * 60 * 60
_RESERVED_REQUEST_KEYS = ("model", "messages", "input", "tools", "stream")


class _Option(NamedTuple):
    flag: str
    metavar: str
    help: str
    type: Callable[[str], object] = str
    default: object = None


def _parse_request_option(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    if key in _RESERVED_REQUEST_KEYS:
        raise argparse.ArgumentTypeError(f"`{key}` is set by entc, and cannot be changed")
    with suppress(msgspec.DecodeError):
        if key:
            return key, msgspec.json.decode(value)
    # `text` is not quoted, because it may contain a secret.
    raise argparse.ArgumentTypeError("""expected KEY=JSON, such as top_p=0.9 or 'service_tier="flex"'""")


_parse_timeout = make_range_parser(0.001, MAX_TIMEOUT_SECONDS)
_parse_probability = make_range_parser(0, 1)
_parse_concurrency = make_range_parser(1, 1000, int)
_parse_retries = make_range_parser(0, 100, int)

_AGENT_OPTIONS = [
    _Option("--agent", "AGENT", AGENT_SYNTAX),
    _Option("--prior", "FILE", "a tool graph from `entc paths --graph`, used to extend tool selections", Path),
    _Option("--temperature", "T", "the agent's sampling temperature (default: the provider's)", parse_temperature),
    _Option("--max-tokens", "N", "the maximum number of tokens in one reply of the agent", parse_positive_int),
    _Option("--reasoning-effort", "LEVEL", "how much the agent reasons, in the provider's terms: low, high, ..."),
    _Option("--seed", "N", "the random seed of the faulty agent", int, FaultyAgent.seed),
    _Option("--fault-rate", "RATE", "the faulty agent's fault probability", _parse_probability, FaultyAgent.fault_rate),
    _Option("--concurrency", "N", "concurrent trials (default: 8, or the cluster's capacity)", _parse_concurrency),
    _Option("--timeout", "SECONDS", "the timeout of one trial", _parse_timeout, Settings.timeout),
    _Option("--cluster", "ADDRESS", "the Dask scheduler to run on"),
]
_EPISODE_OPTIONS = [
    _Option("--base-url", "URL", "the URL of a self-hosted or compatible model server"),
    _Option("--user", "MODEL", "the model that simulates the user for a `user_goal` (default: the agent's model)"),
    _Option("--user-base-url", "URL", "the simulated user's server, if it differs from --base-url"),
    _Option("--judge", "MODEL", "the model that decides `judge` evaluators and reads unclear replies"),
    _Option("--judge-base-url", "URL", "the judge's server, if it differs from --base-url"),
    _Option(
        "--max-steps", "N", "the step limit of a stage (default: the reference's calls, plus 30)", parse_positive_int
    ),
    _Option(
        "--request-timeout",
        "SECONDS",
        "the timeout of one model request",
        _parse_timeout,
        DEFAULT_REQUEST_TIMEOUT_SECONDS,
    ),
    _Option("--retries", "N", "retries after a server error or a rate limit", _parse_retries, DEFAULT_RETRIES),
]


def add_agent_options(parser: argparse.ArgumentParser) -> None:
    """Add to `parser` every option that `create_benchmark` reads."""
    group = _add_option_group(parser, "agent", _AGENT_OPTIONS)
    group.add_argument(
        "--exposure", choices=("progressive", "flat"), help="how a model is shown the tools (default: progressive)"
    )
    group.add_argument(
        "--request-option",
        metavar="KEY=JSON",
        type=_parse_request_option,
        action="append",
        help="a field to add to each request of the agent; may be repeated",
    )
    add_episode_options(parser)


def add_episode_options(parser: argparse.ArgumentParser) -> None:
    """Add to `parser` the options that apply to any agent, including an MCP client."""
    _add_option_group(parser, "models and limits", _EPISODE_OPTIONS)


def create_benchmark(args: argparse.Namespace, suite: Suite) -> RealBenchmark:
    """Create the benchmark of `suite` that `args` describe. Raises `EntcError` if the options are invalid."""
    if not args.agent:
        raise EntcError(f"--agent is required: {AGENT_SYNTAX}")
    agent = _create_agent(args, suite)
    user, judge = create_user_and_judge(args, suite, args.agent)
    settings = Settings(
        user=user,
        judge=judge,
        max_steps=args.max_steps,
        timeout=args.timeout,
        concurrency=args.concurrency,
        cluster=args.cluster,
    )
    return RealBenchmark(suite, agent, settings)


def create_user_and_judge(
    args: argparse.Namespace, suite: Suite, agent_name: str
) -> tuple[Model | None, ModelJudge | None]:
    """Create the simulated user and the judge that `args` describe. The user defaults to the model `agent_name`."""
    agent_provider = parse_provider_name(agent_name)

    def connect_auxiliary_model(model_name: str, base_url: str | None) -> Model:
        # One provider's API key must not be sent to a server that was specified for another provider's model.
        if not base_url and agent_provider in (None, parse_provider_name(model_name)):
            base_url = args.base_url
        return _connect_model(args, model_name, base_url=base_url)

    judge = None
    if args.judge:
        judge_model = connect_auxiliary_model(args.judge, args.judge_base_url)
        judge = ModelJudge(judge_model, suite.project.cache / JUDGEMENT_CACHE_DIRECTORY)
    user_model_name = args.user or (agent_name if agent_provider else None)
    user = connect_auxiliary_model(user_model_name, args.user_base_url) if user_model_name else None
    return user, judge


def _add_option_group(parser: argparse.ArgumentParser, title: str, options: Iterable[_Option]) -> Any:
    group = parser.add_argument_group(title)
    for option in options:
        help_text = option.help if option.default is None else f"{option.help} (default: %(default)s)"
        group.add_argument(
            option.flag, metavar=option.metavar, type=option.type, default=option.default, help=help_text
        )
    return group


def _create_agent(args: argparse.Namespace, suite: Suite) -> Agent:
    is_model = parse_provider_name(args.agent) is not None
    if args.prior and (args.exposure == "flat" or not is_model):
        raise EntcError("--prior requires a model agent with progressive exposure")
    if is_model:
        return _create_model_agent(args, suite)
    if args.reasoning_effort or args.request_option:
        raise EntcError("--reasoning-effort and --request-option require a model agent")
    if args.agent == "reference":
        return ReferenceAgent()
    if args.agent == "faulty":
        return FaultyAgent(args.seed, args.fault_rate)
    if args.agent.startswith("command:"):
        return CommandAgent(args.agent.removeprefix("command:"), suite.project.root)
    return _import_python_agent(args.agent, suite, args.timeout)


def _create_model_agent(args: argparse.Namespace, suite: Suite) -> Agent:
    model = _connect_model(
        args,
        args.agent,
        base_url=args.base_url,
        temperature=args.temperature,
        max_tokens=args.max_tokens,
        reasoning_effort=args.reasoning_effort,
        request_options=dict(args.request_option or ()),
    )
    if args.exposure == "flat":
        return FlatAgent(model)
    return ProgressiveDailyAgent(model, _load_tool_prior(args.prior, suite) if args.prior else None)


def _import_python_agent(agent_name: str, suite: Suite, timeout: float) -> Agent:
    module_name, _, attribute = agent_name.removeprefix("python:").rpartition(":")
    if not agent_name.startswith("python:") or not module_name:
        raise EntcError(f"unknown agent {quote_value(agent_name)}; expected {AGENT_SYNTAX}")
    module = suite.project.import_module(module_name, timeout)
    try:
        agent = attrgetter(attribute)(module)
    except AttributeError:
        raise EntcError(f"module {module_name} has no attribute {quote_value(attribute)}") from None
    return agent if isinstance(agent, Agent) else PythonAgent(agent, agent_name)


def _load_tool_prior(graph_path: Path, suite: Suite) -> ToolPrior:
    return ToolPrior(ToolGraph.load_file(graph_path), {task_id: suite.family(task_id) for task_id in suite.tasks})


def _connect_model(args: argparse.Namespace, model_name: str, **options: Any) -> Model:
    return connect(model_name, timeout=args.request_timeout, retries=args.retries, **options)
