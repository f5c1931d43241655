"""From a command's words to its jobs, for the command line and for Python."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pad_cli import api, units
from pad_cli.errors import OutputError, SettingsError
from pad_cli.io.presets import Preset, load_settings
from pad_cli.jobs import batch
from pad_cli.jobs.batch import Observer, run_batch
from pad_cli.jobs.inputs import STANDARD_INPUT, Input, found_inputs
from pad_cli.jobs.job import Job, Outcome
from pad_cli.jobs.planning import plan
from pad_cli.model.synthesis import check_drawable
from pad_cli.settings import DEFAULT_OUT, Settings, parse_one

PathLike = str | os.PathLike[str]
_MOST_JOBS = 1024


def process(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike = DEFAULT_OUT,
    command: str = "demodulate",
    preset: Preset = None,
    *,
    force: bool = False,
    jobs: int | str | None = 1,
    scheduler: str | None = None,
    observer: Observer | None = None,
    **options: api.OptionValue,
) -> list[Outcome]:
    """Run `demodulate`, `cascade` or `spectrum` on files and folders, just as the command does.

    A bad input is an `Outcome` that failed, not an exception. With `jobs` above 1, or None for as many as pay off,
    processes are spawned, so a script must call this under `if __name__ == "__main__":`.
    """
    command = parse_one("command", units.choice("demodulate", "cascade", "spectrum"), command)
    processes = parse_one("jobs", units.whole(1, _MOST_JOBS), jobs)
    names = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if scheduler and (STANDARD_INPUT in names or (processes or 1) > 1):
        raise SettingsError("scheduler cannot be combined with standard input or with jobs; its workers do the work")
    own: dict[str, Any] = {}
    if command == "spectrum":
        settings, own["range"] = api.spectrum_settings(preset, options.pop("range", None), options)
        settings = _small_outputs(settings, command, options)
    else:
        settings = load_settings(preset, options, cascade=command == "cascade")

    out, observer = _folder(out), observer or batch.Unobserved()
    with found_inputs(names) as found:
        several = len(found) > 1 or (not found[0].problem and any(map(os.path.isdir, names)))
        reserved = batch.batch_files(out, command, force) if several else []
        planned = _planned(found, Job(command, "", None, out, "", settings, force, own), reserved)
        outcomes = run_batch(planned, observer, processes, scheduler)
    try:
        if several and command == "spectrum":
            batch.write_corpus_spectrum(out, outcomes, settings.write, observer)
        if several:
            batch.write_summary(out, outcomes, observer)
    except OSError as error:
        raise OutputError(f"cannot write the summary to {out}: {error.strerror}") from None
    return outcomes


def compare_file(
    name: str | None, truth: Path | None, out: Path, preset: Preset, force: bool, observer: Observer, **options: Any
) -> Outcome:
    methods, repeats = options.pop("methods"), options.pop("repeats")
    settings, methods, repeats = api.compare_settings(preset, methods, repeats, options, name is not None)
    settings = _small_outputs(settings, "compare", options)
    job = Job("compare", "synthetic", None, _folder(out), "synthetic", settings, force, {"methods": methods}, truth)
    if name is None:
        if truth:
            raise SettingsError("truth is the true envelope of an input; give that input too")
        check_drawable(settings, None)
        return run_batch(plan([replace(job, options=job.options | {"repeats": repeats})]), observer)[0]
    if os.path.isdir(name):
        raise SettingsError(f"{name} is a folder, and compare takes one file")
    if truth and not truth.is_file():
        raise SettingsError(f"truth: there is no file {truth}")
    with found_inputs([name]) as found:
        return run_batch(_planned(found, job, []), observer)[0]


def synth_file(stem: str, out: Path, preset: Preset, force: bool, observer: Observer, **options: Any) -> Outcome:
    settings, carrier = api.synth_settings(preset, options.pop("carrier"), options)
    check_drawable(settings, carrier)
    if not stem or Path(stem).name != stem:
        raise SettingsError(f"name: {units.shown(stem)} is not a plain file name; give the folder with -o")
    job = Job("synth", stem, None, _folder(out), stem, replace(settings, write=("wav",)), force, {"carrier": carrier})
    return run_batch(plan([job]), observer)[0]


def _planned(found: Sequence[Input], model: Job, reserved: Sequence[Path]) -> list[Job | Outcome]:
    jobs = [replace(model, name=f.name, source=f.path, folder=model.folder / f.place, stem=f.stem) for f in found]
    verdicts = iter(plan([job for job, entry in zip(jobs, found, strict=True) if not entry.problem], reserved))
    return [Outcome.failure(j, f.problem) if f.problem else next(verdicts) for j, f in zip(jobs, found, strict=True)]


def _folder(out: PathLike) -> Path:
    if os.path.exists(out) and not os.path.isdir(out):
        raise SettingsError(f"out: {out} is a file; give a folder")
    return Path(out)


def _small_outputs(settings: Settings, command: str, options: dict[str, Any]) -> Settings:
    """For the commands that write only a table and a plot."""
    if options.get("write") is None:
        return replace(settings, write=("csv", "png"))
    if set(settings.write) - {"csv", "png"}:
        raise SettingsError(f"write: {command} writes only csv and png")
    return settings
