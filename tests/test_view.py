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
from scipy import stats

import pad_cli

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
const drawing = CanvasRenderingContext2D.prototype, { clearRect, fillRect } = drawing;
drawing.clearRect = function (...given) { this.boxes = []; clearRect.apply(this, given); };
drawing.fillRect = function (...given) { this.boxes?.push(given); fillRect.apply(this, given); };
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
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        assert not os.environ.get("PAD_NEEDS_BROWSER"), "there is no Chromium on the PATH"
        pytest.skip("the page was not tested, for there is no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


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
        page.add_init_script(_EAVESDROP + _WATCH + script)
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
    page.mouse.move(1, 1)
    return [float(time) for time in re.findall(r"[\d.]+", page.text_content("#readout"))]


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
    page.mouse.wheel(0, -np.log(3) / 0.003)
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
    assert page.text_content("#command") == "pad demodulate sound.wav --timescale 13ms --edges sharp"
    page.check("[value=carrier]")
    page.click("#play")
    fit = pad_cli.demodulate(clip, RATE, timescale="13ms", edges="sharp")
    assert _likeness_db(fit.carrier, _heard(page, 1)) > 25
    upper, lower, centre = _curves(page, "envelope")
    assert snr(_in_columns(page, fit.envelope), centre) > 35
    assert snr(_in_columns(page, fit.upper), upper) > 35
    assert snr(_in_columns(page, fit.lower, np.minimum), lower) > 35
    page.locator("#wave .u-over").hover(position={"x": 200, "y": 50})
    time_s, _, *read = (float(n) for n in re.findall(r"-?[\d.]+(?:e-\d+)?", page.text_content("#readout"))[:5])
    assert read == pytest.approx([end[round(time_s * RATE)] for end in (fit.envelope, fit.lower, fit.upper)], rel=0.1)
    page.check("#auto")
    assert page.text_content("#command").endswith("--timescale auto")


def test_switching_the_sound_keeps_the_place_and_nothing_is_loud(show, html, clip):
    page = show(html, _STOPPED_CLOCK)
    page.keyboard.press(" ")
    assert _likeness_db(pad_cli.combine(pad_cli.demodulate(clip, RATE)) - clip.mean(), _heard(page, 1)) > 15
    page.evaluate("audioTime += 0.5")
    assert _playhead_s(page) == pytest.approx(0.5, abs=0.001)
    page.uncheck("#level3")
    levelled = _heard(page, 2)
    assert len(levelled) == len(clip) - RATE // 2
    cascade = pad_cli.cascade(clip, RATE)
    assert _likeness_db((cascade.envelopes[0] * cascade.carrier)[RATE // 2 :], levelled) > 18
    assert "--drop 3" in page.text_content("#command")
    page.evaluate("audioTime += 0.75")
    page.check("[value=noise]")
    assert len(_heard(page, 3)) == len(clip) - 1.25 * RATE
    assert max(np.abs(_heard(page, count)).max() for count in (1, 2, 3)) <= 0.5
    page.evaluate("audioTime += 1")
    assert _playhead_s(page) == pytest.approx(2.25, abs=0.001)
    page.click("#play")
    assert page.text_content("#play") == "Play" and not page.locator("#wave .playhead").is_visible()


def test_a_click_is_limited_and_the_rest_is_played_at_the_usual_level(show):
    samples = 0.01 * np.sin(2000 * np.pi * times(0.25))
    samples[2000:2002] = 1, -1
    page = show(pad_cli.view(samples, RATE).html)
    page.click("#play")
    heard, unlimited = _heard(page, 1), 0.05 * samples / samples.std()
    assert unlimited.max() > 2 and heard[2000:2002] == pytest.approx([0.5, -0.5], abs=0.01)
    assert np.abs(heard).max() <= 0.5 and snr(unlimited[:2000], heard[:2000]) > 30


def test_each_control_is_labelled_and_draws_what_its_command_gives_on_a_phone_in_the_dark(show, html, clip):
    page = show(html, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.querySelectorAll('input, select')].every(c => c.labels.length || c.ariaLabel)")
    page.get_by_label("Decibels").check()
    expected = _in_columns(page, decibels(pad_cli.demodulate(clip, RATE).envelope))
    assert _curves(page, "envelope")[-1] == pytest.approx(expected, abs=0.5)
    for label, method in (("Hilbert", "hilbert"), ("Square and low-pass", "slp")):
        assert not len(_curves(page, method))
        page.get_by_label(label).check()
        assert f"--method {method}" in page.text_content("#command")
        expected = _in_columns(page, decibels(pad_cli.demodulate(clip, RATE, method=method).envelope))
        assert np.percentile(np.abs(_curves(page, method)[0] - expected), 95) < 0.5


def test_the_marks_are_the_events_that_their_command_finds(show, html, clip):
    page = show(html)
    in_seconds = (
        "([x, , width, height]) => [...[x, x + width].map((at) => charts.wave.posToVal(at, 'x', true)), height]"
    )
    for kind in ("syllables", "notes"):
        page.select_option("#marks", kind)
        assert page.text_content("#command").endswith(f"pad events sound.wav --find {kind}")
        boxes = np.array(_drawn(page, f"charts.wave.ctx.boxes.map({in_seconds})"))
        tall, found = boxes[:, 2] == boxes[:, 2].max(), pad_cli.events(clip, RATE, find=kind)
        assert boxes[tall, :2] == pytest.approx(np.column_stack([found["start_s"], found["end_s"]]), abs=0.001)
        assert boxes[~tall, :2].mean(axis=1) == pytest.approx(found["peak_s"], abs=0.001)
    page.select_option("#marks", "")
    assert _drawn(page, "charts.wave.ctx.boxes") == []


def test_the_picture_of_the_bands_is_bright_where_they_are_loud_and_has_the_lowest_at_the_bottom(show, html, clip):
    page = show(html)
    fit = pad_cli.demodulate(clip, RATE, bands=32, band_range=(50, 8000), timescale="20ms")
    box = _drawn(page, "charts.bands.bbox")
    left, top, width, height = (round(box[side]) for side in ("left", "top", "width", "height"))
    rows, columns = top + (31.5 - np.arange(32)) / 32 * height, np.arange(5, width, 10)
    lines = f"{rows.astype(int).tolist()}.map((y) => [...charts.bands.ctx.getImageData({left}, y, {width}, 1).data])"
    brightness = np.reshape(_drawn(page, lines), (32, width, 4))[:, columns, :3] @ [0.3, 0.6, 0.1]
    loudness = decibels(fit.envelope[((columns + 0.5) / width * len(clip)).astype(int)].T / fit.envelope.max())
    assert stats.spearmanr(brightness.ravel(), loudness.clip(-60).ravel()).statistic > 0.97

    ticks = _drawn(page, "charts.bands.axes[1].splits()")
    labels_hz = _drawn(page, f"charts.bands.axes[1].values(charts.bands, {ticks})")
    heights = np.array(_drawn(page, f"{ticks}.map((tick) => charts.bands.valToPos(tick, 'y', true))"))
    assert len(ticks) > 2
    assert labels_hz == pytest.approx(fit.band_hz[np.abs(rows - heights[:, None]).argmin(axis=1)], rel=0.05)


@pytest.mark.parametrize(("name", "rate"), [("silence", RATE), ("bat", 384000), ("one sample", 250)])
def test_odd_sounds_draw_and_play(show, name, rate):
    samples = {
        "silence": np.zeros(4000),
        "bat": np.sin(np.arange(20000)) * np.hanning(20000),
        "one sample": np.ones(1),
    }[name]
    page = show(pad_cli.view(samples, rate).html)
    page.click("#play")
    assert np.isfinite(_heard(page, 1)).all() and 8000 <= page.evaluate("heard[0].rate") <= 48000


def test_a_notebook_shows_it_in_a_frame(show, clip):
    page = show("<link rel=icon href=data:,>" + pad_cli.view(clip[:8000], RATE)._repr_html_())
    assert page.frames[-1].locator("#wave canvas").is_visible()


def test_a_long_stereo_file_with_an_odd_name_gets_a_stated_excerpt_and_a_command_that_runs(show, pad, rng):
    name = "a&amp; 'b' $x.wav" if WINDOWS else "<script>a&amp; 'b' $x<!--.wav"
    loud = 0.1 * notes(rng, 5)[0] * rng.standard_normal(5 * RATE)
    pad.save(name, np.column_stack([0 * loud, loud]), 2000)
    pad("view", name, "--start", 10)
    page = show((pad.folder / "pad_out" / name.replace(".wav", ".view.html")).read_text(encoding="utf-8"))
    assert page.text_content("h1") == name and _in_view(page) == pytest.approx([10, 30], abs=0.01)
    assert re.search("excerpt, from 10 to 30 s.*|channel 2 of 2", page.text_content("#notes"))
    pad(*shlex.split(page.text_content("#command"))[1:], "--write", "csv")
    settings = pad.json("pad_out/" + name.replace(".wav", ".json"))["settings"]
    assert (settings["channel"], settings["start"], settings["duration"]) == (2, 10, 20)


def test_ten_seconds_of_speech_make_a_small_page(speech):
    assert len(pad_cli.view(speech[: 10 * RATE], RATE).html.encode()) < 2e6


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
