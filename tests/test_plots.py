"""What the plots show, read back from the figures."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from reference import RATE, times, tone

import pad_cli
from pad_cli.cli.app import app


@pytest.fixture
def plotted(pad, monkeypatch):
    figures = []
    save = FigureCanvasAgg.print_png
    monkeypatch.setattr(FigureCanvasAgg, "print_png", lambda c, *a, **k: figures.append(c.figure) or save(c, *a, **k))

    def plot(samples, command, *words, rate=RATE):
        path = pad.save("a.wav", samples, rate)
        app([command, str(path), *words, "--write", "png", "-o", str(pad.folder), "--quiet"], standalone_mode=False)
        return figures[-1]

    return plot


def extent(collection):
    """The least and greatest (time, value) of a filled area."""
    points = collection.get_paths()[0].vertices
    return points.min(axis=0), points.max(axis=0)


def test_the_envelope_lies_over_the_sound_in_the_files_own_time(plotted, talk):
    figure = plotted(talk, "demodulate", "--start", "1")
    fit, (above, below) = pad_cli.demodulate(talk[RATE:], RATE), figure.axes
    time, envelope = above.lines[0].get_data()
    assert above.get_xlim() == (1, 3) and below.get_xlabel() == "Time (s)"
    assert envelope == pytest.approx(np.interp(time, 1 + times(2), fit.envelope), rel=1e-3)
    sound, interval = (extent(area)[1][1] for area in above.collections)
    assert sound == pytest.approx((fit.envelope * fit.carrier).max()) and interval == pytest.approx(
        fit.upper.max(), rel=0.01
    )
    assert extent(below.collections[0])[1][1] == pytest.approx(fit.carrier.max(), rel=1e-3)
    assert figure.texts[0].get_text() == "a.wav: MAP, time-scale 50 ms"


def test_a_cascade_has_its_slowest_level_on_top(plotted, talk):
    levels = pad_cli.cascade(talk, RATE).envelopes
    for axes, level in zip(plotted(talk, "cascade").axes, levels[::-1], strict=False):
        assert axes.lines[0].get_ydata().max() == pytest.approx(level.max(), rel=0.01)


def test_a_long_recording_keeps_its_one_peak(plotted):
    samples = 0.01 * tone(1200, 103, 1000) * np.where(np.abs(times(1200, 1000) - 900) < 0.1, 50, 1)
    above, below = plotted(samples, "demodulate", rate=1000).axes
    peaks = above.collections[1].get_paths()[0].vertices
    assert below.get_xlabel() == "Time (min)"
    assert peaks[peaks[:, 1].argmax()] == pytest.approx([15, 0.55], rel=0.15)


def test_the_picture_of_bands_has_a_tone_at_its_frequency_and_time(plotted):
    axes = plotted(tone(2, 2000) * (times(2) > 1), "demodulate", "--bands", "20").axes[1]
    picture, (_, _, bottom, top) = axes.images[0].get_array(), axes.images[0].get_extent()
    band, column = np.unravel_index(picture.argmax(), picture.shape)
    tick = dict(zip((label.get_text() for label in axes.get_yticklabels()), axes.get_yticks(), strict=True))["2000"]
    assert band == int(20 * (tick - bottom) / (top - bottom)) and column > picture.shape[1] / 2


def test_the_spectrum_marks_its_peak(plotted):
    (axes,) = plotted((1 + 0.5 * np.sin(8 * np.pi * times(8))) * tone(8) / 4, "spectrum").axes
    assert axes.lines[-1].get_xydata()[0] == pytest.approx([4, 0.5], rel=0.05)


def test_the_peaks_of_events_lie_on_their_envelope(talk):
    events = pad_cli.events(talk, RATE)
    envelope = events.plot().axes[0].lines[0]
    drawn_db = np.interp(events["peak_s"], *envelope.get_data())
    assert len(drawn_db) and drawn_db == pytest.approx(20 * np.log10(events["level"]), abs=0.5)


def test_a_gap_is_drawn_as_silence_above_the_bands(plotted, talk):
    sound = plotted(talk, "demodulate", "--bands", "4", "--gaps", "1-1.2").axes[0].collections[0]
    first, last = extent(sound)
    assert (first[0], last[0]) == pytest.approx((0, 3), abs=0.01)
