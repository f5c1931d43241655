"""Runs the program in a process of its own, forked from one that has the libraries loaded."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# None of pad's own modules, so that the order of its imports is still tested.
_LOADED = ["numba", "scipy.fft", "scipy.special", "matplotlib.figure", "soundfile", "typer", "yaml", "forked"]


def run(words, folder):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_LOADED)
    with tempfile.TemporaryDirectory() as streams:
        paths = [Path(streams, name) for name in ("out", "err")]
        process = context.Process(target=_program, args=(words, folder, dict(os.environ), paths))
        process.start()
        process.join(300)
        process.kill()
        return subprocess.CompletedProcess(words, process.exitcode, *(path.read_bytes() for path in paths))


def _program(words, folder, environment, paths):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(paths, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["pad", *words]
    from pad_cli.__main__ import main

    main()
