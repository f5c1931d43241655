"""Label files from people and their tools: read rightly, or refused with the cause."""

import re

import pytest

import pad_cli
from pad_cli.tasks.envelope import load_settings

STRETCHES = ((1.5, 2.25), (3, 4))
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tDelta Time (s)\tBegin File\n"
SEQUENCE = "Begin Time (s)\tEnd Time (s)\tFile Offset (s)\tBegin File\n"
GRID = """File type = "ooTextFile short"
"TextGrid"
0 4 <exists> size=1 ! 1 tier, "bad"
"IntervalTier" "bad" 0 4 2

1.5
2.25 "a"
3 4 "b"
"""


@pytest.fixture
def gaps(tmp_path):
    def read(content, tier=""):
        (tmp_path / "1.labels.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings(None, {"gaps": f"{tmp_path / '1.labels.txt'}{tier}"}).gaps

    return read


@pytest.mark.parametrize(
    "content",
    [
        b"1.500000\t2.250000\tclick\n3.000000\t4.000000\t\n",
        b"1,500000\t2,250000\t7.5\r\n\\\t100,0\t900,0\r\n3,000000\t4,000000\tcaf\xe9\r\n\r\n",
        "Start\tEnd\tLabel\n# mine\n 1.5   2.25  door 2\n3 - 4\n".encode("utf-16"),
        b'\xef\xbb\xbf"1.5","2.25","2"\n3,4,cough\n,,\n',
        "1,5;2,25;x\n3;4\n",
        "1.5-2.25; 3-4\n",
        "1500-2250ms, 3-4 s\n",
        "Clicks in the talk\n\n1.5\t2.25\n3\t4\n",
        "No\tStart\tEnd\n1\t1.5\t2.25\n2\t3\t4\n",
        "Exported on 3 May 2026,,\n\n,end,start\n0,2.25,1.5\n1,4,3\n",
        '"";"start";"end"\n"1";1,5;2,25\n"2";3;4\n',
        '"start" "end" "label"\n"1" 1.5 2.25 "a b"\n"2" 3 4 "c"\n',
        'label,tmin,tmax\n"a, and\nmore",1.5,2.25\nb,3,4\n',
        "onset duration\n1.5 0.75\n3\t1\n",
        "# onset duration\n1.5e+00 7.5e-01\n3.0e+00 1.0e+00\n",
        "onset\tduration\tsample\ttrial_type\n1.5\t0.75\t24000\tn/a\n3\t1\t48000\tbad\n",
        "start_ms,end_ms\n1500,2250\n3000,4000\n",
        "Start (ms)  End (ms)\n1500 2250\n3000 4000\n",
        "Begin Time - hh:mm:ss.ms\tBegin Time - ss.msec\tEnd Time - ss.msec\n00:00:01.5\t1.5\t2.25\n00:00:03\t3\t4\n",
        RAVEN
        + "".join(f"1\t{v}\t1\t{t}\t0\t{d}\ta.wav\n" for t, d in (("1.5\t2.25", 0.75), ("3\t4", 1)) for v in "ab"),
        SEQUENCE + "86401.6\t86402.35\t1.5\tb.wav\n3\t4\t3\tb.wav\n",
        '"Begin.Time..s.";"Delta.Time..s.";"File.Offset..s."\n61,5001;0,75;1,5\n63;1;3\n',
    ],
    ids=lambda content: ascii(content[:16]),
)
def test_label_files_as_people_have_them(gaps, content):
    assert gaps(content) == STRETCHES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0.1\t0.2\n2\t1", "line 2: .*ends before"),
        ("0.1\t0.2\n2\t2\tclick", "line 2: .*a point"),
        ("0.1\t0.2\n1,5,2,5", "line 2: .*not a label"),
        ("0.1\t0.2\n#REF!\t2", "line 2: .*not a label"),
        ("0.1\t0.2\nl.5\t2", "line 2: .*not a label"),
        ("l.5\t2\n3\t4", "line 1"),
        (",2.25\n3,4", "line 1: .*not a label"),
        ("- 1.5 2.25\n3\t4", "line 1: .*not a label"),
        ("-1.5-2.25\n3\t4", "line 1: .*not a label"),
        ("0.1\t0.2\n1,5\tclick", "line 2: .*not a label"),
        ("0\t1.2\t1.4\n", "more than two numbers"),
        ("1,2,3\n", "not a label"),
        ("1\t2\t3\n", "more than two numbers"),
        ("10.5 2.0 1\n", "onset duration weight"),
        ("0.500000 2.000000 1 # first\n", "onset duration weight"),
        ("1.0 1.2; 3 3.5\n", "more than two numbers"),
        ("100 200 ms\n", "may not be in seconds"),
        ("Beginn\tDauer\n1\t2\n", "line 1: .*not a heading"),
        ("times in ms\n100\t200\n", "line 1: .*not a heading"),
        ("start_sample,end_sample\n100,200\n", "not a heading"),
        ("start,end_ms\n1,2000\n", "only some"),
        ("start,onset,end\n1,2,3\n", "more than one column"),
        ("start\tend\n1\t1.2\t1.4\n", "line 2: .*more cells"),
        ("start,end\n1,5,2,5\n", "more cells"),
        ("start,end,duration\n1,2,5\n", "disagree"),
        ("start_ms;end_ms\n1,500;2,250\n", "thousands"),
        ("onset\tduration\n1\t1\n3\tn/a\n", "line 3: .*'n/a'"),
        ("onset\tduration\n1\t0\n", "a point"),
        ('start,end,label\n1,2,"open\n3,4,x\n', "line 2"),
        ("file,start,end\na.wav,1,2\nb.wav,3,4\n", "line 3: .*another recording"),
        ("file,start,end\n,0,1\na.wav,1,2\n,2,3\nb.wav,3,4\n", "line 5: .*another recording"),
        (SEQUENCE + "1\t2\t1\ta.wav\n63\t64\t3\tb.wav\n", "line 3: .*another recording.*; keep"),
        (SEQUENCE + "1\t2\t1\n63\t64\t3\n", "line 3: .*another recording"),
        (RAVEN + "1\ta\t1\t1\t2\t0\t1\ta.wav\n2\ta\t1\t63\t64\t0\t1\tb.wav\n", "line 3: .*add .*File Offset"),
        ("start,end,file_offset\n1,2,32044\n", "line 1: .*may not be in seconds"),
    ],
)
def test_what_could_be_read_two_ways_is_refused(gaps, content, cause):
    with pytest.raises(pad_cli.SettingsError, match=cause):
        gaps(content)


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "latin-1"])
def test_textgrids(gaps, tmp_path, form, encoding):
    from praatio import textgrid

    def saved(*tiers):
        grid = textgrid.Textgrid()
        for tier in tiers:
            grid.addTier(tier)
        grid.save(tmp_path / "made", form, includeBlankSpaces=True)
        return (tmp_path / "made").read_text(encoding="utf-8").rstrip().encode(encoding)

    clicks = textgrid.IntervalTier("bad: clicks", [(*stretch, "é") for stretch in STRETCHES], 0, 4)
    words, points = textgrid.IntervalTier("words", [(0, 1, "a")], 0, 4), textgrid.PointTier("tones", [(1, "H")], 0, 4)
    assert gaps(saved(points, clicks)) == gaps(saved(words, clicks), ":bad: clicks") == STRETCHES
    for tiers, name, cause in (
        ([words, clicks], "", "choose one"),
        ([words], ":x", "'words'"),
        ([points], "", "no interval"),
    ):
        with pytest.raises(pad_cli.SettingsError, match=cause):
            gaps(saved(*tiers), name)


@pytest.mark.parametrize("form", ["text file", "short text file"])
@pytest.mark.parametrize("label", ["x", "ʃ", '"a"\n! 3 "b"', 'item [2]:\n    xmin = 7\n"IntervalTier"'], ids=ascii)
def test_what_praat_itself_writes(gaps, tmp_path, form, label):
    call = pytest.importorskip("parselmouth").praat.call
    grid = call("Create TextGrid", -2, 4, "tones bad none twin twin", "tones none")
    call(grid, "Insert point", 1, -0.5, label)
    for time in (-1, -0.25, 3.125e-05, 6.25e-05, 1.123456789012, 3):
        call(grid, "Insert boundary", 2, time)
    for interval, text in ((1, label), (3, label), (5, label), (6, " ")):
        call(grid, "Set interval text", 2, interval, text)

    def saved(form):
        call(grid, f"Save as {form}", str(tmp_path / "made"))
        return (tmp_path / "made").read_bytes()

    assert gaps(saved(form), ":bad") == ((0, 3.125e-05), (6.25e-05, 1.123456789012))
    with pytest.raises(pad_cli.SettingsError, match="2 interval tiers called 'twin'; rename"):
        gaps(saved(form), ":twin")
    for other in ("binary file", "chronological text file"):
        with pytest.raises(pad_cli.SettingsError, match="binary or chronological"):
            gaps(saved(other))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2.25", "2,25", "line 7: '2,25' stands where a time"),
        ("2.25", "1", "from 1.5 to 1.0 ends before"),
        ('4 "b"', "4", "line 8: the end of the file stands where a text"),
        ("0 4 2", "0 4 1", "line 8: '3' stands where the end of the file"),
        ("TextGrid", "Pitch 1", "line 2: .*Pitch"),
    ],
)
def test_a_damaged_textgrid_is_refused(gaps, old, new, cause):
    assert gaps(GRID) == STRETCHES
    with pytest.raises(pad_cli.SettingsError, match=cause):
        gaps(GRID.replace(old, new))


@pytest.mark.parametrize(
    "content",
    [
        "-2.000000\t-1.000000\ta\n-0.250000\t0.500000\t2.5\n0.625000\t0.750000\n",
        "-0.25 0.5\n-2 -1\n0.625\t0.75\n",
        "\N{MINUS SIGN}0,25;0,5\n0,625;+0,75\n",
        "-0.25,0.5,a\n0.625,0.75,b\n",
        "-2.5E-01 5E-01\n6.25e-01 7.5e-01\n",
        "onset\tduration\n-2\t2\n-0.25\t0.75\n.625e0\t0.125\n",
        "start,end\n-2 -1\n-0.25 0.5\n6.25e-1-0.75\n",
    ],
)
def test_signs_and_exponents_are_read_and_a_stretch_is_cut_at_0(gaps, content):
    assert gaps(content) == ((0, 0.5), (0.625, 0.75))


@pytest.mark.parametrize(
    "content",
    [
        "0.5 2.0 1\n3 4 1\n",
        "0.5\t2.0\t1\n3\t4\n",
        "0.500000\t2.000000\t1\n\\\t100.0\t900.0\n3.000000\t4.000000\t2\n",
        "0,500000\t2,000000\t-0,5\r\n3,000000\t4,000000\tNaN\r\n",
        "0.500000  2.000000  1.000000\n3.000000  4.000000  1.000000\n",
        "5.0e-01 2.0e+00 1.0e+00\n3.0e+00 4.0e+00 1.0e+00\n",
        "0.5, 2.0, 1\n3.0, 4.0, 1\n",
        "0,5;2;1;\n3;4;1;\n",
    ],
)
def test_three_numbers_are_refused_with_headings_that_work(gaps, content):
    with pytest.raises(pad_cli.SettingsError, match=r"line 1: .*more than two numbers") as refusal:
        gaps(content)
    ends, durations = re.findall(r"'((?:start|onset).*?)'", str(refusal.value))
    assert gaps(f"{ends}\n{content}") == ((0.5, 2), (3, 4))
    assert gaps(f"{durations}\n{content}") == ((0.5, 2.5), (3, 7))
