"""Prices and sizes as people and price pages write them, in a catalogue's headers and cells."""

import re
import unicodedata
from typing import NamedTuple

from toolkit.common.duration import HOURS_PER_MONTH
from toolkit.errors import InputError
from toolkit.model.quantity import GIB, MIB, parse_amount
from toolkit.sources.files.tables import column_key, parse_number

MEMORY_UNITS = {"gb": GIB, "gib": GIB, "mb": MIB, "mib": MIB, "tb": 1024 * GIB, "tib": 1024 * GIB}
"""Clouds write GB for GiB."""
_SYMBOLS = {"US$": "USD", "$": "USD", "€": "EUR", "£": "GBP", "₹": "INR"}
_CURRENCIES = "usd eur gbp cny jpy inr aud cad chf brl sek nok dkk pln krw sgd".split()
_HOURS = {
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "hourly"), 1.0),
    **dict.fromkeys(("day", "daily"), 24.0),
    **dict.fromkeys(("mo", "month", "monthly"), float(HOURS_PER_MONTH)),
    **dict.fromkeys(("yr", "year", "yearly", "annual", "annually"), 12.0 * HOURS_PER_MONTH),
    **dict.fromkeys(("sec", "second"), 1 / 3600),
    "minute": 1 / 60,
}
_SPOT = ("spot", "preemptible")
_MEANS_PRICE = {"price", "pricing", "cost", "rate", "ondemand", "payasyougo", "hourly", "monthly", *_SPOT, *_CURRENCIES}
_FILLERS = "per in linux unix retail list unit instance node minimum average avg current".split()
_WORD = re.compile("|".join(sorted({*_MEANS_PRICE, *_HOURS, *_FILLERS}, key=len, reverse=True)))
_NO_VALUE = re.compile(r"(?i)[-\u2013\u2014]+|n/?a|#n/a|n\.a\.|nan|none|null|unavailable|not available")


class PriceUnit(NamedTuple):
    currency: str | None = None
    hours: float | None = None
    is_spot: bool = False


def header_key(name: object) -> str:
    """As `column_key`, but `price (€)` keeps its currency."""
    text = str(name)
    for symbol, code in _SYMBOLS.items():
        text = text.replace(symbol, "" if re.search(rf"(?i)\b({'|'.join(_CURRENCIES)})\b", text) else f" {code} ")
    # Another sign, such as ¥ for both yen and yuan, must not pass for dollars.
    return column_key("".join("sign" if each == "%" or unicodedata.category(each) == "Sc" else each for each in text))


def _words(text: str) -> list[str] | None:
    """None unless every word is about a price."""
    words = _WORD.findall(key := header_key(text))
    return words if "".join(words) == key else None


def _unit(words: list[str]) -> PriceUnit:
    currency = next((word.upper() for word in words if word in _CURRENCIES), None)
    hours = next((_HOURS[word] for word in words if word in _HOURS), None)
    return PriceUnit(currency, hours, any(word in _SPOT for word in words))


def price_header(key: str) -> PriceUnit | None:
    """For one such as `Price (USD/hr)` or `Linux Spot Average cost`."""
    words = _words(key) or []
    return _unit(words) if _MEANS_PRICE.intersection(words) else None


def read_unit(text: str) -> PriceUnit:
    """From `month`, `1 Hour` or `USD/hr`."""
    if (words := _words(re.sub(r"^1\b", "", text))) is None:
        raise InputError(f"{text[:40]!r} is not a time that we know, such as hour or month.")
    return _unit(words)


def read_price(text: str) -> tuple[float | None, PriceUnit]:
    """From `0.19`, `$0.19 hourly` or `140 EUR/month`. The public catalogue has a zero where a type is not sold."""
    if _NO_VALUE.fullmatch(text):
        return None, PriceUnit()
    number = re.search(r"[-+\u2212]?[.,]?\d[\d.,\s_'\u2019]*([eE][-+]?\d+)?", text)
    if not number or (words := _words(text.replace(number[0], " ", 1))) is None:
        raise InputError(f"{text[:40]!r} is not a number.")
    return parse_number(number[0]) or None, _unit(words)


def read_count(text: str) -> float | None:
    return None if _NO_VALUE.fullmatch(text) else parse_number(re.sub(r"(?i)\s*(v?cpu|core|gpu)s?\b.*", "", text))


def read_memory(text: str, unit: int) -> int | None:
    """`unit` is that of a bare number."""
    if _NO_VALUE.fullmatch(text):
        return None
    number = text.rstrip("BGMTbgimt ")
    if (own := text.removeprefix(number).strip().lower()) not in MEMORY_UNITS and text[-1].isalpha():
        return parse_amount("memory", text.replace(" ", "").removesuffix("B"))
    is_grouped = bool(re.fullmatch(r"[1-9]\d{0,2},\d{3}", number))
    return round(parse_number(number, whole=is_grouped) * MEMORY_UNITS.get(own, unit))
