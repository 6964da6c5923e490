"""Check tests against a spec, and derive tests from it. Nothing here calls a model.

- `validator` accepts or rejects a test. It uses `impossible`, `clashes`, `tracing` and
  `against_tree`.
- `derive` writes tests from the decision tree. `goals` says which are needed; `testable`, `effects`
  and `planning` choose a path and values for each; `scenario`, `sources` and `expecting` turn those
  into a test.
- `coverage` counts the branches and policies that a suite tests.
- `carry` decides which tests still hold after the spec has changed.
"""
