import json
import subprocess
import sys
from pathlib import Path

import forked
import numpy as np
import pytest
import soundfile as sf

ROOT = Path(__file__).parent.parent
WINDOWS = sys.platform == "win32"


def needs_posix(feature):
    return pytest.mark.skipif(WINDOWS, reason=f"Windows has no {feature}")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def speech():
    """The sample sentences at 16 kHz."""
    samples = sf.read(ROOT / "sample_audio" / "speech.wav")[0]
    samples.flags.writeable = False
    return samples


class Shell:
    """Runs `pad` as a user would, in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, *words):
        return [sys.executable, "-m", "pad_cli", *map(str, words)]

    def __call__(self, *words, status=0, **options):
        if options or WINDOWS:
            done = subprocess.run(self.command(*words), cwd=self.folder, capture_output=True, timeout=300, **options)
        else:
            done = forked.run(list(map(str, words)), self.folder)
        done.out, done.err = (stream.decode().replace("\r\n", "\n") for stream in (done.stdout, done.stderr))
        assert "Traceback" not in done.err and "a fault in pad" not in done.err, done.err
        assert done.returncode == status, done.err
        return done

    def start(self, *words, **options):
        return subprocess.Popen(self.command(*words), cwd=self.folder, stderr=subprocess.PIPE, **options)

    def save(self, name, samples, rate=16000, subtype="FLOAT", **options):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        sf.write(path, samples, rate, subtype=subtype, **options)
        return path

    def wav(self, name):
        return sf.read(self.folder / name)[0]

    def csv(self, name):
        return np.genfromtxt(self.folder / name, delimiter=",", names=True)

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def files(self, name="pad_out"):
        """Everything under a folder, hidden files included, with its content."""
        root = self.folder / name
        return {
            path.relative_to(root).as_posix(): path.read_bytes() for path in sorted(root.rglob("*")) if path.is_file()
        }


@pytest.fixture
def pad(tmp_path):
    return Shell(tmp_path)


@pytest.fixture
def talk(pad, speech):
    """Three seconds of speech, saved as talk.wav."""
    pad.save("talk.wav", speech[:48000], subtype="PCM_16")
    return speech[:48000]
