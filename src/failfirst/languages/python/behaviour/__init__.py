"""Comparing what the code does before and after a patch. docs/review.md gives the method.

The same tests run on two *trees*: the project without the patch, and with it. `comparer.py` has the
stages in order:

    changed_code    gives each changed statement a numbered *mark*
    direct_tests    finds the tests whose code names the change, which go first
    reach           runs tests, to learn which of them reach which marks, and through which callers
    search          runs those tests on both trees, as they are and in *trials*, which vary an input
    mismatches      compares the *steps* of two runs: the test's statements, and calls of the source
    intent          leaves out the mismatches that the patch's own tests ask for
    presenting      groups the mismatches by cause, and writes each as a call and as a test

The other half, `running/probe/behaviour/`, runs in the sandbox. Only JSON comes out of it.
"""
