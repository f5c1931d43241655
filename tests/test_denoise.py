import numpy as np
import pytest
from reference import RATE, decibels, narrow, snr, times, tone
from scipy import signal

import pad_cli
from pad_cli.numerics.running import running_mean
from pad_cli.numerics.spectrogram import analysed, synthesised


@pytest.fixture(scope="module")
def clean(speech):
    """Without the rumble of its room."""
    return signal.sosfiltfilt(signal.butter(4, 80, "highpass", fs=RATE, output="sos"), speech)


def test_a_spectrogram_adds_back_up_and_blurs_as_a_triangle(rng):
    samples = rng.standard_normal(640)
    assert synthesised(analysed(samples, 64))[32:-32] == pytest.approx(samples[32:-32], abs=1e-5)
    assert running_mean(samples[None], 3, 1)[0, 2:-2] == pytest.approx(
        np.convolve(samples, [1, 2, 3, 2, 1], "valid") / 9
    )


@pytest.mark.parametrize(
    "level",
    [lambda t: 1, lambda t: 10 ** (t / 20), lambda t: 10 ** (np.sin(t) / 4), lambda t: np.where(t < 6, 1, 4)],
    ids=["steady", "rising", "swinging", "stepping"],
)
def test_noise_is_followed_as_it_changes(clean, rng, level):
    noise = rng.standard_normal(len(clean)) * level(np.arange(len(clean)) / RATE)
    assert snr(clean, pad_cli.denoise(clean + noise * clean.std() / noise.std(), RATE)) > 9.3


def test_clean_sound_is_left_alone(clean, rng):
    bursts = rng.standard_normal(4 * RATE) * (times(4) % 1 < 0.4)
    for samples in (clean, tone(2) + 0.3, bursts):
        assert snr(samples, pad_cli.denoise(samples, RATE)) > 35


def test_what_is_left_of_the_noise_is_faint_and_not_musical(rng):
    left = pad_cli.denoise(rng.standard_normal(8 * RATE), RATE)
    power = np.abs(signal.stft(left, nperseg=512)[2][5:-5, 5:-5]) ** 2
    assert left.std() < 0.08 and np.mean(power**2) / power.mean() ** 2 < 5  # It is 2 for Gaussian noise.


def test_ultrasound_is_kept(rng):
    time = np.arange(250_000) / 250_000
    call = np.sin(np.pi * (time % 0.2 / 0.05).clip(0, 1)) ** 2 * np.sin(2 * np.pi * 70_000 * time)
    assert snr(call, pad_cli.denoise(call + 0.3 * rng.standard_normal(len(call)), 250_000)) > 15


def test_gain_padding_and_blocks_change_nothing(clean, rng, monkeypatch):
    noisy = clean + clean.std() * rng.standard_normal(len(clean))
    plain = pad_cli.denoise(noisy, RATE)
    assert snr(plain, pad_cli.denoise(noisy * 1e-20, RATE) * 1e20) > 60
    assert snr(clean, pad_cli.denoise(np.pad(noisy, 3 * RATE), RATE)[3 * RATE : -3 * RATE]) > snr(clean, plain) - 0.3
    monkeypatch.setattr("pad_cli.numerics.workspace.BLOCK_SAMPLES", 10_000)
    assert snr(plain, pad_cli.denoise(noisy, RATE)) > 60


def test_the_command_takes_hum_out_when_shown_it_and_its_output_is_a_fair_input(pad, clean, rng):
    hum = 0.02 * (tone(5, 200) + tone(5, 350)) + 0.002 * rng.standard_normal(5 * RATE)
    wanted = np.pad(clean[: 4 * RATE], (RATE, 0))
    pad.save("talk.wav", np.column_stack([wanted + hum, hum]))
    pad("denoise", "talk.wav", "--noise-from", "0-1", "-o", "clean")
    made = pad.wav("clean/talk.denoised.wav")
    assert snr(wanted, made[:, 0]) > snr(wanted, wanted + hum) + 4 and made[: RATE // 2].std() < 0.1 * hum.std()
    pad("demodulate", "clean", "--write", "csv")
    assert (pad.folder / "pad_out" / "talk.denoised.csv").exists()


@pytest.mark.parametrize("reduction", [0, 6, 12])
def test_the_noise_goes_down_by_the_reduction(rng, reduction):
    noise = rng.standard_normal(3 * RATE)
    left = pad_cli.denoise(noise, RATE, reduction=reduction)
    assert decibels(left.std() / noise.std()) == pytest.approx(-reduction, abs=0.2)


def test_the_difference_between_the_ears_is_kept(clean, rng):
    ears = np.column_stack([clean, clean * 10**-0.5])
    made = pad_cli.denoise(ears + 0.5 * clean.std() * rng.standard_normal(ears.shape), RATE)
    assert decibels(np.divide(*clean @ made)) == pytest.approx(10, abs=0.2)


def test_a_drone_keeps_its_upper_partials(rng):
    drone = sum(tone(5, 110 * k) / k for k in range(1, 60))
    made = pad_cli.denoise(drone + 1e-3 * rng.standard_normal(len(drone)), RATE)
    assert [made @ tone(5, 110 * k) / len(made) * k for k in (1, 20, 55)] == pytest.approx([1, 1, 1], abs=0.05)


def test_drop_outs_neither_hide_the_noise_nor_get_filled(clean, rng):
    noisy, kept = clean + clean.std() * rng.standard_normal(len(clean)), np.arange(len(clean)) % (RATE // 2) > 320
    made = pad_cli.denoise(noisy * kept, RATE)
    assert snr(clean * kept, made) > snr(clean, pad_cli.denoise(noisy, RATE)) - 0.5
    assert np.abs(made[~kept]).max() < 0.02 * clean.std()


def test_a_deep_rumble_is_noise_and_no_tone(clean, rng):
    rumble = narrow(rng, len(clean), 25, 45) * clean.std()
    assert snr(clean, pad_cli.denoise(clean + rumble, RATE)) > 4.5


def test_speech_that_fills_its_clip_does_not_leak_into_the_noise(clean, rng):
    dense = clean[round(0.3 * RATE) : 3 * RATE]
    pink = signal.lfilter([1], [1, -0.9], rng.standard_normal(len(dense)))
    assert snr(dense, pad_cli.denoise(dense + 0.5 * dense.std() * pink / pink.std(), RATE)) > 10
