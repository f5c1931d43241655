"""Fits the gates that tell syllables from other peaks of loudness, and writes `pad_cli/tasks/events/gates.json`.

python benchmarks/fit_syllables.py FOLDER [--leave-out 'dr2-*' ...]

The folder has recordings of speech, each with a label file of its vowels beside it. They are heard as they are, and in
scenes that add noise, other talkers, changes of tempo and level, whisper, held and creaky vowels, taps and breaths.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import soundfile
from events import LABELS, matched
from scenes import RATE, Talk, scenes
from scipy import optimize, signal, special

from pad_cli.io.labels import read_labels
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Workspace
from pad_cli.tasks.events import EVENTS, gates
from pad_cli.tasks.events.detection import speech_in
from pad_cli.tasks.events.peaks import peaks_of

# Each gate's features: the range beyond which one is flat, and 1 or -1 if it may only help or only harm as it grows.
GATES = {
    "own_peak": {
        "log_prominence": (-5, -0.5, 1),
        "log_valley": (-4.6, -0.3, 1),
        "log_contrast": (-4, -1, 1),
        "log_flutter": (-3.5, -1, -1),
    },
    "vowel": {
        "voicing_less_talkers": (-0.6, 0.15, 1),
        "level_less_phrases_db": (-36, -3, 1),
        "log_attack": (3, 5.2, -1),
        "log_flutter": (-3.5, -0.7, -1),
        "low_share": (0.1, 0.7, 0),
        "high_share": (0.05, 0.5, 0),
    },
    "no_tap": {
        "talkers_log_attack": (3.5, 5.4, -1),
        "log_modulation": (-1.4, -0.2, -1),
        "talkers_voicing": (0.4, 0.9, 1),
        "voicing_less_talkers": (-0.6, 0.15, 1),
    },
    "stands_out": {
        "talkers_log_evidence": (1, 6, 1),
        "level_over_background_db": (-6, 24, 1),
        "level_less_talkers_db": (-24, -3, 1),
        "log_modulation": (-3.5, -1.3, 1),
        "talkers_voicing": (0.25, 0.7, 1),
    },
}
# Nothing in the sound tells a quiet talker from a distant one, so this gate is set: its odds are even 28 dB down.
NEAR = {"intercept": -9.0, "terms": {"phrase_less_talkers_db": {"knots": [-42.0, -14.0], "odds": [0.0, 18.0]}}}
# A feature's range is cut into so many ramps, each with a weight that is drawn towards 0 by this much.
RAMPS, RIDGE = 4, 0.15
# A nucleus counts within this of its vowel.
TOLERANCE_S = 0.04
# A syllable counts as so many other peaks, for two vowels often share one peak and the count would run low.
SYLLABLE_WEIGHT = 2.0


def talks(folder, left_out):
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in (".wav", ".flac") and not any(map(path.match, left_out)):
            for labels in [path.with_suffix(ending) for ending in LABELS if path.with_suffix(ending).exists()][:1]:
                samples, rate = soundfile.read(path, always_2d=True)
                samples = signal.resample_poly(samples[:, 0], RATE, rate)
                yield Talk(samples / samples.std(), np.reshape(read_labels(labels), (-1, 2)))


def judged(talk):
    """The features of its peaks, and which of them are syllables. The best peak of a vowel takes it."""
    work = Workspace(1)
    peaks = peaks_of(speech_in(Signal.holding(talk.samples, RATE), None, EVENTS.request(None, {}).settings, work), work)
    starts_s, ends_s = talk.vowels_s.T
    inside = ((starts_s <= peaks.times_s[:, None]) & (peaks.times_s[:, None] <= ends_s)).any(axis=1)
    best = np.argsort(-peaks.features["log_valley"] - peaks.features["level_less_phrases_db"] / 5 - inside)
    return peaks.features, matched(peaks.times_s, starts_s - TOLERANCE_S, ends_s + TOLERANCE_S, best)


def fit(features, real):
    knots = {gate: {name: np.linspace(*term[:2], RAMPS + 1) for name, term in GATES[gate].items()} for gate in GATES}
    designs, bounds = [], []
    for gate, terms in knots.items():
        ramps = [((features[name][:, None] - at[:-1]) / np.diff(at)).clip(0, 1) for name, at in terms.items()]
        designs.append(np.column_stack([np.ones(len(real)), *(ramp - 0.5 for ramp in ramps)]))
        limits = [{1: (0, None), -1: (None, 0), 0: (None, None)}[sign] for *_, sign in GATES[gate].values()]
        bounds += [(None, None), *(limit for limit in limits for _ in range(RAMPS))]
    near, cuts = np.log(gates.Gate(**NEAR).passes(features)), np.cumsum([design.shape[1] for design in designs])[:-1]

    def loss(weights):
        odds = [design @ own for design, own in zip(designs, np.split(weights, cuts), strict=True)]
        logs = np.minimum(near + sum(map(special.log_expit, odds)), -1e-12)
        slopes = np.where(real, -SYLLABLE_WEIGHT, 1 / np.expm1(-logs))
        gradient = [design.T @ (slopes * special.expit(-own)) for design, own in zip(designs, odds, strict=True)]
        total = -np.where(real, SYLLABLE_WEIGHT * logs, np.log(-np.expm1(logs))).sum()
        return total + RIDGE * weights @ weights, np.concatenate(gradient) + 2 * RIDGE * weights

    found, stored = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, method="L-BFGS-B").x, {}
    for (gate, terms), own in zip(knots.items(), np.split(found, cuts), strict=True):
        rises = np.pad(own[1:].reshape(-1, RAMPS).cumsum(axis=1), ((0, 0), (1, 0)))
        stored[gate] = {
            "intercept": round(own[0] - own[1:].sum() / 2, 2),
            "terms": {
                name: {"knots": at.round(3).tolist(), "odds": odds.round(2).tolist()}
                for (name, at), odds in zip(terms.items(), rises, strict=True)
            },
        }
    return stored | {"near": NEAR}


def write(stored):
    """With a line for each term."""
    lines = [
        f'"{name}": {{"intercept": {gate["intercept"]}, "terms": {{\n'
        + ",\n".join(f'  "{feature}": {json.dumps(term)}' for feature, term in gate["terms"].items())
        + "\n}}"
        for name, gate in stored.items()
    ]
    Path(gates.__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main(folder, left_out):
    features, real = zip(*map(judged, scenes(list(talks(folder, left_out)), np.random.default_rng(0))), strict=True)
    real = np.concatenate(real)
    write(fit({name: np.concatenate([one[name] for one in features]) for name in features[0]}, real))
    print(f"Fitted to {len(real)} peaks in {len(features)} scenes, of which {real.sum()} are syllables.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--leave-out", nargs="*", default=[], help="patterns of the names that are set aside")
    asked = parser.parse_args()
    main(asked.folder, asked.leave_out)
