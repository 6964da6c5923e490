"""Requests to GitHub's REST API, with retries, and with limits on size and time.

Redirects and page links are followed only within the same API, so that the token goes nowhere else.
"""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import httpx2

from failfirst.errors import FailfirstError, InputError, SetupError
from failfirst.repro.github.address import Address
from failfirst.runs.events import Emit

MAX_REPLY_BYTES = 32_000_000
MAX_PAGES = 30
MAX_REDIRECTS = 5
MAX_RETRIES = 2
# The longest wait before a retry, in seconds.
MAX_WAIT = 120
REPLY_SECONDS = 30.0
# The advice that an error gives when the issue cannot be fetched.
BY_HAND = "Save the part of the issue that shows the bug to a file, and give that."
# No API version is named: a retired one is refused, and every version has the fields we read.
_HEADERS = {
    "accept": "application/vnd.github+json",
    "accept-encoding": "identity",
    "user-agent": "failfirst",
}


@dataclass(frozen=True)
class Reply:
    """A response, with its body already read."""

    response: httpx2.Response
    body: bytes

    @property
    def message(self) -> str:
        """GitHub's explanation of an error, or else the name of the HTTP status."""
        try:
            return " ".join(json.loads(self.body)["message"].split())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return self.response.reason_phrase

    def integer_header(self, header: str) -> int | None:
        """Return a header's value as an integer. None if it is missing or is not one."""
        value = self.response.headers.get(header, "")
        return int(value) if value.isascii() and value.isdigit() and len(value) < 12 else None


class Client:
    """Makes the requests for one issue. Failures are raised as InputError or SetupError."""

    def __init__(
        self, http: httpx2.Client, address: Address, emit: Emit, sleep: Callable[[float], object]
    ) -> None:
        self._http, self._address, self._emit, self._sleep = http, address, emit, sleep
        self._api, self._token = httpx2.URL(address.api_url), address.token()

    def get(self, url: httpx2.URL) -> Reply:
        """Return the successful reply. Follows the redirect of a renamed repository or a moved
        issue."""
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._get_with_retries(url)
            if reply.response.status_code == 200:
                return reply
            if not reply.response.has_redirect_location:
                raise self._error_for(reply)
            url = self._within_the_api(url, reply.response.headers["location"])
        raise SetupError(f"{self._address} redirects over {MAX_REDIRECTS} times.", BY_HAND)

    def pages(self, url: httpx2.URL) -> Iterator[bytes]:
        """Yield the body of each page of a list."""
        url = url.copy_set_param("per_page", 100)
        for _ in range(MAX_PAGES):
            reply = self.get(url)
            yield reply.body
            if not (link := reply.response.links.get("next")):
                return
            url = self._within_the_api(reply.response.url, link["url"])
        raise InputError(f"{self._address} has over {MAX_PAGES} pages of comments.", BY_HAND)

    def _within_the_api(self, here: httpx2.URL, link: str) -> httpx2.URL:
        """Resolve a link against the URL `here`. Raises SetupError if it leads to another site."""
        try:
            url = here.join(link)
        except (httpx2.InvalidURL, ValueError):
            url = None
        api = self._api
        if url is None or url.userinfo or (url.scheme, url.netloc) != (api.scheme, api.netloc):
            raise SetupError(
                f"The API of {self._address.site} points to another site, which was not asked.",
                "If the issue has moved there, give its new URL. If that is a sign-in page, "
                f"{self._address.how_to_sign_in}.",
            )
        return url

    def _get_with_retries(self, url: httpx2.URL) -> Reply:
        """Make a request, and wait and repeat it after a rate limit or a server error."""
        retries = 0
        while True:
            reply = self._get_once(url)
            wait = _seconds_before_retry(reply, retries)
            if wait is None:
                return reply
            is_limit = reply.response.status_code < 500
            cause = "GitHub's rate limit is reached" if is_limit else "GitHub failed"
            if wait > MAX_WAIT or retries == MAX_RETRIES:
                token_would_help = is_limit and not self._token
                more = f", or {self._address.how_to_sign_in}" if token_would_help else ""
                raise SetupError(
                    f"{cause}: {self._status_and_message(reply)}",
                    f"Try again in {wait // 60 + 1} min{more}.",
                )
            self._emit("retry", cause=cause, wait=wait)
            self._sleep(wait)
            retries += 1

    def _get_once(self, url: httpx2.URL) -> Reply:
        """Make one request, and read its reply within the limits on size and time."""
        token = {"authorization": f"Bearer {self._token.value}"} if self._token else {}
        body, deadline = bytearray(), time.monotonic() + REPLY_SECONDS
        try:
            with self._http.stream(
                "GET", url, headers=_HEADERS | token, timeout=REPLY_SECONDS, follow_redirects=False
            ) as response:
                for chunk in response.iter_raw():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise InputError(
                            f"A reply for {self._address} is over {MAX_REPLY_BYTES:,} bytes.",
                            BY_HAND,
                        )
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("timed out")
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise SetupError(
                f"Cannot fetch {self._address}: {self._redacted(str(error))}",
                "Check the URL and the network. HTTPS_PROXY names a proxy, and SSL_CERT_FILE "
                "your own certificate authority.",
            ) from None  # the error holds the request, and so the token
        return Reply(response, bytes(body))

    def _error_for(self, reply: Reply) -> FailfirstError:
        """Return the error for an unsuccessful reply, with advice that suits its status."""
        address, token, status = self._address, self._token, reply.response.status_code
        cause = f"Cannot fetch {address}: {self._status_and_message(reply)}"
        if status == 410:
            return InputError(cause, "It was deleted, or the repository has turned issues off.")
        if status not in (401, 403, 404):
            return SetupError(cause, BY_HAND)
        # GitHub answers for a private repository as for one that does not exist.
        if token is None:
            advice = f"Check the URL. If the repository is private, {address.how_to_sign_in}."
        elif status == 401:
            advice = f"The token in {token.variable} is wrong or has expired. Renew or unset it."
        elif "x-github-sso" in reply.response.headers:
            advice = f"Authorise the token in {token.variable} for the organisation's sign-on."
        else:
            advice = f"Check the URL, and that the token in {token.variable} may read its issues."
        return InputError(cause, advice)

    def _status_and_message(self, reply: Reply) -> str:
        """Return a reply's status code and GitHub's explanation, for an error message."""
        return f"{reply.response.status_code} {self._redacted(reply.message)}"

    def _redacted(self, text: str) -> str:
        """Return text that is safe to show: shortened, and without the token."""
        return (text.replace(self._token.value, "***") if self._token else text)[:300]


def _seconds_before_retry(reply: Reply, retries: int) -> int | None:
    """Return how long to wait before asking again. None if that would not help."""
    status, after = reply.response.status_code, reply.integer_header("retry-after")
    if status not in (403, 429) and status < 500:
        return None
    if after is not None:
        return after
    if status >= 500:
        return int(2**retries)
    reset = reply.integer_header("x-ratelimit-reset")
    if reply.integer_header("x-ratelimit-remaining") == 0 and reset is not None:
        return max(0, reset - int(time.time())) + 1
    if status == 429 or "rate limit" in reply.message.lower():
        return int(60 * 2**retries)
    return None
