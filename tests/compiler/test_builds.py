"""Which files a build writes, reuses and deletes."""

import itertools
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import entc
from entc.project import Project
from entc_compiler.build.world_cache import decode_world
from entc_compiler.util.files import lock_path
from support import run_entc, write_files

SHOP_SPEC = (Path(__file__).parent / "shop.yaml").read_text()
INDEX_PATH = "generated/specs/index.json"
READ_TASK = """
task_id: read{number}
world: shop
user_says: What is the total of o002?
fill_blanks:
  total: =Order['o002'].total
reference:
  - get_order: {{order_id: o002}}
"""


@pytest.fixture
def project(tmp_path):
    files = {
        "specs/shop.yaml": SHOP_SPEC,
        "specs/a/read1.yaml": READ_TASK.format(number=1),
        "specs/read2.yaml": READ_TASK.format(number=2),
    }
    assert run_entc(write_files(tmp_path, files), "compile").exit_code == 0
    return tmp_path


def read_output(directory):
    files = (path for path in (directory / "generated").rglob("*") if path.is_file() and ".cache" not in path.parts)
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def build_clean_output(project):
    copy = project / "copy"
    shutil.copytree(project / "specs", copy / "specs")
    assert run_entc(copy, "compile").exit_code == 0
    return read_output(copy)


def test_build_recompiles_only_changed_files_and_dependents(project):
    assert "nothing changed" in run_entc(project, "compile").stdout
    replace_text(project / "specs/read2.yaml", "What is", "Tell me")
    assert "1 file compiled" in run_entc(project, "compile").stdout
    replace_text(project / "specs/shop.yaml", "total: 40", "total: 41")
    assert "3 files compiled" in run_entc(project, "compile").stdout
    assert read_output(project) == build_clean_output(project)


def test_failure_record_is_indexed_alike_by_worker_and_main_process(project, monkeypatch):
    monkeypatch.setattr("entc_compiler.build.incremental.get_cpu_count", lambda: 2)
    record = "{{failure_id: F-{}, input: Refund it., failure: {{type: wrong_tool, evidence: It cancelled the order.}}}}"
    write_files(project, {f"specs/failure{number}.yaml": record.format(number) for number in range(40)})
    assert run_entc(project, "compile").exit_code == 0
    replace_text(project / "specs/failure7.yaml", "Refund it", "Refund my lamp")
    assert "1 file compiled" in run_entc(project, "compile").stdout
    assert read_output(project) == build_clean_output(project)


def test_build_rechecks_unchanged_task_when_world_changes(project):
    replace_text(project / "specs/shop.yaml", "o002", "o009")
    assert {diagnostic["file"] for diagnostic in run_entc(project, "compile", "--json").json_lines} == {
        "specs/a/read1.yaml",
        "specs/read2.yaml",
    }


def test_task_edit_reuses_checked_world(project, monkeypatch):
    replace_text(project / "specs/read2.yaml", "o002", "o001")
    with monkeypatch.context() as patch:
        patch.setattr("entc_compiler.build.pipeline.check_world", None)
        assert "1 file compiled" in run_entc(project, "compile").stdout
    assert read_output(project) == build_clean_output(project)


@pytest.mark.parametrize("name", ["os\nsystem", "ast\nliteral_eval", "entc_compiler.source\ncached_property"])
def test_cached_world_can_name_only_classes_of_the_ir(name):
    with pytest.raises(pickle.UnpicklingError, match="not a class of the IR"):
        decode_world(f"c{name}\n.".encode())


def test_build_rereads_changed_data_file(tmp_path):
    world = "{world_id: w, tables: {T: {key: id, fields: {id: str}, rows_from: t.csv}}}"
    task = "{task_id: 't{{ row.id }}', world: w, for_each: {row: =T}, user_says: Go., fill_blanks: {id: =row.id}}"
    write_files(tmp_path, {"specs/w.yaml": world, "specs/t.yaml": task, "specs/t.csv": "id\n1\n"})
    assert list(entc.load(root=tmp_path).tasks) == ["t1"]
    write_files(tmp_path, {"specs/t.csv": "id\n2\n"})
    assert list(entc.load(root=tmp_path).tasks) == ["t2"]


def test_cached_build_repeats_warnings(tmp_path):
    write_files(tmp_path, {"specs/t.yaml": "{task_id: t, user_says: Go., fill_blanks: {n: 1}}"})
    assert (
        run_entc(tmp_path, "compile", "--json").json_lines == run_entc(tmp_path, "compile", "--json").json_lines != []
    )


def test_failed_build_preserves_previous_output(project):
    before = read_output(project)
    replace_text(project / "specs/a/read1.yaml", "What is", "Tell me")
    replace_text(project / "specs/read2.yaml", "get_order", "get_ordr")
    assert run_entc(project, "compile").exit_code == 1
    assert read_output(project) == before


def test_build_on_full_disk_preserves_previous_output(project):
    before = read_output(project)
    replace_text(project / "specs/a/read1.yaml", "What is", "Tell me")
    replace_text(project / "specs/read2.yaml", "What is", "Say " * 5000)
    program = "import resource as r, entc.cli; r.setrlimit(r.RLIMIT_FSIZE, (9000, 9000)); exit(entc.cli.main())"
    process = subprocess.run([sys.executable, "-B", "-c", program, "compile"], cwd=project, capture_output=True)
    assert (process.returncode, b"Traceback" in process.stderr) == (2, False)
    assert read_output(project) == before


def compile_until_killed(project, change_limit):
    """Compile in a child that is killed after `change_limit` file system changes, and return whether it was."""
    if child_id := os.fork():
        return os.waitpid(child_id, 0)[1] == signal.SIGKILL
    change_counter = itertools.count()

    def kill_at_limit(event, arguments):
        is_change = event in ("os.rename", "os.remove", "os.rmdir") or (event == "open" and arguments[1] == "x")
        if is_change and next(change_counter) == change_limit:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(kill_at_limit)
        run_entc(project, "compile")
    finally:
        os._exit(0)


def test_killed_build_leaves_complete_files_and_next_build_recovers(project):
    write_files(project, {"generated/specs/a/notes.json": "{}"})
    old_spec = project / "specs/a/read1.yaml"
    new_spec = project / "specs/a/read3.yaml"
    old_output = read_output(project)
    interrupted_outputs = []
    for change_limit in itertools.count():
        old_spec.rename(new_spec).write_text(READ_TASK.format(number=3))
        if not compile_until_killed(project, change_limit):
            break
        interrupted_outputs.append(read_output(project))
        new_spec.rename(old_spec).write_text(READ_TASK.format(number=1).lstrip())
        assert run_entc(project, "compile").exit_code == 0
        assert read_output(project) == old_output
    new_output = read_output(project)
    assert any(files not in (old_output, new_output) for files in interrupted_outputs)
    for files in interrupted_outputs:
        for name, data in files.items():
            assert "entc-tmp" in name or data in (old_output.get(name), new_output.get(name))
        assert files.keys() >= (old_output if files[INDEX_PATH] == old_output[INDEX_PATH] else new_output).keys()


def test_concurrent_compiles_are_serialized(project):
    write_files(project, {"specs/inner/t.yaml": "{task_id: t, user_says: Go., fill_blanks: {n: 1}}"})
    command = [sys.executable, "-m", "entc", "compile"]
    processes = [
        subprocess.Popen([*command, directory], cwd=project) for directory in ("specs", "specs/inner", "specs")
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert run_entc(project, "compile", "--check", "specs", "specs/inner").exit_code == 0


def test_unchanged_build_takes_no_lock_and_imports_no_compiler_phase(project):
    program = """
import sys, entc.cli
entc.cli.main(["compile"])
print(sorted({"entc_runtime", "filelock", "jinja2", "lark", "pydantic", "ruamel.yaml"} & sys.modules.keys()))
"""
    with lock_path(project):
        process = subprocess.run([sys.executable, "-c", program], cwd=project, capture_output=True, timeout=60)
    assert process.stdout == b"2 tasks checked and proved; nothing changed.\n[]\n"


def test_unchanged_build_restores_deleted_index(project):
    before = read_output(project)
    (project / INDEX_PATH).unlink()
    assert "nothing changed" in run_entc(project, "compile").stdout
    assert read_output(project) == before


def test_build_with_fresh_output_succeeds_when_nothing_is_writable(project):
    shutil.rmtree(project / "generated/.cache")
    program = """
import os, sys, entc.cli
def deny_writes(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise PermissionError(arguments[0])
sys.addaudithook(deny_writes)
exit(entc.cli.main(["compile"]))
"""
    process = subprocess.run([sys.executable, "-B", "-c", program], cwd=project, capture_output=True)
    assert (process.returncode, process.stderr) == (0, b"")


def test_build_result_keeps_files_after_later_build_replaces_them(project):
    entc_project = Project.find(root=project)
    build = entc_project.compile()
    suite = entc.Suite(entc_project, build.index, build.files)
    replace_text(project / "specs/shop.yaml", "total: 40", "total: 41")
    (project / "specs/a/read1.yaml").unlink()
    assert run_entc(project, "compile").exit_code == 0
    for task_id in ("read1", "read2"):
        assert suite.grade({"task_id": task_id, "stage_id": 1, "agent_response": "It is 40."}).verdict == "pass"


def test_build_deletes_obsolete_output_and_preserves_user_files(project):
    write_files(project, {"generated/specs/notes.json": "{}", "generated/specs/mine/task.py": "pass"})
    documents = [
        "world_id: w",
        "evaluator_id: e\nmentions: x",
        "policy_id: p\nmust_include: e",
        "taxonomy_id: t",
        "gate_id: g\ntasks: read2",
    ]
    assert run_entc(write_files(project, {"specs/a/all.yaml": "\n---\n".join(documents)}), "compile").exit_code == 0
    shutil.rmtree(project / "specs/a")
    assert run_entc(project, "compile").exit_code == 0
    assert not (project / "generated/specs/a").exists()
    assert read_output(project).keys() - build_clean_output(project).keys() == {
        "generated/specs/notes.json",
        "generated/specs/mine/task.py",
    }


def test_build_does_not_overwrite_user_file_at_output_path(project):
    write_files(project, {"generated/specs/read3/task.py": "mine = 1", "specs/read3.yaml": READ_TASK.format(number=3)})
    assert run_entc(project, "compile").stdout.startswith(
        "error[foreign-file]: entc must write to this path, but did not write this file; move it\n"
        " --> generated/specs/read3/task.py:1:1\n"
    )
    assert (project / "generated/specs/read3/task.py").read_text() == "mine = 1"


def test_build_of_one_directory_preserves_output_of_others(project):
    write_files(project, {"other/t.yaml": "{task_id: t, user_says: Go., fill_blanks: {n: 1}}"})
    shutil.copytree(project / "other", project / "specs/inner")
    assert run_entc(project, "compile").exit_code == 0
    before = read_output(project)
    for directory in ("other", "specs/inner", "specs"):
        assert run_entc(project, "compile", directory).exit_code == 0
    assert read_output(project).items() > before.items()
    assert run_entc(project, "compile", "--check", "other", "specs/inner", "specs").exit_code == 0


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("specs/read2.yaml", "What is", "Tell me"), ("generated/specs/read2/task.py", "o002", "o001")],
)
def test_check_fails_on_stale_output_and_writes_nothing(project, path, old, new):
    assert run_entc(project, "compile", "--check").exit_code == 0
    replace_text(project / path, old, new)
    before = read_output(project)
    result = run_entc(project, "compile", "--check")
    assert result.exit_code == 1
    assert (
        "error[stale-output]: this generated file is not what the specs compile to; run `entc compile`\n"
        " --> generated/specs/read2/task.py:1:1\n"
    ) in result.stdout
    assert read_output(project) == before
    assert run_entc(project, "compile").exit_code == run_entc(project, "compile", "--check").exit_code == 0


def test_corrupt_cache_causes_full_rebuild(project):
    for path in (project / "generated/.cache").glob("*.msgpack"):
        path.write_bytes(path.read_bytes()[:50])
    assert "3 files compiled" in run_entc(project, "compile").stdout


@pytest.mark.usefixtures("allow_fork")
def test_parallel_build_output_equals_serial_output(tmp_path, monkeypatch):
    write_files(
        tmp_path,
        {
            "specs/shop.yaml": SHOP_SPEC,
            "specs/reads.yaml": "\n---\n".join(READ_TASK.format(number=number) for number in range(120)),
        },
    )
    assert "120 tasks" in run_entc(tmp_path, "compile").stdout
    monkeypatch.setattr("entc_compiler.build.incremental.MIN_DOCUMENTS_PER_WORKER", 1000)
    assert read_output(tmp_path) == build_clean_output(tmp_path)


def test_generated_code_is_importable_with_only_the_runtime(project):
    program = """
import sys
from entc_runtime.execution.replay import run_reference
from generated.specs.a.read1.task import TASKS
print(run_reference(TASKS["read1"])[0].answers, sorted({"entc", "entc_compiler", "pydantic"} & sys.modules.keys()))
"""
    process = subprocess.run([sys.executable, "-B", "-c", program], cwd=project, capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("{'total': 40} []\n", "")


def test_generated_output_loads_without_specs(project):
    shutil.rmtree(project / "specs")
    assert list(entc.load(root=project).tasks) == ["read1", "read2"]
