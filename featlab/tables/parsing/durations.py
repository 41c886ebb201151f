"""Parses clock times and durations into seconds."""

import math
import re
from collections.abc import Iterable

from featlab.tables.formats import TimeNotation
from featlab.tables.parsing.units import SECONDS_PER_UNIT, normalize_unit
from featlab.tables.parsing.zones import parse_zone

_CLOCK = re.compile(
    r"(?:(?P<days>[-+]?\d+) days?,? \+?|(?P<sign>-))?"
    r"(?P<first>\d+)(?:[:h](?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?)?"
    r"(?: ?(?P<meridiem>[ap])\.?m\.?)?(?: ?(?P<zone>(?-i:[A-Z+-]).*))?",
    re.IGNORECASE,
)
_TERM = r"(\d+(?:[.,]\d+)?) ?([a-z]+)"
_TERMS = re.compile(rf"-?(?:{_TERM},? ?)+")
_ISO_DURATION = re.compile(r"(-?)P((?:\d+D)?)T((?:\d+(?:\.\d+)?[HMS])+)")
_ABBREVIATIONS = {"d": "day", "m": "min", "w": "week", "y": "year"}


def parse_duration(text: str, notation: TimeNotation = "h:mm") -> float:
    """Parses "08:07", "8:07 PM", "1 days 02:03:00", "1h 30m" or "PT90M". NaN for other text."""
    if (clock := _CLOCK.fullmatch(text)) and (clock["second"] or clock["meridiem"]):
        return _convert_clock(clock, notation)
    if iso := _ISO_DURATION.fullmatch(text):
        text = "".join(iso.groups()).lower()
    if not _TERMS.fullmatch(text):
        return math.nan
    seconds = sum(
        float(number.replace(",", "."))
        * SECONDS_PER_UNIT.get(_ABBREVIATIONS.get(unit) or normalize_unit(unit), math.nan)
        for number, unit in re.findall(_TERM, text)
    )
    return -seconds if text.startswith("-") else seconds


def infer_time_notation(texts: Iterable[str]) -> TimeNotation:
    """Returns "m:ss" for race times, where "59:30" stands beside "1:02:03" or "3:45.2"."""
    clocks = [clock for text in texts if (clock := _CLOCK.fullmatch(text)) and clock["second"]]
    short = [clock for clock in clocks if not clock["third"]]
    exceeds_day = any(int(clock["first"]) > 24 for clock in short)
    has_fraction = any(clock["fraction"] for clock in short)
    return "m:ss" if has_fraction or (exceeds_day and len(short) < len(clocks)) else "h:mm"


def _convert_clock(clock: re.Match[str], notation: TimeNotation) -> float:
    first, second = float(clock["first"]), int(clock["second"] or 0)
    fraction = float("0." + (clock["fraction"] or ".0")[1:])
    if clock["meridiem"]:
        if first > 12:
            return math.nan
        first = first % 12 + 12 * (clock["meridiem"] in "pP")
    if clock["third"] or clock["meridiem"] or (notation == "h:mm" and not clock["fraction"]):
        seconds = first * 3600 + second * 60 + int(clock["third"] or 0) + fraction
    else:
        seconds = first * 60 + second + fraction
    if clock["zone"]:
        offset = re.fullmatch(r"UTC|([-+])(\d\d):(\d\d)", parse_zone(clock["zone"]) or "")
        if not offset or (clock["zone"][0] == "-" and not clock["third"]):
            return math.nan  # "09:00-17:00" is an interval
        sign, hours, minutes = offset.groups("0")
        return (seconds - int(f"{sign}1") * (int(hours) * 3600 + int(minutes) * 60)) % 86_400
    return float(clock["days"] or 0) * 86_400 + (-seconds if clock["sign"] else seconds)
