"""A flag is used, refused or warned of, and never dropped."""

import numpy as np
import pytest
from reference import RATE

import pad_cli


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        ("events", {"timescale": "auto"}, "auto is for notes"),
        ("view", {"edges": "auto"}, "needs timescale auto"),
        ("spectrum", {"power": 0.6}, "power is not an option of spectrum"),
        ("compare", {"method": "ep"}, "method is not an option of compare"),
        ("denoise", {"noise_from": "0-500"}, "the recording ends at 2 s"),
        ("demodulate", {"noise_from": "1.5-2.1"}, "the recording ends at 2 s"),
    ],
)
def test_what_could_not_be_used_is_refused(speech, function, options, cause):
    with pytest.raises(pad_cli.PadError, match=cause):
        getattr(pad_cli, function)(speech[: 2 * RATE], RATE, **options)


@pytest.mark.parametrize(("function", "options"), [("synth", {"bands": 4}), ("compare", {"start": 1})])
def test_a_draw_takes_no_options_of_a_recording(function, options):
    with pytest.raises(pad_cli.SettingsError, match=next(iter(options))):
        getattr(pad_cli, function)(**options)


def test_a_stretch_of_noise_may_end_at_the_rounded_length(speech):
    assert len(pad_cli.denoise(speech[: 2 * RATE - 50], RATE, noise_from="1.5-2")) == 2 * RATE - 50


@pytest.mark.parametrize("find", ["syllables", "notes"])
def test_events_warns_of_a_timescale_or_a_band_beyond_the_sound(speech, find):
    band, timescale = pad_cli.events(speech[: 2 * RATE], RATE, find=find, timescale=50, band_range="300-9000").warnings
    assert "stops at 8000 Hz" in band and "50 s is longer than the sound" in timescale


def test_a_tables_flag_with_no_table_is_warned_of(pad, talk, caplog):
    pad_cli.process(pad.folder / "talk.wav", pad.folder / "out", write="wav", rate=64)
    assert "rate: only tables" in caplog.text


def test_a_silent_channel_is_denoised_under_a_given_noise(speech):
    stereo = np.column_stack([speech[:RATE], np.zeros(RATE)])
    assert not pad_cli.denoise(stereo, RATE, noise=0.01)[:, 1].any()
