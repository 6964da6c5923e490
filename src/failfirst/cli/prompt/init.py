"""`failfirst prompt init`: writes a first spec into a folder.

A spec is a YAML file that says how an agent must behave. With --prompt or --tools, it is started
from the user's own agent. Otherwise a complete example is copied.
"""

import json as json_format
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from failfirst.cli.option_groups import with_options
from failfirst.cli.options import Json, given_settings
from failfirst.cli.prompt import options
from failfirst.cli.prompt.options import option
from failfirst.errors import InputError, ModelError

_AGENT_PANEL, _DRAFTING_PANEL = "Your agent", "Drafting rules"
_SPEC, _SCHEMA = "spec.yaml", "spec.schema.json"
_SENTENCES_SHOWN = 20


@with_options(options.BudgetOptions)
def init(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(help="The folder for the spec. Default: this one.")
    ] = Path(),
    prompt: Annotated[
        Path | None, option("The agent's system prompt.", "FILE", _AGENT_PANEL)
    ] = None,
    tools: Annotated[
        Path | None,
        option("Its tools, in OpenAI's, Anthropic's or MCP's format.", "FILE", _AGENT_PANEL),
    ] = None,
    logs: Annotated[
        list[Path] | None,
        option("Logs, to show the model what each tool returns.", "PATH", _DRAFTING_PANEL),
    ] = None,
    model: Annotated[
        str | None, option("Drafts rules from the prompt. Default: none.", "NAME", _DRAFTING_PANEL)
    ] = None,
    base_url: Annotated[
        str | None, option("An OpenAI-compatible endpoint.", "URL", _DRAFTING_PANEL)
    ] = None,
    no_model: Annotated[
        bool, option("Ignore FAILFIRST_MODEL.", None, _DRAFTING_PANEL, "--no-model")
    ] = False,
    json: Json = False,
) -> None:
    """Start a spec from your agent's prompt and tools, or else from a working example.

    Example: failfirst prompt init my-agent --prompt system.md --tools tools.json
    """
    if (model or logs) and not prompt:
        raise InputError("There is no prompt to draft rules from.", "Give it as --prompt.")
    if prompt or tools:
        result, lines = _from_agent(folder, prompt, tools, logs or [], given_settings(context))
    else:
        result, lines = _from_example(folder)
    if json:
        print(json_format.dumps(result))
    else:
        from failfirst.cli.terminal import console, safe

        console().print(safe("\n".join(lines)))
    raise typer.Exit(result["exit_code"])


def _from_example(folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Copy the example. Returns the result for --json, and the lines for the screen."""
    from failfirst.cli.terminal import typed_path
    from failfirst.prompt import example

    _prepare_folder(folder, [source.name for source in example.FILES])
    result = _write(folder, {source.name: source.read_text("utf-8") for source in example.FILES})
    spec = typed_path(result["spec"])
    lines = [f"Wrote, in {folder}:"]
    lines += [f"  {source.name:<18}{purpose}" for source, purpose in example.FILES.items()]
    lines += ["Next:", f"  failfirst prompt lint {spec}"]
    lines += [f"  failfirst prompt tests {spec} --no-model"]
    return result, lines


def _from_agent(
    folder: Path,
    prompt: Path | None,
    tools: Path | None,
    logs: list[Path],
    settings: Mapping[str, Any],
) -> tuple[dict[str, Any], list[str]]:
    """Write a spec for an existing agent. Returns the result for --json, and the screen's lines.

    If the model fails or runs out of budget, the rules that it has drafted are still written.
    """
    from failfirst.agents.budget import BudgetSpent
    from failfirst.cli.prompt.grade_screen import print_note
    from failfirst.prompt.rules.model_session import open_session
    from failfirst.prompt.rules.new_spec import empty_draft, example_results, spec_yaml
    from failfirst.prompt.spec.schema import schema_text

    draft = empty_draft(folder.resolve().name or "agent", prompt, tools)
    examples = example_results(logs)
    session = open_session(settings, print_note) if prompt else None
    _prepare_folder(folder, [_SPEC, _SCHEMA])
    outcome: dict[str, Any] = {}
    try:
        if session:
            print_note("note", text=f"{session.name} is drafting rules.")
            session.run(draft.phase(examples))
    except BudgetSpent as spent:
        outcome = {"status": "failed", "exit_code": 1, "reason": str(spent)}
    except ModelError as error:
        if not draft.spec.rules:
            raise
        outcome = {"status": "error", "exit_code": error.exit_code, "reason": str(error)}
    drafted_by = session.name if session else None
    result = _write(folder, {_SPEC: spec_yaml(draft, drafted_by), _SCHEMA: schema_text()})
    result |= {
        "tools": [tool.name for tool in draft.spec.tools],
        "drafted_by": drafted_by,
        "rules": [rule.id for rule in draft.spec.rules],
        "refused": [{"id": name, "reason": reason} for name, reason in draft.refused.items()],
        "uncovered": draft.uncovered(),
        **outcome,
    }
    return result, _summary_lines(result)


def _summary_lines(result: Mapping[str, Any]) -> list[str]:
    """Say what was written for an existing agent, what has no rule yet, and what to do next."""
    from failfirst.cli.terminal import typed_path

    spec, uncovered = typed_path(result["spec"]), result["uncovered"]
    lines = [
        f"Wrote {spec}, with {len(result['tools'])} tool(s) and {len(result['rules'])} rule(s)."
    ]
    if "reason" in result:
        lines.append(f"Drafting stopped early. {result['reason']}")
    lines += [f"Refused the rule {each['id']}: {each['reason']}" for each in result["refused"]]
    if uncovered:
        lines.append(f"No rule covers {len(uncovered)} sentence(s). The spec lists them all:")
        lines += [f"  - {sentence}" for sentence in uncovered[:_SENTENCES_SHOWN]]
    if len(uncovered) > _SENTENCES_SHOWN:
        lines.append(f"  ... and {len(uncovered) - _SENTENCES_SHOWN} more")
    if result["rules"]:
        lines.append(f"{result['drafted_by']} drafted the rules. Read each beside its quote, then:")
    else:
        lines.append("Write the rules, or have them drafted in a new folder with --model. Then:")
    lines += [f"  failfirst prompt lint {spec}", f"  failfirst prompt grade LOGS --spec {spec}"]
    return lines


def _prepare_folder(folder: Path, names: Iterable[str]) -> None:
    """Make the folder, and refuse to overwrite anything in it."""
    taken = [name for name in names if (folder / name).is_symlink() or (folder / name).exists()]
    if taken:
        raise InputError(f"{folder} already has {', '.join(taken)}.", "Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(folder, error) from None


def _write(folder: Path, files: Mapping[str, str]) -> dict[str, Any]:
    """Write each text under its file name, and return the result for --json."""
    paths = [folder.absolute() / name for name in files]
    try:
        for path in paths:
            path.write_text(files[path.name], "utf-8")
    except OSError as error:
        raise _cannot_write(folder, error) from None
    spec = str(folder.absolute() / _SPEC)
    return {"status": "created", "exit_code": 0, "spec": spec, "files": list(map(str, paths))}


def _cannot_write(folder: Path, error: OSError) -> InputError:
    """Make the error for a folder that cannot be written to."""
    return InputError(f"Cannot write in {folder}: {error.strerror}.", "Name another folder.")
