"""Running a project's tests. The scripts in `hooks/` report on them from inside the runner."""
