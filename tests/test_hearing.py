"""Filter banks, EEG predictors and vocoders."""

import numpy as np
import pytest
from reference import RATE, narrow, snr, times, tone
from scipy import signal

import pad_cli
from pad_cli.numerics import workspace
from pad_cli.numerics.signals import Signal
from pad_cli.sound import vocoder
from pad_cli.sound.banks import Complementary, Gammatones
from pad_cli.sound.filtering import band_signals
from pad_cli.sound.scales import SCALES, even_edges
from pad_cli.sound.tracks import Track


def _table(samples, preset="eeg", **options):
    return pad_cli.demodulate(samples, RATE, preset, **options).table()


def _onset(table, at_s):
    return table["onsets"][np.abs(table["time_s"] - at_s) < 0.1].sum()


def _share_db(samples, low, high, rate=RATE):
    hertz, power = signal.welch(samples, rate, nperseg=2048)
    return 10 * np.log10(power[(hertz >= low) & (hertz <= high)].sum() / power.sum())


@pytest.mark.parametrize("spacing", SCALES)
@pytest.mark.parametrize("edges", [None, (100, 130, 1500, 1600, 7000)])
def test_bands_of_any_spacing_add_up_and_cross_at_their_edges(spacing, edges):
    bank = Complementary(edges or even_edges(spacing, 100, 7000, 9), spacing, RATE)
    hertz = np.linspace(100, 7000, 999)
    assert sum(bank.response(band, hertz) for band in range(bank.count)) == pytest.approx(1)
    assert [bank.response(k, np.array(bank.edges_hz[k])) for k in range(1, bank.count)] == pytest.approx(
        [0.5] * (bank.count - 1)
    )


def test_the_spacings_are_the_published_ones():
    assert even_edges("log", 100, 1600, 4) == pytest.approx([100, 200, 400, 800, 1600])
    assert even_edges("linear", 100, 400, 3) == pytest.approx([100, 200, 300, 400])
    assert SCALES["greenwood"].hertz(1.0) == pytest.approx(20677, abs=1)
    assert SCALES["erb"].place(1000) == pytest.approx(15.62, abs=0.01)


def test_a_gammatone_has_the_gain_of_scipys():
    bank, hertz = Gammatones((900, 1100), "linear", RATE), np.linspace(650, 1400, 50)
    theirs = np.abs(signal.freqz(*signal.gammatone(1000, "fir", numtaps=2000, fs=RATE), hertz, fs=RATE)[1])
    assert bank.response(0, hertz) == pytest.approx(theirs, rel=0.03)


@pytest.mark.parametrize("rate", [16000, 384000])
def test_the_lowest_gammatone_has_no_delay_and_does_not_ring_past_its_margin(rate):
    bank, click = Gammatones(even_edges("erb", 20, 5000, 32), "erb", rate), np.zeros(4 * rate)
    click[2 * rate] = 1
    (response,) = np.abs(band_signals(Signal.holding(click, rate), bank, 0, len(click), bands=[0]))
    assert response.argmax() == 2 * rate and response[: 2 * rate - bank.margin].max() < 1e-3 * response.max()


def test_chosen_edges_reach_the_record_and_back(pad):
    pad.save("two.wav", 0.1 * tone(1, 300) + 0.02 * tone(1, 2500))
    pad("demodulate", "two.wav", "--band-edges", "100,600,1.5kHz,4000", "--write", "npz,png")
    assert pad.json("pad_out/two.json")["band_edges_hz"] == [100, 600, 1500, 4000]
    record = pad.folder / "pad_out" / "two.json"
    assert np.median(_table(pad.wav("two.wav"), record)["envelope"], 0) == pytest.approx([0.1, 0, 0.02], abs=0.002)
    assert _table(pad.wav("two.wav"), record, bands=5)["envelope"].shape[1] == 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"band_edges": "600,100"}, "low to high"),
        ({"band_edges": "100,600", "bands": 4}, "disagree"),
        ({"band_edges": "100,9000,10000"}, "half the sample rate"),
        ({"filters": "gammatone"}, "needs bands"),
    ],
)
def test_bands_that_make_no_sense_are_refused(options, cause):
    with pytest.raises(pad_cli.PadError, match=cause):
        _table(tone(1), None, **options)


def test_a_level_glide_is_level():
    envelope = _table(signal.chirp(times(2), 500, 2, 2000, "logarithmic"))["envelope"][16:-16]
    assert np.ptp(envelope) < 0.03 * envelope.min()


@pytest.mark.parametrize("options", [{}, {"rate": 200}, {"method": "hilbert"}, {"method": "slp"}], ids=str)
def test_a_sound_at_the_very_start_has_its_onset(rng, options):
    table = _table(np.tile(rng.standard_normal(RATE) * (times(1) < 0.5), 2), **options)
    assert _onset(table, 0) == pytest.approx(_onset(table, 1), rel=0.25)


def test_a_new_note_at_the_same_level_has_an_onset():
    table = _table(np.where(times(3) < 2, tone(3, 500), tone(3, 2000)) * (times(3) >= 1))
    assert _onset(table, 2) == pytest.approx(_onset(table, 1), rel=0.25)


def test_before_an_excerpt_there_is_the_file(pad):
    samples = 0.1 * tone(3, 800) * (times(3) >= 1)
    whole = _onset(_table(samples[RATE:]), 0)
    assert _onset(_table(samples, start=1), 1) == pytest.approx(whole, rel=0.05)
    assert _onset(_table(samples, start=2), 2) < 0.02 * whole
    pad.save("tone.flac", samples, subtype="PCM_24")
    pad("demodulate", "tone.flac", "--preset", "eeg", "--start", 2, "--write", "csv")
    rows = pad.csv("pad_out/tone.csv")
    assert (len(rows), rows["time_s"][0]) == (64, 2) and _onset(rows, 2) < 0.02 * whole


def test_hilberts_onsets_are_not_its_envelope_over_again(rng):
    table = _table((times(4) > 1) * rng.standard_normal(4 * RATE), None, method="hilbert", onsets=True, rate=64)
    assert table["onsets"][128:].mean() < 0.05 * table["onsets"].max()


def test_channels_are_joined_by_power_and_cannot_cancel(speech):
    mono, opposed = _table(speech[:RATE]), _table(np.column_stack([speech[:RATE], -speech[:RATE]]))
    assert opposed["envelope"] == pytest.approx(mono["envelope"]) and opposed["onsets"] == pytest.approx(mono["onsets"])
    apart = _table(np.column_stack([3 * tone(1), 4 * tone(1)]), None, join_channels=True)
    assert np.median(apart["envelope"]) == pytest.approx(12.5**0.5, rel=1e-3)


def test_decibels_are_of_amplitude_and_their_onsets_are_slopes():
    table = _table(0.01 * 10 ** times(2) * tone(2), None, decibels=True, power=0.6, onsets=True)
    assert table["envelope"][20:-20] == pytest.approx(-40 + 20 * table["time_s"][20:-20], abs=0.02)
    assert table["onsets"][20:-20] == pytest.approx(20, rel=0.02)


def test_bids_with_switches_turned_off(pad, talk):
    words = ("demodulate", "talk.wav", "--preset", "eeg", "--no-sum-bands", "--no-onsets", "--start", 1)
    pad(*words, "--write", "bids,npz")
    sidecar, rows = pad.json("pad_out/talk_stim.json"), np.loadtxt(pad.folder / "pad_out/talk_stim.tsv.gz")
    assert (sidecar["SamplingFrequency"], sidecar["StartTime"], sidecar["Columns"][27]) == (64, 1, "envelope_b28")
    assert rows.shape == (128, 84) and rows[:, :28] == pytest.approx(
        np.load(pad.folder / "pad_out/talk.npz")["envelope"]
    )
    assert "done already" in pad(*words, "--write", "bids").out


@pytest.mark.parametrize("carrier", ["noise", "tone"])
def test_a_vocoder_keeps_each_bands_level_and_envelope_and_stays_in_its_range(speech, carrier):
    bands = {"bands": 4, "band_range": "300-3500"}
    made = pad_cli.vocode(speech, RATE, carrier=carrier, timescale="160Hz", **bands)
    inside = signal.sosfiltfilt(signal.butter(8, (300, 3500), "band", fs=RATE, output="sos"), speech)
    assert made.std() == pytest.approx(inside.std(), rel=0.08)
    assert max(_share_db(made, 0, 200), _share_db(made, 4200, 8000)) < -45
    before, after = (pad_cli.demodulate(x, RATE, timescale=0.1, **bands).envelope for x in (speech, made))
    gains = np.sqrt((after**2).mean(axis=0) / (before**2).mean(axis=0))
    assert gains.max() < 1.3 * gains.min()
    assert min(np.corrcoef(one, other)[0, 1] for one, other in zip(before.T, after.T, strict=True)) > 0.85


def test_a_narrow_band_that_loses_power_to_its_second_filter_gets_it_back(rng):
    samples = np.sin(100 * times(4)) ** 8 * (tone(4, 4000) + tone(4, 210))
    made = pad_cli.vocode(samples, RATE, band_edges="200,220,7000", timescale="5ms")
    low, high = (_share_db(made, *span) for span in ((150, 219), (400, 8000)))
    before = pad_cli.demodulate(samples, RATE, band_edges="200,220,7000")
    powers = np.mean((before.envelope * before.carrier) ** 2, axis=0)
    assert low - high == pytest.approx(10 * np.log10(powers[0] / powers[1]), abs=1)


def test_each_input_gets_its_own_noise_and_the_same_on_every_run(rng):
    one, other = rng.standard_normal((2, RATE))
    for make in (pad_cli.vocode, lambda x, rate: pad_cli.combine(pad_cli.demodulate(x, rate, bands=8), "noise")):
        assert (make(one, RATE) == make(one.copy(), RATE)).all()
        assert abs(np.corrcoef(make(one, RATE), make(other, RATE))[0, 1]) < 0.05
    assert abs(np.corrcoef(pad_cli.vocode(one, RATE), pad_cli.vocode(one, RATE, seed=1))[0, 1]) < 0.05


def test_hilberts_chimaera_is_the_published_one(rng):
    """Smith, Delgutte and Oxenham 2002: one sound's Hilbert envelope on the cosine of another's phase."""
    one, other = (
        (1 + 0.8 * np.sin(40 * times(2))) * narrow(rng, 2 * RATE, 1000, 1300),
        narrow(rng, 2 * RATE, 2000, 2200),
    )
    made = pad_cli.vocode(one, RATE, carrier=other, method="hilbert", bands=1)
    assert snr((np.abs(signal.hilbert(one)) * np.cos(np.angle(signal.hilbert(other))))[800:-800], made[800:-800]) > 35


def test_a_folder_is_vocoded_on_a_shorter_recording_at_another_rate(pad, talk):
    pad.save("in/stereo.wav", np.column_stack([talk, 0 * talk]))
    pad.save("hum.flac", 0.5 * np.sin(2 * np.pi * 1000 * np.arange(44100) / 44100), 44100, "PCM_16")
    words = ("vocode", "in", "--carrier", "hum.flac", "--bands", 1, "-o", "in")
    assert "repeated" in pad(*words).err
    made = pad.wav("in/stereo.vocoded.wav")
    assert made.shape == (len(talk), 2) and _share_db(made[:, 0], 900, 1100) > -0.1 and not made[:, 1].any()
    assert "written by pad" in pad(*words).err and len(list(pad.folder.glob("in/*.wav"))) == 2


def test_vocoding_in_blocks_leaves_no_seams(speech, monkeypatch):
    whole = pad_cli.vocode(speech, RATE)
    monkeypatch.setattr("pad_cli.numerics.workspace.BLOCK_SAMPLES", 8 * 30011)
    assert snr(whole, pad_cli.vocode(speech, RATE)) > 60


@pytest.mark.parametrize("method", ["map", "hilbert"])
@pytest.mark.parametrize("carrier", ["noise", "tone", "sound"])
def test_low_bands_lose_nothing_by_being_vocoded_at_a_low_rate(speech, rng, monkeypatch, method, carrier):
    sound, carrier = speech[: 3 * RATE + 7], rng.standard_normal(4 * RATE) if carrier == "sound" else carrier
    monkeypatch.setattr(workspace, "BLOCK_SAMPLES", 4 * 20011)  # Blocks then start between the steps.
    options = {"carrier": carrier, "method": method, "bands": 4, "band_range": "400-3000", "spacing": "log"}
    thinned = pad_cli.vocode(sound, RATE, **options)
    monkeypatch.setattr(vocoder, "_LONGEST_STEP", 1)
    assert snr(pad_cli.vocode(sound, RATE, **options), thinned) > 55


def test_the_interval_of_summed_bands_holds_their_sum(rng):
    found = pad_cli.demodulate(rng.standard_normal(20 * RATE), RATE, bands=28, sum_bands=True, power=0.6)
    table, truth = found.table(), np.sum((found.envelope * found.carrier).std(axis=0) ** 0.6)
    assert 0.935 < np.mean((table["envelope_lower"] < truth) & (truth < table["envelope_upper"])) < 0.985


def test_any_span_of_a_vocoded_track_is_part_of_the_whole():
    bank, envelopes = Complementary((100.0, 400.0, 2000.0), "erb", RATE), np.ones((RATE, 4))
    sound = vocoder.on_noise(
        [Track("", RATE, RATE, 2, bank, lambda *span: envelopes[slice(*span)])], [0], workspace.Workspace()
    )
    whole = sound.read(0, RATE)
    assert snr(whole[1003:9000], sound.read(1003, 9000)) > 50
    assert abs(np.corrcoef(whole.T)[0, 1]) < 0.1  # Each channel has a noise of its own.
