"""The `pad` program."""

import gc
import os
import signal
from types import FrameType

_INTERRUPTED, _TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM


def main() -> None:
    # No matrix here is large enough for threads to help, and starting them delays the import of numpy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Typer checks values with it; the search for them is slow.
    gc.disable()  # Imports allocate much and free nothing. The reporter enables it once the first input is done.
    # A file opened in the place of a closed standard stream would receive what libraries print.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    signal.signal(signal.SIGTERM, _terminate)

    try:
        from pad_cli.cli.app import run

        run()
    except KeyboardInterrupt:
        os._exit(_INTERRUPTED)
    except SystemExit as leaving:
        if leaving.code in (_INTERRUPTED, _TERMINATED):  # All is cleaned up. A normal exit would wait for threads.
            os._exit(int(leaving.code))
        gc.freeze()  # Or it would search every module for garbage.
        raise


def _terminate(_number: int, _frame: FrameType | None) -> None:
    """Unwind as for Ctrl-C, so that a scheduler's time limit leaves nothing half written."""
    raise SystemExit(_TERMINATED)


if __name__ == "__main__":
    main()
