"""Writing a number so that it reads as what it is, however small or large."""

from decimal import ROUND_HALF_UP, Decimal, localcontext

_SIGNIFICANT = 3


def figure(value: float | Decimal, unit: str) -> str:
    number = Decimal(str(value))
    if not number.is_finite():
        return "not a number" if number.is_nan() else f"{'-' if number < 0 else ''}infinite"
    sign = "-" if number < 0 else ""
    size = number.copy_abs()
    if unit == "%":
        return f"{sign}{_digits(size * 100, fewest=1, usual=1, whole=100)}%"
    if len(unit) == 1 and not unit.isalpha():
        return f"{sign}{unit}{_digits(size, fewest=2, usual=2, whole=1)}"
    return f"{sign}{_digits(size, fewest=0, usual=2, whole=1)} {unit}".strip()


def _digits(size: Decimal, fewest: int, usual: int, whole: int) -> str:
    """Round to the `usual` decimals, or to more where a part would pass for nothing or for the `whole`."""
    decimals = usual
    if 0 < size < 1:
        decimals = max(decimals, _SIGNIFICANT - 1 - size.adjusted())
    if size < whole:
        decimals = max(decimals, -(whole - size).adjusted())
    with localcontext(rounding=ROUND_HALF_UP):
        integer, _, fraction = f"{size:,.{decimals}f}".partition(".")
    return f"{integer}.{fraction.rstrip('0').ljust(fewest, '0')}".rstrip(".")
