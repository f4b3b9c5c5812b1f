"""What a comparison found, and how it reads."""

from dataclasses import dataclass

Number = int | float | complex


@dataclass(frozen=True)
class Element:
    """One place in the two tensors. For a worst error, `error` is its size."""

    index: tuple[int, ...]
    actual: Number
    golden: Number
    error: float | None = None

    def __str__(self) -> str:
        place = f"at {list(self.index)}: actual {self.actual}, golden {self.golden}"
        return place if self.error is None else f"{self.error:.6g} {place}"


@dataclass(frozen=True, repr=False)
class Report:
    """A verdict with its reasons. It is true only on a pass. A figure that does not exist is None."""

    passed: bool
    reason: str
    rule: str
    rtol: float
    atol: float
    equal_nan: bool
    actual_dtype: str
    golden_dtype: str
    actual_shape: tuple[int, ...]
    golden_shape: tuple[int, ...]
    elements: int = 0  # Those compared.
    mismatches: int = 0
    first_mismatches: tuple[Element, ...] = ()
    worst_absolute: Element | None = None
    worst_relative: Element | None = None
    worst_ulp: Element | None = None
    actual_nans: int = 0
    golden_nans: int = 0
    actual_infinities: int = 0
    golden_infinities: int = 0
    cosine: float | None = None
    mere: float | None = None
    mare: float | None = None
    within_0_1_percent: float | None = None
    within_0_5_percent: float | None = None
    least_atol: float | None = None
    least_rtol: float | None = None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<Report: {self.headline}>"

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"  {label:<18}{text}" for label, text in self.details())])

    @property
    def headline(self) -> str:
        return f"{'passed' if self.passed else 'FAILED'} by the rule {self.rule}: {self.reason}"

    def details(self) -> list[tuple[str, str]]:
        """The figures as labelled lines of text."""
        lines = [
            ("actual", f"{self.actual_dtype} {list(self.actual_shape)}"),
            ("golden", f"{self.golden_dtype} {list(self.golden_shape)}"),
        ]
        if not self.elements:
            return lines
        lines.append(("mismatches", f"{self.mismatches:,} of {self.elements:,}"))
        worst = {"absolute": self.worst_absolute, "relative": self.worst_relative, "ULP": self.worst_ulp}
        lines += [(f"worst {name}", str(element)) for name, element in worst.items() if element and element.error]
        for label, actual, golden in (
            ("NaNs", self.actual_nans, self.golden_nans),
            ("infinities", self.actual_infinities, self.golden_infinities),
        ):
            if actual or golden:
                lines.append((label, f"{actual:,} actual, {golden:,} golden"))
        if self.cosine is not None:
            lines.append(("cosine", f"{self.cosine:.9f}"))
        if self.mere is not None:
            lines.append(("MERE, MARE", f"{self.mere:.6g}, {self.mare:.6g}"))
        if self.within_0_1_percent is not None and self.within_0_5_percent is not None:
            lines.append(("within 0.1%, 0.5%", f"{share(self.within_0_1_percent)}, {share(self.within_0_5_percent)}"))
        # In full, since a tolerance that is rounded down would not do.
        enough = [f"atol={self.least_atol} with rtol={self.rtol}"] if self.least_atol is not None else []
        enough += [f"rtol={self.least_rtol} with atol={self.atol}"] if self.least_rtol is not None else []
        lines += [("" if i else "all match at", text) for i, text in enumerate(enough if self.mismatches else ())]
        return lines + [("" if i else "first mismatches", str(each)) for i, each in enumerate(self.first_mismatches)]


def share(fraction: float) -> str:
    """A percentage that reads 100% only when it is."""
    text = f"{100 * fraction:.4g}%"
    return ">99.99%" if text == "100%" and fraction < 1 else text
