"""Audio, presets, label files and records as people really have them."""

import struct

import numpy as np
import pytest
import soundfile as sf
from conftest import ROOT
from reference import RATE, snr

import pad_cli
from pad_cli.io import wav
from pad_cli.io.labels import read_labels
from pad_cli.io.presets import load_settings
from pad_cli.settings import Settings


def _run(pad, name, **options):
    (outcome,) = pad_cli.process(pad.folder / name, pad.folder / "out", write="wav", **options)
    return outcome


@pytest.mark.parametrize(
    ("name", "subtype", "least"),
    [
        ("a.wav", "PCM_24", 100),
        ("a.wav", "DOUBLE", 100),
        ("a.wav", "ULAW", 30),
        ("a.wav", "GSM610", 12),
        ("a.rf64", "PCM_16", 100),
        ("a.aiff", "PCM_16", 100),
        ("a.caf", "ALAC_16", 100),
        ("a.flac", "PCM_16", 100),
        ("a.ogg", "VORBIS", 20),
        ("a.mp3", "MPEG_LAYER_III", 20),
    ],
)
def test_any_encoding_gives_the_same_envelope(pad, talk, name, subtype, least):
    pad.save(name, talk, subtype=subtype)
    outcome = _run(pad, name, start=0.5)
    assert outcome.record["warnings"] == []
    expected = pad_cli.demodulate(talk[8000:], RATE).envelope
    assert snr(expected, pad.wav("out/a.envelope.wav")[: len(expected)]) > least


def test_bad_files_are_named_and_the_batch_goes_on(pad, talk):
    (pad.folder / "text.wav").write_text("not audio")
    (pad.folder / "zero.wav").touch()
    pad.save("none.wav", talk[:0])
    pad.save("nan.wav", np.where(np.arange(48000) == 20000, np.nan, talk))
    pad.save("inf.wav", np.where(np.arange(48000) == 8000, np.inf, talk))
    causes = {"text": "not audio", "zero": "empty", "none": "no samples", "nan": "1.25 s is NaN", "inf": "0.5 s is inf"}
    done = pad("demodulate", *(f"{name}.wav" for name in causes), "talk.wav", "--write", "csv", "--quiet", status=1)
    for line, (name, cause) in zip(done.err.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"pad: {name}.wav: ") and cause in line
    assert list(pad.files()) == ["summary.csv", "talk.csv", "talk.json"]


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        ("a.wav", "PCM_16"),
        ("a.aiff", "PCM_16"),
        ("a.rf64", "PCM_16"),
        ("a.flac", "PCM_16"),
        ("a.ogg", "VORBIS"),
        ("a.mp3", "MPEG_LAYER_III"),
    ],
)
def test_a_cut_file_is_never_silently_short(pad, speech, name, subtype):
    path = pad.save(name, speech, subtype=subtype)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    outcome = _run(pad, name)
    assert "cut short" in (outcome.error or outcome.record["warnings"][0])


@pytest.mark.parametrize(("declared", "whole"), [(0xFFFFFFFF, True), (0x7FFFF000, True), (20000, False)])
def test_a_wrong_length_in_the_header(pad, talk, declared, whole):
    content = bytearray((pad.folder / "talk.wav").read_bytes())
    struct.pack_into("<I", content, 4, min(declared + 36, 0xFFFFFFFF))
    struct.pack_into("<I", content, 40, declared)
    (pad.folder / "a.wav").write_bytes(content)
    outcome = _run(pad, "a.wav")
    if whole:
        assert outcome.record["input"]["frames"] == len(talk) and not outcome.record["warnings"]
    else:
        assert "fewer samples than it holds" in outcome.error


@pytest.mark.parametrize(("name", "subtype"), [("a.ogg", "VORBIS"), ("a.mp3", "MPEG_LAYER_III")])
def test_joined_streams_are_refused(pad, speech, name, subtype):
    path = pad.save(name, speech, subtype=subtype)
    path.write_bytes(2 * path.read_bytes())
    assert "several streams" in _run(pad, name).error


def test_an_mp3_with_no_length_header_is_whole_or_refused(pad, speech):
    path = pad.save("a.mp3", speech, subtype="MPEG_LAYER_III", bitrate_mode="VARIABLE", compression_level=0.5)
    path.write_bytes(path.read_bytes().replace(b"Xing", bytes(4), 1))
    outcome = _run(pad, "a.mp3")
    assert "no length header" in outcome.error if outcome.error else outcome.record["input"]["frames"] >= len(speech)


def test_a_wav_past_its_size_limit_becomes_rf64(pad, talk, monkeypatch):
    monkeypatch.setattr(wav, "LARGEST_WAV_BYTES", 1000)
    _run(pad, "talk.wav")
    assert sf.info(pad.folder / "out/talk.envelope.wav").format == "RF64"
    assert len(pad.wav("out/talk.envelope.wav")) == len(talk)
    assert b"PEAK" not in (pad.folder / "out/talk.envelope.wav").read_bytes()[:200]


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
    "content",
    [
        b"1.500000\t2.250000\tclick\n3.000000\t4.000000\t\n",
        b"1,500000\t2,250000\t7\r\n\\\t100,0\t900,0\r\n3,000000\t4,000000\tcaf\xe9\r\n\r\n",
        "Start\tEnd\tLabel\n# mine\n 1.5   2.25  door 2\n3 - 4\n".encode("utf-16"),
        b'\xef\xbb\xbf"1.5","2.25","2"\n3,4,cough\n,,\n',
        b"1,5;2,25;x\n3;4\n",
    ],
)
def test_label_files_as_people_edit_them(tmp_path, content):
    (tmp_path / "labels.txt").write_bytes(content)
    assert read_labels(tmp_path / "labels.txt") == [(1.5, 2.25), (3, 4)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2\t1", "ends before"),
        ("2\t2\tclick", "a point"),
        ("1,5,2,5", "not a label"),
        ("#REF!\t2", "not a label"),
        ("l.5\t2", "not a label"),
        ("1,5\tclick", "not a label"),
    ],
)
def test_a_doubtful_label_is_refused_with_its_line(tmp_path, line, cause):
    (tmp_path / "labels.txt").write_text(f"0.1\t0.2\n{line}\n")
    with pytest.raises(pad_cli.SettingsError, match=f"line 2: .*{cause}"):
        read_labels(tmp_path / "labels.txt")


@pytest.mark.parametrize("record", sorted((ROOT / "tests" / "records").glob("*.json")), ids=lambda path: path.name)
def test_a_stored_record_still_opens_as_a_preset(speech, record, pad):
    stored = pad.json(record)["channels"][0]
    found = pad_cli.cascade(speech, RATE, record).channels[0]
    assert (found["timescales_s"], found["noise"]) == (stored["timescales_s"], stored["noise"])
