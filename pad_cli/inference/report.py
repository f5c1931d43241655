"""How a fit went. Reports of windows, levels and bands add up to one for the channel."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Sampling:
    """HMC's diagnostics: the worst split R-hat, the least effective sample size, and totals over the transitions."""

    r_hat: float
    ess: float
    divergences: int
    accepted: float
    transitions: int

    def __add__(self, other: Sampling) -> Sampling:
        return Sampling(
            max(self.r_hat, other.r_hat),
            min(self.ess, other.ess),
            self.divergences + other.divergences,
            self.accepted + other.accepted,
            self.transitions + other.transitions,
        )

    @property
    def is_sound(self) -> bool:
        return self.r_hat <= 1.05 and self.ess >= 100 and not self.divergences


@dataclass(frozen=True)
class Report:
    """`observed` and `expected` are the power of the residuals just above the cut-off, as found and in theory."""

    converged: bool = True
    iterations: int = 0
    free_energy: tuple[float, ...] = ()
    repaired_sites: int = 0
    sampling: Sampling | None = None
    observed: float = 0.0
    expected: float = 0.0

    def with_energy(self, constant: float) -> Report:
        return replace(self, free_energy=tuple(energy + constant for energy in self.free_energy))

    def __add__(self, other: Report) -> Report:
        energies = [energy for energy in (self.free_energy, other.free_energy) if energy]
        sweeps = max(map(len, energies), default=0)
        return Report(
            self.converged and other.converged,
            max(self.iterations, other.iterations),
            # A part that converged sooner keeps its last value.
            tuple(sum(energy[min(sweep, len(energy) - 1)] for energy in energies) for sweep in range(sweeps)),
            self.repaired_sites + other.repaired_sites,
            self.sampling + other.sampling if self.sampling and other.sampling else self.sampling or other.sampling,
            self.observed + other.observed,
            self.expected + other.expected,
        )
