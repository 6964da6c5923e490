"""Any other test runner, through a command that writes a JUnit XML report."""
