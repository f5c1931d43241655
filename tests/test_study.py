"""From a folder of recordings to one table, and methods that are what they are called."""

import csv

import numpy as np
import pytest
from reference import RATE, decibels, narrow, times, tone

import pad_cli
from pad_cli.io.labels import read_labels
from pad_cli.tasks.spectrum.modulation import Modulation
from pad_cli.tasks.spectrum.plot import plot_groups


def _song(rng, *starts_s):
    samples = 1e-3 * rng.standard_normal(3 * RATE)
    for start_s in starts_s:
        samples[round(start_s * RATE) :][:1600] += 0.1 * tone(0.1, 3000)
    return samples


def _rows(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def test_one_table_has_every_event_with_its_file_and_clock(pad, rng):
    pad.save("night/A_20231231_235959.wav", _song(rng, 0.5, 2))
    pad("events", "night", "--find", "notes", "--write", "csv,raven")
    pad.save("night/B_99999999_000000.wav", np.column_stack([_song(rng, 1), _song(rng)]))
    assert "1 skipped" in pad("events", "night", "--find", "notes", "--write", "csv,raven").out
    rows = _rows(pad.folder / "pad_out/corpus.events.csv")
    assert [(row["file"][6], row["clock"][:18], row["channel"]) for row in rows] == [
        ("A", "2023-12-31T23:59:5", ""),
        ("A", "2024-01-01T00:00:0", ""),
        ("B", "", "1"),
    ]
    boxes = _rows(pad.folder / "pad_out/corpus.events.selections.txt", delimiter="\t")
    found = [[float(box[name]) for name in ("Selection", "Begin Time (s)", "File Offset (s)")] for box in boxes]
    assert np.array(found) == pytest.approx(np.array([[1, 0.5, 0.5], [2, 2, 2], [3, 4, 1]]), abs=0.003)


def test_labels_are_found_beside_each_recording_and_stay_text(pad, rng):
    for name in "ab":
        pad.save(f"in/{name}.wav", _song(rng, 0.5, 0.7, 2))
    (pad.folder / "in/a.csv").write_text("start,end,label\n0,1,=1+1\n1.5,3,später\n", encoding="utf-8")
    done, failed = pad_cli.process(
        pad.folder / "in", pad.folder, "events", find="notes", within="{name}.csv", write="textgrid"
    )
    assert done.status == "done" and "there is no file" in failed.error and "b.csv" in failed.error
    rows = _rows(pad.folder / "corpus.intervals.csv")
    assert [(row["label"], row["events"], row["rate_hz"][:4]) for row in rows] == [
        ("'=1+1", "2", "2"),
        ("später", "1", "0.66"),
    ]
    assert list(pad_cli.events(pad.folder / "in/a.wav", find="notes", gaps="{name}.csv")["peak_s"]) == []


@pytest.mark.parametrize("kind", ["notes", "syllables"])
def test_a_textgrid_is_measured_again_as_it_stands(pad, speech, rng, kind):
    sound = pad.save("a.wav", _song(rng, 0.5, 0.7, 2) if kind == "notes" else speech)
    (found := pad_cli.events(sound, find=kind, write="textgrid")).save(pad.folder)
    again = pad_cli.events(sound, find=kind, given="{name}.events.TextGrid")
    assert list(again["label"][:2]) == ["1", "2"] and again["end_s"] == pytest.approx(found["end_s"])
    assert again.channels[0]["pauses"] == found.channels[0]["pauses"] > 0
    assert np.median(again["level"] / found["level"]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"given": "0-1,0.5-2"}, "overlap"),
        ({"given": "500-600"}, "none of the given"),
        ({"given": "0-1", "least_probability": 0.9}, "only measured"),
        ({"within": "{name}.txt"}, "an array has none"),
        ({"within": "missing.txt"}, "missing.txt"),
    ],
)
def test_labels_that_cannot_be_meant_are_refused(rng, options, cause):
    with pytest.raises(pad_cli.PadError, match=cause):
        pad_cli.events(_song(rng, 1), RATE, find="notes", **options)


def test_each_folder_has_its_own_mean_spectrum(pad, rng):
    for name, hertz in (("a/1", 3), ("a/2", 3), ("b/1", 8)):
        pad.save(f"{name}.wav", 0.1 * (1 + 0.5 * np.sin(2 * np.pi * hertz * times(4))) * rng.standard_normal(4 * RATE))
    pad("spectrum", "a", "b")
    peaks_hz = [pad.json(f"pad_out/{place}corpus.spectrum.json")["peaks_hz"] for place in ("a/", "b/", "")]
    assert np.hstack(peaks_hz) == pytest.approx([3, 8, 3, 8], rel=0.04)


def test_the_rate_of_pulses_is_their_fundamental(rng):
    found = pad_cli.spectrum(((times(6) * 4 % 1 < 0.04) + 0.02) * rng.standard_normal(6 * RATE), RATE)
    assert found.peak_hz == pytest.approx(4, rel=0.03) and found.peaks_hz[1] == pytest.approx(8, rel=0.03)
    assert found.frequency_hz[found.amplitude.argmax()] > 10


def test_the_rhythm_preset_squares_each_envelope():
    """(1 + m sin)² has a second harmonic of m² / 2 over a mean of 1 + m² / 2, and the depth is half of that."""
    found = pad_cli.spectrum((1 + 0.8 * np.sin(2 * np.pi * 3 * times(6))) * tone(6, 2000), RATE, "rhythm")
    assert np.interp(6, found.frequency_hz, found.amplitude) == pytest.approx(0.32 / 1.32 / 2, rel=0.1)


def test_a_vocoder_keeps_the_ears_alike_and_takes_only_what_is_in_its_bands(speech, rng):
    whistle = 10 * speech.std() * narrow(rng, len(speech), 7000, 7500)
    left, right = pad_cli.vocode(np.column_stack([speech, speech + whistle]), RATE, bands=8, band_range="100-4000").T
    assert np.corrcoef(left, right)[0, 1] > 0.99 and abs(decibels(right.std() / left.std())) < 0.3


def test_a_spectrum_is_the_same_when_it_is_fitted_in_stretches(monkeypatch, rng):
    samples = (1 + 0.4 * np.sin(2 * np.pi * 9 * times(40)) * (times(40) > 10)) * rng.standard_normal(40 * RATE)
    whole = pad_cli.spectrum(samples, RATE, range="4-32", hierarchy="4,12,32", start=0.5)
    monkeypatch.setattr("pad_cli.tasks.spectrum.result._STRETCH_NODES", 1)
    parted = pad_cli.spectrum(samples, RATE, range="4-32", hierarchy="4,12,32", start=0.5)
    for name in ("time_s", "amplitude_1"):
        assert parted.hierarchy.table()[name] == pytest.approx(whole.hierarchy.table()[name], abs=0.04)
    assert parted.amplitude == pytest.approx(whole.amplitude, abs=0.01) and (parted.amplitude != whole.amplitude).any()
    assert parted.floor == pytest.approx(whole.floor, rel=0.05)


def test_the_running_rms_has_half_gain_at_its_timescale():
    envelope = pad_cli.demodulate(
        (1 + 0.1 * np.sin(2 * np.pi * 10 * times(5))) * tone(5), RATE, method="rms", timescale="100ms"
    ).envelope
    assert 2 * abs(np.mean(envelope * np.exp(2j * np.pi * 10 * times(5)))) == pytest.approx(0.04, abs=0.012)


def test_a_faint_beat_and_its_harmonic_do_not_outrank_a_strong_one():
    swings = sum(depth * np.sin(2 * np.pi * hertz * times(20)) for hertz, depth in ((1, 0.08), (2, 0.08), (7, 0.6)))
    assert pad_cli.spectrum((1 + swings) * tone(20), RATE).peak_hz == pytest.approx(7, rel=0.03)


def test_a_folders_interval_is_students():
    hertz, counts = np.array([1.0, 2.0]), np.full(2, 4)
    mean = Modulation(hertz, np.ones(2), np.zeros(2), np.zeros(2))
    (axes,) = plot_groups(None, "", {"a": (mean, np.full(2, 0.1), counts)}).axes
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(1 + 3.182 * 0.1 / 3**0.5, rel=1e-3)


def test_a_presets_filter_gives_way_to_a_flag_that_needs_the_model(rng):
    assert pad_cli.spectrum(_song(rng, 1), RATE, "rhythm", noise="auto", bands=2).settings.method == "map"


def test_labels_keep_the_files_time_in_an_excerpt(pad, rng):
    for name in "ab":
        pad.save(f"in/{name}.wav", _song(rng, 1, 1.2, 2))
    table = "Begin Time (s)\tEnd Time (s)\tFile Offset (s)\tAnnotation\n11\t11.1\t1\tone\n12\t12.1\t2\ttwo\n"
    (pad.folder / "calls.txt").write_text(table)
    options = {"given": pad.folder / "calls.txt", "within": "0.5-2.5", "gaps": "2.25-2.5", "start": 0.5}
    pad_cli.process(pad.folder / "in", pad.folder, "events", find="notes", write="raven,textgrid", **options)
    rows = _rows(pad.folder / "a.events.csv")
    assert [(row["label"], row["start_s"], round(float(row["level"]), 2)) for row in rows] == [
        ("one", "1", 0.1),
        ("two", "2", 0.1),
    ]
    assert float(_rows(pad.folder / "a.intervals.csv")[0]["rate_hz"]) == pytest.approx(2 / 1.75)
    assert read_labels(pad.folder / "a.events.TextGrid", "pauses") == [(1.1, 2)]
    assert float(_rows(pad.folder / "corpus.events.selections.txt", delimiter="\t")[2]["Begin Time (s)"]) == 4


def test_loud_rumble_just_under_a_vocoders_bands_does_not_set_its_level(speech):
    rumble = 10 * speech.std() * tone(len(speech) / RATE, 75)
    plain, rumbling = (pad_cli.vocode(one, RATE, band_range="100-4000") for one in (speech, speech + rumble))
    assert abs(decibels(rumbling.std() / plain.std())) < 1
