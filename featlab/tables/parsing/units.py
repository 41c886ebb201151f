"""The units that may be written beside a number."""

CURRENCY_SYMBOLS = "$€£¥₹₩₽₺₪₫₱₦฿"
CURRENCY_CODES = (
    "USD", "EUR", "GBP", "JPY", "CNY", "INR", "CHF", "CAD", "AUD", "NZD", "SEK", "NOK", "DKK",
    "PLN", "CZK", "HUF", "BRL", "MXN", "ZAR", "KRW", "RUB", "TRY", "Rs", "kr",
)  # fmt: skip
SECONDS_PER_UNIT = {
    "ms": 0.001, "s": 1, "min": 60, "h": 3_600, "day": 86_400, "week": 604_800,
    "month": 2_629_746, "year": 31_556_952,
}  # fmt: skip

# Each line lists the spellings of one unit, with the canonical one first.
_SYNONYMS = """
    $ usd us$ dollar
    € eur euro
    £ gbp
    ¥ jpy yen
    ₹ inr rs rs.
    % percent pct
    kg kilo kilogram
    g gram
    lb lbs pound
    oz ounce
    m metre meter
    km kilometre kilometer
    mi mile
    ft feet foot
    in inch inches "
    l litre liter
    km/h kph kmh
    ms millisecond
    s sec second
    min minute
    h hr hour
    week wk
    month mo
    year yr
"""
_OTHER_UNITS = """
    mg μg ng cm mm μm nm yd ml dl cl gal m2 m3 cm2 km2 ft2 sqft sqm ha acre mph m/s day ° °c °f
    kw kwh mw mwh hp bhp cc kcal kj hz khz mhz ghz kb mb gb tb pa kpa hpa mpa bar psi mmhg bpm rpm
    ppm ppb ‰ mg/l mg/dl g/l g/dl mmol/l μmol/l μg/l ng/ml μg/m3 mg/kg kg/m2 zł kč
"""
_CANONICAL_UNITS = (
    {unit: unit for unit in [*_OTHER_UNITS.split(), *CURRENCY_SYMBOLS]}
    | {code.casefold(): code for code in CURRENCY_CODES}
    | {name: line.split()[0] for line in _SYNONYMS.strip().splitlines() for name in line.split()}
)
_KNOWN_UNITS = frozenset(_CANONICAL_UNITS.values())


def normalize_unit(text: str) -> str:
    """Returns the canonical spelling, so that "Kg" equals "kg" and "2 years" matches "1 year"."""
    if len(text) == 1 and text.isupper() and text != "L":
        return text  # "5M" is not 5 metres, and "4G" is not 4 grams.
    folded = text.casefold()
    singular = folded.removesuffix(".").removesuffix("s") if len(folded) > 2 else folded
    return _CANONICAL_UNITS.get(folded) or _CANONICAL_UNITS.get(singular, singular)


def is_currency(unit: str) -> bool:
    return unit[-1] in CURRENCY_SYMBOLS or unit in CURRENCY_CODES or unit in ("zł", "kč")


def is_known_unit(unit: str) -> bool:
    """Whether `unit`, in its canonical spelling, is a unit and not just any word."""
    return unit in _KNOWN_UNITS or is_currency(unit)
