"""A repository with several projects, such as a Python back end and a TypeScript front end.

owners.py      which project each file belongs to
affected.py    which suites a patch can affect, and why
commands.py    which project --test-command and --build are meant for
repository.py  prepares each project when it is first needed
one_suite.py   shows a project's judge the other projects' files for what they are
judging.py     has each affected suite judge the patch, and gives one verdict
merging.py     adds up what the suites found
"""
