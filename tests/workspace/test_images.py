"""Names, missing engines and hostile archives. No engine runs here."""

import ast
import io
import os
import shutil
import tarfile
import tomllib
from pathlib import Path

import pytest
from containers import private_podman
from projects import opened

import failfirst
from failfirst.errors import InputError, SetupError
from failfirst.workspace import files, images
from failfirst.workspace.engine import Image
from failfirst.workspace.files import EXECUTABLE, LINK, File
from failfirst.workspace.images import export_project


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """Makes a shell script the only engine."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for program in ("git", "cat"):
        (folder / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("FAILFIRST_ENGINE", raising=False)
    return lambda name, text: files.save(folder, name, File(b"#!/bin/sh\n" + text, EXECUTABLE))


@pytest.fixture
def export(engine, tmp_path):
    """Exports from an image whose `tar` gives these names, each with bytes or a link's target."""

    def export(*members):
        with tarfile.open(tmp_path / "archive", "w") as archive:
            for name, content in members:
                member = tarfile.TarInfo(name)
                if isinstance(content, bytes):
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
                else:
                    member.type, member.linkname = content
                    archive.addfile(member)
        script = f"""case $1 in image) echo '[{{"Id": "1"}}]';; *) cat {tmp_path}/archive;; esac"""
        engine("podman", script.encode())
        export_project("name", tmp_path / "out")
        found = (
            (path, files.load(tmp_path / "out", path)) for path, _ in files.walk(tmp_path / "out")
        )
        return {path: file for path, file in found if file}

    return export


@pytest.mark.parametrize(
    "name",
    ["--privileged", "-v", "a b", "a\n", "Upper", "dir:folder", "oci-archive:x", "/a", "a://b", ""],
)
def test_only_an_images_name_reaches_the_engine(engine, name):
    with pytest.raises(SetupError, match="is not an image's name"):
        Image.find(name)


@pytest.mark.parametrize(
    ("name", "pulled"),
    [
        ("python:3.12-slim", "docker.io/python:3.12-slim"),
        ("swebench/sweb.eval.x86_64.a_1776_b-1", "docker.io/swebench/sweb.eval.x86_64.a_1776_b-1"),
        ("registry.invalid:5000/a/b:V1", "registry.invalid:5000/a/b:V1"),
    ],
)
def test_the_engine_that_answers_pulls_by_the_full_name(engine, name, pulled):
    engine("podman", b"exit 125")
    engine("docker", b'test $1 = ps || { printf "no $3\\033[2J" >&2; exit 1; }')
    with pytest.raises(SetupError) as refusal:
        Image.find(name)
    assert refusal.value.cause == f"docker has no image {name}. Pulling it failed: no {pulled} [2J"


@pytest.mark.parametrize("name", ["podman", "docker"])
def test_a_missing_local_image_is_never_pulled(engine, tmp_path, name):
    engine(name, f"echo $1 >> {tmp_path}/asked; test $1 = ps".encode())
    with pytest.raises(SetupError, match=r"has no image localhost/absent\.\nCheck the name"):
        Image.find("localhost/absent")
    assert (tmp_path / "asked").read_text().split() == ["image", "ps"]


def test_a_pull_that_a_test_causes_finds_its_registry_blocked(engine, tmp_path):
    script = f'case $1 in pull) cat "$CONTAINERS_REGISTRIES_CONF" > {tmp_path}/seen;; esac'
    engine("podman", f"{script}; test $1 != image".encode())
    with private_podman(tmp_path / "private"), pytest.raises(SetupError, match="has no image"):
        Image.find("swebench/absent")
    registries = tomllib.loads((tmp_path / "seen").read_text())["registry"]
    assert {r["location"] for r in registries if r["blocked"]} == {"docker.io", "localhost"}


def test_with_no_engine_it_says_what_to_install_or_start(engine, stats_repo):
    with pytest.raises(SetupError, match="Install podman"):
        with opened(stats_repo, sandbox="auto", image="name"):
            pass
    engine("docker", b"echo 'Cannot connect' >&2; exit 1")
    with pytest.raises(SetupError, match=r"docker: Cannot connect\nStart it"):
        Image.find("name")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sandbox": "container"}, "needs an image"),
        ({"sandbox": "none", "image": "name"}, "not under --sandbox none"),
    ],
)
def test_an_image_and_the_container_sandbox_go_together(engine, stats_repo, settings, cause):
    with pytest.raises(InputError, match=cause), opened(stats_repo, **settings):
        pass


def test_an_export_never_writes_through_a_link(export, tmp_path):
    (tmp_path / "private").write_text("mine")
    found = export(
        ("up", (tarfile.SYMTYPE, "..")),
        ("copy", (tarfile.LNKTYPE, "up/private")),
        ("up/private", b"theirs"),
        ("twin", (tarfile.LNKTYPE, "up/private")),
        ("pipe", (tarfile.FIFOTYPE, "")),
        ("link", (tarfile.SYMTYPE, "twin")),
    )
    theirs = File(b"theirs")
    assert found == {"up/private": theirs, "twin": theirs, "link": File(b"twin", LINK)}
    assert (tmp_path / "private").read_text() == "mine"


def test_an_export_refuses_a_path_outside_and_too_much_data(export, tmp_path, monkeypatch):
    with pytest.raises(SetupError, match="lies outside"):
        export(("fine", b""), ("../escaped", b""))
    monkeypatch.setattr(images, "MAX_BYTES", 5000)
    with pytest.raises(SetupError, match="holds more than"):
        export(("large", bytes(6000)))
    assert (os.listdir(tmp_path / "out"), (tmp_path / "escaped").exists()) == ([], False)


def test_an_export_has_no_setting_that_makes_git_run_a_program(export):
    kept = {"config": b"", ".git/HEAD": b"", "vendor/.git": b"gitdir: ../.git/modules/vendor\n"}
    dropped = [".git/config", ".git/hooks/post-checkout", ".git/modules/vendor/config"]
    pointer = ("other/.git", b"gitdir: ..\n")
    assert export(*kept.items(), *((path, b"") for path in dropped), pointer).keys() == kept.keys()


@pytest.mark.parametrize("path", ["languages/python/describe_image.py", "workspace/guest/serve.py"])
def test_what_runs_in_the_image_is_python_3_6(path):
    file = Path(failfirst.__file__).parent / path
    tree = ast.parse(file.read_text(), feature_version=(3, 6))
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert imported <= {"typing"}
