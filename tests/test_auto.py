"""`auto` on sounds that are not from pad's model: it tells modulation from the carrier's own wander."""

import numpy as np
import pytest
from reference import RATE, coverage, narrow, notes, resonant, snr, times, tone
from scipy import signal

import pad_cli
from pad_cli.background.wander import wander_in


def _auto(samples, preset=None, **options):
    return pad_cli.demodulate(samples, RATE, preset, timescale="auto", **options)


def _swing(seconds, hertz, depth=0.5):
    return 1 + depth * np.sin(2 * np.pi * hertz * times(seconds))


@pytest.mark.parametrize("depth", [0, 0.9])
@pytest.mark.parametrize("width", [100, 1000])
def test_the_floor_is_a_steady_sounds_wander_whatever_the_envelope(rng, width, depth):
    steady = narrow(rng, 30 * RATE, 2000, 2000 + width)
    envelope = np.abs(signal.hilbert(steady))
    hertz, density = signal.welch(envelope / envelope.mean(), RATE, nperseg=RATE // 2)
    band = (hertz > 3) & (hertz < width / 3)
    wander = wander_in(signal.hilbert(steady * _swing(30, 4, depth)).reshape(60, -1), np.ones(60), RATE)
    assert wander.at(hertz[band]).mean() == pytest.approx(density[band].mean() / 2, rel=0.12)


def test_a_swing_on_low_noise_is_modulation(rng):
    carrier = signal.lfilter(*signal.butter(2, 500, fs=RATE), rng.standard_normal(4 * RATE))
    fit = _auto(_swing(4, 4) * carrier / carrier.std())
    assert not fit.warnings and snr(_swing(4, 4), fit.envelope) > 22


@pytest.mark.parametrize("preset", [None, "birdsong"])
@pytest.mark.parametrize("hertz", [40, 80])
def test_a_trill_is_followed(hertz, preset):
    envelope = _swing(2, hertz)
    assert np.corrcoef(envelope, _auto(envelope * tone(2, 4000), preset).envelope)[0, 1] > 0.98


@pytest.mark.parametrize("width", [50, 100, 200])
def test_narrow_noise_does_not_draw_the_time_scale_down(rng, width):
    envelope = _swing(8, 4)
    samples = envelope * narrow(rng, len(envelope), 1000, 1000 + width)
    fit = _auto(samples)
    assert snr(envelope, fit.envelope) > snr(envelope, pad_cli.demodulate(samples, RATE).envelope)
    assert coverage(fit, envelope) > 0.8


def test_steady_narrow_noise_is_flat(rng):
    assert "flat" in _auto(narrow(rng, 8 * RATE, 1000, 1100)).warnings[0]


@pytest.mark.parametrize(
    "envelope", [10 ** np.linspace(0, 0.6, 500), 1 + 3 * np.exp(-np.arange(16000) / 500)], ids=["crescendo", "struck"]
)
def test_a_trend_or_a_change_at_the_very_start_is_modulation(rng, envelope):
    assert snr(envelope, _auto(envelope * rng.standard_normal(len(envelope))).envelope) > 15


def test_draws_of_the_2023_papers_model_are_modulated():
    for seed in range(10):
        envelope = pad_cli.demodulate(pad_cli.synth("nguyen2023", seed=seed).samples, 100, timescale="auto").envelope
        assert envelope.max() > 2 * envelope.min()


def test_short_speech_clips_do_not_follow_the_pitch(speech):
    clips = speech[: 22 * 8000].reshape(22, -1)
    assert sum(_auto(clip).channels[0]["timescales_s"][0] < 0.006 for clip in clips) <= 2


def test_the_edge_of_the_range_is_reported(speech):
    assert "fast end of the range" in " ".join(_auto(speech, "sentence").warnings)


def test_padding_does_not_change_what_is_learned(speech):
    plain, padded = (
        pad_cli.cascade(np.pad(speech, margin), RATE, timescales="auto").channels[0]["timescales_s"]
        for margin in (0, 3 * RATE)
    )
    assert padded == pytest.approx(plain, rel=0.1)


def test_the_carrier_is_chosen_unless_it_is_given(rng):
    envelope = _swing(4, 4)
    samples = envelope * resonant(rng, len(envelope))
    chosen, given = _auto(samples), _auto(samples, carrier="white")
    assert chosen.channels[0]["carrier"] == "ar" and not chosen.warnings
    assert snr(envelope, chosen.envelope) > snr(envelope, given.envelope) + 8


def test_edges_are_chosen_unless_they_are_given(rng):
    envelope, starts = notes(rng, 6)
    samples = envelope * rng.standard_normal(len(envelope))
    chosen, given = _auto(samples), _auto(samples, edges="smooth")
    assert chosen.channels[0]["edges"] == 2 * len(starts)
    assert snr(envelope, chosen.envelope) > snr(envelope, given.envelope) + 6


def test_a_record_repeats_what_auto_chose(pad, rng):
    envelope, _ = notes(rng, 4)
    pad.save("notes.wav", 0.1 * envelope * rng.standard_normal(len(envelope)))
    pad("demodulate", "notes.wav", "--timescale", "auto", "--write", "wav")
    pad("demodulate", "notes.wav", "--preset", "pad_out/notes.json", "-o", "again")
    assert snr(pad.wav("pad_out/notes.envelope.wav"), pad.wav("again/notes.envelope.wav")) > 60


def _bursts(rng):
    truth = np.hypot(0.2 * (np.abs(times(3) % 1.5 - 0.7) < 0.1), 5e-5)
    return np.where(truth > 0.1, 2**0.5 * np.sin(2 * np.pi * 1210 * times(3)), rng.standard_normal(3 * RATE)), truth


def _sweeps(rng):
    into_s = times(1) % 0.08
    truth = np.sin(np.pi * np.minimum(into_s / 0.006, 1)) ** 2 + 0.005
    return 2**0.5 * np.sin(2 * np.pi * (6000 - 2e5 * into_s.clip(max=0.006)) * into_s), truth


def _voice(pitch, seconds):
    harmonics = np.arange(1, 3500 // pitch)[:, None]
    wave = (np.cos(2 * np.pi * pitch * harmonics * times(seconds)) / harmonics).sum(axis=0)
    return wave / wave.std()


@pytest.mark.parametrize("make", [_bursts, _sweeps, lambda rng: (_voice(230, 2), _swing(2, 60))])
def test_plain_modulation_is_followed(rng, make):
    carrier, truth = make(rng)
    assert snr(truth, _auto(truth * carrier).envelope) > 20


@pytest.mark.parametrize("pitch", [45, 60, 70])
def test_the_lull_between_a_low_voices_pulses_is_no_baseline(pitch):
    envelope = pad_cli.demodulate(_voice(pitch, 2), RATE).envelope[RATE // 4 : -RATE // 4]
    assert np.abs(envelope - 1).max() < 0.03


def test_steady_noise_keeps_its_level_when_padded(rng):
    envelope = _auto(np.pad(rng.standard_normal(3 * RATE), RATE)).envelope
    assert np.abs(envelope[RATE + 80 : -RATE - 80] - 1).max() < 0.03 and envelope[: RATE - 80].max() < 0.01


def test_a_long_noise_is_whitened_and_a_long_voice_is_not(speech):
    drawn = pad_cli.synth(carrier="resonant", duration=40, seed=2)
    fit = _auto(drawn.samples)
    assert fit.channels[0]["carrier"] == "ar" and snr(drawn.envelope, fit.envelope) > 23
    assert _auto(np.tile(speech, 3)).channels[0]["carrier"] == "white"


def test_the_interval_admits_a_modulation_too_weak_to_follow(rng):
    truth = _swing(20, 0.2) * _swing(20, 12, 0.03)
    fit = _auto(truth * rng.standard_normal(len(truth)))
    assert fit.channels[0]["timescales_s"][0] > 0.25 and coverage(fit, truth) > 0.9
