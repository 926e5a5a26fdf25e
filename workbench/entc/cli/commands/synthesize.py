"""`entc synthesize`: write tasks for what a world's existing tasks do not exercise."""

import argparse
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from entc.cli.commands import common
from entc.errors import EntcError, check_known_name
from entc.options.common import add_project_options, parse_positive_int
from entc.suite import Suite
from entc.synthesis.generation.drafts import TaskDraft
from entc.synthesis.generation.output import OutputFiles
from entc.synthesis.generation.search import TaskSearch
from entc_compiler.build.in_memory import InMemoryCompiler
from entc_compiler.build.sources import SourceProvider
from entc_compiler.util.text import quote_value
lazy from entc.llm import connect
lazy from entc.paths import ToolGraph
lazy from entc.synthesis.generation.rewriting import rewrite_prompts

DEFAULT_COUNT = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("--world", metavar="ID", help="the world (default: the project's only one)")
    parser.add_argument(
        "--count",
        type=parse_positive_int,
        default=DEFAULT_COUNT,
        metavar="N",
        help="how many tasks (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")
    parser.add_argument(
        "-o", "--out", type=Path, metavar="DIR", help="the output directory (default: specs/synthesized)"
    )
    parser.add_argument(
        "--policy",
        dest="policy_ids",
        action="append",
        default=[],
        metavar="ID",
        help="a policy to follow, besides the world's own",
    )
    parser.add_argument("--graph", type=Path, metavar="FILE", help="a tool graph from `entc paths`, to order stages by")
    parser.add_argument("--model", help="a model that rewrites each prompt: openai:NAME or anthropic:NAME")
    parser.add_argument("--base-url", metavar="URL", help="the base URL of the model's server")
    add_project_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Write up to `args.count` tasks. Return 2 if the world yields fewer."""
    model = connect(args.model, base_url=args.base_url) if args.model else None
    if model:
        model.prepare()
    suite = common.load_suite(args)
    world_id = _select_world(suite, args.world)
    if (backend := suite.worlds[world_id].backend) and not backend.is_replayable:
        raise EntcError(
            f"synthesis calls the tools of {quote_value(world_id)}; if their only effects are in its database, "
            f"set `isolated = true` in [tool.entc.backends.{world_id}]"
        )
    files = OutputFiles(args.out or suite.project.specs / "synthesized", world_id, args.seed)
    search = _create_search(suite, world_id, files, args)
    tasks = list(islice(search.iter_tasks(), args.count))
    rewrite_count = None
    if model:
        rewrite_count = sum(
            rewrite_prompts(task, model, search.find_diagnostics, suite.project.cache) for task in tasks
        )
    task_counts = files.write_tasks(tasks) if tasks else {}
    task_counts_by_name = {suite.project.layout.get_file_name(path): count for path, count in task_counts.items()}
    _print_summary(tasks, task_counts_by_name, rewrite_count, as_json=args.json)
    if len(tasks) < args.count:
        common.print_warning(
            f"the world {quote_value(world_id)} yields only {len(tasks)} of {args.count} distinct tasks"
        )
    for tool_name, diagnostic in sorted(search.rejections.items()):
        details = diagnostic.message.replace("\n", "; ")
        common.print_warning(f"the proof rejected the tasks for {tool_name} with {diagnostic.code}: {details}")
    return 2 if len(tasks) < args.count else 0


def _select_world(suite: Suite, world_id: str | None) -> str:
    world_ids = list(suite.index.worlds)
    if not world_ids:
        raise EntcError("the specs define no world to synthesize tasks for")
    if world_id is None and len(world_ids) > 1:
        raise EntcError(f"the specs define several worlds; give --world with one of {', '.join(world_ids)}")
    if world_id is not None:
        check_known_name("world", world_id, world_ids)
    return world_id or world_ids[0]


def _create_search(suite: Suite, world_id: str, files: OutputFiles, args: argparse.Namespace) -> TaskSearch:
    layout = suite.project.layout
    # The tasks that this run replaces do not count, so that repeating a run gives the same files.
    replaced_names = set(map(layout.get_file_name, files.list_replaceable_paths()))
    task_ids = [task_id for task_id, entry in suite.index.tasks.items() if entry.file not in replaced_names]
    edges = ToolGraph.load_file(args.graph).edges if args.graph else []
    compiler = InMemoryCompiler(SourceProvider(layout), suite.project.plugin)
    policy_ids = [name for name, policy in suite.policies.items() if policy.world.id == world_id]
    policy_ids += [*compiler.check_world(world_id).policy_ids, *args.policy_ids]
    return TaskSearch(
        compiler,
        suite.worlds[world_id],
        [task for task in map(suite.get_task, task_ids) if task.world.id == world_id],
        policies=list(map(suite.get_policy, dict.fromkeys(policy_ids))),
        reserved_ids=task_ids,
        seed=args.seed,
        transition_counts={(edge.source, edge.target): edge.directly_after for edge in edges},
    )


def _print_summary(
    tasks: Sequence[TaskDraft], task_counts: dict[str, int], rewrite_count: int | None, *, as_json: bool
) -> None:
    paths = {task.tool_path for task in tasks}
    tool_count = len({name for path in paths for name in path})
    if as_json:
        summary = {"tasks": len(tasks), "tool_paths": len(paths), "tools": tool_count, "files": task_counts}
        common.print_json(summary | {"rewritten_prompts": rewrite_count or 0})
        return
    for name, count in task_counts.items():
        print(f"{count:>5}  {name}")
    print(f"Wrote {len(tasks)} tasks, with {len(paths)} distinct tool paths over {tool_count} tools.")
    if rewrite_count is not None:
        print(f"Kept the model's rewrite of {rewrite_count} of {sum(len(task.stages) for task in tasks)} prompts.")
