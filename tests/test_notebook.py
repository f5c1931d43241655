"""Results in a notebook: from a path, with a short repr, a figure, a DataFrame and files."""

import inspect
import pickle
from dataclasses import fields

import numpy as np
import pytest
from conftest import ROOT
from matplotlib.figure import Figure
from reference import RATE, snr

import pad_cli
from pad_cli.options.resolve import EVENT_KEYS
from pad_cli.options.settings import Settings
from pad_cli.tasks import TASKS, keywords

SPEECH = ROOT / "sample_audio" / "speech.wav"
_CALLS = {
    "demodulate": lambda: pad_cli.demodulate(SPEECH, duration=2, noise="auto"),
    "cascade": lambda: pad_cli.cascade(str(SPEECH), duration=2, bands=3),
    "events": lambda: pad_cli.events(SPEECH, duration=2),
    "spectrum": lambda: pad_cli.spectrum(SPEECH, duration=4, hierarchy="1,3,9"),
    "compare": lambda: pad_cli.compare(SPEECH, duration=1, methods="map,slp"),
    "synth": lambda: pad_cli.synth(duration=1),
}


@pytest.mark.parametrize("command", _CALLS)
def test_a_result_shows_tabulates_and_saves_itself(command, tmp_path):
    result = pickle.loads(pickle.dumps(_CALLS[command]()))
    assert len(repr(result)) < 80 and len(result.to_pandas()) > 1
    assert isinstance(figure := result.plot(), Figure) and figure.axes[0].has_data()
    paths = result.save(tmp_path / "out")
    assert sorted(paths) == sorted((tmp_path / "out").iterdir()) and len(paths) > 2
    assert result.save(tmp_path / "out") == paths
    paths[0].write_text("edited")
    with pytest.raises(pad_cli.OutputError, match="force=True"):
        result.save(tmp_path / "out")
    assert result.save(tmp_path / "out", force=True) == paths and paths[0].read_bytes() != b"edited"


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("demodulate", {"noise": "auto"}),
        ("cascade", {"bands": 3}),
        ("events", {"find": "notes"}),
        ("spectrum", {"hierarchy": "1,3,9"}),
        ("view", {}),
    ],
)
def test_the_command_takes_a_saved_result_for_its_own(command, options, pad):
    options = options | {"start": 1, "duration": 2}
    pickle.loads(pickle.dumps(getattr(pad_cli, command)(SPEECH, **options))).save(pad.folder / "saved")
    statuses = [pad_cli.process(SPEECH, pad.folder / out, command, **options)[0].status for out in ("saved", "made")]
    assert statuses == ["skipped", "done"] and pad.files("saved") == pad.files("made")


def test_no_two_arrays_count_as_the_same_input(speech, tmp_path):
    pad_cli.demodulate(speech[:RATE], RATE, write="csv").save(tmp_path)
    with pytest.raises(pad_cli.OutputError, match="other input"):
        pad_cli.demodulate(speech[RATE : 2 * RATE], RATE, write="csv").save(tmp_path)


def test_a_result_is_not_credited_to_a_file_that_has_since_changed(pad, talk):
    result = pad_cli.demodulate(pad.folder / "talk.wav", write="csv")
    pad.save("talk.wav", talk[:RATE])
    result.save(pad.folder / "pad_out")
    assert "other input" in pad_cli.process(pad.folder / "talk.wav", pad.folder / "pad_out", write="csv")[0].error


def test_what_is_saved_is_what_the_command_writes(pad):
    stereo = ROOT / "sample_audio" / "tabla.flac"
    result = pad_cli.demodulate(stereo, bands=2, start=1, duration=1)
    result.save(pad.folder / "saved")
    pad("demodulate", stereo, "--bands", 2, "--start", 1, "--duration", 1)
    ours, theirs = pad.files("saved"), pad.files()
    assert ours == theirs
    frame, rows = result.to_pandas(), pad.csv("pad_out/tabla.csv")
    assert tuple(frame.columns) == rows.dtype.names
    assert frame["envelope_upper_b1_ch2"].to_numpy() == pytest.approx(rows["envelope_upper_b1_ch2"], rel=1e-6)
    assert pad_cli.demodulate(stereo, preset=pad.folder / "saved/tabla.json").envelope.shape[1:] == (2, 2)


@pytest.mark.parametrize("bands", [None, 2])
def test_a_result_outlives_changes_to_its_input(speech, bands):
    samples = speech[:RATE].copy()
    result, expected = (pad_cli.demodulate(x, RATE, bands=bands) for x in (samples, speech[:RATE]))
    samples[:] = 0
    assert np.array_equal(result.carrier, expected.carrier)


def test_a_path_gives_what_its_samples_do(speech):
    assert snr(pad_cli.denoise(speech, RATE), pad_cli.denoise(SPEECH)) > 80
    for arguments, cause in [((SPEECH, RATE), "its own sample rate"), (("nothing.wav",), "nothing.wav")]:
        with pytest.raises(pad_cli.InputError, match=cause):
            pad_cli.demodulate(*arguments)


def test_editors_are_told_every_option():
    unlisted = {*EVENT_KEYS, "vocoder_carrier", "reduction", "description", "learned", "spectrum_range"}
    assert set(keywords.Options.__annotations__) == {field.name for field in fields(Settings)} - unlisted
    for task in (task for task in TASKS.values() if task.only):
        named = set(inspect.signature(getattr(pad_cli, task.name)).parameters) - {"samples", "sample_rate", "preset"}
        assert named == {key.removeprefix("vocoder_") for key in (*task.only, *task.own)}
