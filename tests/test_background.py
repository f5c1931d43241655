"""Drift, edited silence and noise lie under the sound, and do not count as it."""

import numpy as np
import pytest
from reference import RATE, decibels, narrow, rebuilt, snr, times, tone

import pad_cli
from pad_cli.background import measuring
from pad_cli.background.separation import noise_of, separate
from pad_cli.inference import windows
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.walks import expected_states
from pad_cli.numerics.workspace import Workspace


@pytest.mark.parametrize("options", [{}, {"method": "slp"}, {"bands": 3}], ids=str)
@pytest.mark.parametrize("kind", ["padding", "dither", "drift", "rumble", "settling"])
def test_what_lies_under_the_sound_leaves_the_envelope_alone(speech, rng, kind, options):
    time, margin = times(len(speech) / RATE), 3 * RATE * (kind in ("padding", "dither"))
    silence = rng.integers(-1, 2, margin) / 32768 * (kind == "dither")
    under = {
        "drift": 0.5 * np.sin(1.3 * time),
        "rumble": 0.06 * narrow(rng, len(time), 0, 15),
        "settling": 0.3 * np.exp(-8 * time),
    }
    samples = np.concatenate([silence, speech + under.get(kind, 0.02), silence])
    plain, found = (pad_cli.demodulate(each, RATE, **options) for each in (speech, samples))
    assert np.percentile(np.abs(decibels(found.envelope[margin:][: len(speech)] / plain.envelope)), 97) < 0.5
    assert snr(samples, rebuilt(found)) > 200


def test_digital_silence_beside_an_offset_stays_silent_to_the_sample(speech):
    samples = np.concatenate([np.zeros(10_007), speech[:20_000] + 0.1, np.zeros(10_000)]).astype(np.float32)
    found = pad_cli.demodulate(samples, RATE)
    assert np.array_equal(found.carrier == 0, samples == 0)
    assert np.abs((found.envelope * found.carrier)[10_007:10_500]).max() < 0.02


def test_a_click_in_silence_is_sound_and_not_drift():
    assert pad_cli.demodulate(np.eye(1, RATE, 8000)[0], RATE).residual is None


@pytest.mark.parametrize(("hertz", "low", "high"), [(5, 0, 0.001), (15, 0, 0.03), (30, 0.93, 1), (60, 0.999, 1.001)])
def test_the_baseline_takes_what_is_slower_than_it(hertz, low, high):
    found = pad_cli.demodulate(tone(4, hertz), RATE)
    assert low <= (found.envelope * found.carrier)[RATE:-RATE].std() <= high


def test_the_baseline_can_be_moved_or_turned_off():
    for baseline, kept in (("none", 1), ("2Hz", 1), (20, 0)):
        found = pad_cli.demodulate(tone(4, 8), RATE, baseline=baseline, timescale=1)
        assert found.envelope[RATE:-RATE].mean() == pytest.approx(kept, abs=0.01)


@pytest.mark.parametrize("rate", [100, 1000, 5000])
def test_eeg_keeps_its_slow_waves(rate):
    found = pad_cli.demodulate(tone(60, 1, rate), rate, timescale=5)
    assert np.median(found.envelope) == pytest.approx(1, abs=0.005)


def test_a_residual_is_written_only_when_there_is_something_in_it(pad):
    pad.save("a.wav", 0.1 * tone(2) + 0.3 * times(2))
    pad_cli.process(pad.folder / "a.wav", pad.folder / "pad_out", write="wav")
    assert "a.residual.wav" in pad.files()
    pad.save("a.wav", 0.1 * tone(2) + 0.3)
    for force, status in ((True, "done"), (False, "skipped")):
        assert (
            pad_cli.process(pad.folder / "a.wav", pad.folder / "pad_out", write="wav", force=force)[0].status == status
        )
    assert list(pad.files()) == ["a.carrier.wav", "a.envelope.wav", "a.json"]


@pytest.mark.parametrize(
    "options", [{"preset": "birdsong"}, {"bands": 3, "noise": "auto"}, {"bands": 2, "method": "hilbert"}], ids=str
)
def test_what_lies_outside_the_bands_is_in_the_residual(speech, options):
    stereo = np.stack([speech, speech[::-1]], axis=1)
    found = pad_cli.demodulate(stereo, RATE, **options)
    assert found.residual.shape == stereo.shape and snr(stereo, rebuilt(found)) > 200


def _noise(samples, **options):
    found = pad_cli.demodulate(samples, RATE, **{"noise": "auto"} | options)
    return found.channels[0]["noise"], " ".join(found.warnings)


@pytest.mark.parametrize("options", [{}, {"bands": 4}, {"band_range": "500-4000"}], ids=str)
@pytest.mark.parametrize("dither", [0, 2e-5])
def test_edited_silence_does_not_hide_the_noise(speech, rng, dither, options):
    noisy = np.concatenate([dither * rng.standard_normal(2 * RATE), speech + 0.02 * rng.standard_normal(len(speech))])
    found, warnings = _noise(noisy, **options)
    assert (
        found == pytest.approx(_noise(noisy, **options, noise=0.02)[0], rel=0.25 if "bands" in options else 0.08)
        and not warnings
    )


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("hertz", [200, 1003])
def test_a_tone_with_no_pauses_is_not_noise(rng, hertz, noise):
    found = pad_cli.demodulate(tone(4, hertz) + noise * rng.standard_normal(4 * RATE), RATE, noise="auto")
    assert found.channels[0]["noise"] == pytest.approx(noise, abs=0.02) and not found.warnings
    assert np.median(found.envelope) == pytest.approx(1, abs=0.01)


def test_noise_that_swells_is_followed(speech, rng):
    swelling = 0.04 * 10 ** np.linspace(-0.4, 0.3, len(speech)) * rng.standard_normal(len(speech))
    clean = pad_cli.demodulate(speech, RATE).envelope
    followed, steady = (pad_cli.demodulate(speech + swelling, RATE, noise=n) for n in ("auto", swelling.std()))
    assert snr(clean, followed.envelope) > snr(clean, steady.envelope) + 8
    assert np.ptp(followed.channels[0]["noise_swell_db"]) == pytest.approx(14, abs=3)
    assert followed.residual[-RATE // 4 :].std() > 3 * followed.residual[: RATE // 4].std()


def test_the_residual_is_the_noises_share_of_the_sound_as_the_noise_swells(speech, rng):
    rms = 0.04 * 10 ** np.linspace(-0.4, 0.3, len(speech))
    noisy = speech + rms * rng.standard_normal(len(speech))
    found = pad_cli.demodulate(noisy, RATE, noise="auto", baseline="none")
    wiener = (noisy - found.offset) * rms**2 / (rms**2 + found.envelope**2)
    assert min(map(snr, np.array_split(wiener, 4), np.array_split(found.residual, 4), strict=True)) > 20


@pytest.mark.parametrize("seconds", [0.3, 1.5, 4])
def test_a_burst_of_the_noises_own_colour_is_sound(rng, monkeypatch, seconds):
    monkeypatch.setattr(measuring, "_PART_FRAMES", 256)  # The seam lies within the burst.
    level = np.where(np.abs(times(16) - 7.5 - seconds / 2) < seconds / 2, 1, 0.1)
    found = pad_cli.demodulate(level * rng.standard_normal(16 * RATE), RATE, noise="auto")
    assert np.quantile(found.envelope[level == 1], [0.2, 0.8]) == pytest.approx([1, 1], rel=0.1)
    assert np.quantile(found.envelope[level == 1], 0.1) > 0.85


def _tracked(samples):
    work = Workspace()
    return noise_of(separate(Signal.holding(samples, RATE), None, work), "auto", None, work)


def _error_db(noise, level, at_s):
    """Of the noise's RMS, at these times."""
    return decibels(np.sqrt(noise.spectra_at(at_s * RATE).mean(axis=1)) * noise.unit / level(at_s))


@pytest.mark.parametrize(
    "level",
    [
        np.ones_like,
        lambda t: np.where(t < 6, 1, 4),
        lambda t: np.where(abs(t - 6) < 1.5, 0.25, 1),
        lambda t: 10 ** (0.3 * np.sin(t)),
    ],
    ids=["steady", "stepping", "switched off", "gusty"],
)
def test_the_noises_power_is_followed_under_speech(speech, rng, level):
    noisy = speech + 0.05 * level(np.arange(len(speech)) / RATE) * rng.standard_normal(len(speech))
    assert np.quantile(np.abs(_error_db(_tracked(noisy), lambda t: 0.05 * level(t), np.arange(0, 11.5, 0.05))), 0.9) < 1


def test_noise_that_changes_its_colour_is_followed(rng):
    noise = _tracked(rng.standard_normal(10 * RATE) + (times(10) > 5) * 2 * narrow(rng, 10 * RATE, 1000, 3000))
    spectra = noise.spectra_at(np.array([2, 8]) * RATE) * noise.unit**2
    within, above = ((noise.hertz > low) & (noise.hertz < low + 1000) for low in (1500, 5000))
    assert spectra[:, within].mean(axis=1) == pytest.approx([1, 17], rel=0.3)
    assert spectra[:, above].mean(axis=1) == pytest.approx([1, 1], rel=0.15)


def test_the_seams_between_parts_do_not_show(rng, monkeypatch):
    monkeypatch.setattr(measuring, "_PART_FRAMES", 128)
    noise = _tracked(10 ** (times(24) / 40) * rng.standard_normal(24 * RATE))
    errors = _error_db(noise, lambda t: 10 ** (t / 40), np.arange(0.5, 23.5, 0.032))
    assert len(noise.parts) == 6 and np.abs(errors).max() < 0.7 and np.abs(np.diff(errors)).max() < 0.6


def test_the_walk_agrees_with_its_transition_matrix(rng):
    logs, drift, jump = rng.normal(0, 2, (7, 2, 5)).astype(np.float32), 0.3, 0.05
    paths = np.indices([5] * 7).reshape(7, -1).T
    steps = np.abs(np.diff(paths))
    prior = ((steps == 0) + drift * (steps == 1) + jump).prod(axis=1)
    for walk, means in enumerate(expected_states(logs, drift, jump).T):
        weights = prior * np.exp(logs[np.arange(7), walk, paths].sum(axis=1))
        assert means == pytest.approx(weights @ paths / weights.sum(), abs=1e-4)


@pytest.mark.parametrize("hiss", [0, 10 ** (-55 / 20)])
@pytest.mark.parametrize("seconds", [0.5, 4])
def test_a_tone_between_silences_is_one_note(rng, seconds, hiss):
    samples = np.pad(tone(seconds), RATE)
    found = pad_cli.events(samples + hiss * rng.standard_normal(len(samples)), RATE, find="notes")
    assert [*found["start_s"], *found["end_s"]] == pytest.approx([1, 1 + seconds], abs=0.01)


@pytest.mark.parametrize("options", [{}, {"bands": 2}, {"method": "slp"}, {"method": "hilbert"}], ids=str)
def test_a_gap_of_any_length_takes_the_level_of_its_two_sides(rng, monkeypatch, options):
    monkeypatch.setattr(windows, "CORE_NODES", 256)
    level = np.select([times(14) < 1, times(14) < 7], [0.03, 1e-3], 1e-2)
    found = pad_cli.demodulate(level * rng.standard_normal(14 * RATE), RATE, gaps="2-12", **options)
    envelope = np.sqrt((found.envelope.reshape(14 * RATE, -1) ** 2).sum(axis=1))
    assert decibels(envelope[np.array([3, 7, 11]) * RATE]) == pytest.approx([-58, -50, -42], abs=2)


def test_it_says_when_it_cannot_tell(rng):
    assert "nothing stands out" in _noise(rng.standard_normal(4 * RATE))[1]
    assert "no pauses" in _noise(pad_cli.synth(timescale="30ms").samples)[1]
    assert "too little" in _noise(np.zeros(RATE))[1]


def test_noise_from_a_stretch_or_a_file(pad, rng):
    hum = 0.03 * tone(4, 200) + 0.04 * rng.standard_normal(4 * RATE)
    samples = hum + (times(4) > 1) * 0.2 * rng.standard_normal(4 * RATE)
    pad.save("talk.wav", samples)
    for index, source in enumerate(["0-900ms", pad.save("room.flac", hum, subtype="PCM_24")]):
        assert _noise(samples, noise=None, noise_from=source, start=2) == (pytest.approx(0.05, rel=0.04), "")
        pad_cli.process(pad.folder / "talk.wav", pad.folder / str(index), write="csv", noise_from=source, start=2)
        record = pad.folder / f"{index}/talk.json"
        assert pad_cli.demodulate(hum / 9, RATE, record).channels[0]["noise"] == pytest.approx(0.05, rel=0.04)
    for source, cause in (
        ("5-6", "noise-from: start 5 s"),
        (pad.save("low.wav", hum, 8000), "sample rate"),
        (pad.save("0.wav", 0 * hum), "only digital"),
    ):
        with pytest.raises(pad_cli.InputError, match=cause):
            _noise(samples, noise_from=source)


def test_digital_silence_does_not_narrow_the_interval_beside_it(rng):
    noise = rng.standard_normal(2 * RATE)
    plain, padded = (pad_cli.demodulate(np.pad(noise, (0, zeros)), RATE) for zeros in (0, 4 * RATE))
    widths = [np.log(found.upper / found.lower)[RATE : RATE * 3 // 2].mean() for found in (plain, padded)]
    assert widths[1] == pytest.approx(widths[0], rel=0.04)


def test_a_steep_drift_is_followed_up_to_a_gap_and_the_ends():
    found = pad_cli.demodulate(1e-3 * tone(2) + 2 * times(2), RATE, gaps="0.9013-1.0021")
    errors = np.abs(decibels(found.envelope / 1e-3))
    assert errors[RATE // 2 : -RATE // 2].max() < 0.3 and errors.max() < 1.5


def test_a_drift_far_louder_than_the_sound_is_followed_round_its_bends():
    found = pad_cli.demodulate(1e-4 * tone(4) + tone(4, 3), RATE)
    assert found.envelope[RATE:-RATE] == pytest.approx(1e-4, rel=0.01)


@pytest.mark.parametrize(
    "shape", [lambda ramp: ramp, lambda ramp: np.sin(np.pi / 2 * ramp) ** 2], ids=["line", "cosine"]
)
@pytest.mark.parametrize("seconds", [0.6, 1, 2.2])
def test_the_noise_of_a_short_clip_is_followed_through_its_fades(rng, seconds, shape):
    def level(time):
        return shape((np.minimum(time, seconds - time) / 0.15).clip(max=1))

    noise = _tracked(level(times(seconds)) * rng.standard_normal(len(times(seconds))))
    assert np.abs(_error_db(noise, level, np.arange(0.08, seconds - 0.08, 0.02))).max() < 2


def test_the_onset_of_a_closely_cropped_sound_is_no_fade(rng):
    level = np.where(np.abs(times(0.704) - 0.352) < 0.31, 1, 0.03)
    samples = level * rng.standard_normal(len(level))
    assert snr(samples, pad_cli.denoise(samples, RATE)) > 15


def test_the_swell_of_the_noise_steps_when_the_noise_does(rng):
    noise = _tracked(np.where(times(12) < 6.016, 1, 3) * rng.standard_normal(12 * RATE))
    passed, nodes = noise.unfiltered(Workspace()), np.arange(5900, 6150)
    powers = noise.spectra_at(nodes * RATE // 1000).mean(axis=1) * noise.unit**2
    assert passed.rms**2 * passed.swell.over(5900, 6150, 0.001) == pytest.approx(powers, rel=0.02)
