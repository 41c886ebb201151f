"""The verdicts, side by side with the paper's figures."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from featlab._base.report import Report, TextTable
from featlab.paper.evidence import Verdict

_LEGEND = (
    "Changes are in test error, as a fraction of the other arm's: negative is a gain. Intervals "
    "are 95%, and hold for all points of a sweep at once."
)


class Finding(NamedTuple):
    preset: str
    variant: str
    """Empty for the preset as it ships."""
    claim: int
    statement: str
    paper: str
    measured: str
    verdict: Verdict

    @property
    def experiment(self) -> str:
        return f"{self.preset}, {self.variant}" if self.variant else self.preset


@dataclass(frozen=True, repr=False)
class Scorecard:
    """A verdict on each claim of the paper. `featlab.reproduce` returns one.

    Attributes
    ----------
    findings : list of Finding
        Each has `preset`, `variant`, `claim` (its number), `statement`, `paper`, `measured` and
        `verdict`: "reproduced", "contradicted" or "unclear".
    is_complete : bool
        False if the run was stopped before every claim was judged.

    Examples
    --------
    >>> import featlab
    >>> scorecard = featlab.reproduce(trials=2, epochs=2)
    >>> scorecard.findings[0].statement
    'STD+IN does not differ from STD'
    >>> scorecard.is_complete
    True
    """

    findings: list[Finding]
    is_complete: bool

    @property
    def summary(self) -> str:
        counts = Counter(each.verdict for each in self.findings if not each.variant)
        tally = ", ".join(
            f"{counts[name]} {name}" for name in ("reproduced", "contradicted", "unclear")
        )
        return f"With the presets as they ship{'' if self.is_complete else ', so far'}: {tally}."

    def report(self) -> Report:
        """Return the findings as a report, for `render`, `to_dict` or `to_frame`.

        Returns
        -------
        Report
        """
        records = [
            {
                "preset": each.preset,
                "variant": each.variant or None,
                "number": each.claim,
                "claim": f"{each.claim}. {each.statement}",
                "paper": each.paper,
                "measured": each.measured,
                "verdict": each.verdict,
            }
            for each in self.findings
        ]
        blocks: list[str | TextTable] = []
        for name in dict.fromkeys(each.experiment for each in self.findings):
            rows = [
                {key: str(record[key]) for key in ("claim", "verdict", "paper", "measured")}
                for each, record in zip(self.findings, records, strict=True)
                if each.experiment == name
            ]
            blocks += [f"{name}:", TextTable(rows)]
        data = {"claims": records, "complete": self.is_complete, "summary": self.summary}
        return Report(data, records, [*blocks, _LEGEND, self.summary])

    def __repr__(self) -> str:
        return self.report().render("text")
