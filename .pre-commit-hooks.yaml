- id: failfirst-review
  name: failfirst review
  description: Show what the staged change does that no test noticed.
  # -I keeps the checkout, which is the working folder, off the import path.
  entry: python -I -m failfirst.cli.hook
  language: python
  types: [python]
  pass_filenames: false
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
