"""The `failfirst` command, which also notes its peak memory."""

import json
import re
import sys
from pathlib import Path

from failfirst.cli.app import main

notes = Path(sys.argv.pop(1))
code = main()
# getrusage would give the parent's peak, if that was higher.
megabytes = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
notes.write_text(json.dumps({"megabytes": megabytes}))
sys.exit(code)
