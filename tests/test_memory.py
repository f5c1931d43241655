"""Memory does not grow with the recording. Blocks are made small here, so that a short one is many blocks long."""

import shutil
import tracemalloc

import numpy as np
import pytest

import pad_cli
from pad_cli.background import drift, measuring
from pad_cli.inference import windows
from pad_cli.io import records
from pad_cli.jobs import workers
from pad_cli.numerics import workspace
from pad_cli.sound import power


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": "auto", "gaps": "3-4"},
        {"method": "ep"},
        {"method": "slp"},
        {"command": "denoise", "write": None},
        {"command": "vocode", "write": None, "bands": 1, "band_range": "500-3000", "timescale": "50ms"},
        {"edges": "sharp"},
        {"bands": 2, "band_range": "500-3000"},
        {"command": "cascade", "timescales": "20ms,100ms"},
    ],
    ids=str,
)
def test_memory_is_bounded(pad, speech, monkeypatch, options):
    monkeypatch.setattr(workers, "available_cores", lambda: 1)
    monkeypatch.setattr(workspace, "_STREAMING_BYTES", 1 << 16)
    monkeypatch.setattr(windows, "CORE_NODES", 1 << 11)
    monkeypatch.setattr(workspace, "BLOCK_SAMPLES", 1 << 16)
    monkeypatch.setattr(workspace, "BLOCK_NODES", 1 << 12)
    monkeypatch.setattr(power, "_STRETCH_NODES", 512)
    monkeypatch.setattr(records, "_FINGERPRINT_BLOCKS", 2)
    monkeypatch.setattr(drift, "_CORE_BLOCKS", 1)
    monkeypatch.setattr(measuring, "_PART_FRAMES", 1 << 9)

    def peak(copies):
        path = pad.save("a.wav", np.tile(speech[::2], copies), 8000, "PCM_16")
        # Over earlier outputs, the peak would be the untouched buffer that their record is read into.
        shutil.rmtree(pad.folder / "out", ignore_errors=True)
        tracemalloc.start()
        (outcome,) = pad_cli.process(path, pad.folder / "out", **{"write": "wav,npz"} | options)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert outcome.status == "done", outcome.error
        return found

    peak(1)
    # One number for each further node would be 0.9 MB, and one for each further sample 15 MB.
    most = peak(25) + 600_000
    # Now and then Python's own table of strings is built anew during a run, so growth must show twice.
    assert peak(65) < most or peak(65) < most
