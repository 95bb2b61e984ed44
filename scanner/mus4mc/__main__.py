from mus4mc.cli import run

run()
