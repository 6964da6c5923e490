"""Settings, from arguments, then `FAILFIRST_*`, then the checkout's `[tool.failfirst]`."""

import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from failfirst.errors import InputError

RunnerName = Literal[
    "pytest", "unittest", "django", "sympy", "vitest", "jest", "node", "go", "cargo", "junit"
]
SandboxName = Literal["auto", "bubblewrap", "landlock", "container", "none"]
# Parts of the test-writing method that a benchmark can turn off. `divide`: two phases, to explore
# and to write. `protocol`: a diagnosis handed between them. `isolate`: each has only its own tools.
Ablation = Literal["divide", "protocol", "isolate"]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]

# The checkout (the project's folder) is untrusted. Its pyproject.toml may set the keys that
# describe the project, and may lower a limit, but may not raise one.
_DESCRIPTIONS = {
    *("runner", "test_command", "junit_report", "env", "build", "source_paths", "test_paths"),
}
_LIMITS = {"timeout", "max_memory", "max_steps", "max_tokens", "max_cost", "max_time"}


class Settings(BaseSettings):
    """docs/configuration.md describes each field."""

    model_config = SettingsConfigDict(env_prefix="FAILFIRST_", env_ignore_empty=True, frozen=True)

    python: str | None = None
    runner: RunnerName | None = None
    test_command: str | None = None
    junit_report: str | None = None
    env: dict[str, str] = {}
    build: str | None = None
    source_paths: list[str] = []
    test_paths: list[str] = []
    install: bool = False
    install_from_patch: bool = False

    sandbox: SandboxName = "auto"
    image: str | None = None
    allow_network: bool = False
    timeout: Amount = 300
    max_memory: PositiveInt = 4096

    model: str | None = None
    no_model: bool = False
    base_url: str | None = None
    max_steps: PositiveInt = 60
    max_tokens: PositiveInt = 3_000_000
    max_cost: Amount = 5
    max_time: Amount = 3600
    tester_model: str | None = None
    tester_base_url: str | None = None
    repairer_model: str | None = None
    repairer_base_url: str | None = None
    candidates: Annotated[int, Field(ge=1, le=6)] = 1
    surrogates: Annotated[int, Field(ge=1, le=10)] | None = None
    rounds: Annotated[int, Field(ge=0, le=20)] = 5
    without: list[Ablation] = []
    compact: bool = False

    accept_changed: bool = False
    all_tests: bool = False
    jobs: Annotated[int, Field(ge=1, le=256)] = 1
    record_dir: str | None = None
    quick_suite_time: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 30
    regression_time: Amount | None = None
    strength_time: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 30
    compare_time: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 60
    min_strength: Annotated[float, Field(ge=0, le=1)] | None = None

    @field_validator("test_command")
    @classmethod
    def _splits_into_words(cls, command: str | None) -> str | None:
        if command is not None and not shlex.split(command):
            raise ValueError("it is empty")
        return command

    @field_validator("env")
    @classmethod
    def _fits_an_environment(cls, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            if not name.isidentifier() or "\0" in value:
                raise ValueError(f"{name!r} cannot be an environment variable")
        return env


def load_settings(
    project: Path, given: Mapping[str, Any], pyproject: bytes | None = None
) -> tuple[Settings, list[str]]:
    """Return the settings, and a note for each key of `[tool.failfirst]` that was ignored.

    `given` holds the command's options or the function's arguments, with None for those left out.
    `pyproject` is read in place of the project's pyproject.toml, for when a patch may have changed
    that file.
    """
    users = _validated({key: value for key, value in given.items() if value is not None})
    chosen = users.model_dump(exclude_unset=True)
    file = project / "pyproject.toml"
    table = _table(file, pyproject)
    checkouts = _validated(table, f" in [tool.failfirst] of {file}")
    notes = []
    for key in sorted(table.keys() - chosen.keys()):
        value = getattr(checkouts, key)
        if key in _DESCRIPTIONS or (key in _LIMITS and value <= getattr(users, key)):
            chosen[key] = value
        else:
            notes.append(
                f"Ignored `{key}` in [tool.failfirst]: a checkout cannot loosen a limit or choose "
                f"what runs it. Use --{key.replace('_', '-')} or FAILFIRST_{key.upper()}."
            )
    chosen["env"] = checkouts.env | users.env
    return Settings(**chosen), notes


def _table(file: Path, content: bytes | None) -> dict[str, Any]:
    try:
        if content is None:
            content = file.read_bytes() if file.is_file() else b""
        tools = tomllib.loads(content.decode("utf-8-sig")).get("tool", {})
        return {key.replace("-", "_"): value for key, value in tools.get("failfirst", {}).items()}
    except (ValueError, OSError, AttributeError, RecursionError) as error:
        raise InputError(f"Cannot read {file}: {error}", "Correct that file.") from error


def _validated(values: Mapping[str, Any], where: str = "") -> Settings:
    # Checked here because BaseSettings would obey keys such as `_env_file`.
    if unknown := sorted(values.keys() - Settings.model_fields.keys()):
        known = ", ".join(sorted(Settings.model_fields))
        raise InputError(f"Unknown setting `{unknown[0]}`{where}.", f"The settings are: {known}.")
    try:
        return Settings(**values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        where = where if key in values else f" (from FAILFIRST_{key.upper()})"
        raise InputError(
            f"Bad value {fault['input']!r} for `{key}`{where}: {fault['msg']}.",
            "Correct it, or leave it out to use the default.",
        ) from error
    except SettingsError as error:
        raise InputError(
            f"A FAILFIRST_* variable is wrong: {error}.",
            "FAILFIRST_ENV, FAILFIRST_SOURCE_PATHS and FAILFIRST_TEST_PATHS take JSON.",
        ) from error
