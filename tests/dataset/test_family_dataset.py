import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import psutil
import pytest

import shapeopt
from shapeopt.dataset import parallel
from shapeopt.dataset.build import write_dataset
from shapeopt.dataset.families import build_member
from shapeopt.dataset.format import Dataset
from shapeopt.errors import InputError
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.planning.families import make_family

SMALL_COMMAND = ("generate-dataset", "--count", 28, "--size", 64)


def test_file_is_standard_gzip_hdf5_with_documented_fields(cli):
    assert cli(*SMALL_COMMAND, "--json").json["test"] == 4
    with h5py.File("dataset.h5") as file:
        assert file.attrs["format_version"] == 1
        assert (file["images"].shape, file["images"].dtype) == ((28, 64, 64), np.uint8)
        assert file["images"].compression == "gzip"
        assert np.bincount(file["split"]).tolist() == [24, 4]
        images, rows = file["images"][:], file["parameters"][:]
    dataset = Dataset("dataset.h5")
    assert dataset.frame.width == pytest.approx(1 / 0.95)
    assert (
        images[17] == rasterise(build_member(make_family("parabolic"), rows[17]), dataset.frame)
    ).all()
    assert (dataset.read_images([5, 2, 5]) == images[[5, 2, 5]]).all()


def test_contents_depend_only_on_seed(cli, monkeypatch):
    cli(*SMALL_COMMAND, "-o", "a.h5")
    cli(*SMALL_COMMAND, "-o", "other.h5", "--seed", 1)
    monkeypatch.setattr(parallel, "ITEMS_PER_TASK", 3)
    cli(*SMALL_COMMAND, "-o", "b.h5")
    a, b, other = (Dataset(f"{name}.h5").read_images(range(28)) for name in ("a", "b", "other"))
    assert (a == b).all()
    assert (a != other).any()


def test_existing_output_and_invalid_options_are_rejected(cli):
    cli(*SMALL_COMMAND)
    assert cli(*SMALL_COMMAND).is_input_error("exists", "--force")
    assert cli(*SMALL_COMMAND, "--force").status == 0
    assert cli("generate-dataset", "--count", 0, "-o", "x.h5").is_input_error("count")
    assert cli("generate-dataset", "--size", 100_000, "-o", "x.h5").is_input_error("size")


def test_failed_write_preserves_existing_file(tmp_path):
    path = tmp_path / "data.h5"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError):
        write_dataset(path, Frame(0, 0, 1, 16), range(9), lambda k: np.full((16, 16), 1 // (5 - k)))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_missing_truncated_and_foreign_files_raise_input_error(cli, tmp_path):
    cli(*SMALL_COMMAND)
    content = (tmp_path / "dataset.h5").read_bytes()
    (tmp_path / "cut.h5").write_bytes(content[: len(content) // 2])
    (tmp_path / "text.h5").write_text("hello")
    h5py.File("foreign.h5", "w").close()
    causes = {
        "no": "no such",
        "cut": "truncated",
        "text": "not a dataset",
        "foreign": "not a shape",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            Dataset(f"{name}.h5")


def test_load_dataset_supports_indexing_and_family_objects(tmp_path):
    family = make_family("i-beam")
    shapeopt.generate_dataset(tmp_path / "d.h5", family=family, count=9, size=96)
    dataset = shapeopt.load_dataset(tmp_path / "d.h5")
    images = dataset.read_images(range(9))
    assert len(dataset) == len(list(dataset)) == 9
    assert np.array_equal(dataset[-1], images[8])
    assert np.array_equal(dataset[2:5], images[2:5])
    assert np.array_equal(dataset[[4, 1]], images[[4, 1]])
    expected = build_member(family, dataset.parameters[3])
    assert dataset.get_shape(3).area == pytest.approx(expected.area, rel=0.02)
    assert repr(dataset) == "<Dataset d.h5: 9 images of 96 x 96 pixels>"


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_dataset_loads_while_open_in_h5py(cli, mode):
    cli(*SMALL_COMMAND)
    with h5py.File("dataset.h5", mode) as file:
        assert np.array_equal(shapeopt.load_dataset()[3], file["images"][3])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
@pytest.mark.parametrize("max_bytes", [1000, 40_000])
def test_full_disk_gives_one_error_line_and_no_file(tmp_path, max_bytes):
    script = (
        "import resource; from shapeopt.cli.main import main; "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({max_bytes}, {max_bytes})); main()"
    )
    command = [sys.executable, "-B", "-c", script, "generate-dataset", "--count", "50"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "Error: dataset.h5: File too large\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_workers_exit_with_their_parent(tmp_path, signal_name):
    command = [sys.executable, "-m", "shapeopt", "generate-dataset"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while sum(file.stat().st_size for file in tmp_path.iterdir()) < 500_000:
            assert process.poll() is None
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(getattr(signal, signal_name))
    _, remaining = psutil.wait_procs(workers, timeout=30)
    assert workers and all(worker.status() == psutil.STATUS_ZOMBIE for worker in remaining)
    assert signal_name == "SIGKILL" or not list(tmp_path.iterdir())
