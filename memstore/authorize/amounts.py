"""Amounts of money, added up exactly."""

from decimal import ROUND_CEILING, Context, Decimal, InvalidOperation

DIGITS = 18  # on each side of the point

_LIMIT = Decimal(10**DIGITS)
# Our own context: the thread's belongs to the host, and by default keeps only 28 digits.
_EXACT = Context(prec=2 * DIGITS + 1, rounding=ROUND_CEILING)


def read_amount(value: object) -> Decimal | None:
    """The value as an amount, or None if it is not one: a negative amount would refill a budget."""
    if isinstance(value, bool) or not isinstance(value, int | float | str | Decimal):
        return None
    try:
        # By way of its text, the float 0.1 is one tenth.
        amount = Decimal(str(value) if isinstance(value, float) else value)
    except InvalidOperation:
        return None
    return amount.copy_abs() if amount.is_finite() and 0 <= amount < _LIMIT else None


def to_units(amount: Decimal) -> int:
    """A whole number of the smallest unit, rounded up so that no amount is free."""
    return int(amount.scaleb(DIGITS, _EXACT).to_integral_value(context=_EXACT))


def from_units(units: int) -> Decimal:
    return Decimal(f"{Decimal(units).scaleb(-DIGITS, _EXACT).normalize(_EXACT):f}")
