"""Syllables and notes, on sounds whose events are known, and in readers that others wrote."""

import csv

import numpy as np
import pytest
import soundfile as sf
from conftest import ROOT
from reference import RATE, narrow, notes, times, tone
from scipy import signal

import pad_cli
from pad_cli.numerics import workspace
from pad_cli.numerics.chains import odds_of_on
from pad_cli.numerics.peaks import local_maxima, prominences
from pad_cli.tasks.events import peaks


def _notes(samples, rate=RATE, **options):
    found = pad_cli.events(samples, rate, find="notes", **options)
    return np.column_stack([found["start_s"], found["end_s"]])


def _song(rng, rate, on_s, off_s, count=12):
    """An envelope of flat notes in nothing, and their starts and ends."""
    steps = np.tile([off_s, on_s], count) * rng.uniform(0.8, 1.2, 2 * count)
    bounds = np.round((np.cumsum(steps) + max(on_s, off_s)) * rate).astype(int).reshape(-1, 2)
    envelope = np.zeros(bounds[-1, 1] + round(2 * max(on_s, off_s) * rate))
    for start, stop in bounds:
        envelope[start:stop] = rng.uniform(0.5, 1)
    return envelope, bounds / rate


def _talk(rng, lengths_s=(0.2,) * 10, voiced=True):
    """Vowels that swell and fade, between half seconds of faint noise, and their middles."""
    sizes = np.round(np.array(lengths_s) * RATE).astype(int)
    envelope = np.pad(np.concatenate([np.hanning(size) * rng.uniform(0.5, 1) for size in sizes]), RATE // 2)
    phase = 2 * np.pi * 140 * np.arange(len(envelope)) / RATE
    wave = sum(np.sin(k * phase + k * k) / k for k in range(2, 18)) if voiced else rng.standard_normal(len(envelope))
    return envelope * wave + 1e-3 * rng.standard_normal(len(envelope)), 0.5 + (np.cumsum(sizes) - sizes / 2) / RATE


def _swells(rng, levels, hertz=400):
    """A tone that swells to each RMS in turn, with rests between."""
    envelope = np.pad(np.outer(levels, np.pad(np.hanning(6400), 1600)).ravel(), RATE // 2)
    return envelope * tone(len(envelope) / RATE, hertz) + 1e-3 * rng.standard_normal(len(envelope))


def test_the_chain_agrees_with_a_sum_over_all_its_paths(rng):
    ratios, switching = rng.normal(0, 2, 8), 0.1
    paths = (np.arange(256)[:, None] >> np.arange(8)) & 1
    odds = switching / (1 - switching)
    weights = np.exp(paths @ ratios) * odds ** (np.abs(np.diff(paths)).sum(axis=1) + (paths[:, 0] + paths[:, -1]) / 2)
    assert odds_of_on(ratios, switching) == pytest.approx((weights @ paths) / (weights @ (1 - paths)))


def test_prominences_are_scipys(rng):
    curve = np.cumsum(rng.standard_normal(500))
    tops = local_maxima(curve)
    assert prominences(curve, tops, 20) == pytest.approx(signal.peak_prominences(curve, tops, 41)[0])


@pytest.mark.parametrize("voiced", [True, False], ids=["spoken", "whispered"])
def test_each_vowel_is_one_syllable(rng, voiced):
    samples, middles = _talk(rng, rng.uniform(0.12, 0.25, 15), voiced)
    found = pad_cli.events(samples, RATE)
    assert found["peak_s"] == pytest.approx(middles, abs=0.04)
    assert (found["end_s"][:-1] <= found["start_s"][1:]).all() and (np.median(found["voicing"]) > 0.7) == voiced
    assert ((found["start_s"] <= found["rise_s"]) & (found["rise_s"] <= found["peak_s"])).all()


def test_a_rise_is_the_envelopes_steepest(rng):
    """A raised cosine of length T is steepest a quarter of the way in, at half its height: 2π / T nepers a second."""
    samples, middles = _talk(rng, [0.4] * 5)
    found = pad_cli.events(samples, RATE)
    assert found["rise_s"] == pytest.approx(middles - 0.1, abs=0.015)
    assert np.median(found["rise_per_s"] / found["level"]) == pytest.approx(np.pi / 0.4, rel=0.15)
    assert np.median(found["rise_db_per_s"]) == pytest.approx(8.686 * 2 * np.pi / 0.4, rel=0.15)


@pytest.mark.parametrize("kind", ["syllables", "notes"])
def test_an_excerpts_events_keep_the_files_time(rng, kind):
    samples = _swells(rng, [0.1, 0.3, 0.2, 0.15])
    excerpt, cut = pad_cli.events(samples, RATE, find=kind, start=0.25), pad_cli.events(samples[4000:], RATE, find=kind)
    assert len(cut["peak_s"]) == 4
    for name, column in cut.items():
        assert excerpt[name] == pytest.approx(column + 0.25 * (name in ("start_s", "end_s", "peak_s", "rise_s"))), name


@pytest.mark.parametrize("kind", ["syllables", "notes"])
@pytest.mark.parametrize("hertz", [400, 550], ids=["within a band", "between two"])
def test_an_events_level_is_the_rms_at_its_peak(rng, kind, hertz):
    levels = [0.1, 0.3, 0.2, 0.15]
    assert pad_cli.events(_swells(rng, levels, hertz), RATE, find=kind)["level"] == pytest.approx(levels, rel=0.03)


def test_a_soft_breath_is_less_likely_a_syllable_than_a_vowel_as_soft(rng):
    samples, soft = _talk(rng)[0], np.pad(0.02 * np.hanning(3200), (1600, 3 * RATE - 4800))
    vowel = sum(tone(3, 140 * k) for k in range(2, 20)) / 18**0.5
    found = [
        pad_cli.events(samples + soft * wave, RATE, least_probability=0.001)
        for wave in (narrow(rng, len(soft), 250, 2800), vowel)
    ]
    assert [events["peak_s"][0] for events in found] == pytest.approx([0.2, 0.2], abs=0.05)
    assert found[0]["probability"][0] < found[1]["probability"][0] - 0.15


def _buzz(seconds, pitch):
    return sum(tone(seconds, k * pitch) / (1 + (k * pitch / 900) ** 2) for k in range(1, int(3500 / pitch)))


@pytest.mark.parametrize("pitch", [83, 125])
def test_a_held_vowel_is_one_voiced_syllable(rng, pitch):
    held = np.minimum(times(6) % 2 - 0.3, 1.7 - times(6) % 2).clip(0, 0.04) * _buzz(6, pitch)
    found = pad_cli.events(held + 1e-4 * rng.standard_normal(len(held)), RATE)
    assert found["duration_s"].sum() > 3 and list(found["bout"]) == [1, 2, 3] and found["voicing"].min() > 0.9


def test_taps_are_no_syllables_and_do_not_split_a_pause(speech, rng):
    taps = np.exp(-(times(3) % 0.27) / 0.006) * rng.standard_normal(3 * RATE) * 3 * speech.std()
    hiss = 0.01 * speech.std() * rng.standard_normal(len(taps))
    quiet, tapped = (pad_cli.events(np.r_[speech, hiss + gain * taps, speech], RATE).channels[0] for gain in (0, 1))
    assert tapped["pauses"] == quiet["pauses"] == 5 and abs(tapped["events"] - quiet["events"]) <= 2
    assert not len(pad_cli.events(taps + hiss, RATE)["peak_s"])


def test_a_quiet_turn_counts_and_a_distant_one_is_warned_of(speech):
    level, quiet, distant = (pad_cli.events(np.r_[speech, gain * speech], RATE) for gain in (1, 0.1, 0.01))
    assert len(quiet["peak_s"]) > 0.92 * len(level["peak_s"]) and len(distant["peak_s"]) < 0.6 * len(level["peak_s"])
    assert "too distant" in distant.warnings[0] and not level.warnings


def test_rates_pauses_and_npvi(rng):
    samples = np.concatenate([_talk(rng, [0.2, 0.2, 0.3, 0.3] * 2)[0] for _ in range(2)])
    (tempo,) = pad_cli.events(samples, RATE).channels
    assert (tempo["events"], tempo["pauses"], tempo["rate_hz"]) == (16, 1, pytest.approx(16 / 6))
    assert tempo["pause_s"] == pytest.approx(1, abs=0.06)
    assert tempo["articulation_rate_hz"] == pytest.approx(4, rel=0.04)
    intervals = np.array([0.2, 0.25, 0.3, 0.25, 0.2, 0.25, 0.3])
    assert tempo["npvi"] == pytest.approx(
        200 * np.mean(abs(np.diff(intervals)) / (intervals[1:] + intervals[:-1])), abs=3
    )
    assert pad_cli.events(samples, RATE, shortest_pause=1.5).channels[0]["pauses"] == 0


def test_the_npvi_of_notes_reaches_across_pauses(rng):
    """A rest is part of a song's rhythm."""
    intervals = np.array([0.2, 0.2, 0.2, 0.8, 0.2, 0.2, 0.2])
    envelope = np.zeros(3 * RATE)
    for start in np.round(np.cumsum([0.5, *intervals]) * RATE).astype(int):
        envelope[start : start + 1600] = np.hanning(1600)
    (tempo,) = pad_cli.events(envelope * tone(3) + 0.01 * rng.standard_normal(3 * RATE), RATE, find="notes").channels
    assert (tempo["events"], tempo["pauses"]) == (8, 1)
    assert tempo["npvi"] == pytest.approx(
        200 * np.mean(abs(np.diff(intervals)) / (intervals[1:] + intervals[:-1])), abs=2
    )


def test_a_gap_holds_no_syllables_and_is_no_pause(rng):
    samples, middles = _talk(rng, [0.2] * 15)
    found = pad_cli.events(samples, RATE, gaps="1.5-2.5")
    assert found["peak_s"] == pytest.approx(middles[np.abs(middles - 2) > 0.5], abs=0.03)
    assert (found.channels[0]["pauses"], found.channels[0]["rate_hz"]) == (0, pytest.approx(10 / 3))


def test_real_speech_keeps_its_syllables_under_gain_padding_and_noise(speech, rng):
    plain = pad_cli.events(speech, RATE)["peak_s"]
    assert 44 <= len(plain) <= 54 and plain[0] > 0.2
    for gain in (1e-3, 1e-20, 1e20):
        assert pad_cli.events(speech * gain, RATE)["peak_s"] == pytest.approx(plain, abs=1e-3)
    for changed, delay_s in [
        (np.pad(speech, RATE), 1),
        (speech + 0.3 * speech.std() * rng.standard_normal(len(speech)), 0),
    ]:
        found = pad_cli.events(changed, RATE)["peak_s"] - delay_s
        assert np.mean(np.abs(found - plain[:, None]).min(axis=1) < 0.04) > 0.85 and len(found) <= len(plain) + 3


_STEADY = {
    "white": lambda rng: rng.standard_normal(20 * RATE),
    "narrow": lambda rng: narrow(rng, 20 * RATE, 500, 600),
    "a tone in noise": lambda rng: tone(20) + rng.standard_normal(20 * RATE),
    "buzz": lambda rng: sum(tone(10, 50 * k) / k for k in range(1, 20)) + 0.05 * rng.standard_normal(10 * RATE),
    "rising": lambda rng: rng.standard_normal(40 * RATE) * 10 ** (times(40) / 80),
    "padded": lambda rng: np.pad(rng.standard_normal(10 * RATE), RATE),
    "dropping out": lambda rng: rng.standard_normal(10 * RATE) * (times(10) % 0.3 > 0.02),
    "faded": lambda rng: rng.standard_normal(3 * RATE) * (np.minimum(times(3), 3 - times(3)) / 0.25).clip(max=1),
    "silence": lambda rng: np.zeros(RATE),
    "a few samples": lambda rng: rng.standard_normal(50),
}


@pytest.mark.parametrize("kind", ["syllables", "notes"])
@pytest.mark.parametrize("name", _STEADY)
def test_steady_sound_holds_no_events(rng, name, kind):
    assert len(pad_cli.events(_STEADY[name](rng), RATE, find=kind)["peak_s"]) <= (name == "narrow")


@pytest.mark.parametrize(
    ("rate", "hertz", "on_s", "off_s", "noise", "tolerance_s"),
    [
        (32000, None, 0.15, 0.1, 0.01, 0.0003),
        (44100, 1000, 0.15, 0.1, 0, 0.001),
        (384000, 45000, 0.003, 0.02, 0.1, 0.0005),
        (44100, 5000, 0.015, 0.012, 0.1, 0.002),
        (22050, 100, 0.6, 0.6, 0.1, 0.04),
        (1000, 25, 4, 6, 0.4, 0.3),
        (32000, 3000, 0.1, 0.2, 0.8, 0.02),
    ],
    ids=["gated", "in digital silence", "bat", "trill", "frog", "elephant", "under the noise"],
)
def test_notes_are_found_at_any_scale(rng, rate, hertz, on_s, off_s, noise, tolerance_s):
    envelope, truth = _song(rng, rate, on_s, off_s)
    wave = np.sin(2 * np.pi * hertz * np.arange(len(envelope)) / rate) if hertz else rng.standard_normal(len(envelope))
    assert _notes(envelope * wave + noise * rng.standard_normal(len(wave)), rate) == pytest.approx(
        truth, abs=tolerance_s
    )


def test_the_pulses_of_a_croak_are_one_note(rng):
    envelope, truth = _song(rng, RATE, 0.3, 0.3)
    pulses = np.arange(len(envelope)) % 200 < 50
    assert _notes((envelope * pulses + 0.02) * rng.standard_normal(len(envelope))) == pytest.approx(truth, abs=0.013)


def test_padding_is_not_taken_for_the_background(rng):
    envelope, truth = _song(rng, RATE, 0.1, 0.1)
    samples = (envelope + 0.03) * rng.standard_normal(len(envelope))
    assert _notes(np.pad(samples, 3 * RATE)) == pytest.approx(truth + 3, abs=0.002)


@pytest.mark.parametrize("is_tonal", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_dense_song_needs_no_long_pause(seed, is_tonal):
    rng = np.random.default_rng(seed)
    envelope, truth = _song(rng, RATE, 0.12, 0.016, 14)
    first, last = round(truth[0, 0] * RATE) - 200, round(truth[-1, 1] * RATE) + 200
    wave = tone(len(envelope) / RATE, 2200) if is_tonal else rng.standard_normal(len(envelope))
    samples = (envelope * wave + 0.01 * rng.standard_normal(len(envelope)))[first:last]
    errors_s = np.abs(_notes(samples) - truth + first / RATE).ravel()
    assert errors_s.max() < 0.012 and np.median(errors_s) < 0.001  # A few ends lie inside their gap.


@pytest.mark.parametrize(("on_s", "off_s"), [(0.015, 0.012), (0.05, 0.03)])
def test_a_trill_that_fills_its_clip_is_not_its_background(rng, on_s, off_s):
    time = times(40 * (on_s + off_s) + off_s)
    trill = (time % (on_s + off_s) > off_s) * np.sin(2 * np.pi * 4000 * time)
    for noise in 0.1 * rng.standard_normal((10, len(time))):
        lengths_s = np.diff(_notes(trill + noise))[:, 0]
        assert lengths_s[1:-1] == pytest.approx([on_s] * 38, abs=0.001)
        # Too little lies beyond the outer two to place them to the sample.
        assert lengths_s[[0, -1]] == pytest.approx(on_s, abs=0.004)


def test_a_buzz_is_background_although_it_has_gaps_between_its_pulses(rng):
    envelope, truth = _song(rng, RATE, 0.1, 0.2)
    time = np.arange(len(envelope)) / RATE
    buzz = sum(np.cos(2 * np.pi * 100 * k * time) for k in range(1, 70)) / 30
    found = _notes(envelope * tone(len(time) / RATE, 2550) + buzz + 1e-3 * rng.standard_normal(len(time)))
    assert found == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize(("off_s", "noise"), [(0.5, 0.02), (0.25, 0.001)], ids=["fading out", "lasting to the next"])
def test_an_echo_is_not_part_of_its_note(rng, off_s, noise):
    envelope, truth = _song(rng, RATE, 0.15, off_s)
    room = np.exp(-times(1) / 0.08) * rng.standard_normal(RATE)
    dry = envelope * rng.standard_normal(len(envelope))
    wet = dry + 0.15 * signal.fftconvolve(dry, room / np.linalg.norm(room))[: len(dry)]
    found = _notes(wet + noise * rng.standard_normal(len(dry)))
    assert len(found) == len(truth) and np.median(np.abs(found - truth)[:, 1]) < 0.03


def test_the_shortest_note_and_gap_can_be_given(rng):
    envelope, truth = _song(rng, RATE, 0.1, 0.1)
    envelope[800:880] = 1
    samples = (envelope + 0.01) * rng.standard_normal(len(envelope))
    assert [len(_notes(samples, shortest=s)) for s in (None, 0, "1s")] == [12, 13, 0]
    assert _notes(samples, shortest_gap=0.125, start=0.1) == pytest.approx(truth[[[0, -1]], [0, 1]], abs=0.002)


def test_a_band_range_and_a_measured_noise_choose_what_is_heard(rng):
    envelope, truth = _song(rng, RATE, 0.1, 0.2)
    seconds = len(envelope) / RATE
    both = envelope * tone(seconds, 5000) + np.roll(envelope, 2400) * tone(seconds, 1000)
    both += 0.05 * rng.standard_normal(len(both))
    assert _notes(both, band_range="3-7kHz", noise_from="0-0.2") == pytest.approx(truth, abs=0.004)


def test_doubtful_notes_are_real_at_least_as_often_as_they_say(rng):
    envelope, truth = _song(rng, RATE, 0.08, 0.4, 250)
    samples = rng.standard_normal(len(envelope)) + 0.6 * envelope * rng.standard_normal(len(envelope))
    found = pad_cli.events(samples, RATE, find="notes", least_probability=0.05)
    real = ((truth[:, 0, None] < found["end_s"]) & (found["start_s"] < truth[:, 1, None])).any(axis=0)
    doubtful = found["probability"] < 0.9
    assert doubtful.sum() > 20 and real[~doubtful].mean() > 0.98
    assert 0 < real[doubtful].mean() - found["probability"][doubtful].mean() < 0.3


@pytest.mark.parametrize("kind", ["syllables", "notes"])
def test_blocks_change_nothing(speech, monkeypatch, kind):
    samples, rate = (speech, RATE) if kind == "syllables" else sf.read(ROOT / "sample_audio" / "finch.flac")
    whole = pad_cli.events(samples, rate, find=kind)
    for module in (workspace, peaks):
        monkeypatch.setattr(module, "BLOCK_NODES", 333)
    monkeypatch.setattr(workspace, "BLOCK_SAMPLES", 9999)
    for name, column in pad_cli.events(samples, rate, find=kind).items():
        assert len(column) > 20 and column == pytest.approx(whole[name], rel=1e-3, abs=1e-4), name


def test_praat_audacity_and_raven_files_open_in_other_readers(pad, rng):
    import crowsetta

    parselmouth = pytest.importorskip("parselmouth")

    left, right = (notes(rng, 3)[0] * rng.standard_normal(3 * RATE) for _ in range(2))
    pad.save("song.wav", 0.1 * np.column_stack([left, right]))
    pad("events", "song.wav", "--find", "notes", "--start", "0.05", "--write", "csv,png,textgrid,audacity,raven")
    rows, stem = pad.csv("pad_out/song.events.csv"), pad.folder / "pad_out" / "song.events"
    second = rows[rows["channel"] == 2]
    assert second["start_s"] == pytest.approx(_notes(right)[:, 0], abs=0.001)

    grid, ask = parselmouth.read(f"{stem}.TextGrid"), parselmouth.praat.call
    assert [ask(grid, "Get tier name", tier) for tier in (3, 4)] == ["notes_ch2", "peaks_ch2"]
    assert [ask(grid, "Get tier name", tier) for tier in (5, 6)] == ["pauses_ch1", "pauses_ch2"]
    assert ask(grid, "Get number of points", 4) == len(second)
    assert ask(grid, "Get start time of interval", 3, 2) == pytest.approx(second["start_s"][0])
    assert crowsetta.formats.seq.AudSeq.from_file(f"{stem}.txt").end_times == pytest.approx(rows["end_s"], abs=1e-6)
    boxes = crowsetta.formats.bbox.Raven.from_file(f"{stem}.selections.txt").to_bbox()
    assert [box.onset for box in boxes] == pytest.approx(rows["start_s"], abs=1e-6)


def _calls(rng, *calls):
    """Each is its start, its RMS and its band, and lasts 0.1 s."""
    samples = 1e-3 * rng.standard_normal(4 * RATE)
    for start_s, level, band in calls:
        samples[round(start_s * RATE) :][:1600] += level * narrow(rng, RATE, *band)[:1600]
    return samples


def test_each_note_has_its_box_bout_and_height(pad, rng):
    bands = [(2000, 3000), (2000, 3000), (5000, 6500)]
    song = pad.save("song.wav", _calls(rng, *zip((0.5, 0.7, 2.5), (0.1, 0.1, 0.02), bands, strict=True)))
    pad_cli.process(song, pad.folder, "events", find="notes", write="raven,csv")
    with (pad.folder / "song.events.selections.txt").open() as file:
        boxes = [(float(b["Low Freq (Hz)"]), float(b["High Freq (Hz)"])) for b in csv.DictReader(file, delimiter="\t")]
    rows, (figures,) = pad.csv("song.events.csv"), pad.json("song.events.json")["channels"]
    assert np.array(boxes) == pytest.approx(np.array(bands), abs=200)
    assert ((rows["low_hz"] < rows["peak_hz"]) & (rows["peak_hz"] < rows["high_hz"])).all()
    assert list(rows["bout"]) == [1, 1, 2] and rows["duration_s"] == pytest.approx([0.1] * 3, abs=0.003)
    assert rows["snr_db"] == pytest.approx([43, 43, 29], abs=2.5)
    assert (figures["sounding_s"], figures["bout_s"]) == pytest.approx((0.3, 0.2), abs=0.01)
    assert len(pad_cli.events(song, find="notes", least_snr=35)["peak_s"]) == 2


def test_a_note_can_end_so_far_under_its_peak(rng):
    decay = 10 ** (-10 * (times(4) % 1 - 0.2)) * (times(4) % 1 > 0.2)  # 200 dB a second.
    found = _notes(decay * tone(4, 3000) + 1e-3 * rng.standard_normal(4 * RATE), ends_below=20)
    assert np.diff(found)[:, 0] == pytest.approx([0.1] * 4, abs=0.02)


@pytest.mark.parametrize(("hertz", "expected"), [(3.5, 3.5), (10, 10), (2, 0)])
def test_a_train_has_its_own_rate_within_bouts(rng, hertz, expected):
    pulses = (times(5) * hertz % 1 < 0.02 * hertz) * (times(5) % 2.5 > 1.3)
    (figures,) = pad_cli.events((pulses + 0.01) * rng.standard_normal(5 * RATE), RATE, find="notes").channels
    assert (figures["articulation_rate_hz"] or 0) == pytest.approx(expected, rel=0.04)


def test_a_trill_parts_at_dips_that_never_reach_the_background(rng):
    trill = (1 + 0.75 * np.cos(2 * np.pi * 12 * times(3) + np.pi)) * (np.abs(times(3) - 1.5) < 0.5)
    assert len(_notes(trill * tone(3, 3000) + 1e-3 * rng.standard_normal(3 * RATE))) == 12


def test_a_faint_call_is_doubted_only_beside_loud_ones(rng):
    band, hiss = (2000, 4000), 1e-3 * rng.standard_normal(20 * RATE)
    faint, loud = _calls(rng, (2, 0.005, band)), _calls(rng, *((at, 0.5, band) for at in (1, 2, 3)))
    assert [len(_notes(np.concatenate(parts))) for parts in ([faint], [loud, faint], [loud, hiss, faint])] == [1, 3, 4]


def test_an_empty_top_of_the_spectrum_changes_nothing(rng):
    samples = _calls(rng, (1, 0.01, (2000, 3000)), (2, 0.02, (4000, 5000)))
    plain, resampled = (pad_cli.events(signal.resample_poly(samples, k, 1), k * RATE, find="notes") for k in (1, 3))
    assert resampled["start_s"] == pytest.approx([1, 2], abs=0.003)
    assert resampled["level"] == pytest.approx(plain["level"], rel=0.3)


@pytest.mark.parametrize("band", [(60, 120), (400, 430)])
def test_loud_rumble_holds_no_notes(rng, band):
    assert not len(_notes(narrow(rng, 30 * RATE, *band) + 0.01 * rng.standard_normal(30 * RATE)))


def test_faint_whistles_are_found_in_a_wide_band_and_boxed_without_its_noise(rng):
    seconds = np.arange(2 * 250_000) / 250_000
    whistles = 0.45 * np.sin(2 * np.pi * 60_000 * seconds) * (np.abs(seconds % 0.4 - 0.2) < 0.005)
    found = pad_cli.events(whistles + rng.standard_normal(len(seconds)), 250_000, find="notes")
    assert len(found["peak_s"]) == 5 and np.median(found["high_hz"] - found["low_hz"]) < 3000
    boxes = found.plot().axes[0].patches
    assert boxes and all(box.get_y() < 60 < box.get_y() + box.get_height() for box in boxes)


def test_faint_notes_part_at_shallower_dips(rng):
    trill = np.where(np.abs(times(4) - 2) < 0.6, 2.9 - 1.6 * np.cos(2 * np.pi * 5 * times(4)), 0)
    assert len(_notes(np.hypot(trill, 1) * rng.standard_normal(4 * RATE))) == 6


@pytest.mark.parametrize("hertz", [170, 220])
def test_tones_that_fill_a_clip_are_not_its_background(rng, hertz):
    tones = tone(4.7, hertz) * (times(4.7) % 0.6 < 0.5)
    assert len(_notes(tones + 0.02 * rng.standard_normal(len(tones)))) == 8


def test_a_band_that_misses_the_calls_is_warned_of(rng):
    samples = _calls(rng, (1, 0.1, (6000, 7000)), (2, 0.1, (6000, 7000)))
    missed, held = (pad_cli.events(samples, RATE, find="notes", band_range=band) for band in ("1-3kHz", "5-8kHz"))
    assert "outside 1000-3000 Hz" in missed.warnings[0] and not held.warnings


def test_a_corpus_is_summed_up_resumed_and_repeated_from_a_record(pad, rng):
    pad.save("corpus/song.wav", 0.1 * notes(rng, 2)[0] * rng.standard_normal(2 * RATE))
    pad.save("corpus/silence.wav", np.zeros(RATE))
    pad("events", "corpus", "--find", "notes")
    count = pad.json("pad_out/song.events.json")["channels"][0]["events"]
    assert count > 3 and list(pad.csv("pad_out/summary.csv")["events"]) == [0, count]
    pad("events", "corpus", "--find", "notes", "--write", "raven,audacity")
    assert len(pad.json("pad_out/song.events.json")["outputs"]) == 5
    assert "2 skipped" in pad("events", "corpus", "--preset", "pad_out/song.events.json").out


@pytest.mark.parametrize(
    ("call", "options", "cause"),
    [
        (pad_cli.events, {"bands": 8}, "not an option of events"),
        (pad_cli.events, {"shortest_gap": 0.1}, "shortest-pause"),
        (pad_cli.demodulate, {"find": "notes"}, "events"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(call, options, cause):
    with pytest.raises(pad_cli.SettingsError, match=cause):
        call(tone(1), RATE, **options)


def test_calls_are_found_when_most_of_the_spectrum_is_empty(rng):
    samples = _calls(rng, *((at, 0.003, (2000, 3000)) for at in (1, 2, 3)))
    samples += signal.lfilter([1e-3], [1, -0.9], rng.standard_normal(len(samples)))
    found = _notes(signal.resample(samples, 3 * len(samples)), 3 * RATE)
    assert found[:, 0] == pytest.approx([1, 2, 3], abs=0.02)


def test_one_shout_does_not_make_the_talker_distant(speech):
    shout = np.hanning(RATE // 2) * _buzz(0.5, 180) * 30 * speech.std()
    plain, after = (pad_cli.events(np.r_[speech, gain * shout], RATE)["peak_s"] for gain in (0, 1))
    assert len(after) >= len(plain) - 2


def test_no_shortest_gap_parts_long_notes_that_nearly_touch(rng):
    envelope, truth = _song(rng, RATE, 0.3, 0.025)
    samples = envelope * tone(len(envelope) / RATE, 2200) + 0.1 * rng.standard_normal(len(envelope))
    assert _notes(samples, shortest_gap=0) == pytest.approx(truth, abs=0.01)
