"""Fetching a GitHub issue to use as a bug report. Start at `issue.fetch_report`."""
