"""Finding the Rust toolchain that a project uses."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import SetupError
from failfirst.languages.rust import manifests
from failfirst.workspace.base import Base


@dataclass(frozen=True)
class RustCompiler:
    """One installed toolchain. Its programs are the real ones, which do not need rustup."""

    cargo: Path
    sysroot: Path
    version: str
    host: str
    """The machine's target, such as x86_64-unknown-linux-gnu."""

    @property
    def rustc(self) -> Path:
        return self.sysroot / "bin/rustc"

    @property
    def rustdoc(self) -> Path:
        return self.sysroot / "bin/rustdoc"


def find_compiler(channel: str | None) -> RustCompiler:
    """Return rustup's toolchain of this name, or else the user's usual one. Raises SetupError."""
    rustc, cargo = shutil.which("rustc"), shutil.which("cargo")
    if rustc is None or cargo is None:
        raise SetupError(
            "This is a Rust project, and `cargo` and `rustc` are not both on PATH.",
            "Install Rust, for instance with rustup, or add its `bin` folder to PATH.",
        )
    sysroot = Path(_ask(rustc, ["--print", "sysroot"], channel).strip()).resolve()
    facts = dict(re.findall(r"(?m)^(\w+): (.*)$", _ask(rustc, ["-vV"], channel)))
    own_cargo = sysroot / "bin/cargo"
    program = own_cargo if own_cargo.exists() else Path(cargo).resolve()
    return RustCompiler(program, sysroot, facts["release"], facts["host"])


def channel_of(base: Base, folder: str) -> str | None:
    """Return the toolchain that the user's RUSTUP_TOOLCHAIN or the project's own file asks for."""
    if chosen := os.environ.get("RUSTUP_TOOLCHAIN"):
        return chosen
    for above in reversed(manifests.folders_down_to(folder)):
        for name in ("rust-toolchain", "rust-toolchain.toml"):
            path = manifests.joined(above, name)
            toolchain = manifests.table(manifests.parse_toml(base.read(path)), "toolchain")
            channel = str(toolchain.get("channel", base.text(path).strip()))
            # The file may also give a path, and rustup would then run a program of the checkout's.
            if is_channel(channel):
                return channel
    return None


def is_channel(text: str) -> bool:
    return re.fullmatch(r"\w[\w.-]*", text) is not None


def _ask(rustc: str, arguments: list[str], channel: str | None) -> str:
    env = {**os.environ, "RUSTUP_AUTO_INSTALL": "0"}
    if channel:
        env["RUSTUP_TOOLCHAIN"] = channel
    argv = [rustc, *arguments]
    done = subprocess.run(argv, cwd="/", env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SetupError(
            f"`{' '.join(argv)}` failed: {done.stderr.strip()[:500]}",
            f"Run `rustup toolchain install {channel or 'stable'}`, or set RUSTUP_TOOLCHAIN to a "
            "toolchain that you have.",
        )
    return done.stdout
