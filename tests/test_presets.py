"""Presets and records as people really have them."""

import pytest
from conftest import ROOT
from reference import RATE

import pad_cli
from pad_cli.options.settings import Settings
from pad_cli.tasks.envelope import load_settings


@pytest.mark.parametrize(
    "content",
    [
        b"timescale: 125ms\nsum_bands: true\nbands: 4\n",
        b"\xef\xbb\xbfTimescale : 8 Hz\r\nsum-bands: Yes\r\nBANDS: '4'\r\nnoise:\r\n",
        "---\ntimescale: 1.25e-1 # s\nsum bands: on\nbands: 4.0\nrate: null\n".encode("utf-16"),
    ],
)
def test_presets_as_people_type_them(tmp_path, content):
    (tmp_path / "p.yaml").write_bytes(content)
    assert load_settings(tmp_path / "p.yaml", {}) == Settings(timescale=0.125, bands=4, sum_bands=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("timescael: 50ms", "did you mean 'timescale'"),
        ("timescale: 50ms\ntimescale: 1s", "twice"),
        ("timescale: [50ms", "line 1"),
        ("timescale:50ms", "space after the colon"),
        ("timescale: 50ms\nlength_scale: 1\nvariance: 1", "not both"),
        ("a: " + "[" * 5000, "p.yaml"),
        (
            "a: &a [x, x, x]\n"
            + "".join(f"{'a' * k}: &{'a' * k} [{f'*{chr(97) * (k - 1)},' * 9}]\n" for k in range(2, 12)),
            "unknown key",
        ),
        ("#" * 200_000, "larger than"),
    ],
    ids=range(8),
)
def test_bad_presets_are_refused_by_cause(tmp_path, content, cause):
    (tmp_path / "p.yaml").write_text(content)
    with pytest.raises(pad_cli.SettingsError, match=cause):
        load_settings(tmp_path / "p.yaml", {})


def test_a_flag_beats_the_preset():
    settings = load_settings("nguyen2023", {"timescale": "2s", "method": "map", "carrier": "white"})
    assert (settings.timescale, settings.length_scale, settings.method, settings.carrier_noise) == (
        2,
        None,
        "map",
        None,
    )


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("band_range", "1-4kHz", (1000, 4000)),
        ("band_range", "1 kHz - 4", (1000, 4000)),
        ("band_range", "500Hz-4kHz", (500, 4000)),
        ("band_range", "500Hz-4000", (500, 4000)),
        ("band_range", ["1", "4kHz"], (1000, 4000)),
        ("timescale_range", "5-80ms", (0.005, 0.08)),
        ("gaps", "0.1-0.15min; 20-21", ((6, 9), (20, 21))),
    ],
)
def test_one_unit_serves_both_ends(name, text, value):
    assert getattr(load_settings(None, {name: text}), name) == value


@pytest.mark.parametrize(("name", "text"), [("band_range", "500-4kHz"), ("gaps", "1min-90")])
def test_a_range_that_may_mean_two_things_is_refused(name, text):
    with pytest.raises(pad_cli.SettingsError, match="give each end its own unit"):
        load_settings(None, {name: text})


def test_none_is_a_baseline_and_not_the_default(tmp_path):
    (tmp_path / "p.yaml").write_text("baseline: none\nnoise: none\n")
    settings = load_settings(tmp_path / "p.yaml", {})
    assert (settings.baseline, settings.noise) == ("none", None)


def test_a_record_of_format_1_keeps_its_constant_offset(speech):
    assert load_settings(ROOT / "tests/records/format1.json", {}, cascade=True).baseline == "none"


def test_built_in_presets_survive_any_code_page():
    assert all(path.read_bytes().isascii() for path in (ROOT / "pad_cli" / "presets").iterdir())


@pytest.mark.parametrize("record", sorted((ROOT / "tests" / "records").glob("*.json")), ids=lambda path: path.name)
def test_a_stored_record_still_opens_as_a_preset(speech, record, pad):
    stored = pad.json(record)["channels"][0]
    found = pad_cli.cascade(speech, RATE, record).channels[0]
    assert (found["timescales_s"], found["noise"]) == (stored["timescales_s"], stored["noise"])
