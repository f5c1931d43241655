"""What the record says about a fitted channel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pad_cli.inference.report import Report
from pad_cli.model.levels import Basis
from pad_cli.options.settings import Learned
from pad_cli.options.units import AUTO, format_seconds
from pad_cli.tasks.envelope.decomposition import Decomposition, FittedLane
from pad_cli.tasks.envelope.learned import stored_length_scales


def describe(channel: Decomposition, by_band: bool) -> dict[str, Any]:
    """With `by_band`, what each lane has of its own is a list."""

    def each(values: Sequence[Any]) -> Any:
        return list(values) if by_band else values[0]

    lanes, plan = channel.lanes, channel.plan
    report = sum((lane.fit.report for lane in lanes), Report())
    timescales_s = list(channel.envelopes[0].timescales_s)
    record = {
        "offset": channel.sound.offset,
        "baseline_hz": plan.drift_hz,
        "timescales_s": timescales_s,
        **_diagnostics(report),
    }
    if plan.carrier in ("ar", AUTO):
        record["carrier"] = each(["white" if _taps(lane) is None else "ar" for lane in lanes])
    if channel.learning.choices:
        record["evidence"] = [
            {
                "timescales_s": [float(f"{value:.4g}") for value in choice.candidates_s],
                choice.measure: choice.scores.round(2).tolist(),
            }
            for choice in channel.learning.choices
        ]
    if channel.learning.model.sharp or plan.edges == AUTO:
        record["edges"] = each([len(lane.fit.envelopes.edges) for lane in lanes])
    if plan.noise is not None:
        record["noise"] = each([lane.noise.rms for lane in lanes])
    if swell := max(lanes, key=lambda lane: lane.noise.rms).noise.swell:
        record["noise_swell_db"] = swell.range_db()
    if lanes[0].fit.running:
        record["dispersion"] = each([lane.fit.running[0].dispersion for lane in lanes])
    if smoothness := [level.smoothness._asdict() for lane in lanes for level in lane.fit.running if level.smoothness]:
        record["smoothness"] = smoothness
    if learned := _stored(_learned(channel)):
        record["learned"] = learned
    return record | {"warnings": _warnings(channel, report)}


def _diagnostics(report: Report) -> dict[str, Any]:
    record: dict[str, Any] = {"converged": report.converged, "iterations": report.iterations}
    if report.free_energy:
        record |= {"free_energy": list(report.free_energy), "repaired_sites": report.repaired_sites}
    if hmc := report.sampling:
        acceptance = hmc.accepted / hmc.transitions
        record["hmc"] = {"r_hat": hmc.r_hat, "ess": hmc.ess, "divergences": hmc.divergences, "acceptance": acceptance}
    return record


def _taps(lane: FittedLane) -> tuple[float, ...] | None:
    return None if lane.whitening is None or lane.whitening.taps is None else tuple(lane.whitening.taps.tolist())


def _learned(channel: Decomposition) -> Learned:
    """What was recalled from a record, and what was learned now."""
    plan, model, learned = channel.plan, channel.learning.model, channel.plan.learned
    if channel.learning.choices:
        timescales_s, length_scales_s = tuple(channel.timescales_s), stored_length_scales(model.timescales)
        learned = replace(
            learned,
            timescales_s=timescales_s,
            length_scales_s=length_scales_s,
            edge_timescale_s=model.edge_timescale_s,
        )
    # Noise that was followed through the file is that file's alone.
    if plan.noise == AUTO and channel.noise and channel.noise.frames == 1 and not channel.noise.doubt:
        learned = replace(learned, noise=tuple(lane.noise.rms for lane in channel.lanes))
    if any(map(_taps, channel.lanes)):
        learned = replace(learned, sample_rate=channel.signal.rate)

    def with_carrier(known: Learned, lane: FittedLane) -> Learned:
        if lane.carrier and model.carrier and not model.carrier.length_scale_s:
            return replace(known, carrier_length_scale_s=lane.carrier.length_scale_s)
        return replace(known, carrier_ar=_taps(lane) or known.carrier_ar)

    if len(channel.lanes) == 1:
        return with_carrier(learned, channel.lanes[0])
    bands = tuple(with_carrier(Learned(), lane) for lane in channel.lanes)
    return replace(learned, bands=bands) if any(band != Learned() for band in bands) else learned


def _stored(learned: Learned) -> dict[str, Any]:
    kept = {name: value for name, value in vars(learned).items() if value is not None}
    return kept | ({"bands": list(map(_stored, kept["bands"]))} if "bands" in kept else {})


def _warnings(channel: Decomposition, report: Report) -> list[str]:
    found, declined = [], [lane.whitening.declined if lane.whitening else None for lane in channel.lanes]
    for reason in dict.fromkeys(filter(None, declined)) if channel.plan.carrier == "ar" else ():
        bands = ", ".join(str(band) for band, own in enumerate(declined, 1) if own == reason)
        where = f" in band{'s' * (',' in bands)} {bands}" if len(declined) > 1 else ""
        found.append(f"the white carrier was used in place of an AR one{where}: {reason}")
    found += channel.noise.warnings if channel.noise else []
    for timescale in channel.learning.model.timescales:
        if timescale.basis is Basis.FLAT:
            found.append("learning found no modulation, so the envelope is flat")
        elif timescale.basis is Basis.CONVENTION:
            chosen = format_seconds(timescale.seconds)
            found.append(f"no slow time-scale stands out in the evidence, so {chosen} was taken by convention")
    for timescale, choice in zip(channel.learning.model.timescales, channel.learning.choices, strict=False):
        ends = {choice.candidates_s[0]: "fast", choice.candidates_s[-1]: "slow"}
        if (
            timescale.basis is Basis.LEARNED
            and not channel.learning.model.sharp
            and (end := ends.get(choice.candidates_s[choice.scores.argmax()]))
        ):
            found.append(
                f"the learned time-scale, {format_seconds(timescale.seconds)}, is at the {end} end of "
                "the range that was searched; the sound's own may lie beyond it"
            )
    if (hmc := report.sampling) and not hmc.is_sound:
        found.append(
            f"HMC mixed poorly (R-hat {hmc.r_hat:.2f}, effective sample size {hmc.ess:.0f}, "
            f"{hmc.divergences} divergences); raise draws in a preset, or use --method ep"
        )
    elif not report.converged:
        found.append(
            f"the fit did not converge in {report.iterations} {'sweeps' if report.free_energy else 'iterations'}"
        )
    return list(dict.fromkeys(found))
