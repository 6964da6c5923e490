"""Running Go tests. A run has the same two halves as `go test -json`, made one after the other.

1. `building.py` has `go test` compile, vet and link each package, and keeps the test binary. No
   code of the project runs in this half, so a binary can serve every run of the same files.
2. `package_run.py` starts each binary under Go's own test2json, and reads the events.

Because failfirst starts the binaries itself, no result ever comes from Go's result cache.
"""
