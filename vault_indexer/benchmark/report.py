"""What a benchmark run found."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Ratio:
    work: str
    against: str
    unit: str
    measured: float
    baseline: float
    ratio: float
    target: float
    met: bool


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str


@dataclass
class Report:
    setting: str
    ratios: list[Ratio] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)

    def compare(
        self, work: str, against: str, measured: float, baseline: float, target: float, unit: str = "s"
    ) -> None:
        ratio = measured / baseline
        self.ratios.append(Ratio(work, against, unit, measured, baseline, round(ratio, 2), target, ratio <= target))

    def note(self, name: str, value: float, unit: str) -> None:
        self.figures.append(Figure(name, round(value, 2), unit))

    def as_markdown(self) -> str:
        lines = [self.setting, "", "| Work | Against | Measured | Ratio | At most |", "|---|---|---|---|---|"]
        for row in self.ratios:
            measured = f"{_amount(row.measured, row.unit)} / {_amount(row.baseline, row.unit)}"
            verdict = f"{row.ratio:.2f}×" + ("" if row.met else " (missed)")
            lines.append(f"| {row.work} | {row.against} | {measured} | {verdict} | {row.target:g}× |")
        lines += ["", "| Figure | Value |", "|---|---|"] if self.figures else []
        return "\n".join(lines + [f"| {figure.name} | {figure.value:g} {figure.unit} |" for figure in self.figures])


def _amount(value: float, unit: str) -> str:
    return f"{1000 * value:.3g} ms" if unit == "s" and value < 0.999 else f"{value:.3g} {unit}"
