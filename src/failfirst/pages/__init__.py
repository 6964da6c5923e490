"""Renders a run as one self-contained HTML page, for `failfirst show --html`."""
