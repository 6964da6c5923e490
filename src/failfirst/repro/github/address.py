"""Parsing a GitHub issue's URL, and choosing the API and the access token for it.

A site is github.com, a tenant of ghe.com (both hosted by GitHub), or a company's own GitHub
Enterprise Server. A token is only ever sent to the site that it is meant for.
"""

import os
import re
from dataclasses import dataclass, field

import httpx2

from failfirst.errors import InputError

GITHUB = "https://github.com"
_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_NAME = r"(?!\.\.?/)[\w.-]{1,100}"
_PATH = re.compile(rf"/({_NAME}/{_NAME})/(?:issues/(\d{{1,12}})/?|(pull)/\d+(?:/.*)?)", re.ASCII)
_COMMENT = re.compile(r"issuecomment-(\d{1,20})", re.ASCII)


@dataclass(frozen=True)
class Token:
    """An access token, and the environment variable that it came from."""

    variable: str
    value: str = field(repr=False)


@dataclass(frozen=True)
class Address:
    """Where an issue is. `repository` is `OWNER/REPO`."""

    site: str
    """Scheme, host and port."""
    repository: str
    number: int
    comment: int | None = None
    """The id of the comment that the URL's `#issuecomment-` part points at."""

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Parse an issue's URL. Raises InputError, which never quotes the URL: it may hold a
        token."""
        url = _parse_url(text.strip())
        if url and url.userinfo:
            raise InputError(
                "The issue's URL has a user name or a password in it.",
                "Leave that out, and put the token in GH_TOKEN or GH_ENTERPRISE_TOKEN.",
            )
        if url is None or not (path := _PATH.fullmatch(url.path)):
            raise InputError(
                "That URL is not a GitHub issue's.",
                "Give https://HOST/OWNER/REPO/issues/NUMBER. Save any other report to a file.",
            )
        if path[3]:
            raise pull_request_refused()
        comment = _COMMENT.fullmatch(url.fragment)
        return cls(_site_of(url), path[1], int(path[2]), int(comment[1]) if comment else None)

    def __str__(self) -> str:
        return f"{self.site}/{self.repository}/issues/{self.number}"

    @property
    def api_url(self) -> str:
        """The issue's URL in the site's REST API."""
        root = (
            self.site.replace("//", "//api.")
            if _is_hosted_by_github(self.site)
            else f"{self.site}/api/v3"
        )
        return f"{root}/repos/{self.repository}/issues/{self.number}"

    def token(self) -> Token | None:
        """Return the token that the environment has for this site, or None.

        The variables are those of GitHub's own client. Any site but github.com gets a token only if
        GH_HOST names it, or if it runs the current Actions workflow.
        """
        gh_host_site = _parse_site(f"https://{os.environ.get('GH_HOST', '')}")
        workflow_site = _parse_site(os.environ.get("GITHUB_SERVER_URL", ""))
        variables: list[str] = []
        if self.site == (gh_host_site or workflow_site) and not _is_hosted_by_github(self.site):
            variables += _ENTERPRISE_TOKENS
        if gh_host_site and _is_hosted_by_github(gh_host_site):
            site_of_ordinary_tokens = gh_host_site
        else:
            site_of_ordinary_tokens = workflow_site or GITHUB
        if self.site == site_of_ordinary_tokens:
            variables += _TOKENS
        for variable in variables:
            if value := os.environ.get(variable, "").strip():
                if not re.fullmatch("[!-~]+", value):
                    raise InputError(
                        f"{variable} has characters that no token has.", "Set it again."
                    )
                return Token(variable, value)
        return None

    @property
    def how_to_sign_in(self) -> str:
        """Advice on giving a token for this site, worded to end a sentence."""
        scheme, _, host = self.site.partition("://")
        if scheme == "http":
            return "give its https URL, with a token"
        if self.site == GITHUB and not {"GH_HOST", "GITHUB_SERVER_URL"} & os.environ.keys():
            return "put a token in GH_TOKEN"
        variables = _TOKENS if _is_hosted_by_github(self.site) else _ENTERPRISE_TOKENS
        return f"set GH_HOST={host} and put a token in {variables[0]}"


def pull_request_refused() -> InputError:
    """Return the error for a pull request that was given in place of an issue."""
    return InputError(
        "That is a pull request. Its text is by the fix's author, so it is no independent report.",
        "Give the URL of the issue that it fixes. To judge the pull request, check its branch out "
        "and run `failfirst check --base BRANCH`.",
    )


def _parse_url(text: str) -> httpx2.URL | None:
    """Parse an http or https URL. None if the text is not one."""
    try:
        url = httpx2.URL(text)
        is_valid = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        return None
    return url if is_valid else None


def _site_of(url: httpx2.URL) -> str:
    """Return a URL's scheme, host and port. GitHub's own hosts always get https."""
    host = url.netloc.decode()
    if host in ("github.com", "www.github.com"):
        return GITHUB
    return (
        f"https://{host}" if _is_hosted_by_github(f"https://{host}") else f"{url.scheme}://{host}"
    )


def _parse_site(text: str) -> str | None:
    """Return the site of a URL that is given as text. None if it is not valid."""
    url = _parse_url(text.strip())
    return _site_of(url) if url else None


def _is_hosted_by_github(site: str) -> bool:
    """Return True for github.com and for tenants of ghe.com."""
    return site == GITHUB or bool(re.fullmatch(r"https://[a-z0-9-]+\.ghe\.com", site))
