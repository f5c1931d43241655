"""Whatever happens to a run, its outputs are whole or absent, and the next run finishes the job."""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from conftest import WINDOWS, needs_posix

import pad_cli
from pad_cli.io import staging
from pad_cli.tasks.envelope import result as envelope_result

WAVS = ("--write", "wav,csv")
# Python runs this as it starts. Once a process has written so many tables, it waits before the next for leave to go on.
_HOLD = """
import os, sys, time
tables = set()
def hold(event, given):
    if event == "open" and os.path.dirname(path := str(given[0])).endswith(".part") and path.endswith("csv"):
        tables.add(path)
        if len(tables) > {written}:
            open(f"held.{{os.getpid()}}", "w").close()
            while not os.path.exists("go"):
                time.sleep(0.01)
sys.addaudithook(hold)
"""


def _wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def corpus(pad, speech):
    for index in range(4):
        pad.save(f"corpus/{index}.wav", speech[index * 30000 :][:64000])


@pytest.fixture
def held_batch(pad, corpus):
    """Starts a batch, and returns when each of its processes stands still halfway through writing a result."""

    def start(jobs, written, **options):
        (site := pad.folder / "site").mkdir()
        (site / "sitecustomize.py").write_text(_HOLD.format(written=written))
        path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
        process = pad.start(
            "demodulate", "corpus", *WAVS, "--jobs", jobs, env=os.environ | {"PYTHONPATH": path}, **options
        )
        _wait_for(lambda: len(list(pad.folder.glob("held.*"))) == jobs)
        return process

    yield start
    (pad.folder / "go").touch()


def _workers(process):
    return [child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())]


def _stop(process, how):
    """As a terminal or a scheduler would: the whole group at once."""
    if how == "SIGKILL":
        for member in (process, *psutil.Process(process.pid).children()):
            with contextlib.suppress(psutil.Error):
                member.kill()
    elif WINDOWS:  # Ctrl-C goes to a console, so it is sent from a process that joins that one.
        code = f"k = __import__('ctypes').windll.kernel32; k.FreeConsole(); k.AttachConsole({process.pid}); "
        subprocess.run(
            [sys.executable, "-c", code + "k.SetConsoleCtrlHandler(None, 1); k.GenerateConsoleCtrlEvent(0, 0)"]
        )
    else:
        os.killpg(process.pid, getattr(signal, how))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("how", "status"), [("SIGINT", 130), pytest.param("SIGTERM", 143, marks=needs_posix("SIGTERM")), ("SIGKILL", None)]
)
def test_a_stopped_batch_leaves_nothing_half_written_and_resumes(pad, held_batch, jobs, how, status):
    apart = {"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {"start_new_session": True}
    process = held_batch(jobs, written=1, **apart)
    _stop(process, how)
    assert b"Traceback" not in process.communicate(timeout=100)[1]
    assert process.returncode == status if status else process.returncode
    left = [name for name in pad.files() if status or not name.startswith(".")]
    assert left and all(f"{name.split('.')[0]}.json" in left for name in left)
    assert f"{jobs} skipped" in pad("demodulate", "corpus", *WAVS).out
    assert len(pad.files()) == 4 * 5 + 1


@pytest.mark.parametrize("moved", range(10))
@pytest.mark.parametrize("killed", [False, True])
def test_a_stop_while_files_are_moved_into_place(pad, talk, monkeypatch, moved, killed):
    out, calls, replace = pad.folder / "pad_out", [], os.replace
    pad_cli.process(pad.folder / "talk.wav", out, write="wav,csv", timescale="40ms")
    before, snapshot = pad.files(), {}

    def interrupted(source, target):
        calls.append(target)
        if len(calls) == moved + 1:
            snapshot.update({p: p.read_bytes() for p in out.rglob("*.*") if p.is_file()})
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(staging.os, "replace", interrupted)
        pad_cli.process(pad.folder / "talk.wav", out, write="wav,csv", force=True)
    assert pad.files() == before
    if killed:
        shutil.rmtree(out)
        for path, content in snapshot.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    force = (out / "talk.json").exists()
    assert pad_cli.process(pad.folder / "talk.wav", out, write="wav,csv", force=force)[0].status == "done"
    assert pad.files().keys() == before.keys()


def test_a_dead_worker_costs_one_file(pad, held_batch):
    process = held_batch(2, written=0, stdout=subprocess.PIPE)
    _workers(process)[0].kill()
    (pad.folder / "go").touch()
    out, err = process.communicate(timeout=100)
    assert b"3 done, 1 failed" in out and b"worker died" in err
    assert len(pad.files()) == 3 * 5 + 1


def test_parallel_runs_give_the_same_bytes(pad, corpus):
    words = ("demodulate", "corpus", "--write", "wav,csv,npz,mat,png")
    pad(*words, "--jobs", 1, "-o", "serial")
    pad(*words, "--jobs", 3, "-o", "parallel")
    assert pad.files("serial") == pad.files("parallel")


@pytest.mark.skipif(
    WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version"),
    reason="Dask waits for the coarse ticks of Windows' clock, which Wine's does not have",
)
@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_gives_the_same_bytes(pad, corpus):
    from distributed import LocalCluster

    (pad.folder / "corpus/bad.wav").write_text("not audio")
    pad("demodulate", "corpus", *WAVS, "-o", "serial", status=1)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        pad("demodulate", "corpus", *WAVS, "-o", "cluster", "--scheduler", cluster.scheduler_address, status=1)
    assert pad.files("serial") == pad.files("cluster")


def test_two_runs_may_share_a_folder(pad, corpus):
    pad("demodulate", "corpus", *WAVS, "-o", "alone")
    processes = [pad.start("demodulate", "corpus", *WAVS, "--quiet") for _ in range(3)]
    assert [(process.communicate(timeout=100)[1], process.returncode) for process in processes] == [(b"", 0)] * 3
    assert pad.files() | {"summary.csv": b""} == pad.files("alone") | {"summary.csv": b""}


@needs_posix("limit on a file's size")
@pytest.mark.parametrize("kind", ["wav", "csv", "npz", "mat", "png"])
def test_a_full_disk_leaves_the_old_result_whole(pad, talk, kind):
    pad("demodulate", "talk.wav", *WAVS)
    before = pad.files()

    def no_room():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    words = ("demodulate", "talk.wav", "--write", kind, "--force", "--timescale", "40ms")
    assert "cannot write to pad_out: File too large" in pad(*words, preexec_fn=no_room, status=1).err
    assert pad.files() == before


def test_an_output_folder_that_cannot_be_made(pad, talk):
    assert f"cannot write to talk.wav{os.sep}out" in pad("demodulate", "talk.wav", "-o", "talk.wav/out", status=1).err


@pytest.mark.parametrize("frames", [100, 48000])
def test_an_input_that_changes_during_the_run(pad, talk, monkeypatch, frames):
    write_table = envelope_result.write_table
    os.utime(pad.folder / "talk.wav", (1e9, 1e9))  # Or both writes could fall in one tick of the file system's clock.

    def meddling(*arguments):
        pad.save("talk.wav", talk[::-1][:frames], subtype="PCM_16")
        write_table(*arguments)

    monkeypatch.setattr(envelope_result, "write_table", meddling)
    (outcome,) = pad_cli.process(pad.folder / "talk.wav", pad.folder / "pad_out", write="wav,csv")
    assert "changed while it was read" in outcome.error
    assert not pad.files()


@pytest.mark.parametrize("how", [pytest.param("closed", marks=needs_posix("preexec_fn")), "broken pipe"])
def test_a_closed_standard_output_stops_nothing(pad, corpus, how):
    closing = {"preexec_fn": lambda: os.close(1)} if how == "closed" else {"stdout": subprocess.PIPE}
    process = pad.start("demodulate", "corpus", *WAVS, "--json", "--quiet", **closing)
    with contextlib.suppress(AttributeError):
        process.stdout.close()
    assert (process.wait(timeout=100), process.stderr.read()) == (0, b"")
    assert len(pad.files()) == 4 * 5 + 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("words", [("demodulate", "talk.wav", "--json", "--write", "csv"), ("presets",)])
def test_results_that_cannot_be_printed_are_a_failure(pad, talk, words):
    with open("/dev/full", "wb") as full:
        process = pad.start(*words, stdout=full)
        assert b"cannot write to standard output" in process.communicate(timeout=100)[1]
    assert process.returncode == 1


def test_a_staging_folder_that_cannot_be_made_is_not_tried_for_ever(pad, talk, monkeypatch):
    mkdir = os.mkdir

    def too_long(path, *others):
        if str(path).endswith(".part"):
            raise FileNotFoundError(2, "The system cannot find the path specified")
        mkdir(path, *others)

    monkeypatch.setattr(os, "mkdir", too_long)
    assert "cannot find the path" in pad_cli.process(pad.folder / "talk.wav", pad.folder / "out")[0].error


def test_a_name_near_the_longest_is_staged(pad, talk):
    stem = "n" * (240 - len(str(pad.folder)) if WINDOWS else 240)
    (pad.folder / "talk.wav").rename(pad.folder / f"{stem}.wav")
    pad("demodulate", f"{stem}.wav", *WAVS, "-o", "o")
    assert len(pad.files("o")) == 5


def test_a_cache_that_is_damaged_or_cannot_be_written(pad, talk):
    def run(cache):
        words = ("demodulate", "talk.wav", "--method", "slp", "--write", "csv", "--force")
        return pad(*words, env=os.environ | {"PAD_CACHE_DIR": str(cache)}).err, pad.files()

    said, expected = run(pad.folder / "cache")
    assert "compiling" in said
    assert run(pad.folder / "cache") == ("", expected)
    for path in (pad.folder / "cache").rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:-100])
    assert run(pad.folder / "cache") == ("", expected)
    said, files = run(pad.folder / "talk.wav" / "cache")
    assert "PAD_CACHE_DIR" in said and files == expected
