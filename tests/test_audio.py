"""Recordings as phones, meeting software and field recorders leave them: read whole, or named."""

import struct
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import psutil
import pytest
import soundfile as sf
from conftest import WINDOWS
from reference import RATE, rebuilt, snr
from scipy import signal

import pad_cli
from pad_cli.io import wav
from pad_cli.io.audio import open_recording
from pad_cli.numerics import workspace
from pad_cli.options.settings import Settings

ID3V1 = b"TAG" + b"title".ljust(125)
LIST = b"LIST" + struct.pack("<I", 16) + b"INFOINAM\4\0\0\0abc\0"
CONTAINERS = [
    ("a.wav", {}),
    ("a.wav", {"endian": "BIG"}),
    ("a.wav", {"format": "WAVEX", "subtype": "PCM_24"}),
    ("a.rf64", {}),
    ("a.w64", {}),
    ("a.aiff", {}),
    ("a.caf", {}),
    ("a.au", {}),
]


def read(path, **options):
    """The samples as (time, channel), their rate, and the warnings."""
    with open_recording(path, Settings(**options), workspace.Workspace()) as found:
        return np.stack([c.fetch(0, c.frames) for c in found.channels], axis=1), found.rate, " ".join(found.warnings)


def encode(path, samples, codec, rate=RATE, picture=False, start_s=0.0, skip=(0, 0), tracks=1, main=None, **options):
    """By FFmpeg. The samples in `skip` are left out, and their time with them. Track n has 1/n of the amplitude."""
    quality = {"bit_rate": options.pop("bit_rate")} if "bit_rate" in options else {}
    with av.open(str(path), "w", container_options=options) as file:
        sounds = [file.add_stream(codec, rate, layout="mono", **quality) for _ in range(tracks)]
        if main:
            sounds[main - 1].disposition = av.stream.Disposition.default
        if picture:
            video = file.add_stream("mpeg4", 10, width=32, height=32)
            for _ in range(round(10 * len(samples) / rate)):
                file.mux(video.encode(av.VideoFrame(32, 32, "yuv420p")))
            file.mux(video.encode())
        for number, sound in enumerate(sounds, 1):
            for start in (start for start in range(0, len(samples), 800) if not skip[0] <= start < skip[1]):
                block = np.float32(samples[None, start : start + 800] / number)
                frame = av.AudioFrame.from_ndarray(block, "flt", "mono")
                frame.rate, frame.time_base, frame.pts = rate, Fraction(1, rate), start + round(start_s * rate)
                file.mux(sound.encode(frame))
            file.mux(sound.encode())
    return path


def lag_s(found, rate, original):
    found = signal.resample_poly(found[:, 0], RATE, rate)
    return (signal.correlate(found, original).argmax() - len(original) + 1) / RATE


@pytest.mark.parametrize(
    ("name", "subtype", "least"),
    [
        ("a.wav", "PCM_24", 100),
        ("a.wav", "DOUBLE", 100),
        ("a.wav", "ULAW", 30),
        ("a.wav", "GSM610", 12),
        ("a.wav", "IMA_ADPCM", 20),
        ("a.rf64", "PCM_16", 100),
        ("a.aiff", "PCM_16", 100),
        ("a.htk", "PCM_16", 100),
        ("a.caf", "ALAC_16", 100),
        ("a.flac", "PCM_16", 100),
        ("a.flac", "PCM_24", 100),
        ("a.ogg", "VORBIS", 20),
        ("a.mp3", "MPEG_LAYER_III", 20),
    ],
)
def test_any_encoding_gives_the_same_envelope(pad, talk, name, subtype, least):
    (outcome,) = pad_cli.process(pad.save(name, talk, subtype=subtype), pad.folder / "out", write="wav", start=0.5)
    assert outcome.record["warnings"] == []
    expected = pad_cli.demodulate(talk[8000:], RATE).envelope
    assert snr(expected, pad.wav("out/a.envelope.wav")[: len(expected)]) > least


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.m4a", "aac"),
        ("a.m4a", "alac"),
        ("a.3gp", "aac"),
        ("a.webm", "libopus"),
        ("a.mka", "flac"),
        ("a.wv", "wavpack"),
    ],
)
def test_what_phones_and_browsers_save_keeps_its_time_and_level(pad, talk, name, codec):
    found, rate, warnings = read(encode(pad.folder / name, talk, codec))
    assert (lag_s(found, rate, talk), warnings) == (0, "")
    assert len(found) / rate == pytest.approx(3, abs=0.07)
    assert found.std() == pytest.approx(talk.std(), rel=0.05)


@pytest.mark.parametrize(
    ("codec", "step"), [("pcm_u8", 2**-7), ("pcm_s16le", 2**-15), ("pcm_s32le", 1e-7), ("pcm_f32le", 1e-7)]
)
def test_ffmpegs_sample_formats_keep_their_zero_and_full_scale(pad, speech, codec, step):
    samples = speech[8000:16000]
    found = pad_cli.demodulate(encode(pad.folder / "a.mka", samples, codec))
    assert np.abs(rebuilt(found) - samples).max() <= step


@pytest.mark.parametrize(("name", "codec", "options"), [("a.aac", "aac", {}), ("a.mp3", "mp3", {"write_xing": "0"})])
def test_a_stream_with_no_stated_length_is_read_whole(pad, speech, name, codec, options):
    found, _, warnings = read(encode(pad.folder / name, speech, codec, **options))
    assert len(speech) <= len(found) < len(speech) + 2500 and not warnings


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mov", "pcm_s16le"), ("a.mkv", "flac")])
@pytest.mark.parametrize("start_s", [0, 0.5])
def test_a_videos_sound_keeps_the_pictures_time(pad, talk, name, codec, start_s):
    found, rate, warnings = read(encode(pad.folder / name, talk, codec, picture=True, start_s=start_s))
    assert lag_s(found, rate, talk) == pytest.approx(start_s, abs=0.001) and not warnings


def test_what_follows_a_drop_out_keeps_its_time(pad, talk):
    found, _, warnings = read(encode(pad.folder / "a.mkv", talk, "pcm_s16le", skip=(16000, 24000)))
    assert found[:, 0] == pytest.approx(np.where(np.arange(48000) // 8000 == 2, 0, talk), abs=1e-4)
    assert "first at 1 s" in warnings


def test_what_follows_a_damaged_frame_keeps_its_time(pad, talk):
    path = pad.save("a.flac", talk, subtype="PCM_16")
    content = path.read_bytes()
    path.write_bytes(content[:20000] + bytes(300) + content[20300:])
    found, _, warnings = read(path)
    assert found[-16000:, 0] == pytest.approx(talk[-16000:]) and len(found) == len(talk)
    assert "damaged" in warnings


def remux(source, name, lost=(), spoiled=(), stamp=lambda time_s: time_s):
    """A copy with some packets left out or overwritten, and its timestamps moved."""
    with av.open(str(source)) as old, av.open(str(source.with_name(name)), "w") as new:
        track = new.add_stream_from_template(old.streams.audio[0])
        for index, packet in enumerate(packet for packet in old.demux() if packet.size):
            if index in spoiled:
                packet.update(b"\xff" * packet.size)
            if index not in lost:
                packet.pts = packet.dts = round(stamp(float(packet.pts * packet.time_base)) / packet.time_base)
                packet.stream = track
                new.mux(packet)
    return source.with_name(name)


def delay_s(found, whole, rate):
    """Of the last half second, against the same file with nothing lost."""
    end = whole[-rate // 2 :, 0]
    return (signal.correlate(found[:, 0], end, "valid").argmax() - len(whole) + len(end)) / rate


@pytest.mark.parametrize(
    ("name", "codec", "rate", "lost"),
    [
        ("a.mka", "aac", 16000, [20]),
        ("a.mka", "aac", 44100, [2]),
        ("a.mka", "aac", 44100, [5, 7, 12, 13]),
        ("a.mka", "mp3", 22050, [20]),
        ("a.mka", "flac", 16000, [9]),
        ("a.m4a", "aac", 48000, [9]),
        ("a.webm", "libopus", 48000, [9]),
        ("a.flv", "aac", 44100, [9]),
        ("a.ts", "mp2", 32000, [9]),
        ("a.wma", "wmav2", 16000, [20]),
    ],
)
def test_what_follows_a_lost_packet_keeps_its_time(pad, rng, name, codec, rate, lost):
    path = encode(pad.folder / name, 0.1 * rng.standard_normal(2 * rate), codec, rate, bit_rate=64000)
    whole, _, warnings = read(remux(path, f"whole{path.suffix}"))
    assert not warnings
    found, _, warnings = read(remux(path, f"lost{path.suffix}", lost))
    assert delay_s(found, whole, rate) == pytest.approx(0, abs=0.001) and "silence fills in" in warnings


@pytest.mark.parametrize("spoiled", [(1, 2), (20,)])
def test_what_follows_a_damaged_packet_keeps_its_time(pad, talk, spoiled):
    path = encode(pad.folder / "a.m4a", talk, "aac")
    found, rate, warnings = read(remux(path, "b.m4a", spoiled=spoiled))
    assert lag_s(found, rate, talk) == 0 and "damaged" in warnings


def test_a_damaged_packet_keeps_its_length_where_there_are_no_timestamps(pad, talk):
    path = encode(pad.folder / "a.m4a", talk, "aac")
    found, rate, warnings = read(remux(path, "b.aac", spoiled=[20]))
    assert delay_s(found, read(remux(path, "c.aac"))[0], rate) == 0 and "damaged" in warnings


@pytest.mark.parametrize(("tick_s", "jitter_s"), [(1 / 64, 0), (0.04, 0), (0.25, 0), (0.001, 0.018), (0.001, 0.2)])
def test_coarse_or_jittery_timestamps_are_no_loss(pad, talk, rng, tick_s, jitter_s):
    path, latest_s = encode(pad.folder / "a.mka", talk, "mp3"), 0.0

    def stamp(time_s):
        nonlocal latest_s
        return (latest_s := max(latest_s, (time_s + rng.uniform(0, jitter_s)) // tick_s * tick_s))

    found, _, warnings = read(remux(path, "b.mka", stamp=stamp))
    assert np.array_equal(found, read(remux(path, "c.mka"))[0]) and "silence" not in warnings


def test_a_loss_is_found_in_its_place_among_jitter(pad, talk, rng):
    path = encode(pad.folder / "a.mka", talk, "aac")
    found, rate, warnings = read(remux(path, "b.mka", [21], stamp=lambda time_s: time_s + rng.uniform(0, 0.02)))
    assert delay_s(found, read(path)[0], rate) == pytest.approx(0, abs=0.003) and "first at 1.28 s" in warnings


def test_sound_keeps_up_with_a_clock_that_drifts(pad, talk):
    path = encode(pad.folder / "a.mka", np.tile(talk, 4), "mp3")
    found, rate, warnings = read(remux(path, "b.mka", stamp=lambda time_s: 1.03 * time_s))
    assert len(found) / rate == pytest.approx(12.36, abs=0.1) and "silence fills in" in warnings


def test_the_timestamps_of_an_avi_are_not_trusted(pad, rng):
    """FFmpeg counts a large packet twice."""
    path = encode(pad.folder / "a.avi", 0.1 * rng.standard_normal(32000), "aac", bit_rate=96000)
    found, _, warnings = read(path)
    assert len(found) == pytest.approx(32000, abs=2048) and not warnings


def test_a_loss_is_found_after_a_clock_starts_again(pad, talk):
    path = encode(pad.folder / "a.ts", talk, "mp2", bit_rate=64000)
    (pad.folder / "c.ts").write_bytes(path.read_bytes() + remux(path, "b.ts", [9]).read_bytes())
    assert len(read(pad.folder / "c.ts")[0]) == 2 * len(read(path)[0])


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "flac"), ("a.mov", "pcm_s16le"), ("a.ogg", "flac")])
def test_a_sound_track_can_be_chosen(pad, talk, name, codec):
    path = encode(pad.folder / name, talk, codec, tracks=2)
    found, _, warnings = read(path)
    assert found[:, 0] == pytest.approx(talk, abs=1e-4)
    assert "2 sound tracks; only track 1 " in warnings and "--track" in warnings
    for track in (1, 2):
        found, _, warnings = read(path, track=track)
        assert found[:, 0] == pytest.approx(talk / track, abs=1e-4) and not warnings
    with pytest.raises(pad_cli.InputError, match="no track 3; it has 2"):
        read(path, track=3)


def test_the_main_track_is_the_default_one(pad, talk):
    found, _, warnings = read(encode(pad.folder / "a.mkv", talk, "flac", tracks=3, main=2))
    assert found[:, 0] == pytest.approx(talk / 2, abs=1e-4) and "only track 2 " in warnings


def test_a_track_in_an_unknown_codec_keeps_its_number(pad, talk):
    path = encode(pad.folder / "a.mkv", talk, "flac", tracks=2)
    path.write_bytes(path.read_bytes().replace(b"A_FLAC", b"A_WHAT", 1))
    found, _, warnings = read(path)
    assert found[:, 0] == pytest.approx(talk / 2, abs=1e-4) and "only track 2 " in warnings
    assert np.array_equal(read(path, track=2)[0], found)
    with pytest.raises(pad_cli.InputError, match="track 1 is in a codec"):
        read(path, track=1)


def test_a_wav_or_an_array_has_one_track(pad, talk):
    assert np.array_equal(read(pad.folder / "talk.wav", track=1)[0][:, 0], talk)
    for sound in ([pad.folder / "talk.wav"], [talk, RATE]):
        with pytest.raises(pad_cli.InputError, match="no track 2; it has 1"):
            pad_cli.demodulate(*sound, track=2)


def test_a_silent_film_is_named(pad, talk):
    with pytest.raises(pad_cli.InputError, match="no sound"):
        read(encode(pad.folder / "b.mp4", talk, "aac", picture=True, tracks=0))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.wav", "ffconcat version 1.0\nfile talk.wav\n"),
        ("in/list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n../a.aac\n#EXT-X-ENDLIST\n"),
        ("in/list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nfile:{folder}/a.aac\n#EXT-X-ENDLIST\n"),
    ],
    ids=["concat", "relative", "absolute"],
)
def test_a_list_of_other_files_is_not_a_recording(pad, talk, name, text):
    encode(pad.folder / "a.aac", talk, "aac")
    (pad.folder / "in").mkdir()
    (pad.folder / name).write_text(text.format(folder=pad.folder))
    with pytest.raises(pad_cli.InputError, match="not audio"):
        read(pad.folder / name)


@pytest.mark.parametrize(
    ("codec", "endings"),
    [
        ("aac", "aac m4b mov 3g2 flv mts"),
        ("mp2", "mp2 mpg ts avi wav"),
        ("ac3", "ac3 m2ts w64"),
        ("eac3", "eac3"),
        ("wmav2", "wma wmv asf"),
        ("libopus", "opus spx"),
        ("tta", "tta"),
        ("adpcm_ima_qt", "caf"),
        ("g722", "au"),
    ],
)
def test_the_formats_that_a_folder_is_searched_for_open(pad, rng, codec, endings):
    for ending in endings.split():
        path = encode(pad.folder / f"a,,b.{ending}", 0.1 * rng.standard_normal(9600), codec, 48000, bit_rate=64000)
        assert len(read(path)[0]) == pytest.approx(9600, abs=2500)


@pytest.mark.parametrize("channels", [2, 8])
@pytest.mark.parametrize(("name", "subtype"), [("a.flac", "PCM_16"), ("a.wav", "PCM_16"), ("a.ogg", "VORBIS")])
def test_channels_stay_apart(pad, rng, channels, name, subtype):
    levels = np.arange(1, channels + 1) / 50
    found = read(pad.save(name, levels * rng.standard_normal((16000, channels)), subtype=subtype), start=0.25)[0]
    assert found.shape == (12000, channels)
    assert np.sort(found.std(axis=0)) == pytest.approx(levels, rel=0.2)


@pytest.mark.parametrize(("name", "subtype"), [("a.ogg", "VORBIS"), ("a.mp3", "MPEG_LAYER_III")])
def test_joined_streams_are_read_whole(pad, speech, name, subtype):
    path = pad.folder / name
    path.write_bytes(b"".join(pad.save(name, part, subtype=subtype).read_bytes() for part in (speech, speech[:80000])))
    found, _, warnings = read(path)
    assert len(found) == pytest.approx(len(speech) + 80000, abs=3000) and not warnings


@pytest.mark.parametrize(
    ("name", "subtypes", "slack_s"),
    [("a.ogg", ["VORBIS"] * 2, 0.06), ("a.ogg", ["VORBIS", "OPUS"], 0.06), ("a.mp3", ["MPEG_LAYER_III"] * 2, 0.3)],
)
@pytest.mark.parametrize(
    "layouts", [[(16000, 1), (48000, 1)], [(48000, 1), (16000, 2)], [(24000, 2), (24000, 1)]], ids=range(3)
)
def test_joined_streams_that_differ_are_converted_to_the_first(pad, name, subtypes, slack_s, layouts):
    """Lengths are out by a Vorbis block, or by the delays of MP3's encoder."""

    def part(subtype, rate, channels):
        tone = np.sin(2 * np.pi * 440 * np.arange(rate) / rate)[:, None] * ([0.3] if channels == 1 else [0.2, 0.4])
        return pad.save(name, tone, rate, subtype).read_bytes()

    first, second = (part(subtype, *layout) for subtype, layout in zip(subtypes, layouts, strict=True))
    (pad.folder / name).write_bytes(first + second + first)
    found, rate, warnings = read(pad.folder / name)
    assert (rate, found.shape[1]) == layouts[0] and len(found) / rate == pytest.approx(3, abs=slack_s)
    middle = found[round(1.3 * rate) : round(1.8 * rate)]
    assert middle.std(axis=0) == pytest.approx(0.3 / np.sqrt(2), rel=0.03)
    assert np.abs(np.fft.rfft(middle[:, 0])).argmax() == 220
    assert float(warnings.split()[1]) == pytest.approx(1, abs=slack_s / 2)
    assert warnings.endswith("converted to the first") and "silence" not in warnings


def test_a_damaged_link_of_a_chain_is_named(pad, talk):
    content = pad.save("a.ogg", talk, subtype="VORBIS").read_bytes()
    (pad.folder / "a.ogg").write_bytes(content + content[:200] + content)
    found, _, warnings = read(pad.folder / "a.ogg")
    assert len(found) == 2 * len(talk) and "left out" in warnings


@pytest.mark.parametrize("between", [b"", LIST], ids=range(2))
def test_joined_wavs_are_refused(pad, talk, between):
    (pad.folder / "a.wav").write_bytes(2 * ((pad.folder / "talk.wav").read_bytes() + between))
    with pytest.raises(pad_cli.InputError, match="one by one"):
        read(pad.folder / "a.wav")


def test_bad_files_are_named_and_the_batch_goes_on(pad, talk):
    for name in ("text.wav", "text2.au", "text3.raw"):
        (pad.folder / name).write_text("not audio" * 9)
    (pad.folder / "zero.wav").touch()
    (pad.folder / "stopped.m4a").write_bytes(encode(pad.folder / "a.m4a", talk, "aac").read_bytes()[:9000])
    pad.save("none.wav", talk[:0])
    pad.save("nan.wav", np.where(np.arange(48000) == 20000, np.nan, talk))
    pad.save("inf.wav", np.where(np.arange(48000) == 8000, np.inf, talk))
    causes = dict.fromkeys(["text.wav", "text2.au", "text3.raw"], "not audio")
    causes |= {"zero.wav": "empty", "stopped.m4a": "index is missing", "none.wav": "no samples"}
    causes |= {"nan.wav": "1.25 s is NaN", "inf.wav": "0.5 s is inf"}
    done = pad("demodulate", *causes, "talk.wav", "--write", "csv", "--quiet", status=1)
    for line, (name, cause) in zip(done.err.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"pad: {name}: ") and cause in line
    assert list(pad.files()) == [".summary.json", "summary.csv", "talk.csv", "talk.json"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *CONTAINERS,
        ("a.nist", {}),
        ("a.flac", {}),
        ("a.wav", {"subtype": "IMA_ADPCM"}),
        ("a.ogg", {"subtype": "VORBIS"}),
        ("a.mp3", {"subtype": "MPEG_LAYER_III"}),
        ("a.webm", {"codec": "libopus"}),
        ("a.m4a", {"codec": "aac", "movflags": "faststart"}),
    ],
)
def test_a_cut_file_is_used_as_far_as_it_goes(pad, speech, name, options):
    path = pad.folder / name
    encode(path, speech, **options) if "codec" in options else pad.save(name, speech, **{"subtype": "PCM_16"} | options)
    whole, _, warnings = read(path)
    assert not warnings
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    found, _, warnings = read(path)
    assert "cut short" in warnings and 0.45 < len(found) / len(whole) < 0.7
    assert np.array_equal(found[:80000], whole[:80000])


@pytest.mark.parametrize(("name", "options"), [*CONTAINERS, ("a.wav", {"subtype": "IMA_ADPCM"})])
def test_a_header_that_counts_too_few_samples(pad, speech, rng, name, options):
    """The header is one that was written earlier in the recording."""
    options = {"subtype": "PCM_16"} | options
    content = pad.save(name, speech, **options).read_bytes()
    whole = read(pad.folder / name)[0]
    header_bytes = len(pad.save(name, speech[:0], **options).read_bytes())
    for frames in (0, 101139, *rng.integers(100, len(speech) - 2000, 40)):
        path = pad.save(name, speech[:frames], **options)
        path.write_bytes(path.read_bytes()[:header_bytes] + content[header_bytes:])
        found, _, warnings = read(path)
        assert np.array_equal(found, whole) and "fewer samples" in warnings


@pytest.mark.parametrize("stated", [96000, 20000, 0xFFFFFFFF, 0x7FFFF000])
@pytest.mark.parametrize("tail", [b"", LIST, LIST + ID3V1, ID3V1, b"id3 \x01\x20\0\0" + b"\xff" * 0x2001], ids=range(5))
def test_trailing_metadata_is_not_audio(pad, talk, stated, tail):
    content = bytearray((pad.folder / "talk.wav").read_bytes() + tail)
    struct.pack_into("<I", content, 40, stated)
    (pad.folder / "a.wav").write_bytes(content)
    found, _, warnings = read(pad.folder / "a.wav")
    assert np.array_equal(found[:, 0], talk) and bool(warnings) == (stated == 20000)


@pytest.mark.parametrize(
    ("name", "tail"), [("a.flac", ID3V1), ("a.wav", bytes(400)), ("a.wav", LIST[:-5])], ids=range(3)
)
def test_a_tag_or_padding_is_no_damage(pad, talk, name, tail):
    path = pad.save(name, talk, subtype="PCM_16")
    path.write_bytes(path.read_bytes() + tail)
    found, _, warnings = read(path)
    assert np.array_equal(found[:, 0], talk) and not warnings


@pytest.mark.parametrize(("name", "options"), CONTAINERS)
def test_zeros_after_the_stated_end_are_not_sound(pad, talk, name, options):
    path = pad.save(name, talk, **{"subtype": "PCM_16"} | options)
    content, zeros = path.read_bytes(), bytes(1_500_000)
    for tail in (zeros, zeros + ID3V1, *[LIST + zeros, zeros + LIST] * (options == {} and name == "a.wav")):
        path.write_bytes(content + tail)
        found, _, warnings = read(path)
        assert np.array_equal(found[:, 0], talk) and not warnings


@pytest.mark.parametrize(("before", "after"), [(1_500_000, 0), (0, 1_500_000)])
def test_uncounted_sound_among_zeros_is_kept(pad, talk, before, after):
    content = (pad.folder / "talk.wav").read_bytes()
    (pad.folder / "a.wav").write_bytes(content + bytes(before) + content[44:] + bytes(after))
    found, _, warnings = read(pad.folder / "a.wav")
    assert np.array_equal(found[48000 + before // 2 :][:48000, 0], talk) and "fewer samples" in warnings


@pytest.mark.parametrize("padding", [b"", b"\0", b"\xff", b" ", b"L"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24"])
def test_a_chunk_of_odd_size_may_be_padded_with_anything(pad, talk, subtype, padding):
    path = pad.save("a.wav", talk[:8001], subtype=subtype)
    whole, content = read(path)[0], path.read_bytes()[:-1]
    odd, unknown = b"note\3\0\0\0abc" + padding, b"mine" + struct.pack("<I", 9000) + bytes(range(100)) * 90
    for tail in (LIST, ID3V1, unknown, LIST + unknown, odd + LIST, odd + unknown):
        body = content[8:] + padding + tail
        path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
        found, _, warnings = read(path)
        assert np.array_equal(found, whole) and len(found) == 8001 and not warnings


def test_a_wav_whose_size_has_wrapped_past_4_gib(pad, talk):
    content = (pad.folder / "talk.wav").read_bytes()
    with (pad.folder / "a.wav").open("wb") as file:
        file.write(content)
        file.seek(44 + (1 << 32))
        file.write(content[44:])
    found, _, warnings = read(pad.folder / "a.wav", start=(1 << 31) / RATE)
    (pad.folder / "a.wav").unlink()
    assert np.array_equal(found[:, 0], talk) and "fewer samples" in warnings


@pytest.mark.parametrize(("largest", "kind"), [(1000, "RF64"), (1 << 30, "WAV")])
def test_written_wavs_open_in_other_readers(pad, rng, monkeypatch, largest, kind):
    monkeypatch.setattr(wav, "LARGEST_WAV_BYTES", largest)
    samples, path = 3 * rng.standard_normal((999, 3), np.float32), pad.folder / "a.wav"
    assert wav.write_wav_blocks(path, [samples], 44100, *samples.shape) == np.abs(samples).max()
    assert (sf.info(path).format, sf.info(path).samplerate) == (kind, 44100)
    assert np.array_equal(sf.read(path)[0], samples) and not read(path)[2]
    with av.open(str(path)) as file:
        assert np.array_equal(np.hstack([frame.to_ndarray() for frame in file.decode()])[0], samples.ravel())


def test_decoding_takes_bounded_memory(pad, speech, monkeypatch):
    monkeypatch.setattr(workspace, "_MEMORY_BYTES", 1 << 20)
    path = pad.save("a.flac", np.tile(speech, 40), subtype="PCM_16")
    tracemalloc.start()
    with open_recording(path, Settings(), workspace.Workspace()) as found:
        assert tracemalloc.get_traced_memory()[1] < found.frames  # A quarter of the samples' size.
    tracemalloc.stop()


def test_no_descriptor_is_left_open(pad, talk):
    paths = [pad.save("a.flac", talk[:500], subtype="PCM_16"), pad.save("a.wav", talk[:500])]

    def next_descriptor():
        with paths[0].open("rb") as file:
            return file.fileno(), 0 if WINDOWS else psutil.Process().num_fds()

    def run():
        for path in paths:
            assert pad_cli.process(path, pad.folder / "out", write="wav", force=True)[0].status == "done"
        return next_descriptor()

    assert run() == [run() for _ in range(5)][-1]
