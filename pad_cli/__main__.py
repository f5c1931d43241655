"""The `pad` program."""

import contextlib
import gc
import os
import signal
import sys
from types import FrameType

INTERRUPTED = 130


def main() -> None:
    # No matrix here is large enough for threads to help, and starting them delays the import of numpy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Typer checks values with it; the search for them is slow.
    gc.set_threshold(100_000)  # Imports allocate much and free nothing.
    # A file opened in the place of a closed standard stream would receive what libraries print.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    signal.signal(signal.SIGTERM, _terminate)

    status: object = 0
    try:
        from pad_cli.cli.app import app

        app(prog_name="pad")
    except KeyboardInterrupt:
        status = INTERRUPTED
    except SystemExit as leaving:
        status = leaving.code or 0
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, AttributeError):
            stream.flush()
    # Every file is closed by now. A normal exit would wait for threads and take the interpreter apart.
    os._exit(status if isinstance(status, int) else 1)


def _terminate(number: int, _frame: FrameType | None) -> None:
    """Unwind as for Ctrl-C, so that a scheduler's time limit leaves nothing half written."""
    raise SystemExit(128 + number)


if __name__ == "__main__":
    main()
