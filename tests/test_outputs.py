"""Running again: what is skipped, added and replaced, and what is never harmed."""

import contextlib
import json
import os
from pathlib import Path

import pytest
from conftest import WINDOWS

import pad_cli
from pad_cli.io import tables
from pad_cli.tasks.envelope import fitted
from pad_cli.tasks.envelope import result as envelope_result


@pytest.fixture
def run(pad, talk):
    return lambda write, **options: pad_cli.process(
        pad.folder / "talk.wav", pad.folder / "pad_out", write=write, **options
    )[0]


def edit(pad, name):
    """One byte is changed, so that the size stays."""
    path = pad.folder / "pad_out" / name
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    return path.read_bytes()


def test_a_rerun_is_skipped_and_anything_else_needs_force(pad, talk, run):
    run("wav,csv,npz,mat")
    before = pad.files()
    assert b"\r" not in before["talk.json"]
    assert "done already" in pad("demodulate", "talk.wav", "--write", "csv").out
    assert "other settings (timescale" in run("csv", preset="sentence").error
    assert run("wav,csv,npz,mat", force=True).status == "done"
    assert pad.files() == before
    pad.save("talk.wav", talk[::-1])
    assert "other input" in run("csv").error
    run("csv", force=True)
    assert list(pad.files()) == ["talk.csv", "talk.json"]


def test_a_commands_own_option_is_a_setting_too(pad, run):
    def lowest_hz():
        return pad.csv("pad_out/talk.spectrum.csv")["frequency_hz"][0]

    # Only the lower end changes, for the upper one also sets the time-scale.
    assert [run("csv", command="spectrum", range="1-32").status for _ in range(2)] == ["done", "skipped"]
    changed = run("csv", command="spectrum", range="4-32")
    assert changed.status == "failed" and "other settings" in changed.error and "range" in changed.error
    assert lowest_hz() == pytest.approx(1, rel=0.1)
    run("csv", command="spectrum", range="4-32", force=True)
    assert lowest_hz() == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("force", [False, True])
def test_a_new_format_is_added_and_the_others_are_left_alone(pad, run, force):
    run("wav,csv,npz")
    at_once = pad.files()
    run("wav,csv", force=True, timescale="1s")
    run("wav,csv", force=True)
    edited = edit(pad, "talk.csv")
    assert run("npz", force=force).status == "done"
    assert pad.files() == at_once | {"talk.csv": edited}


def test_an_edited_output_stops_a_run_and_force_sets_it_aside(pad, run):
    run("wav,csv")
    before = pad.files()
    edited = edit(pad, "talk.csv")
    assert "talk.csv has changed" in run("csv,npz").error
    assert pad.files() == before | {"talk.csv": edited}
    assert "kept as talk.kept.csv" in run("csv", force=True).notices[0]
    again = edit(pad, "talk.envelope.wav"), (pad.folder / "pad_out/talk.csv").write_text("again")
    assert "talk.kept2.csv" in pad("demodulate", "talk.wav", "--write", "wav,csv", "--force").err
    kept = {"talk.kept.csv": edited, "talk.kept2.csv": b"again", "talk.envelope.kept.wav": again[0]}
    assert pad.files() == before | kept


def test_an_edit_made_during_the_run_is_kept(pad, run, monkeypatch):
    run("csv")
    write_table, edited = envelope_result.write_table, []
    monkeypatch.setattr(
        envelope_result, "write_table", lambda *a: (edited.append(edit(pad, "talk.csv")), write_table(*a))
    )
    run("csv", timescale="1s", force=True)
    assert [pad.files()["talk.kept.csv"]] == edited


def test_a_record_with_no_fingerprints_proves_nothing(pad, run):
    run("csv")
    record = pad.json("pad_out/talk.json")
    del record["fingerprints"]
    (pad.folder / "pad_out/talk.json").write_text(json.dumps(record))
    edited = edit(pad, "talk.csv")
    run("csv", force=True)
    assert pad.files()["talk.kept.csv"] == edited


def test_an_edited_output_that_is_not_in_the_way_outlives_its_result(pad, run):
    run("wav,csv")
    edited = edit(pad, "talk.csv")
    assert (
        "talk.csv has been edited"
        in pad("demodulate", "talk.wav", "--write", "npz", "--preset", "syllable", "--force").err
    )
    assert list(pad.files()) == ["talk.csv", "talk.json", "talk.npz"] and pad.files()["talk.csv"] == edited


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 0)])
def test_a_missing_or_emptied_output_is_made_again(pad, run, harm):
    run("wav,csv")
    before = pad.files()
    harm(pad.folder / "pad_out/talk.envelope.wav")
    assert run("wav,csv").status == "done"
    assert pad.files() == before


def test_a_users_own_files_are_not_replaced(pad, talk):
    for name in ("talk.csv", "talk.json"):
        (pad.folder / name).write_text("mine")
        assert name in pad("demodulate", ".", "-o", ".", "--write", "csv", status=1).err
        assert (pad.folder / name).read_text() == "mine"
        pad_cli.process(pad.folder / "talk.wav", pad.folder, write="csv", force=True)
        assert (pad.folder / name.replace(".", ".kept.")).read_text() == "mine"
        for path in [*pad.folder.glob("talk*.csv"), *pad.folder.glob("talk*.json")]:
            path.unlink()
    pad.save("talk.carrier.wav", talk)
    done = pad("demodulate", "talk.wav", "talk.carrier.wav", "-o", ".", "--force", "--write", "wav", status=1)
    assert "overwrite the input" in done.err


def test_a_corrected_cell_of_the_summary_is_kept(pad, talk, caplog):
    for _ in range(2):
        pad_cli.process(pad.folder, pad.folder / "pad_out", write="csv")
    assert not list(pad.folder.glob("pad_out/*kept*"))
    edited = edit(pad, "summary.csv")
    pad_cli.process(pad.folder, pad.folder / "pad_out", write="csv")
    assert pad.files()["summary.kept.csv"] == edited and "summary.kept.csv" in caplog.text


def test_each_commands_summary_outlives_the_others(pad, talk):
    def summaries(command, **options):
        pad_cli.process(pad.folder, pad.folder / "pad_out", command, **options)
        return {name: content for name, content in pad.files().items() if name.startswith("summary")}

    events = summaries("events", write="csv")["summary.csv"]
    both = summaries("denoise")
    assert both.keys() == {"summary.csv", "summary.events.csv"} and both["summary.events.csv"] == events
    again = summaries("events", write="csv")
    assert again == {"summary.csv": events.replace(b"done", b"skipped"), "summary.denoise.csv": both["summary.csv"]}


@pytest.mark.parametrize(("command", "made"), [("denoise", "talk.denoised"), ("vocode", "talk.vocoded")])
def test_a_new_sound_can_be_demodulated_beside_its_record(pad, talk, command, made):
    out = pad.folder / "pad_out"
    pad_cli.process(pad.folder / "talk.wav", out, command)
    before = pad.files()
    statuses = [pad_cli.process(out / f"{made}.wav", out, write="csv", force=f)[0].status for f in (False, False, True)]
    assert statuses == ["done", "skipped", "done"] and before.items() <= pad.files().items()
    assert pad_cli.demodulate(out / f"{made}.wav", write="csv").save(out)[0].name == f"{made}.wav.csv"


def test_pads_own_sounds_do_not_count_beside_their_originals(pad, talk, caplog):
    def inputs(folder):
        return [Path(done.input).name for done in pad_cli.process(folder, pad.folder / "spc", "spectrum", write="csv")]

    for command in ("denoise", "vocode"):
        pad_cli.process(pad.folder, pad.folder / "pad_out", command)
    assert inputs(pad.folder) == ["talk.wav"] and "written by pad" in caplog.text
    assert inputs(pad.folder / "pad_out") == ["talk.denoised.wav", "talk.vocoded.wav"]
    assert "2 of its 2 recordings were made by pad" in caplog.text


def test_a_wav_is_pads_own_only_if_its_record_lists_it(pad, talk):
    pad.save("own/am.wav", talk)
    pad_cli.process(pad.folder / "own/am.wav", pad.folder / "own", write="csv")
    for name in ("own/am.carrier.wav", "own/fm.carrier.wav"):
        pad.save(name, talk)
    (pad.folder / "own/fm.json").write_text("{}")
    assert len(pad_cli.process(pad.folder / "own", pad.folder / "pad_out", write="csv")) == 3


@contextlib.contextmanager
def held_open(path, monkeypatch):
    """As a spreadsheet holds a file. Only Windows minds, so elsewhere its refusal is imitated."""
    replace = os.replace

    def refusing(*paths):
        if path in paths:
            raise PermissionError(13, "Access is denied")
        replace(*paths)

    with path.open("rb"), monkeypatch.context() as patch:
        if not WINDOWS:
            patch.setattr(os, "replace", refusing)
        yield


def test_a_table_that_is_open_elsewhere_costs_nothing(pad, run, monkeypatch):
    run("wav,csv")
    before = pad.files()
    with held_open(pad.folder / "pad_out/talk.csv", monkeypatch):
        assert "talk.csv is open in another program" in run("wav,csv", timescale="1s", force=True).error
        assert pad.files() == before
        assert run("npz").status == "done"


def test_a_summary_that_is_open_elsewhere_costs_nothing(pad, talk, monkeypatch):
    pad_cli.process(pad.folder, pad.folder / "pad_out", write="csv")
    before = pad.files()
    with (
        held_open(pad.folder / "pad_out/summary.csv", monkeypatch),
        pytest.raises(pad_cli.OutputError, match=r"summary\.csv is open"),
    ):
        pad_cli.process(pad.folder, pad.folder / "pad_out", write="npz")
    assert pad.files().keys() == {*before, "talk.npz"} and pad.files()["summary.csv"] == before["summary.csv"]


def test_a_mat_table_that_is_too_large_is_refused_before_the_fit(run, monkeypatch):
    monkeypatch.setattr(tables, "_LARGEST_MAT_BYTES", 8 * 300 * 3 * 2)
    assert run("mat", bands=2).status == "done"
    monkeypatch.setattr(fitted.Fitted, "of", None)
    assert "1 GiB" in run("mat", bands=3, force=True).error
