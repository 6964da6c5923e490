"""Throwaway copies of the user's project, the sandboxes that run commands in them, and patches.

`checkout.py` finds the user's folder. `base.py` freezes its files as the base: the code without the
patch. `workspace.py` is one writable copy of the base, and `pool.py` hands those copies out.
"""
