"""Run mus4mc, and keep each state that a kill could leave: `python every_moment.py STATES ARGUMENTS...`

The current folder is copied to STATES/0, STATES/1 and so on, before each file or folder is made, renamed or removed.
"""

import os
import shutil
import sys
import threading
from pathlib import Path

from mus4mc.cli import main

states, *arguments = sys.argv[1:]
here, copying, turn, listings = Path.cwd(), threading.Lock(), threading.RLock(), []


def watch(event, details):
    creates = event == "open" and details[2] & os.O_CREAT
    if creates or event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir"):
        with turn:
            if not copying.locked():
                with copying:
                    keep_if_new()


def keep_if_new():
    listing = {path: path.stat().st_size for path in here.rglob("*")}
    if listing not in listings:
        shutil.copytree(here, Path(states, str(len(listings))))
        listings.append(listing)


sys.addaudithook(watch)
sys.exit(main(arguments))
