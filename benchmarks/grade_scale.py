"""Measure how the time and the memory of `prompt grade --json` grow with the log.

python benchmarks/grade_scale.py LOG.jsonl SPEC [--sizes 1000 10000] [--layouts lines array spans]

LOG.jsonl has conversations in OpenAI's chat format, each with `messages`. They are repeated under
new ids, and in JSON Lines one malformed line is added. Needs Linux, for the units of peak memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

FAILFIRST = Path(sys.executable).with_name("failfirst")


def write_log(path, conversations, size, layout):
    with path.open("w") as file:
        for number, messages in enumerate(islice(cycle(conversations), size)):
            record = {"id": f"c{number}", "messages": messages}
            if layout == "spans":
                attributes = {"gen_ai.input.messages": json.dumps(messages)}
                record = {"traceId": f"c{number}", "spanId": "1", "attributes": attributes}
            if layout == "array":
                file.write(("," if number else "[") + json.dumps(record))
            else:
                file.write(json.dumps(record) + "\n")
        file.write("]" if layout == "array" else "{malformed\n")


def measure(log, spec):
    """Return the command's CPU seconds, its peak memory in MB, and its counts."""
    with tempfile.TemporaryFile("w+") as out:
        command = [FAILFIRST, "prompt", "grade", log, "--spec", spec, "--json", "--no-model"]
        process = subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL)
        _, _, usage = os.wait4(process.pid, 0)
        # Only the head is read, because a child's peak memory starts from this process's.
        out.seek(0)
        after_key = out.read(2000).partition('"counts": ')[2]
    counts, _ = json.JSONDecoder().raw_decode(after_key)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("spec", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000])
    layouts = ["lines", "array", "spans"]
    parser.add_argument("--layouts", nargs="+", choices=layouts, default=layouts)
    options = parser.parse_args()
    conversations = [json.loads(line)["messages"] for line in options.log.read_text().splitlines()]
    for layout in options.layouts:
        for size in options.sizes:
            with tempfile.TemporaryDirectory() as folder:
                log = Path(folder, "log.json" if layout == "array" else "log.jsonl")
                write_log(log, conversations, size, layout)
                seconds, megabytes, counts = measure(log, options.spec)
            print(f"{layout} {size:>7,}: {seconds:5.1f} s of CPU, {megabytes:4.0f} MB, {counts}")


if __name__ == "__main__":
    main()
