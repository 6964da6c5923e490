"""Checks a URL that the user gave for a model's server or for an agent."""

import httpx2

from failfirst.errors import InputError


def checked_host(url: str, *, what: str, example: str, key_variable: str) -> str:
    """Return the host of a plain http or https URL. Raises InputError for any other.

    The error calls the URL `what`, shows the `example`, and says that a key belongs in
    `key_variable`. It never quotes the URL, since a wrong one may hold a key.
    """
    malformed = InputError(f"{what} is not a well-formed http or https URL.", example)
    try:
        parts = httpx2.URL(url)
        host = parts.host
    except (httpx2.InvalidURL, ValueError):
        raise malformed from None
    if parts.scheme not in ("http", "https") or not host or " " in url:
        raise malformed
    if parts.port is not None and not 0 < parts.port < 2**16:
        raise malformed
    if parts.userinfo or parts.query or parts.fragment:
        raise InputError(
            f"{what} has a user name, a query or a fragment.",
            f"{example}, and put any key in {key_variable}.",
        )
    return host
