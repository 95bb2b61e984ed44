"""The `mus4mc` command. Each subcommand parses its options and makes one library call."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

import click

from mus4mc import __version__
from mus4mc.cli import doctor, models, predict, regions, scanning, training, variants, view
from mus4mc.errors import Mus4mcError, UsageError

_MODULES = (scanning, predict, variants, regions, view, training, models, doctor)


@click.group(commands=[command for module in _MODULES for command in module.COMMANDS])
@click.version_option(__version__, prog_name="mus4mc", message="%(prog)s %(version)s")
def mus4mc() -> None:
    """Score every cytosine of a genome for N4-methylcytosine (4mC)."""


class _Stopped(BaseException):
    """A signal, as an exception that unwinds the work. Click would swallow a KeyboardInterrupt."""


def _stop(number: int, _: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
    raise _Stopped(number)


def _fail(message: str, status: int) -> int:
    print(f"error: {' '.join(message.splitlines())}", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 1 for bad input, 2 for bad usage. Bugs keep their traceback."""
    log, notes = logging.getLogger("mus4mc"), logging.StreamHandler()
    notes.setFormatter(logging.Formatter("note: %(message)s"))
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        with mus4mc.make_context(
            "mus4mc",
            list(sys.argv[1:] if arguments is None else arguments) or ["--help"],
            help_option_names=["-h", "--help"],
            max_content_width=110,
        ) as context:
            mus4mc.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except Mus4mcError as error:
        return _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except _Stopped as stopped:
        return _fail(f"stopped by {signal.Signals(stopped.args[0]).name}", 128 + stopped.args[0])
    finally:
        log.removeHandler(notes)
    return 0


def run() -> None:
    # Our own threads use the granted CPUs. BLAS would start one more for each core of the node.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    # Searching the libraries' objects for cycles, as they load and again at exit, is much of a short run.
    gc.set_threshold(100_000)
    status = main()
    if "triton" not in sys.modules:  # it would report what is left as leaks
        gc.freeze()
    sys.exit(status)
