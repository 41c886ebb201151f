"""Parses time zones, and converts local timestamps to days since 1970 in UTC."""

import re
import zoneinfo
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from featlab.tables.table import SECONDS_PER_DAY

_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+])(\d\d?)(?::?([0-5]\d))?(?:[ \[(].*)?")
# Abbreviations with several common meanings, such as IST, are left out.
_OFFSET_HOURS = {
    "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3,
    "MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12,
    "NZDT": 13, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7,
    "PST": -8,
}  # fmt: skip
_list_iana_zones = cache(zoneinfo.available_timezones)


@lru_cache(maxsize=256)
def parse_zone(text: str) -> str | None:
    """Returns "UTC", an offset such as "+03:00" or an IANA name. None if the zone is unknown."""
    if text in ("Z", "UTC", "GMT"):
        return "UTC"
    if text in _OFFSET_HOURS:
        return f"{_OFFSET_HOURS[text]:+03}:00"
    if offset := _OFFSET.fullmatch(text):
        return f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}" if int(offset[2]) < 24 else None
    name = text.strip("[]")
    return name if "/" in name and name in _list_iana_zones() else None


def parse_format_1_zone(text: str) -> str | None:
    """Returns the zone that dateutil gave format 1 models, where "UTC+3" is behind UTC."""
    if re.match(r"(UTC|GMT)[-+]", text):
        return parse_zone(text.translate(str.maketrans("+-", "-+")))
    if text.startswith(("UTC", "GMT", "Z")):
        return "UTC"
    return parse_zone(text) if text.startswith(("+", "-")) else None


def convert_to_days(timestamps: np.ndarray, zone: str | None = None) -> np.ndarray:
    """Converts datetime64 values in `zone` to days since 1970 in UTC. NaT becomes NaN."""
    timestamps = timestamps.astype("datetime64[us]")
    offset = np.timedelta64(0, "us")
    if zone not in (None, "UTC"):
        # Offsets are looked up within the years for which zones have rules.
        local = np.clip(timestamps, np.datetime64("1700", "us"), np.datetime64("2200", "us"))
        is_dst = np.ones(len(local), bool)
        aware = pd.DatetimeIndex(local).tz_localize(zone, is_dst, nonexistent="shift_forward")
        offset = local - aware.tz_convert(None).to_numpy()
    return (timestamps - offset - np.datetime64(0, "us")) / np.timedelta64(SECONDS_PER_DAY, "s")
