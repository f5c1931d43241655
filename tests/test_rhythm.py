"""The modulation spectrum shows rhythm where there is some, and only there."""

import numpy as np
import pytest
from reference import RATE, narrow, times, tone
from scipy import signal

import pad_cli


def _swing(seconds, hertz, depth=0.5):
    return 1 + depth * np.cos(2 * np.pi * hertz * times(seconds))


@pytest.mark.parametrize(("low", "high", "options"), [(1000, 1030, {}), (50, 7000, {}), (100, 3000, {"bands": 28})])
def test_steady_noise_has_no_peak_and_keeps_just_under_the_floor(rng, low, high, options):
    spectra = [pad_cli.spectrum(narrow(rng, 10 * RATE, low, high), RATE, **options) for _ in range(5)]
    assert sum(spectrum.peak_hz is not None for spectrum in spectra) <= 1
    assert 0.85 < np.mean([spectrum.amplitude < spectrum.floor for spectrum in spectra]) < 1
    assert np.mean([spectrum.amplitude / spectrum.steady for spectrum in spectra]) == pytest.approx(1, abs=0.12)


def test_a_weak_rhythm_is_named_though_the_wander_is_higher_elsewhere(rng):
    spectrum = pad_cli.spectrum(_swing(40, 1, 0.1) * narrow(rng, 40 * RATE, 1000, 1200), RATE)
    assert spectrum.frequency_hz[spectrum.amplitude.argmax()] > 16
    assert spectrum.peak_hz == pytest.approx(1, rel=0.1)


def test_a_trill_past_the_range_is_no_peak_and_the_range_follows_the_preset():
    trill = _swing(4, 50) * tone(4, 4000)
    assert pad_cli.spectrum(trill, RATE).peak_hz is None
    assert pad_cli.spectrum(trill, RATE, "birdsong").peak_hz == pytest.approx(50, rel=0.03)


def test_every_second_counts_alike():
    slow, fast = _swing(20, 2), _swing(20, 5)
    middle, start = (
        pad_cli.spectrum(np.concatenate(parts) * tone(60), RATE) for parts in ([slow, fast, slow], [fast, slow, slow])
    )
    assert middle.peak_hz == pytest.approx(2, rel=0.03)
    assert middle.amplitude.max() == pytest.approx(0.5 * (2 / 3) ** 0.5, rel=0.03)
    assert middle.amplitude == pytest.approx(start.amplitude, abs=0.01)


def test_padding_is_no_rhythm(speech):
    plain, padded = (pad_cli.spectrum(np.pad(speech, margin), RATE) for margin in (0, 5 * RATE))
    assert padded.amplitude == pytest.approx(plain.amplitude, rel=0.03)


def test_the_rhythm_preset_hears_a_change_of_note_at_one_level():
    pitch = np.where(np.sin(2 * np.pi * 2 * times(10)) > 0, 600, 1500)
    melody = np.sin(2 * np.pi * np.cumsum(pitch) / RATE)
    assert pad_cli.spectrum(melody, RATE, "rhythm").peak_hz == pytest.approx(2, rel=0.03)


def _nested(seconds, syllable_hz):
    return (_swing(seconds, 2, 0.4) + _swing(seconds, syllable_hz, 0.2) - 1) * tone(seconds)


@pytest.mark.parametrize("start_s", [0, 1.1])
def test_the_hierarchy_reads_each_bands_depth_and_phase_in_the_files_time(start_s):
    hierarchy = pad_cli.spectrum(_nested(20, 4), RATE, hierarchy="0.9,2.8,12", start=start_s).hierarchy
    assert hierarchy.table()["time_s"][[0, -1]] == pytest.approx([start_s, 20], abs=0.05)
    table = {name: column[120:-120] for name, column in hierarchy.table().items()}
    assert hierarchy.depths == pytest.approx([0.4, 0.2], rel=0.03)
    assert np.abs(np.exp(1j * table["phase_2"]) - np.exp(8j * np.pi * table["time_s"])).max() < 0.03


@pytest.mark.parametrize(("syllable_hz", "ratios", "index"), [(4, None, 1), (4.7, None, 0), (6, "3:1", 1)])
def test_synchrony_is_of_the_ratio_asked_for(syllable_hz, ratios, index):
    spectrum = pad_cli.spectrum(_nested(20, syllable_hz), RATE, hierarchy="0.9,2.8,12", ratios=ratios)
    assert spectrum.hierarchy.synchrony[0].index == pytest.approx(index, abs=0.06)


def test_unrelated_bands_stay_within_chance(rng):
    noises = (rng.standard_normal(20 * 1000) for _ in range(20))
    pairs = [pad_cli.spectrum(noise, 1000, hierarchy="0.9,2.5,12").hierarchy.synchrony[0] for noise in noises]
    assert 0.35 < np.mean([pair.index / pair.chance for pair in pairs]) < 0.7  # Rayleigh's mean is 0.51 of it.


def test_the_command_writes_the_hierarchy_and_sums_it_up(pad):
    pad.save("corpus/a.wav", 0.1 * _nested(8, 4))
    pad("spectrum", "corpus", "--hierarchy", "0.9,2.8,12", "--write", "csv")
    assert pad.csv("pad_out/a.spectrum.hierarchy.csv").dtype.names[:3] == ("time_s", "amplitude_1", "phase_1")
    assert pad.csv("pad_out/summary.csv")["synchrony_1_2"] > 0.9
    assert "floor" in pad.csv("pad_out/corpus.spectrum.csv").dtype.names


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"hierarchy": "12,2.5"}, "low to high"), ({"hierarchy": "1,2,4,8", "ratios": "2:1"}, "each pair")],
)
def test_a_wrong_hierarchy_is_refused(options, cause):
    with pytest.raises(pad_cli.SettingsError, match=cause):
        pad_cli.spectrum(tone(1), RATE, **options)


def test_the_prosody_preset_has_a_level_with_a_peak_for_each_syllable(rng):
    lengths, levels = rng.integers(2200, 5000, 40), rng.uniform(0.3, 1, 40)
    envelope = 0.03 + np.concatenate([level * np.hanning(size) for size, level in zip(lengths, levels, strict=True)])
    syllables = pad_cli.cascade(envelope * tone(len(envelope) / RATE, 700), RATE, "prosody").envelopes[1]
    peaks = signal.find_peaks(np.log(syllables), prominence=0.1)[0]
    assert peaks == pytest.approx(np.cumsum(lengths) - lengths / 2, abs=0.03 * RATE)


def test_the_hierarchy_leaves_out_the_silence_at_the_ends():
    hierarchy = pad_cli.spectrum(np.pad(_nested(10, 4), (RATE, 2 * RATE)), RATE, hierarchy="0.9,2.8,12").hierarchy
    assert hierarchy.table()["time_s"][[0, -1]] == pytest.approx([1, 11], abs=0.03)
