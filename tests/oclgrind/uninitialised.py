"""Runs a command under Oclgrind's check for uninitialised values, and judges the reports.

Usage: uninitialised.py [KERNEL:WORDS]... -- COMMAND...
A report is excused if it is about such a kernel and has the words."""

import os
import re
import subprocess
import sys

SETTINGS = {
    "OCLGRIND_UNINITIALIZED": "1",
    "OCLGRIND_CHECK_API": "1",
    "OCLGRIND_NUM_THREADS": "1",
    "OCLGRIND_MAX_ERRORS": "1000000000",
    "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable -Dalways_inline=unused",
}

split = sys.argv.index("--")
excuses = [excuse.split(":") for excuse in sys.argv[1:split]]
done = subprocess.run(
    sys.argv[split + 1 :], env=os.environ | SETTINGS, stderr=subprocess.PIPE, text=True, check=False
)


def unless_excused(match):
    excused = any(match[1] == kernel and words in match[0] for kernel, words in excuses)
    return "" if excused else match[0]


# The rig fails a test for any report that is left in its output.
report = r"\n.*[Uu]ninitialized.*\n\tKernel: (\w+)\n(?:\t.*\n)*"
print(re.sub(report, unless_excused, done.stderr)[:100_000], file=sys.stderr)
sys.exit(done.returncode)
