"""Records of `review`, built by hand, for the tests of what shows them."""

import hashlib

from failfirst.runs.check_record import Change, Existing, Judgement
from failfirst.runs.folder import CHECKED_PATCH, RunFolder
from failfirst.runs.review_record import Behaviour, Difference, DifferenceTest

SOURCE = "stats/averages.py"
PATCH = b"""\
diff --git a/stats/averages.py b/stats/averages.py
--- a/stats/averages.py
+++ b/stats/averages.py
@@ -5,2 +5,5 @@
 def median(values):
-    return sorted(values)[len(values) // 2]
+    values.sort()
+    if not values:
+        return None
+    return values[len(values) // 2]
"""
RAISES = Difference(
    kind="raises",
    file=SOURCE,
    line=6,
    set_up=["values = (3, 1, 2)"],
    call="median(values)",
    before="2",
    after="AttributeError: 'tuple' object has no attribute 'sort'",
    test="tests/test_averages.py::test_median",
    similar=2,
    reproduction=DifferenceTest(
        beside="test_median", name="test_tuple", code="def test_tuple(): 0"
    ),
)
REMOVED = Difference(
    kind="api", file=SOURCE, line=0, call="stats.clamp", before="a function", after="removed"
)
MINOR = Difference(
    kind="accepts", file=SOURCE, line=7, call="median([])", before="IndexError", after="None"
)


def review_run(out):
    """Store a review that has everything that one can have, and return its folder."""
    with RunFolder(out, "review", "") as run:
        run.write(CHECKED_PATCH, PATCH)
        record = run.record
        record.checked_sha256 = hashlib.sha256(PATCH).hexdigest()
        record.status, record.exit_code, record.verdict = "failed", 1, "differs"
        record.reason = "The change does something that no test asks for (2 differences)."
        record.check = Judgement(
            source_files=[SOURCE],
            test_files=[],
            config_files=[],
            existing=Existing(ran=2, total=2, files_run=1, files=1),
        )
        record.differences = [RAISES, REMOVED]
        record.behaviour = Behaviour(
            calls=40,
            tests=2,
            untested=[Change(file=SOURCE, line=8, text="return None")],
            limits=["The arguments of `connect` cannot be copied."],
            minor_differences=[MINOR],
        )
    return out
