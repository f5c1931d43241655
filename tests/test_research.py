"""Tables, sub-bands, resynthesis and spectra."""

import pickle

import numpy as np
import pytest
from reference import RATE, snr, times, tone
from scipy import io, signal

import pad_cli


@pytest.mark.parametrize("rate", [7.3, 64, 128, 1000])
@pytest.mark.parametrize("method", ["map", "hilbert"])
def test_rows_are_exact_for_any_ratio_of_rates(rate, method):
    time = np.arange(44100 * 8 + 1) / 44100
    samples = (1 + 0.5 * np.cos(np.pi * time)) * np.sqrt(2) * np.cos(2 * np.pi * 1000 * time)
    table = pad_cli.demodulate(samples, 44100, rate=rate, method=method).table()
    assert table["time_s"] == pytest.approx(np.arange(round(len(time) * rate / 44100)) / rate)
    assert table["envelope"] == pytest.approx(1 + 0.5 * np.cos(np.pi * table["time_s"]), abs=0.01)


@pytest.mark.parametrize("method", ["map", "hilbert"])
def test_modulation_above_the_tables_nyquist_does_not_alias(method):
    samples = (1 + 0.5 * np.sin(2 * np.pi * 40 * times(4))) * tone(4, 3000)
    table = pad_cli.demodulate(samples, RATE, timescale="4ms", rate=64, method=method).table()
    assert table["envelope"][16:-16] == pytest.approx(1, abs=0.003)


def test_compression_comes_before_summing_and_resampling(speech):
    options = {"bands": 6, "band_range": "100-4000", "rate": 64}
    bands = pad_cli.demodulate(speech, RATE, **options).envelope ** 0.6
    table = pad_cli.demodulate(speech, RATE, power=0.6, sum_bands=True, onsets=True, **options).table()
    for name, expected in (("envelope", bands), ("onsets", (np.gradient(bands, axis=0) * RATE).clip(0))):
        assert snr(signal.resample_poly(expected.sum(axis=1), 1, 250)[16:700], table[name][16:700]) > (
            40 if name == "envelope" else 17
        )
        assert table[name].min() >= 0


def test_lab_formats_are_time_first_and_agree(pad, talk):
    pad.save("two.wav", np.stack([talk, talk[::-1]], axis=1))
    pad("demodulate", "two.wav", "--bands", 3, "--rate", 64, "--write", "npz,mat,csv,png")
    saved, matlab, rows = (
        np.load(pad.folder / "pad_out/two.npz"),
        io.loadmat(pad.folder / "pad_out/two.mat"),
        pad.csv("pad_out/two.csv"),
    )
    assert saved["envelope"].shape == (192, 3, 2) and saved["rate"] == 64 and saved["band_hz"].shape == (3,)
    assert np.array_equal(matlab["envelope_upper"], saved["envelope_upper"]) and matlab["time_s"].shape == (192, 1)
    assert rows["envelope_lower_b3_ch1"] == pytest.approx(saved["envelope_lower"][:, 2, 0], rel=1e-6)


def test_a_table_with_no_rows_is_still_written(pad):
    pad.save("blip.wav", tone(0.001))
    pad("demodulate", "blip.wav", "--write", "npz,mat,csv,png")
    assert np.load(pad.folder / "pad_out/blip.npz")["envelope"].shape == (0,)


@pytest.mark.parametrize("method", ["map", "slp", "hilbert"])
def test_each_band_has_its_own_envelope_with_no_delay(method):
    slow, fast = (np.exp(0.5 * np.sin(2 * np.pi * hertz * times(4))) for hertz in (2, 5))
    fit = pad_cli.demodulate(slow * tone(4, 300) + fast * tone(4, 3000), RATE, bands=12, method=method)
    for hertz, truth in ((300, slow), (3000, fast)):
        assert (
            np.corrcoef(fit.envelope[2000:-2000, np.abs(fit.band_hz - hertz).argmin()], truth[2000:-2000])[0, 1] > 0.999
        )
    assert snr((slow * tone(4, 300) + fast * tone(4, 3000))[8000:-8000], pad_cli.combine(fit)[8000:-8000]) > 70


def test_a_band_range_alone_is_a_pre_filter():
    fit = pad_cli.demodulate(tone(2, 100) + 0.01 * tone(2, 3000), RATE, band_range=(1000, 5000))
    assert fit.envelope[2000:-2000] == pytest.approx(0.01, rel=0.01)


def test_rebuilding_denoising_and_dropping_a_level(pad, talk, rng):
    noisy = talk + 0.03 * rng.standard_normal(len(talk))
    pad.save("noisy.wav", noisy)
    pad("demodulate", "noisy.wav", "--noise", "auto", "--write", "wav")
    pad("combine", "pad_out/noisy.json", "-o", "clean.wav")
    assert snr(noisy, pad.wav("clean.wav") + pad.wav("pad_out/noisy.residual.wav")) > 120
    assert snr(talk, pad.wav("clean.wav")) > snr(talk, noisy) + 2

    pad("cascade", "talk.wav", "--write", "wav")
    pad("combine", "pad_out/talk.cascade.json", "--drop", 3, "-o", "level.wav")
    assert snr(pad_cli.combine(pad_cli.cascade(talk, RATE), drop=[3]), pad.wav("level.wav")) > 80
    parts = [word for m in (2, 3) for word in ("--envelope", f"pad_out/talk.cascade.level{m}.wav")]
    pad("combine", *parts, "--carrier", "pad_out/talk.cascade.carrier.wav", "-o", "parts.wav")
    assert (
        snr(
            talk
            - pad.json("pad_out/talk.cascade.json")["channels"][0]["offset"]
            - pad.wav("pad_out/talk.cascade.residual.wav"),
            pad.wav("parts.wav"),
        )
        > 120
    )
    assert "there already" in pad("combine", "pad_out/noisy.json", "-o", "clean.wav", status=1).err
    assert "inputs" in pad("combine", "pad_out/noisy.json", "-o", "pad_out/noisy.carrier.wav", "--force", status=1).err


def test_a_vocoder_keeps_each_bands_envelope(speech):
    fit = pad_cli.demodulate(speech, RATE, bands=8, band_range="200-6000")
    vocoded = pad_cli.combine(fit, "noise")
    again = pad_cli.demodulate(vocoded, RATE, bands=8, band_range="200-6000")
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(fit.envelope.T, again.envelope.T, strict=True)) > 0.85
    assert abs(np.corrcoef(vocoded, speech)[0, 1]) < 0.05


def test_combine_never_clips_silently(pad, rng):
    pad.save("loud.wav", 0.7 * tone(1))
    pad("demodulate", "loud.wav", "--write", "wav")
    words = ("combine", "--envelope", "pad_out/loud.json", "--carrier", "noise", "--quiet")
    assert "players will clip" in pad(*words, "-o", "a.wav").err
    assert pad(*words, "-o", "b.wav", "--normalise").err == ""
    assert np.abs(pad.wav("a.wav")).max() > 2 and np.abs(pad.wav("b.wav")).max() == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("frames", "rate", "options", "cause"),
    [
        (8000, RATE, {}, "--duration 0.5"),
        (RATE, 8000, {}, "8000 Hz"),
        (RATE, RATE, {"bands": 4}, "4 bands .erb. with edges at 50, 421"),
    ],
)
def test_parts_that_do_not_match_say_how(speech, frames, rate, options, cause):
    with pytest.raises(pad_cli.InputError, match=cause):
        pad_cli.combine(pad_cli.demodulate(speech[:RATE], RATE), pad_cli.demodulate(speech[:frames], rate, **options))


@pytest.mark.parametrize("hertz", [0.5, 4, 32])
def test_the_spectrum_reads_the_modulation_depth_across_its_range(hertz):
    spectrum = pad_cli.spectrum((1 + 0.3 * np.sin(2 * np.pi * hertz * times(70))) * tone(70, 3000), RATE)
    assert spectrum.peak_hz == (None if hertz == 32 else pytest.approx(hertz, rel=0.03))  # An end is no peak.
    assert spectrum.amplitude.max() == pytest.approx(0.3, rel=0.03)


def test_the_mean_spectrum_of_a_corpus(pad):
    for name, seconds, depth in (("long", 8, 0.6), ("short", 2, 0.2)):
        pad.save(f"corpus/{name}.wav", 0.1 * (1 + depth * np.sin(16 * np.pi * times(seconds))) * tone(seconds))
    assert "peaks at 8 Hz" in pad("spectrum", "corpus").out
    rows = pad.csv("pad_out/corpus.spectrum.csv")
    assert rows["amplitude"].max() == pytest.approx(0.4, rel=0.03)
    assert (rows["files"][0], rows["files"][-1]) == (1, 2)
    assert pad.csv("pad_out/short.spectrum.csv")["frequency_hz"][0] >= 0.5


@pytest.mark.parametrize("kind", ["csv", "png", "json"])
def test_a_corpus_spectrum_sets_a_users_file_aside(pad, kind):
    pad.save("corpus/a.wav", 0.1 * tone(1))
    mine = pad.folder / f"corpus.spectrum.{kind}"
    mine.write_text("mine")
    done, kept = pad("spectrum", "corpus", "-o", "."), mine.with_suffix(f".kept.{kind}")
    assert kept.name in done.err and kept.read_text() == "mine" and "the mean of 1 has no peak" in done.out


def test_the_api_prints_nothing_keeps_the_dtype_and_pickles(speech, capfd):
    fit = pad_cli.demodulate(np.stack([speech, speech], axis=1).astype(np.float32), RATE)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.upper.dtype == np.float32 and np.array_equal(copy.upper, fit.upper)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("samples", "cause"),
    [(np.ones((2, 9000)), "transpose"), ([], "real numbers"), ([1j], "real numbers"), ([0, np.nan], "NaN")],
)
def test_bad_arrays_raise(samples, cause):
    with pytest.raises(pad_cli.InputError, match=cause):
        pad_cli.demodulate(samples, RATE)


def test_filters_are_tuned_on_the_truth_under_a_stated_prior_too():
    (row,) = pad_cli.compare(methods="slp", repeats=6).methods
    assert row["cutoff_hz_sd"] > 0.05
