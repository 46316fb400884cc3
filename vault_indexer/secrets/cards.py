"""Finds payment card numbers, by their grouping, their network's prefix and their check digit."""

import re
from collections.abc import Iterator

_NUMBER = re.compile(
    r"[2-6](?<![\w./+#%-].)(?<!\d{4} .)\d{3}(?P<gap>[ \xa0-]?)"
    r"(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{4}|\d{6}(?P=gap)\d{4,5})(?![\w/]|[.-]\w|(?P=gap)\d{4}\b)"
)
# Visa, Mastercard, Mir, Discover, UnionPay and JCB have sixteen digits, American Express fifteen and Diners fourteen.
_OF_A_NETWORK = re.compile(r"(?=\d{16}$)(?:4|5[1-5]|2[2-7]|6011|6[245]|35)|(?=\d{15}$)3[47]|(?=\d{14}$)3[068]")
_NAMED_AN_ID = re.compile(r"(?:(?i:(?<![a-z])(?:ids?|imei|seed|order))|Id|ID)\W{1,4}(?:is \W?)?\Z")
# Payment providers' other test numbers repeat a few digits, or have a run of zeros.
_TEST_NUMBERS = ("3782822463", "3714496353", "3787344936", "5200828282", "6011000990", "3566002020", "3056930902")


def card_numbers(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, stop and kind of each card number."""
    for number in _NUMBER.finditer(text):
        digits = re.sub(r"\D", "", number[0])
        is_for_tests = len(set(digits)) < 5 or "00000" in digits or digits.startswith(_TEST_NUMBERS)
        is_an_id = _NAMED_AN_ID.search(text, max(number.start() - 16, 0), number.start())
        if _OF_A_NETWORK.match(digits) and _passes_luhn(digits) and not is_for_tests and not is_an_id:
            yield *number.span(), "card number"


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0
