"""Making one bug report from a GitHub issue's title, its body and the reporter's own comments."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import httpx2
from markdown_it import MarkdownIt
from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError

from failfirst.errors import InputError, SetupError
from failfirst.repro.github.address import Address, pull_request_refused
from failfirst.repro.github.client import BY_HAND, Client
from failfirst.repro.reading.report import MAX_BYTES, Report
from failfirst.runs.events import Emit, discard

T = TypeVar("T")


class _User(BaseModel):
    """The fields that are read from an account in GitHub's JSON."""

    id: int
    login: str


class _Comment(BaseModel):
    """The fields that are read from a comment in GitHub's JSON."""

    id: int
    body: str | None = None
    user: _User | None = None


class _Issue(BaseModel):
    """The fields that are read from an issue in GitHub's JSON. `comments` is their number."""

    title: str
    body: str | None = None
    user: _User | None = None
    comments: int
    pull_request: JsonValue = None

    def is_by_reporter(self, comment: _Comment) -> bool:
        """Return True if the issue's author wrote the comment. Deleted accounts never count,
        because GitHub shows them all as the one user `ghost`."""
        reporter, writer = self.user, comment.user
        return bool(reporter and writer and reporter.id == writer.id and writer.login != "ghost")


def fetch_report(
    url: str, emit: Emit = discard, sleep: Callable[[float], object] = time.sleep
) -> Report:
    """Download the issue at `url` as a report. Raises InputError or SetupError.

    Anyone may write a comment, so other people's are left out, unless `url` points at one.
    """
    address = Address.parse(url)
    emit("stage", name=f"fetch {address}")
    parts, size = [], 0
    with httpx2.Client() as http:
        for part in _parts(Client(http, address, emit, sleep), address):
            size += len(part.encode())
            if size > MAX_BYTES:
                raise InputError(f"{address} is over the limit of {MAX_BYTES:,} bytes.", BY_HAND)
            parts.append(_with_code_block_closed(part))
    try:
        return Report.of("\n\n".join(parts) + "\n")
    except InputError as error:
        raise InputError(error.cause, BY_HAND) from error


def _parts(client: Client, address: Address) -> Iterator[str]:
    """Yield Markdown for the issue itself, and then for each comment that is kept."""
    reply = client.get(httpx2.URL(address.api_url))
    issue = _parsed(TypeAdapter(_Issue), reply.body, address)
    if issue.pull_request is not None:
        raise pull_request_refused()
    yield f"# {' '.join(issue.title.split())}\n\n{issue.body or ''}"
    # The comments of an issue that has moved are at its new place.
    here, page_type = reply.response.url, TypeAdapter(list[_Comment])
    pages = client.pages(here.copy_with(path=f"{here.path}/comments")) if issue.comments else ()
    seen: set[int] = set()
    for page in pages:
        for comment in _parsed(page_type, page, address):
            is_wanted = issue.is_by_reporter(comment) or comment.id == address.comment
            if is_wanted and comment.id not in seen and (comment.body or "").strip():
                # The heading ends the section above, which may be "Expected behaviour".
                yield f"## Comment\n\n{comment.body}"
            seen.add(comment.id)
    if address.comment is not None and address.comment not in seen:
        raise InputError(
            f"{address} has no comment {address.comment}.", "Leave #issuecomment out of the URL."
        )


def _parsed(kind: TypeAdapter[T], body: bytes, address: Address) -> T:
    """Parse a reply's JSON as `kind`. Raises SetupError if it has another shape."""
    try:
        return kind.validate_json(body)
    except ValidationError:
        raise SetupError(
            f"{address.site} did not answer as GitHub's API does.",
            "Check the URL. Save a report from another tracker to a file, and give that.",
        ) from None


def _with_code_block_closed(text: str) -> str:
    """Close a code block that the text leaves open, so that it cannot swallow the next comment."""
    text = text.rstrip()
    last = MarkdownIt("commonmark").disable("inline").parse(f"{text}\n\nend")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text
