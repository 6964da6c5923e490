"""Read a spec, the YAML file that says what an LLM agent must do, and analyse its decision tree.

- `model`, `overlay` and `loading` define the format and read it.
- `conditions` parses the `when` of a branch, and `tree` turns the nodes into a graph.
- `domains`, `diagrams` and `solver` work out for which values each branch is taken.
- `reach` and `paths` use that to find paths through the tree.
- `lint` reports mistakes in a spec.
"""
