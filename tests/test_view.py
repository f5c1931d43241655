"""The page of `pad view`, in a real browser."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import WINDOWS, needs_posix
from reference import RATE, decibels, notes, snr, times

import pad_cli

_FIREFOX = os.environ.get("PAD_BROWSER") == "firefox"
# What the page hands to the loudspeaker is kept, so that it can be checked.
_EAVESDROP = """
window.heard = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...given) {
  window.heard.push({ rate: this.buffer.sampleRate, samples: Array.from(this.buffer.getChannelData(0)) });
  start.apply(this, given);
};
"""
# So are the charts, by the name of their place, and the rectangles on each canvas since it was last cleared.
_WATCH = """
window.charts = {};
let library;
Object.defineProperty(window, "uPlot", {
  get: () => library,
  set(real) {
    library = new Proxy(real, { construct: (_, given) => (charts[given[2].id] = new real(...given)) });
  },
});
const drawing = CanvasRenderingContext2D.prototype, { clearRect, fillRect, strokeRect } = drawing;
drawing.clearRect = function (...given) { this.boxes = []; this.frames = []; clearRect.apply(this, given); };
drawing.fillRect = function (...given) { this.boxes?.push(given); fillRect.apply(this, given); };
drawing.strokeRect = function (...given) {
  this.frames?.push([...given, this.getLineDash().length]);
  strokeRect.apply(this, given);
};
"""
# Sound whose time passes only when a test sets `audioTime`.
_STOPPED_CLOCK = """
window.audioTime = 10;
window.AudioContext = class extends OfflineAudioContext {
  constructor() { super(1, 1, 48000); }
  get currentTime() { return audioTime; }
};
"""


@pytest.fixture(scope="module")
def browser():
    names = ("firefox-esr", "firefox") if _FIREFOX else ("chromium", "chromium-browser", "google-chrome")
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        assert not os.environ.get("PAD_NEEDS_BROWSER"), f"there is no {names[0]} on the PATH"
        pytest.skip(f"the page was not tested, for there is no {names[0]} on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        kind, channel = (playwright.firefox, "moz-firefox") if _FIREFOX else (playwright.chromium, None)
        yield kind.launch(executable_path=found, channel=channel)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page. It must raise no error, and ask the network for nothing."""
    faults, pages = [], []

    def opened(html, script="", **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        page.set_default_timeout(100_000)
        # Not within a frame, whose own scripts may run before these, and declare uPlot first.
        page.add_init_script(f"if (window === top) {{ {_EAVESDROP + _WATCH + script} }}")
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        page.frames[-1].wait_for_selector("#command:has-text('pad')")
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture(scope="module")
def clip(speech):
    return speech[:48000]


@pytest.fixture(scope="module")
def html(clip):
    return pad_cli.view(clip, RATE).html


def _in_view(page):
    return [float(time) for time in re.findall(r"[\d.]+", page.text_content("#in-view"))]


def _read(page, name=""):
    """The numbers in the part of the read-out that starts with `name`."""
    part = next(part for part in page.text_content("#readout").split(" · ") if part.startswith(name))
    return [float(number) for number in re.findall(r"-?\d[\d.]*(?:e-\d+)?", part.removeprefix(name))]


def _copied(page):
    page.click("#copy")
    return page.evaluate("getSelection().toString()").strip().splitlines()


def _point(page, chart, time_s, y=50):
    """Where that time is on a chart."""
    width = page.locator(f"#{chart} .u-over").bounding_box()["width"]
    return {"position": {"x": np.interp(time_s, _in_view(page), [0, width]), "y": y}}


def _of_file(show, pad, *words, **options):
    pad("view", *words, "--force")
    (path,) = (pad.folder / "pad_out").glob("*.view.html")
    return show(path.read_text(encoding="utf-8"), **options)


def _heard(page, count):
    page.wait_for_function("count => heard.length >= count", arg=count)
    return np.array(page.evaluate(f"heard[{count - 1}].samples"))


def _drawn(page, expression):
    """Of the charts, once they have been painted."""
    return page.evaluate(f"async () => {{ await new Promise(requestAnimationFrame); return {expression}; }}")


def _curves(page, colour):
    """The lines of a colour that are drawn over the waveform, as (lines, columns)."""
    wanted = f"getComputedStyle(document.body).getPropertyValue('--{colour}').trim()"
    lines = _drawn(page, f"charts.wave.data.filter((_, k) => k && charts.wave.series[k].stroke() === {wanted})")
    return np.array([line for line in lines if any(line)])


def _in_columns(page, values, extreme=np.maximum):
    """What a chart of the whole sound should draw of these."""
    size = round(np.diff(_drawn(page, "charts.wave.data[0]"))[0] * RATE)
    return extreme.reduceat(values, np.arange(0, len(values), size))


def _playhead_s(page):
    left = _drawn(page, "document.querySelector('#wave .playhead').style.left")
    return np.interp(float(left.removesuffix("%")), [0, 100], _in_view(page))


def _likeness_db(truth, heard):
    return snr(truth, heard * (heard @ truth) / (heard @ heard))


def test_it_zooms_to_single_samples_and_pans_by_wheel_drag_keys_and_overview(show, html):
    page = show(html)
    box = page.locator("#wave .u-over").bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + 50
    page.mouse.move(box["x"] + box["width"] / 3, middle[1])
    page.evaluate("addEventListener('wheel', () => { window.wheeled = true; })")
    page.mouse.wheel(0, round(-np.log(3) / 0.003))
    page.wait_for_function("() => window.wheeled")
    assert _in_view(page) == pytest.approx([2 / 3, 5 / 3], abs=0.02)
    page.mouse.move(*middle)
    page.mouse.down()
    page.mouse.move(middle[0] - box["width"] / 4, middle[1])
    page.mouse.up()
    page.keyboard.press("ArrowRight")
    assert _in_view(page)[0] == pytest.approx(2 / 3 + 0.25 + 0.2, abs=0.02)
    page.locator("#overview .u-over").click(position={"x": 2, "y": 10})
    assert _in_view(page) == pytest.approx([0, 1], abs=0.02)
    for _ in range(14):
        page.keyboard.press("+")
    assert np.diff(_in_view(page)) == pytest.approx(12 / RATE, rel=0.01)
    page.click("#zoom-all")
    assert _in_view(page) == pytest.approx([0, 3], abs=0.001)


def test_the_slider_shows_the_envelope_that_its_command_gives(show, html, clip):
    page = show(html)
    page.focus("#slider")
    for _ in range(4):
        page.keyboard.press("ArrowLeft")
    page.check("[value=sharp]")
    assert _copied(page) == ['pad_cli.demodulate(samples, 16000, timescale="13ms", edges="sharp")']
    page.check("[value=carrier]")
    page.click("#play")
    fit = pad_cli.demodulate(clip, RATE, timescale="13ms", edges="sharp")
    assert _likeness_db(fit.carrier, _heard(page, 1)) > 25
    upper, lower, centre = _curves(page, "envelope")
    assert snr(_in_columns(page, fit.envelope), centre) > 35
    assert snr(_in_columns(page, fit.upper), upper) > 35
    assert snr(_in_columns(page, fit.lower, np.minimum), lower) > 35
    page.locator("#wave .u-over").hover(position={"x": 200, "y": 50})
    (time_s,), read = _read(page), _read(page, "envelope")
    assert read == pytest.approx([end[round(time_s * RATE)] for end in (fit.envelope, fit.lower, fit.upper)], rel=0.1)
    page.check("#auto")
    assert page.text_content("#command").endswith('timescale="auto")')


def test_switching_the_sound_keeps_the_place_and_nothing_is_loud(show, html, clip):
    page = show(html, _STOPPED_CLOCK)
    page.keyboard.press(" ")
    assert _likeness_db(clip, _heard(page, 1)) > 60
    page.evaluate("audioTime += 0.5")
    assert _playhead_s(page) == pytest.approx(0.5, abs=0.001)
    page.check("#decibels")
    page.uncheck("#decibels")  # Neither starts the sound again.
    page.uncheck("#level3")
    levelled = _heard(page, 2)
    assert len(levelled) == len(clip) - RATE // 2
    cascade = pad_cli.cascade(clip, RATE)
    assert _likeness_db((cascade.envelopes[0] * cascade.carrier)[RATE // 2 :], levelled) > 18
    made = eval(_copied(page)[-1], {"pad_cli": pad_cli, "samples": clip}) - cascade.offset
    assert snr(_in_columns(page, made), _curves(page, "sound")[0]) > 25
    strokes = _drawn(page, "charts.cascade.series.slice(1).map((line) => line.stroke())")
    assert strokes[0] != strokes[1] == _drawn(page, "charts.wave.series[1].stroke()")
    drawn_db = _drawn(page, "charts.cascade.data.slice(1)")
    assert drawn_db == pytest.approx(np.array([_in_columns(page, decibels(e)) for e in cascade.envelopes]), abs=0.6)
    page.evaluate("audioTime += 0.75")
    page.check("[value=noise]")
    assert len(_heard(page, 3)) == len(clip) - 1.25 * RATE
    assert max(np.abs(_heard(page, count)).max() for count in (1, 2, 3)) <= 0.5
    page.evaluate("audioTime += 1")
    assert _playhead_s(page) == pytest.approx(2.25, abs=0.001)
    page.click("#play")
    assert page.text_content("#play") == "Play" and not page.locator("#wave .playhead").is_visible()


def test_a_click_lowers_the_gain_and_is_not_distorted(show):
    samples = 0.01 * np.sin(2000 * np.pi * times(0.25))
    samples[2000:2002] = 1, -1
    page = show(pad_cli.view(samples, RATE).html)
    page.click("#play")
    assert _heard(page, 1) == pytest.approx(0.5 * samples, abs=1e-4)


def test_each_control_is_labelled_and_draws_what_its_command_gives_on_a_phone_in_the_dark(show, html, clip):
    page = show(html, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.querySelectorAll('input')].every(c => c.labels.length || c.ariaLabel)")
    page.get_by_label("Decibels").check()
    expected = _in_columns(page, decibels(pad_cli.demodulate(clip, RATE).envelope))
    assert _curves(page, "envelope")[-1] == pytest.approx(expected, abs=0.5)
    for label, method in (("Hilbert", "hilbert"), ("Square and low-pass", "slp")):
        assert not len(_curves(page, method))
        page.get_by_label(label).check()
        assert f'method="{method}"' in page.text_content("#command")
        expected = _in_columns(page, decibels(pad_cli.demodulate(clip, RATE, method=method).envelope))
        assert np.abs(_curves(page, method)[0] - expected.clip(decibels(np.abs(clip).max()) - 80)).max() < 1.2


def test_the_marks_are_the_events_that_their_command_finds(show, speech):
    clip = speech[2 * RATE : 4 * RATE]
    page = show(pad_cli.view(clip, RATE, least_probability=0.3).html)
    to_values = """([x, y, width, height, dashes]) => [[x, x + width], [y + height, y]]
        .flatMap((ends, k) => ends.map((at) => charts.spectrogram.posToVal(at, "xy"[k], true))).concat(dashes ?? 0)"""
    for kind in ("notes", "syllables"):
        page.check(f"[value={kind}]")
        found = eval(_copied(page)[-1], {"pad_cli": pad_cli, "samples": clip})
        assert found.settings.least_probability == 0.3 and found.settings.find == kind
        assert page.text_content("#marks-key").startswith(f"{len(found['peak_s'])} {kind}")
        frames = np.array(_drawn(page, f"charts.spectrogram.ctx.frames.map({to_values})"))
        assert frames[:, :2] == pytest.approx(np.column_stack([found["start_s"], found["end_s"]]), abs=0.001)
        assert list(frames[:, 4] > 0) == list(found["probability"] < 0.8)
        if kind == "notes":
            assert frames[:, 2:4] == pytest.approx(np.column_stack([found["low_hz"], found["high_hz"]]), abs=5)
    *ticks, pause = np.array(_drawn(page, f"charts.spectrogram.ctx.boxes.map({to_values})"))[:, :2]
    assert np.mean(ticks, axis=1) == pytest.approx(found["peak_s"], abs=0.001)
    assert np.diff(pause)[0] == pytest.approx(found.channels[0]["pause_s"], abs=0.001)
    page.check("[name=marks][value='']")
    assert _drawn(page, "charts.spectrogram.ctx.frames") == []


def test_an_event_is_shown_and_played_by_a_click_or_a_key(show, html, clip):
    page, found = show(html), pad_cli.events(clip, RATE)
    page.check("[value=syllables]")
    page.click("#spectrogram .u-over", **_point(page, "spectrogram", found["peak_s"][2]))
    for count, index in enumerate((2, 3), 1):
        row = dict(zip(*(page.locator(f"#row {tag}").all_text_contents() for tag in ("dt", "dd")), strict=True))
        expected = {"number": index + 1} | {name: column[index] for name, column in found.items()}
        assert {name: float(text) for name, text in row.items()} == pytest.approx(expected, rel=1e-3)
        heard, start = _heard(page, count), round(found["start_s"][index] * RATE)
        assert len(heard) / RATE == pytest.approx(found["duration_s"][index], abs=0.001)
        assert max(_likeness_db(clip[start - k :][: len(heard)], heard) for k in (0, 1)) > 40
        page.keyboard.press("n")


def test_the_spectrogram_has_each_sound_in_its_place_and_stays_sharp(show):
    samples = 0.1 * 2**0.5 * np.sin(2 * np.pi * 3000 * times(2)) * (times(2) < 0.5)
    samples[[RATE - 56, RATE + 56]] = 0.9
    page = show(pad_cli.view(samples, RATE).html)

    def shades(times_s, hertz):
        places = f"{times_s}.map((t) => [[t, 'x'], [{hertz}, 'y']].map((at) => plot.valToPos(...at, true)))"
        return _drawn(
            page, f"((plot) => {places}.map((at) => plot.ctx.getImageData(...at, 1, 1).data[3]))(charts.spectrogram)"
        )

    lightest, darkest = map(int, re.findall(r"-?\d+", page.text_content("#shades")))
    (shade,) = shades([0.25], 3000)
    assert np.interp(shade, [0, 255], [lightest, darkest]) == pytest.approx(-20, abs=1.5)
    assert shades([0.25], 6000) == shades([0.75], 3000) == [0]
    height = page.locator("#spectrogram .u-over").bounding_box()["height"]
    page.hover("#spectrogram .u-over", **_point(page, "spectrogram", 0.25, height * 5 / 8))
    assert _read(page, page.text_content("#readout").split(" · ")[-1][:4])[-1] == pytest.approx(-20, abs=1)
    for _ in range(6):
        page.keyboard.press("+")
    before, between, after = shades([1 - 56 / RATE, 1, 1 + 56 / RATE], 5000)
    assert min(before, after) > 100 and between == 0
    page.check("#narrow")
    assert shades([1], 5000) > [0] < shades([1], 5070)  # A long window holds both clicks.


def test_a_preset_for_notes_lends_them_its_timescale(rng):
    html = pad_cli.view(notes(rng, 0.5)[0] * rng.standard_normal(RATE // 2), RATE, "birdsong").html
    assert r'''"find=\"notes\",","timescale=\"10ms\")"''' in html


def test_the_keyboard_and_a_click_show_values_and_set_where_playing_starts(show, html, clip):
    page, fit = show(html), pad_cli.demodulate(clip, RATE)
    page.check("#hilbert")  # The box keeps none of the keys.
    page.click("#wave .u-over", **_point(page, "wave", 0.64))
    page.mouse.move(1, 1)
    for _ in range(10):
        page.keyboard.press("+")
    (time_s,), (original, *_) = _read(page), _read(page, "original")
    at = round(time_s * RATE)
    assert time_s == pytest.approx(0.64, abs=0.005) and original == pytest.approx(clip[at], abs=2e-4)
    assert _read(page, "envelope") == pytest.approx([fit.envelope[at], fit.lower[at], fit.upper[at]], rel=0.07)
    assert _drawn(page, "charts.wave.scales.y.max") > fit.upper[at]
    page.click("#zoom-all")
    page.keyboard.press(" ")
    assert len(_heard(page, 1)) == pytest.approx(len(clip) - at, abs=2) and page.is_checked("#hilbert")
    page.keyboard.press("+")
    page.keyboard.press("End")
    assert _in_view(page) == pytest.approx([1.5, 3], abs=0.001)
    page.click(
        "#overview .u-over", position={"x": 0.9 * page.locator("#overview .u-over").bounding_box()["width"], "y": 9}
    )
    assert _in_view(page) == pytest.approx([1.5, 3], abs=0.001)


def test_a_reload_keeps_the_zoom_and_the_choices(show, html):
    page = show(html)
    page.check("[value=sharp]")
    page.check("#decibels")
    page.keyboard.press("+")
    page.wait_for_function("() => /width=2.*decibels/.test(location.hash)")
    page.reload()
    page.wait_for_selector("#command:has-text('sharp')")
    assert page.is_checked("#decibels") and _in_view(page) == pytest.approx([0.75, 2.25], abs=0.001)


def test_gaps_a_band_and_what_is_left_out_are_said_and_every_copied_command_runs(show, pad, clip):
    pad.save("a.wav", clip[:RATE])
    (pad.folder / "cut out.txt").write_text("0.4\t0.6\n1000\t1500\n")
    page = _of_file(show, pad, "a.wav", "--preset", "eeg", "--band-range", "2000-20000", "--gaps", "cut out.txt")
    assert re.search("filtered to 2000.*leaves out.*bands.*power", page.text_content("#notes"))
    assert re.search("gaps start after.*stops at 8000", page.text_content("#warnings"))
    for chart in ("wave", "spectrogram", "carrier", "cascade", "overview"):
        span = f"(([x, , width]) => [x, x + width].map((at) => charts.{chart}.posToVal(at, 'x', true)))"
        assert _drawn(page, f"{span}(charts.{chart}.ctx.boxes[0])") == pytest.approx([0.4, 0.6], abs=0.002)
    assert "in a gap" in page.text_content("#readout")
    page.click("#play")
    assert _likeness_db(clip[: RATE // 4], _heard(page, 1)[: RATE // 4]) > 50
    assert "--gaps 'cut out.txt'" in _copied(page)[0].replace('"', "'")
    for choice in ("[value=smooth]", "[value=sharp]", "#level2"):
        page.click(choice)
        for line in _copied(page):
            pad(*shlex.split(line)[1:], *["--write", "wav"] * ("combine" not in line))
    assert len(list(pad.folder.glob("pad_out/*/a.envelope.wav"))) == 2
    assert len(list(pad.folder.glob("pad_out/*/a.without-2.wav"))) == 1


def test_auto_keeps_a_given_flag_and_the_spectrum_is_the_commands(show, rng):
    samples = notes(rng, 2)[0] * rng.standard_normal(2 * RATE)
    page = show(pad_cli.view(samples, RATE, timescale="auto", edges="smooth").html)
    fit = eval(_copied(page)[0], {"pad_cli": pad_cli, "samples": samples})
    assert fit.settings.edges == "smooth" and snr(_in_columns(page, fit.envelope), _curves(page, "envelope")[-1]) > 28
    found = pad_cli.spectrum(samples, RATE)
    assert _drawn(page, "charts.spectrum.data[2]") == pytest.approx(found.amplitude)
    assert f"{found.peak_hz:.3g} Hz" in page.text_content("#peak")


@needs_posix("such names")
def test_a_name_with_direction_marks_is_spelt_out_for_the_shell(show, pad):
    pad.save(name := "a\u202e'b.wav", np.sin(2000 * times(0.1)))
    (line,) = _copied(_of_file(show, pad, name))
    echoed = subprocess.run(["bash", "-c", f'pad() {{ printf %s "$2"; }}; {line}'], capture_output=True).stdout
    assert line.isascii() and echoed.decode() == name


@pytest.mark.parametrize(("name", "rate"), [("silence", RATE), ("bat", 384000), ("one sample", 250)])
def test_odd_sounds_draw_and_play(show, name, rate):
    samples = {
        "silence": np.zeros(4000),
        "bat": np.sin(np.arange(20000)) * np.hanning(20000),
        "one sample": np.ones(1),
    }[name]
    page = show(pad_cli.view(samples, rate).html)
    page.click("#play")
    assert ("silent" in page.text_content("#notes")) == (name != "bat") == page.is_hidden("#spectrum")
    assert np.isfinite(_heard(page, 1)).all() and 8000 <= page.evaluate("heard[0].rate") <= 48000


def test_a_notebook_shows_it_in_a_frame(show, clip):
    page = show(
        "<link rel=icon href=data:,>" + pad_cli.view(clip[:8000], RATE)._repr_html_(),
        viewport={"width": 900, "height": 700},
    )
    assert page.frames[-1].locator("#wave canvas").is_visible() and page.is_hidden(".pad-advice")
    assert page.frames[-1].evaluate("document.body.offsetHeight <= innerHeight")


def test_a_long_stereo_file_with_an_odd_name_gets_a_stated_excerpt_and_a_command_that_runs(show, pad, rng):
    name = "a&amp; 'b' $x.wav" if WINDOWS else "<script>a&amp; 'b' $x<!--.wav"
    loud = 0.1 * notes(rng, 5)[0] * rng.standard_normal(5 * RATE)
    pad.save(name, np.column_stack([0 * loud, loud]), 2000)
    pad("view", name, "--start", 10)
    page = show((pad.folder / "pad_out" / name.replace(".wav", ".view.html")).read_text(encoding="utf-8"))
    assert page.text_content("h1") == name and _in_view(page) == pytest.approx([10, 30], abs=0.01)
    assert re.search("excerpt, from 10 to 30 s of 40 s.*channel 2 of 2", page.text_content("#notes"))
    pad(*(words := shlex.split(_copied(page)[0]))[1:], "--write", "csv")
    settings = pad.json(f"{words[-1]}/{name.replace('.wav', '.json')}")["settings"]
    assert (settings["channel"], settings["start"], settings["duration"]) == (2, 10, 20)


def test_ten_seconds_of_speech_make_a_small_page(speech):
    assert len(pad_cli.view(speech[: 10 * RATE], RATE).html.encode()) < 3e6


def test_too_long_an_excerpt_is_refused():
    with pytest.raises(pad_cli.InputError, match="at most"):
        pad_cli.view(np.zeros(400 * RATE, np.float32), RATE, duration=400)


@needs_posix("terminals to open")
@pytest.mark.parametrize(("words", "opened"), [((), True), (("--no-open",), False)])
def test_it_opens_the_page_from_a_terminal(pad, words, opened):
    pad.save("tone.wav", np.sin(2000 * times(0.1)))
    (browser := pad.folder / "browser").write_text(
        f"#!{sys.executable}\nimport sys; open('opened', 'w').write(sys.argv[1])\n"
    )
    browser.chmod(0o755)
    ours, theirs = os.openpty()
    subprocess.run(
        pad.command("view", "tone.wav", *words),
        cwd=pad.folder,
        stdout=theirs,
        env=os.environ | {"BROWSER": str(browser)},
    )
    for end in (ours, theirs):
        os.close(end)
    assert [path.read_text().endswith("/pad_out/tone.view.html") for path in pad.folder.glob("opened")] == [
        True
    ] * opened
