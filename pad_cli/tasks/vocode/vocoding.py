"""Each band's envelope on a new carrier."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Span, Spool, Workspace
from pad_cli.sound import vocoder
from pad_cli.sound.power import pool_bands
from pad_cli.sound.selection import Recording
from pad_cli.sound.tracks import Track
from pad_cli.tasks.calls import Call
from pad_cli.tasks.envelope.decomposition import Decomposition
from pad_cli.tasks.envelope.fitted import Fitted
from pad_cli.tasks.result import NewSound

# scipy's resampling filter reaches 10 periods of the lower rate each way.
_RESAMPLING_REACH = 12


def run(call: Call) -> NewSound:
    recording, donor, settings, work = call.recording, call.recordings.get("carrier"), call.settings, call.work
    fitted, sounds = Fitted.of(recording, settings, work, intervals=False), []
    for index, (signal, channel) in enumerate(zip(recording.channels, fitted.channels, strict=True)):
        envelopes = [_track(channel, Decomposition.envelopes_at)]
        # Without its noise, a band is only as loud as its envelope says.
        bands = None if channel.plan.noise else _track(channel, _waves_at)
        if donor:
            theirs = Recording([_matched(donor.channels[index % len(donor.channels)], signal)])
            noiseless = replace(settings, noise=None, noise_from=None)
            (decomposed,) = Fitted.of(theirs, noiseless, work, intervals=False).channels
            sound = vocoder.on_carrier(envelopes, _track(decomposed, Decomposition.carriers_at), work, bands)
        elif settings.vocoder_carrier == "tone":
            sound = vocoder.on_tones(envelopes, work, bands)
        else:
            first = recording.channels[0]  # All share it, or two ears would hear unrelated noises.
            seeds = [settings.seed, 0, vocoder.fingerprint(first.fetch, first.frames)]
            sound = vocoder.on_noise(envelopes, seeds, work, bands)
        sounds.append(_synthesised(channel, sound, envelopes[0].spans(), work))
    warnings = list(fitted.record["warnings"])
    if donor and donor.duration_s < recording.duration_s - 1 / donor.rate:
        warnings.append(f"the carrier lasts only {donor.duration_s:.3g} s, so it was repeated")
    blocks = (np.hstack([sound.read(*span) * gain for sound, gain in sounds]) for span in fitted.spans())
    return NewSound(call, blocks, fitted.record | {"warnings": warnings})


def _waves_at(channel: Decomposition, start: int, stop: int) -> np.ndarray:
    return np.nan_to_num(channel.split.waves(start, stop), copy=False)


def _synthesised(channel: Decomposition, sound: Track, blocks: Sequence[Span], work: Workspace) -> tuple[Spool, float]:
    """One channel, and the gain that gives it the RMS of what is in its bands."""
    stored, energy = Spool(work), 0.0
    for block in work.map(lambda span: sound.read(*span), blocks, "vocoding"):
        stored.append(block.astype(channel.signal.dtype))
        energy += float(np.square(block).sum())
    return stored, _wanted_rms(channel, work) * math.sqrt(sound.frames / energy) if energy else 0.0


def _wanted_rms(channel: Decomposition, work: Workspace) -> float:
    """Silence stays silent."""
    sound, bank = channel.sound, channel.plan.bank
    assert bank
    # With the gain squared, for loud rumble would come through the skirt.
    (inside,) = pool_bands(sound.signal, replace(bank.as_one, exponent=2), channel.envelopes[0].grid, work)
    return inside.normalised(0.0).scale * (sound.edits.spans.tolist() != [[0, channel.signal.frames]])


def _track(channel: Decomposition, bands: Callable[[Decomposition, int, int], np.ndarray]) -> Track:
    def read(start: int, stop: int) -> np.ndarray:
        return bands(channel, start, stop).T

    return Track("the input", channel.signal.rate, channel.signal.frames, 1, channel.plan.bank, read)


def _matched(signal: Signal, model: Signal) -> Signal:
    """Repeated or cut to the model's length, and at its rate."""

    def repeated(start: int, stop: int) -> np.ndarray:
        turns = range(start // signal.frames * signal.frames, stop, signal.frames)
        return np.concatenate([signal.fetch(max(start - at, 0), min(stop - at, signal.frames)) for at in turns])

    if signal.rate == model.rate:
        return Signal(model.frames, model.rate, repeated)
    from scipy.signal import resample_poly

    up, down = Fraction(model.rate / signal.rate).limit_denominator(1000).as_integer_ratio()
    margin = -(-_RESAMPLING_REACH // min(up, down))

    def fetch(start: int, stop: int) -> np.ndarray:
        first, last = start // up - margin, -(-stop // up) + margin
        return resample_poly(repeated(first * down, last * down), up, down)[start - first * up : stop - first * up]

    return Signal(model.frames, model.rate, fetch)
