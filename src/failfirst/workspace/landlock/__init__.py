"""The sandbox that needs neither root nor user namespaces: Landlock and seccomp, on a copy.

In failfirst's process:

- `sandbox.py` starts one launcher for each command.
- `readable.py` lists what the command may read.
- `refusals.py` explains a failure that the sandbox caused.

In the launcher, which is a Python process that uses only the standard library:

- `launcher.py` restricts the command, starts it, and stays outside the sandbox as its parent.
- `ruleset.py` has Landlock limit which files the command can open.
- `call_filter.py` has seccomp refuse other system calls, or pause them and ask the launcher.
- `file_calls.py`, `socket_calls.py` and `process_calls.py` answer the paused calls.
- `paused_call.py` and `syscalls.py` are the interface to the kernel.

A command can change its memory after the launcher has read it. So the launcher never checks a path
or an address and then lets the call go on. It makes the call itself, with the copy that it checked.
"""
