"""No input and no foreign file is replaced or removed."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from shapeopt.errors import InputError
from shapeopt.outputs import MANIFEST_NAME, RUN_OUTPUT_PATTERNS, OutputDirectory, check_output_file

FORMAT_1_RUN = Path(__file__).parent / "formats" / "run-1"


def list_files(directory):
    paths = (path for path in directory.rglob("*") if path.name != MANIFEST_NAME)
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def test_check_output_file_requires_force_to_replace(tmp_path):
    path = tmp_path / "a.dxf"
    check_output_file(path, force=False)
    path.write_text("drawing")
    with pytest.raises(InputError, match="force=True"):
        check_output_file(path, force=False)
    check_output_file(path, force=True)
    assert [child.name for child in tmp_path.iterdir()] == ["a.dxf"]


def test_check_output_file_rejects_input_under_any_name(tmp_path):
    source = tmp_path / "a.dxf"
    source.write_text("drawing")
    (tmp_path / "link.dxf").symlink_to(source)
    for name in ("a.dxf", "link.dxf", f"../{tmp_path.name}/a.dxf"):
        with pytest.raises(InputError, match="both an input and an output"):
            check_output_file(source, force=True, inputs=[tmp_path / name])


def test_check_output_file_rejects_directory_and_file_parent(tmp_path):
    with pytest.raises(InputError, match="is a directory"):
        check_output_file(tmp_path, force=True)
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match="is a file"):
        check_output_file(tmp_path / "a" / "b.dxf", force=True)


def test_write_text_replaces_owned_file_from_another_instance(tmp_path):
    OutputDirectory(tmp_path).write_text("figures/a.csv", "1")
    assert OutputDirectory(tmp_path).write_text("figures/a.csv", "2").read_text() == "2"
    assert list_files(tmp_path) == ["figures", "figures/a.csv"]
    with pytest.raises(InputError, match="force=True"):
        OutputDirectory(tmp_path).check_writable(["figures/*"], force=False)


@pytest.mark.parametrize("kind", ["foreign", "edited", "input"])
def test_output_directory_preserves_unowned_file(tmp_path, kind):
    path = tmp_path / "a.txt"
    if kind != "foreign":
        OutputDirectory(tmp_path).write_text("a.txt", "user data" if kind == "input" else "output")
    path.write_text("user data")
    outputs = OutputDirectory(tmp_path, inputs=[path] if kind == "input" else [])
    with pytest.raises(InputError, match=r"a\.txt"):
        outputs.check_writable(["*.txt"])
    with pytest.raises(InputError, match=r"a\.txt"):
        outputs.write_text("a.txt", "new")
    outputs.remove_files()
    assert path.read_text() == "user data"


def test_stage_files_writes_nothing_if_block_fails_or_one_name_is_foreign(tmp_path):
    outputs = OutputDirectory(tmp_path)
    (tmp_path / "b").write_text("user data")

    def stage_names(*names):
        with outputs.stage_files() as staging_directory:
            for name in names:
                (staging_directory / name).write_text("output")

    with pytest.raises(InputError):
        stage_names("a", "b")
    with pytest.raises(FileNotFoundError):
        stage_names("a", "missing/c")
    assert list_files(tmp_path) == ["b"]


def test_remove_files_applies_pattern_and_keep(tmp_path):
    outputs = OutputDirectory(tmp_path)
    for name in ("top", "front/1", "front/2", "figures/1"):
        outputs.write_text(name, name)
    (tmp_path / "figures" / "notes").touch()
    outputs.remove_files("front/*", keep=["front/2"])
    assert not (tmp_path / "front/1").exists()
    assert (tmp_path / "front/2").exists()
    assert (tmp_path / "top").exists()
    outputs.remove_files()
    assert list_files(tmp_path) == ["figures", "figures/notes"]


def test_manifest_tolerates_truncated_line(tmp_path):
    outputs = OutputDirectory(tmp_path)
    outputs.write_text("a", "1")
    with (tmp_path / MANIFEST_NAME).open("a") as file:
        file.write('\n{"name": "b", "sha')
    outputs.write_text("b", "1")
    outputs.remove_files()
    assert list_files(tmp_path) == []


def test_format_1_run_owns_only_its_known_outputs(tmp_path):
    shutil.copytree(FORMAT_1_RUN, tmp_path, dirs_exist_ok=True)
    (tmp_path / "report-figures").mkdir()
    for name in ("best.dxf", "report-figures/map.svg", "report-figures/poster.svg"):
        (tmp_path / name).write_text("old")
    outputs = OutputDirectory(tmp_path)
    outputs.write_text("best.dxf", "new")
    outputs.remove_files()
    assert list_files(tmp_path) == ["journal.sqlite", "report-figures", "report-figures/poster.svg"]


def test_empty_journal_and_lock_do_not_confer_ownership(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as connection:
        connection.execute("CREATE TABLE facts (name, value)")
    (tmp_path / "lock").touch()
    (tmp_path / "best.dxf").write_text("user data")
    with pytest.raises(InputError, match=r"best\.dxf"):
        OutputDirectory(tmp_path).check_writable(RUN_OUTPUT_PATTERNS)
