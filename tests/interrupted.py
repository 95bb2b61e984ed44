"""Run mus4mc, and act just before it renames its Nth file: `python interrupted.py N kill|edit:FASTA ARGUMENTS...`"""

import itertools
import os
import signal
import sys
from pathlib import Path

from mus4mc.cli import main

moment, action, *arguments = sys.argv[1:]
renames = itertools.count(1)


def watch(event, details):
    if event == "os.rename" and str(details[1]).startswith(str(Path.cwd())) and next(renames) == int(moment):
        if action == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        with Path(action.removeprefix("edit:")).open("r+b") as fasta:
            edited = fasta.read().replace(b"AT", b"TA")  # the same sites, with other scores
            fasta.seek(0)
            fasta.write(edited)


sys.addaudithook(watch)
sys.exit(main(arguments))
