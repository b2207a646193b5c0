"""A full disk, and input past the stated limits."""

import itertools
import resource
import shutil
import subprocess
import zipfile

import pytest

from tests.support.codes import make_codes
from tests.support.project import INGEST, Project
from tests.support.supplier import Answer, make_skus

pytestmark = pytest.mark.slow

MEMORY_CAP = 600 * 1024**2


def run_capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    result = subprocess.run([INGEST, *arguments], preexec_fn=cap, capture_output=True, text=True, timeout=180)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stdout + result.stderr


def test_zip_bomb_and_xml_entities_are_refused_under_a_memory_cap(project):
    with (
        zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=4) as zipped,
        zipped.open("a", "w") as file,
    ):
        for _ in range(700):
            file.write(bytes(1024**2))
    shutil.copy("bomb.zip", "bomb.xlsx")
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    (project.folder / "laughs.xml").write_text(f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><a>&e10;</a>')
    output = run_capped("codes", "import", "bomb.zip", "bomb.xlsx", "laughs.xml")
    assert (output.count("times its size"), output.count("declares entities")) == (2, 1)


@pytest.mark.parametrize(
    ("body", "expected"),
    [(b'{"items": ' + b"[" * 5_000_000, "nest"), (itertools.repeat(b" " * 2**20), "over 1 GiB")],
    ids=["deep", "endless"],
)
def test_deep_or_endless_reply_is_refused_under_a_memory_cap(project, supplier, body, expected):
    supplier.answer = lambda request: Answer(body)
    assert expected in run_capped("preview", "acme")


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("Only root can mount a small disk.")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("command", [("sweep", "acme"), ("codes", "import", "codes.txt")], ids=["sweep", "import"])
def test_full_disk_is_named_and_work_resumes_once_there_is_room(small_disk, supplier, command):
    supplier.serve(*(make_skus(500, start) for start in range(0, 10_000, 500)))
    with Project.embed(small_disk, supplier) as project:
        (small_disk / "codes.txt").write_text("\n".join(make_codes(50_000)))
        (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free - 1_500_000))
        failed = project.run(*command)
        assert failed.returncode == 1
        assert "Traceback" not in failed.stderr
        assert "Free some space" in failed.stderr
        (small_disk / "ballast").unlink()
        assert project.run(*command).returncode == 0
        stored = len(project.active_skus()) + project.column("SELECT count(*) FROM marking_codes")[0]
    assert stored == (10_000 if "sweep" in command else 50_000)
