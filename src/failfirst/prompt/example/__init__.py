"""The paths of the example agent's files, which `failfirst prompt init` copies for a new user."""

from pathlib import Path

FOLDER = Path(__file__).parent
SPEC = FOLDER / "spec.yaml"
SPEC_V2 = FOLDER / "spec-v2.yaml"
SEED = FOLDER / "seed.md"
MUTATIONS = FOLDER / "mutations.yaml"
SCHEMA = FOLDER / "spec.schema.json"

FILES = {
    SPEC: "the spec, which says how the agent must behave; edit this one",
    SPEC_V2: "its next version, for `evolve`",
    SEED: "the prompt that `compile` starts from",
    MUTATIONS: "faults for `mutate` to plant",
    SCHEMA: "the format of a spec, for your editor",
}
"""Each file, with the description that `init` prints beside its name."""
