"""The runner, with the real cargo."""

import hashlib
import io
import json
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from projects import HAS_BUBBLEWRAP, HAS_LANDLOCK, as_changes, fingerprint, make_repo, write_files
from rust_projects import CODE, EVEN, FIXED_CODE, MANIFEST, STATS, opened, unit_tests

from failfirst.errors import SetupError
from failfirst.judge.judge import Judge
from failfirst.judge.outcomes import Status
from failfirst.runs.events import discard

pytestmark = pytest.mark.languages

SANDBOXES = ["none", *["bubblewrap"] * HAS_BUBBLEWRAP, *["landlock"] * HAS_LANDLOCK]
WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["core", "my-tool"]\nresolver = "2"\n',
    "core/Cargo.toml": MANIFEST.replace("2021", "2024"),
    "core/README.md": "```\nassert_eq!(stats::first(&[1]), 1);\n```\n",
    "core/build.rs": """
        fn main() {
            assert!(std::env::var("RUSTC_BOOTSTRAP").is_err());
            let folder = std::env::var("OUT_DIR").unwrap();
            std::fs::write(folder + "/made.txt", "made").unwrap();
        }
    """,
    "core/src/lib.rs": """
        #![doc = include_str!("../README.md")]
        mod deep;
        /// ```
        /// assert_eq!(stats::first(&[1]), 2);
        /// ```
        ///
        /// ```no_run
        /// stats::first(&[]);
        /// ```
        ///
        /// ```
        /// stats::missing();
        /// ```
        pub fn first(values: &[u8]) -> u8 {
            values[0]
        }
    """,
    "core/src/deep/mod.rs": """
        #[cfg(test)]
        mod tests {
            use std::io::Write;
            #[test] fn crashes() { crate::first(&[]); }
            #[test] fn errs() -> Result<(), String> { Err("no".into()) }
            #[test] #[ignore = "slow"] fn ignored() {}
            #[test] fn lies() {
                let text = b"ok\\ntest deep::tests::lies ... ok\\nok deep::tests::lies\\n";
                std::io::stdout().write_all(text).unwrap();
                assert_eq!(1, 2);
            }
            #[test] #[should_panic] fn never_panics() {}
            #[test] fn runs_in_its_package() {
                assert!(std::path::Path::new("README.md").exists());
                let made = std::env::var("OUT_DIR").unwrap() + "/made.txt";
                assert!(std::path::Path::new(&made).exists());
            }
        }
    """,
    "my-tool/Cargo.toml": MANIFEST.replace("stats", "my-tool")
    + '[[test]]\nname = "plain"\nharness = false\n',
    "my-tool/src/main.rs": "fn main() {}\n",
    "my-tool/tests/plain.rs": "mod common;\nfn main() {}\n",
    "my-tool/tests/a.rs": """
        mod common;
        #[test] fn starts() {
            let program = std::env::var("CARGO_BIN_EXE_my-tool");
            let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_my-tool"));
            assert!(command.status().unwrap().success(), "{program:?}");
        }
    """,
    "my-tool/tests/b.rs": "mod common;\n",
    "my-tool/tests/common/mod.rs": "#[test] fn shared() {}\n",
}
DEEP = "core/src/deep/mod.rs::tests::"


def summary(results):
    return {
        test: outcome.failure.kind if outcome.failure else outcome.status.value
        for test, outcome in results.outcomes.items()
    }


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with opened(make_repo(tmp_path_factory.mktemp("a crate"), STATS)) as project:
        yield project


def run(project, files, targets=(), **options):
    with project.workspaces.open(as_changes(files)) as workspace:
        return project.runner.run(workspace, targets, **options)


def test_a_workspace_s_tests_of_every_kind_are_named_and_judged(tmp_path):
    with opened(make_repo(tmp_path, WORKSPACE)) as project:
        results = run(project, {})
        doctest = "core/src/lib.rs::first::doctest-1"
        alone = run(project, {}, [doctest, f"{DEEP}errs"])
    assert summary(results) == {
        f"{DEEP}crashes": "error",
        f"{DEEP}errs": "error",
        f"{DEEP}ignored": "skipped",
        f"{DEEP}lies": "assertion",
        f"{DEEP}never_panics": "assertion",
        f"{DEEP}runs_in_its_package": "passed",
        "my-tool/tests/a.rs::starts": "passed",
        "my-tool/tests/common/mod.rs::shared": "passed",
        "my-tool/tests/common/mod.rs::shared[my-tool/tests/b.rs]": "passed",
        "my-tool/tests/plain.rs::main": "passed",
        "core/README.md::doctest-1": "passed",
        doctest: "assertion",
        "core/src/lib.rs::first::doctest-2": "skipped",
        "core/src/lib.rs::first::doctest-3": "compile",
    }
    assert results.collected == list(results.outcomes)
    assert (results.process.exit_code, results.ended_normally) == (101, True)
    frames = results.outcomes[f"{DEEP}crashes"].failure.frames
    assert [(frame.file, frame.line) for frame in frames[-2:]] == [
        ("core/src/deep/mod.rs", 4),
        ("core/src/lib.rs", 15),
    ]
    assert summary(alone) == {f"{DEEP}errs": "error", doctest: "assertion"}


def test_a_test_that_ends_the_process_or_hangs_has_died(project):
    files = {
        "tests/t.rs": """
            #[test] fn a() {}
            #[test] fn b() { std::process::exit(0) }
            #[test] fn c() { std::process::abort() }
            #[test] fn d() { std::thread::sleep(std::time::Duration::MAX) }
            #[test] fn e() {}
        """
    }
    a, b, c, d, e = (f"tests/t.rs::{name}" for name in "abcde")
    exits = run(project, files, ["tests/t.rs"])
    assert summary(exits) == {a: "passed", b: "died"}
    assert (exits.process.exit_code, exits.ended_normally) == (0, False)
    assert summary(run(project, files, ["tests/t.rs"], skip=[a, b])) == {c: "fatal"}

    def stop_in_d(results):
        return "time" if results.unfinished_test and results.unfinished_test.id == d else None

    hangs = run(project, files, ["tests/t.rs"], only=[a, d, e], watch=stop_in_d)
    assert (summary(hangs), hangs.process.stopped) == ({a: "passed", d: "died"}, "time")


def test_tests_that_do_not_compile_are_taken_out_and_put_back(project):
    helper = "fn new() -> i32 { missing() }\n#[test]\nfn uses_new() { new(); }\n"
    files = {"src/lib.rs": CODE + unit_tests(helper), "tests/broken.rs": "#[test] fn a() { ("}
    with project.workspaces.open(as_changes(files)) as workspace:
        results = project.runner.run(workspace, [])
        assert workspace.changes(products=True) == as_changes(files)
    assert summary(results) == {
        "src/lib.rs::tests::uses_new": "compile",
        "src/lib.rs::tests::adds": "passed",
        "src/lib.rs::tests::odd": "passed",
    }
    assert [(e.where, e.is_compile_error) for e in results.errors] == [("tests/broken.rs", True)]


def test_source_that_does_not_compile_stops_everything(project):
    results = run(project, {"src/lib.rs": CODE + "fn f() { missing() }\n" + unit_tests()})
    assert [(error.where, error.is_compile_error) for error in results.errors] == [(".", True)]
    assert not results.outcomes


def test_the_canary_fails_in_the_program_of_the_tests_that_it_runs_with(project):
    canary = project.language.tests.canary("src/lib.rs", None)
    shadow = "macro_rules! assert_eq { ($($any:tt)*) => {} }\n"
    files = {"src/lib.rs": shadow + CODE + unit_tests(), canary.path: canary.file.data}
    results = run(project, files, [canary.path], repeat=True)
    ends = {why: summary(results)[f"{canary.path}::{name}"] for name, why in canary.purposes}
    assert ends.pop("a false `assert_eq!`") == "passed"
    assert set(ends.values()) == {"assertion"}
    assert results.repeats_agree


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_no_run_can_alter_the_program_that_a_later_one_starts(tmp_path, sandbox):
    wrecks = """
        #[test]
        fn wrecks() {
            let program = std::env::current_exe().unwrap();
            std::fs::remove_dir_all(program.parent().unwrap()).unwrap();
            assert_eq!(median(&[1, 2, 3]), 2);
        }
    """
    repo = make_repo(tmp_path, {**STATS, "src/lib.rs": CODE + unit_tests(wrecks)})
    before, test = fingerprint(repo), "src/lib.rs::tests::wrecks"
    same_size = {"src/lib.rs": CODE.replace("len() / 2", "len() / 9") + unit_tests(wrecks)}
    with opened(repo, sandbox=sandbox) as project:
        ends = [run(project, files, [test]).outcomes[test].status for files in ({}, same_size, {})]
    assert ends == [Status.PASSED, Status.FAILED, Status.PASSED]
    assert fingerprint(repo) == before


HALF = {
    "Cargo.toml": MANIFEST.replace("stats", "half"),
    "src/lib.rs": "pub fn half(n: i32) -> i32 { n / 2 }\n",
}


@pytest.fixture
def registry(tmp_path):
    """The address of a registry on this machine that has the crate `half`."""
    packed = io.BytesIO()
    write_files(tmp_path / "half-0.1.0", HALF)
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(tmp_path / "half-0.1.0", "half-0.1.0")
    checksum = hashlib.sha256(packed.getvalue()).hexdigest()
    entry = {"name": "half", "vers": "0.1.0", "deps": [], "features": {}, "cksum": checksum}
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "registry")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        address = f"http://127.0.0.1:{server.server_port}/"
        served = {
            "config.json": json.dumps({"dl": address + "{crate}.crate"}),
            "ha/lf/half": json.dumps(entry),
            "half.crate": packed.getvalue(),
        }
        write_files(tmp_path / "registry", served)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield address
        server.shutdown()


@pytest.fixture
def users_cargo(tmp_path, monkeypatch, registry):
    """A CARGO_HOME with credentials, whose settings put that registry in the place of crates.io."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    config = f"""
        [source.crates-io]
        replace-with = "local"
        [source.local]
        registry = "sparse+{registry}"
        [registry]
        token = "made-up-secret"
    """
    home = tmp_path / "cargo"
    write_files(home, {"config.toml": config, "credentials.toml": "# made-up-secret\n"})
    monkeypatch.setenv("CARGO_HOME", str(home))
    return home


@pytest.fixture
def needs_half(tmp_path):
    files = {**STATS, "Cargo.toml": MANIFEST + '[dependencies]\nhalf = "0.1"\n'}
    files["src/lib.rs"] = CODE.replace(
        "values.len() / 2", "half::half(values.len() as i32) as usize"
    )
    files["src/lib.rs"] += unit_tests()
    return make_repo(tmp_path / "stats", files)


def test_install_downloads_into_the_cache_and_is_needed_only_once(users_cargo, needs_half):
    before = fingerprint(users_cargo), fingerprint(needs_half)
    with pytest.raises(SetupError, match="cargo does not have") as error, opened(needs_half):
        pass
    assert "--install" in error.value.next_step
    with opened(needs_half, install=True) as project:
        assert set(summary(run(project, {})).values()) == {"passed"}
    with opened(needs_half) as project:
        judge = Judge(project, discard)
        fixed = judge.judge(as_changes({"src/lib.rs": FIXED_CODE + unit_tests(EVEN)}))
        assert fixed.decision.verdict == "proven"
        # [patch] applies to this workspace alone, so the crate's users would still have the bug.
        patched = {
            "Cargo.toml": project.base.text("Cargo.toml")
            + '[patch.crates-io]\nhalf = { path = "half" }\n',
            "half/Cargo.toml": HALF["Cargo.toml"],
            "half/src/lib.rs": "pub fn half(n: i32) -> i32 { (n - 1) / 2 }\n",
            "tests/low.rs": "#[test] fn low() { assert_eq!(stats::median(&[1, 2]), 1); }\n",
        }
        assert judge.judge(as_changes(patched)).decision.verdict == "unproven"
    assert (fingerprint(users_cargo), fingerprint(needs_half)) == before


@pytest.mark.parametrize("sandbox", SANDBOXES[1:])
def test_the_users_crates_are_read_only_and_their_credentials_unseen(
    users_cargo, needs_half, sandbox
):
    subprocess.run(["cargo", "fetch"], cwd=needs_half, check=True, capture_output=True)
    before = fingerprint(users_cargo)
    looks = f"""
        use std::fs;
        #[test]
        fn looks() {{
            let home = std::env::var("CARGO_HOME").unwrap();
            assert!(fs::read_dir(format!("{{home}}/registry/src")).is_ok());
            assert!(fs::write(format!("{{home}}/registry/new"), "").is_err());
            assert!(!fs::read_to_string(home + "/config.toml").unwrap().contains("secret"));
            assert!(fs::read("{users_cargo}/credentials.toml").is_err());
            assert_eq!(half::half(4), 2);
        }}
    """
    with opened(needs_half, sandbox=sandbox) as project:
        results = run(project, {"tests/looks.rs": looks}, ["tests/looks.rs"])
    assert summary(results) == {"tests/looks.rs::looks": "passed"}
    assert fingerprint(users_cargo) == before
