"""Whatever happens to a run, its outputs are whole or absent, and the next run finishes the job."""

import contextlib
import ctypes
import errno
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numba
import psutil
import pytest
from conftest import WINDOWS, needs_posix

import pad_cli
from pad_cli.errors import OutputError
from pad_cli.io import locking, staging
from pad_cli.numerics import compiled
from pad_cli.tasks.envelope import result as envelope_result

WAVS = ("--write", "wav,csv")
# Python runs this as it starts. Once a process has written so many tables, it waits before the next for leave to go on.
_HOLD = """
import os, sys, time
tables = set()
def hold(event, given):
    if event == "open" and ".part" in os.path.dirname(path := str(given[0])) and path.endswith("csv"):
        tables.add(path)
        if len(tables) > {written}:
            open(f"held.{{os.getpid()}}", "w").close()
            while not os.path.exists("go"):
                time.sleep(0.01)
sys.addaudithook(hold)
"""
_NO_FLOCK = """
import errno, fcntl
def refuse(*_):
    raise OSError(errno.ENOLCK, "No locks available")
fcntl.flock = refuse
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

    def start(jobs, written, prelude="", **options):
        (site := pad.folder / "site").mkdir()
        (site / "sitecustomize.py").write_text(prelude + _HOLD.format(written=written))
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
    assert len(pad.files()) == 4 * 5 + 2


@pytest.mark.parametrize("moved", range(12))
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
    assert len(pad.files()) == 3 * 5 + 2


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
    summaries = dict.fromkeys(["summary.csv", ".summary.json"])
    assert pad.files() | summaries == pad.files("alone") | summaries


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
    assert len(pad.files()) == 4 * 5 + 2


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


def _count(sizes):
    return len(sizes)


@pytest.fixture
def new_run(tmp_path, monkeypatch, caplog):
    """Calls a tiny loop as a new process would. Returns its answer, and whether it had to be compiled."""
    monkeypatch.setenv("PAD_CACHE_DIR", str(tmp_path))
    caplog.set_level(logging.INFO, "pad_cli")

    def run(count):
        compiled._cache_folder.cache_clear()
        with numba.core.event.install_recorder("numba:compile") as compilations:
            return compiled.compiled(_count)(compiled.size(count)), bool(compilations.buffer)

    yield run
    compiled._cache_folder.cache_clear()


def _raising(number):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    return refuse


def test_an_upgrade_on_a_full_quota_spoils_no_later_run(new_run, tmp_path, monkeypatch, caplog):
    assert [new_run(1), new_run(2), new_run(1)] == [(1, True), (2, True), (1, False)]
    before = set(tmp_path.glob("*/*"))
    monkeypatch.setattr(numba, "__version__", "99.0")
    with monkeypatch.context() as patch:
        patch.setattr(numba.core.caching.IndexDataCacheFile, "_save_data", _raising(errno.ENOSPC))
        assert [new_run(2), new_run(2)] == [(2, True), (2, True)]
    assert caplog.text.count("is full") == 1 and set(tmp_path.glob("*/*")) == before
    assert [new_run(2), new_run(2), new_run(1)] == [(2, True), (2, False), (1, True)]
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("harm", ["code", "index", "missing code", "other code", "other entry"])
def test_a_bad_entry_of_the_cache_is_replaced(new_run, tmp_path, harm):
    new_run(1)
    (other,) = tmp_path.glob("*/*")
    new_run(2)
    (entry,) = set(tmp_path.glob("*/*")) - {other}
    (code,), (index,) = entry.rglob("*.nbc"), entry.rglob("*.nbi")
    match harm:
        case "code":  # In a way that numba would not notice.
            code.write_bytes(code.read_bytes().replace(b"len(sizes)", b"len(SIZES)"))
        case "index":
            index.write_bytes(b"")
        case "missing code":
            code.unlink()
        case "other code":
            shutil.copy(next(other.rglob("*.nbc")), code)
        case "other entry":
            shutil.copytree(other, entry, dirs_exist_ok=True)
    assert [new_run(2), new_run(2), new_run(1)] == [(2, True), (2, False), (1, False)]


def test_an_entry_that_numba_cannot_load_is_compiled(new_run, monkeypatch):
    new_run(1)
    monkeypatch.setattr(numba.core.caching.CompileResultCacheImpl, "rebuild", lambda *_: 1 / 0)
    assert new_run(1) == (1, True)


def test_no_code_is_stored_outside_the_cache(new_run, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PAD_CACHE_DIR", str(tmp_path / "file/cache"))
    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "save", lambda *_: pytest.fail("stored"))
    assert new_run(1) == (1, True) and "PAD_CACHE_DIR" in caplog.text


_STAND_STILL_WHILE_STORING = """
import sys
from pad_cli.numerics.compiled import compiled, size
from tiny import count
def hold(event, given):
    if event == "os.rename" and str(given[1]).endswith(".nbc"):
        print("held", flush=True)
        sys.stdin.read()
sys.addaudithook(hold)
assert compiled(count)(size(1)) == 1
"""


def test_a_suspended_first_run_holds_up_no_other(new_run, tmp_path, monkeypatch):
    (tmp_path / "tiny.py").write_text("def count(sizes):\n    return len(sizes)\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(globals(), "_count", __import__("tiny").count)
    words = [sys.executable, "-c", f"import sys; sys.path.append({str(tmp_path)!r})" + _STAND_STILL_WHILE_STORING]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline().strip() == b"held"
        assert new_run(2) == (2, True)
    assert first.returncode == 0
    assert [new_run(1), new_run(2)] == [(1, False), (2, False)]


@pytest.fixture
def no_flock(monkeypatch):
    monkeypatch.setattr(locking.filelock.FileLock, "_acquire", _raising(errno.ENOLCK))


@pytest.fixture(params=["flock", "no flock"])
def any_lock(request):
    if request.param == "no flock":
        request.getfixturevalue("no_flock")


def _publish(folder, out, text):
    (folder / "file").write_text(text)
    (folder / staging.NEW_RECORD).write_text(text)
    staging.publish(folder, out / "a.json", {folder / "file": out / "a.csv"}, [], {})


def _write(out, text):
    with staging.staged(out / "a.json") as folder:
        _publish(folder, out, text)


def _texts(out):
    return {path.name: path.is_file() and path.read_text() for path in out.iterdir()}


@needs_posix("flock")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["ENOSYS", "ENOLCK", "EOPNOTSUPP"])
def test_a_file_system_without_flock(new_run, tmp_path, monkeypatch, name):
    monkeypatch.setattr("fcntl.flock", _raising(getattr(errno, name)))
    assert [new_run(1), new_run(1)] == [(1, True), (1, False)]
    _write(tmp_path / "out", "whole")
    assert _texts(tmp_path / "out") == {"a.json": "whole", "a.csv": "whole"}


def test_waiting_for_another_run_has_a_limit(pad, talk, any_lock, monkeypatch):
    monkeypatch.setattr(staging, "_WAIT_S", 0)
    with staging.staged(pad.folder / "out/talk.json") as folder:
        (outcome,) = pad_cli.process(pad.folder / "talk.wav", pad.folder / "out")
        assert "another run is still writing" in outcome.error and "let it finish or end it" in outcome.error
        assert folder.exists()
    assert not _texts(pad.folder / "out")


def test_a_run_says_once_that_it_waits_and_then_has_its_turn(tmp_path, any_lock, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "pad_cli")
    answers, acquire = [], locking.FolderLock.acquire
    monkeypatch.setattr(locking.FolderLock, "acquire", lambda lock: answers.append(got := acquire(lock)) or got)
    monkeypatch.setattr(staging, "_POLL_S", 0.001)
    with ThreadPoolExecutor(1) as pool, staging.staged(tmp_path / "a.json") as folder:
        second = pool.submit(_write, tmp_path, "second")
        _wait_for(lambda: answers.count(False) > 3 or second.done())
        _publish(folder, tmp_path, "first")
    second.result()
    assert caplog.text.count("waiting") == 1
    assert _texts(tmp_path) == {"a.json": "second", "a.csv": "second"}


def test_a_lease_lasts_while_it_is_renewed(tmp_path, no_flock, monkeypatch):
    holder, waiter, lease = locking.FolderLock(tmp_path), locking.FolderLock(tmp_path), tmp_path / "lease"
    lease.touch()  # As a run leaves it that is killed at once.
    with monkeypatch.context() as patch:
        patch.setattr(locking, "_RENEWAL_S", 0.001)
        patch.setattr(locking, "time", clock := SimpleNamespace(monotonic=lambda: 0))
        assert not holder.acquire()
        clock.monotonic = lambda: locking._EXPIRY_S
        assert holder.acquire() and not waiter.acquire()
        touched = lease.stat().st_mtime_ns
        _wait_for(lambda: lease.stat().st_mtime_ns != touched)
        clock.monotonic = lambda: 2 * locking._EXPIRY_S
        assert not waiter.acquire()
    holder.release()


@pytest.mark.parametrize("moved", range(6))
@pytest.mark.parametrize("other_has_finished", [False, True])
def test_a_run_that_lost_its_lease_can_spoil_nothing(tmp_path, no_flock, monkeypatch, moved, other_has_finished):
    _write(tmp_path, "old")
    monkeypatch.setattr(locking, "_EXPIRY_S", 0)
    calls, folders, replace = [], [], os.replace

    def suspended(source, target):
        calls.append(target)
        if len(calls) == moved + 1:
            folders.append(other.enter_context(staging.staged(tmp_path / "a.json")))
            _publish(folders[0], tmp_path, "other")
            if other_has_finished:
                other.close()
        replace(source, target)

    monkeypatch.setattr(os, "replace", suspended)
    with contextlib.ExitStack() as other:
        with pytest.raises(OutputError, match="another run took over"):
            _write(tmp_path, "suspended")
        assert other_has_finished or (folders[0].parent / staging.NEW_RECORD).read_text() == "other"
    assert _texts(tmp_path) == {"a.json": "other", "a.csv": "other"}


@needs_posix("flock")
def test_a_stopped_batch_leaves_no_lease(pad, held_batch):
    process = held_batch(2, written=0, prelude=_NO_FLOCK, start_new_session=True)
    assert len(list(pad.folder.glob("pad_out/*.part/lease"))) == 2
    _stop(process, "SIGINT")
    process.communicate(timeout=100)
    assert not pad.files()
