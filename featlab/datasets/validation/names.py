"""What a column's name suggests about it: an id, a category, a time or a date of birth."""

import re
from typing import Literal

type EntityKind = Literal["individual", "site", "other"]


def _create_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_INDIVIDUALS = _create_word_set(
    """animal athlete chick client customer donor driver employee individual member mouse mrn
    participant pat patient person pid player proband pupil rat respondent speaker student subj
    subject user usubjid volunteer"""
)
_SITES = _create_word_set(
    """account batch center centre classroom clinic cluster company device engine family farm firm
    hospital household machine school sensor session shop site station store"""
)
_ID_WORDS = _create_word_set("guid id identifier uid uuid")
_WEAK_ID_WORDS = _create_word_set("code key name no nr num number")
"""These mark an id only after the name of an entity."""
_CATEGORIES = _create_word_set(
    """age arm brand cat category channel city class color colour condition country county currency
    department dept diagnosis district education ethnicity gender genre grade industry job label
    language level make marital method model nationality occupation payment plan postal postcode
    province race reason region religion role season sector segment sex species state status tier
    treatment type variety weather zip zipcode zone"""
)
_PRODUCTS = _create_word_set("article item product sku")
"""These are categories, unless they are marked as ids."""
_ATTRIBUTE_DATE = re.compile(
    r"birth|born|\bdob\b|\bbday\b|geburt|geboorte|naiss|nacim|nasc|death|\bdod\b"
    r"|\b(built|due|expir\w*|founded|hired?|join\w*|last|sign ?up|since)\b"
)
_EVENT_WORDS = _create_word_set(
    """admission at booking claim created date datetime day ds dt event invoice log measured
    measurement month obs observation observed of on order period pickup posted purchase reading
    record recorded report reported sale sales sample sold stamp time timestamp transaction ts
    utc visit week"""
)
_CYCLE_LENGTHS = {"quarter": 4, "month": 12, "week": 53, "day": 31, "hour": 24}
_TIME_UNITS = _create_word_set("date datetime period step t time timestamp timestep ts year")
_TIME_ALIASES = {"yr": "year", "mnth": "month", "mon": "month", "qtr": "quarter", "hr": "hour"}
_INDEX_WORDS = _create_word_set("id idx index no nr num number")


def split_words(name: str) -> list[str]:
    """Splits at punctuation, digits and changes of case: `schoolNR` gives school and nr."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def get_entity_kind(name: str) -> EntityKind | None:
    """Returns what the column identifies, or None if it is not named like an id."""
    words = _split_id_suffix(name)
    if has_id_word(name):
        stem = [word for word in words if word not in _ID_WORDS][-1:]
    else:
        stem = words[:-1] if words[-1:] and words[-1] in _WEAK_ID_WORDS else words
    noun = stem[0] if len(stem) == 1 else None
    if noun in _INDIVIDUALS or noun in _SITES:
        return "individual" if noun in _INDIVIDUALS else "site"
    is_other = has_id_word(name) and noun not in _CATEGORIES and not get_time_unit(name)
    return "other" if is_other else None


def has_id_word(name: str) -> bool:
    words = _split_id_suffix(name)
    return bool(_ID_WORDS.intersection(words[:1] + words[-1:]))


def _split_id_suffix(name: str) -> list[str]:
    *words, last = split_words(name) or [""]
    stem = last.removesuffix("id")
    is_compound = stem != last and (stem in _INDIVIDUALS or stem in _SITES)
    return [*words, stem, "id"] if is_compound else [*words, last]


def is_category_name(name: str) -> bool:
    return not (_CATEGORIES | _PRODUCTS).isdisjoint(split_words(name))


def is_attribute_date_name(name: str) -> bool:
    """Whether the date describes the row's subject, rather than when the row was observed."""
    return bool(_ATTRIBUTE_DATE.search(" ".join(split_words(name))))


def is_event_date_name(name: str) -> bool:
    """Whether the date is named as the time of the row itself, such as `date` or `sold_at`."""
    return _EVENT_WORDS.issuperset(split_words(name))


def get_time_unit(name: str) -> str | None:
    """Returns the word, such as "year" or "timestamp", by which a number is named as a time."""
    words = [_TIME_ALIASES.get(word, word) for word in split_words(name)]
    if words[-1:] in (["date"], ["timestamp"]):
        return words[-1]
    words = [word for word in words if word not in _INDEX_WORDS]
    is_unit = len(words) == 1 and (words[0] in _TIME_UNITS or words[0] in _CYCLE_LENGTHS)
    return words[0] if is_unit else None


def get_cycle_length(name: str) -> int:
    """Returns the largest value of a calendar field that wraps around, such as 12, or else 0."""
    return _CYCLE_LENGTHS.get(get_time_unit(name) or "", 0)
