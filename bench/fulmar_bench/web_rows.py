"""Makes the web table's rows: the page views of many sites in one month.

Visits are drawn first and then spread into page views. Whatever belongs to a user, a page or a phrase is a hash of
its number, so it is the same wherever it comes up, and the rows can be made a part at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
from numpy.typing import NDArray
from pyarrow import compute

Numbers = NDArray[Any]
Strings = Any
"""An Arrow array of text."""

SEED = 20240701
SITES = 5_000
SITE_ID_STEP, SITE_ID_MODULUS = 7_919, 100_003
FIRST_DAY, DAYS = date(2024, 7, 1), 31
PART_ROWS = 250_000
WORDS = 30_000
RARE_WORDS = ("falcon", "сокол")
"""One word of each script, at a rank that puts it in few pages."""
RARE_WORD_RANK = 700

SEARCH_ENGINES = ("poisk", "findall", "seeker", "quaero", "lookup", "rummage", "ferret", "sleuth")
SCREENS = np.array(
    [
        *((1920, 1080), (1366, 768), (1536, 864), (1280, 1024), (1440, 900), (1600, 900), (2560, 1440), (1024, 768)),
        *((360, 800), (390, 844), (393, 873), (412, 915), (414, 896), (375, 667), (768, 1024), (320, 568)),
    ]
)
DIRECT, SEARCH, LINK, ADVERT, INTERNAL = 0, 1, 2, 3, -1


def site_id(rank: Any) -> Any:
    """The busiest site has rank 1. Ids say nothing of size."""
    return rank * SITE_ID_STEP % SITE_ID_MODULUS


def user_id(site: int, number: int) -> int:
    """Of a site's own users, the first comes most often."""
    return int(_hash(np.array([_pair(site, number)]), 0)[0])


def page_url_hash(site: int, page: int) -> int:
    """Of a site's pages, the first is viewed most."""
    return int(_url_hash(np.array([_pair(site, page)]), np.array([0]))[0])


def parts(rows: int) -> Iterator[dict[str, Any]]:
    """Each part's columns by name. Rows come in the order of site, date, user and time."""
    random = np.random.default_rng(SEED)
    words = _Words(random)
    visits = _visits(random, rows)
    cuts = np.searchsorted(np.cumsum(visits.views), np.arange(PART_ROWS, rows, PART_ROWS))
    # A user's visits of one day may overlap, so a part ends only where the user changes.
    changes = np.append(np.flatnonzero(np.diff(visits.user)) + 1, len(visits.user))
    ends = np.unique(np.append(changes[np.searchsorted(changes, cuts)], len(visits.user)))
    for start, end in zip((0, *ends), ends, strict=False):
        yield _page_views(random, words, visits, np.repeat(np.arange(start, end), visits.views[start:end]), rows)


def _pair(high: Any, low: Any) -> Any:
    return high << 32 | low


def _hash(keys: Numbers, salt: int) -> Numbers:
    """SplitMix64's mixer, cut to 63 bits."""
    mixed = keys.astype(np.uint64) + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray((mixed ^ mixed >> np.uint64(31)) >> np.uint64(1), np.int64)


def _fraction(keys: Numbers, salt: int) -> Numbers:
    return (_hash(keys, salt) >> 10) / 2**53


def _zipf(fractions: Numbers, count: Any) -> Numbers:
    """Ranks from 0 to below `count`, by Zipf's law with exponent 1."""
    ranks: Numbers = np.power(count + 1.0, fractions).astype(np.int64) - 1
    return ranks


def _url_hash(page: Numbers, token: Numbers) -> Numbers:
    return _hash(_hash(page, 1) ^ token, 2)


def _join(*pieces: Strings) -> Strings:
    return compute.binary_join_element_wise(*pieces, "")


def _digits(numbers: Numbers) -> Strings:
    return pa.array(numbers).cast(pa.string())


def _only(wanted: Numbers, strings: Strings) -> Strings:
    return compute.if_else(wanted, strings, "")


def _choose(names: Sequence[str], fractions: Numbers) -> Strings:
    return pa.array(names).take(_zipf(fractions, len(names)))


class _Words:
    """Made-up words in two scripts, and the texts that are built of them."""

    def __init__(self, random: np.random.Generator) -> None:
        def vocabulary(consonants: str, vowels: str, rare: str) -> list[str]:
            syllables = [c + v + end for end in ("", *consonants[:5]) for c in consonants for v in vowels]
            picks = (random.random((WORDS, 4)) ** 3 * len(syllables)).astype(int)
            lengths = random.choice([2, 3, 4], WORDS, p=[0.45, 0.45, 0.1])
            words = ["".join(syllables[pick] for pick in row[:n]) for row, n in zip(picks, lengths, strict=True)]
            words[RARE_WORD_RANK] = rare
            return words

        latin = vocabulary("nrstlkmdpvgbhfz", "aeiou", RARE_WORDS[0])
        self._words = pa.array(latin + vocabulary("нрстлкмдпвгбзчж", "аоеиуяы", RARE_WORDS[1]))

    def word(self, keys: Numbers, salt: int, cyrillic: Any = False) -> Strings:
        return self._words.take(_zipf(_fraction(keys, salt), WORDS) + cyrillic * WORDS)

    def text(self, keys: Numbers, salt: int, counts: range, between: str, cyrillic: Any = False) -> Strings:
        count = counts.start + _hash(keys, salt) % len(counts)
        words = (self.word(keys, salt * 100 + index, cyrillic) for index in range(counts.stop - 1))
        kept = (compute.if_else(index < count, word, None) for index, word in enumerate(words))
        return compute.binary_join_element_wise(*kept, between, null_handling="skip")

    def host(self, site: Numbers) -> Strings:
        sites, places = np.unique(site, return_inverse=True)
        scheme = _choose(("https://", "https://www.", "http://", "http://www."), _fraction(sites, 3))
        name = self._words.take(_hash(sites, 4) % WORDS)
        return _join(scheme, name, _choose((".ru", ".com", ".net", ".org", ".de"), _fraction(sites, 5))).take(places)

    def url(self, page: Numbers, token: Numbers) -> Strings:
        """A `token` other than 0 adds a query string."""
        pages, places = np.unique(page, return_inverse=True)
        section = self.word(_pair(pages >> 32, _hash(pages, 6) % 12), 7)
        path = _join(section, "/", self.text(pages, 8, range(1, 6), "-"), "/", _digits(_hash(pages, 9) % 10**7))
        address = _join(self.host(pages >> 32), "/", _only(pages % 2**32 > 0, path)).take(places)
        query = _join("?from=", self.word(token, 10), "&page=", _digits(token % 20), "&sid=", _digits(token >> 24))
        return _join(address, _only(token > 0, query))

    def title(self, page: Numbers) -> Strings:
        pages, places = np.unique(page, return_inverse=True)
        cyrillic = _fraction(pages >> 32, 11) < 0.7
        heading = compute.utf8_capitalize(self.text(pages, 12, range(2, 8), " ", cyrillic))
        brand = compute.utf8_capitalize(self.word(pages >> 32, 13, cyrillic))
        quoted = _only(_fraction(pages, 14) < 0.05, _join(', "', self.word(pages, 15), '"'))
        return _only(_fraction(pages, 16) < 0.9, _join(heading, quoted, " — ", brand)).take(places)


@dataclass(frozen=True)
class _Visits:
    site: Numbers
    user: Numbers
    start: Numbers
    """Seconds since the month began."""
    views: Numbers


def _traffic(site: Numbers) -> Numbers:
    """A site's share of all visits."""
    share: Numbers = np.log1p(1 / site) / np.log(SITES + 1)
    return share


def _visits(random: np.random.Generator, rows: int) -> _Visits:
    views = np.minimum(random.lognormal(0.6, 1.1, rows // 2 + 1).astype(np.int64) + 1, 500)
    count = int(np.searchsorted(np.cumsum(views), rows)) + 1
    views = views[:count]
    views[-1] -= views.sum() - rows

    site = _zipf(random.random(count), SITES) + 1
    # Most users keep to one site. The others, filed under site 0, turn up anywhere.
    roams = random.random(count) < 0.2
    audience = np.where(roams, count / 4, _traffic(site) * count * 2)
    user = _hash(_pair(np.where(roams, 0, site), (random.random(count) ** 2.5 * audience).astype(np.int64)), 0)
    weights = np.array([0.7 if (FIRST_DAY.weekday() + day) % 7 >= 5 else 1 for day in range(DAYS)])
    day = random.choice(DAYS, count, p=weights / weights.sum())
    second = (random.normal(15, 5, count) * 3600).astype(np.int64) % 86_400
    order = np.lexsort((user, site_id(site) * DAYS + day))
    return _Visits(site[order], user[order], (day * 86_400 + second)[order], views[order])


def _page_views(
    random: np.random.Generator, words: _Words, visits: _Visits, visit: Numbers, all_rows: int
) -> dict[str, Any]:
    """`visit` has the number of each row's visit."""
    rows = len(visit)
    index = np.arange(rows)

    def chance(share: float) -> Numbers:
        return random.random(rows) < share

    def millis(share: float, median: float) -> Numbers:
        return chance(share) * random.lognormal(np.log(median), 1, rows).astype(np.int64)

    site, user, start = visits.site[visit], visits.user[visit], visits.start[visit]
    first = np.diff(visit, prepend=-1) != 0
    entry = np.maximum.accumulate(index * first)
    waited = np.cumsum(random.exponential(45, rows).astype(np.int64) + 1)
    day = start // 86_400
    second = np.minimum(start + waited - waited[entry], day * 86_400 + 86_399)
    time = second + (FIRST_DAY - date(1970, 1, 1)).days * 86_400

    # A refresh repeats the view before it.
    refresh = chance(0.1) & ~first
    shown = np.maximum.accumulate(index * ~refresh)
    page = _pair(site, _zipf(random.random(rows) ** 0.7, _traffic(site) * all_rows / 4 + 20))[shown]
    token = (chance(0.1) * random.integers(1, 2**62, rows))[shown]
    url, url_hash = words.url(page, token), _url_hash(page, token)
    landing = shown == entry

    source = np.searchsorted([0.25, 0.68, 0.97], _fraction(visit, 20))
    searched, advert = landing & (source == SEARCH), landing & (source == ADVERT)
    engine = _zipf(_fraction(user, 21) ** 2, len(SEARCH_ENGINES))
    # Four phrases in ten are typed only once.
    phrase = np.where(_fraction(visit, 22) < 0.4, _pair(1, visit), _zipf(_fraction(visit, 23), all_rows / 10))
    search_phrase = words.text(phrase, 24, range(2, 6), " ", _fraction(phrase, 25) < 0.8)
    results = _join("https://www.", pa.array(SEARCH_ENGINES).take(engine), ".com/search?lr=")
    results = _join(results, _digits(_hash(user, 26) % 300), "&text=", words.text(phrase, 24, range(2, 6), "+"))
    linking = _pair(_zipf(_fraction(visit, 27), SITES * 20) + 1, _zipf(_fraction(visit, 28), 300))
    outside = compute.if_else(source == SEARCH, results, words.url(linking, np.zeros(rows, np.int64)))
    outside_hash = np.where(source == SEARCH, _hash(phrase, 29) ^ _hash(user, 26) % 300 * 8 + engine, _hash(linking, 2))
    before = np.maximum(shown - 1, 0)

    region = _zipf(_fraction(user, 30) ** 1.5, 4_000) + 1
    mobile = _fraction(user, 31) < 0.12
    screen = SCREENS[_zipf(_fraction(user, 32), len(SCREENS) // 2) + mobile * (len(SCREENS) // 2)]
    model = _zipf(_fraction(user, 33), 160)
    browser = _zipf(_fraction(user, 34), 40) + 1
    zone = _zipf(_fraction(region, 35) ** 3, 12) + 2
    known = _fraction(user, 36) < 0.65
    # Some users share a gateway, and some get a new address every day.
    line = np.where(_fraction(user, 37) < 0.15, _zipf(_fraction(user, 38), 50_000), user ^ day * (user % 4 == 0))
    columns = {
        "site_id": site_id(site),
        "event_date": (time // 86_400).astype(np.int32),
        "user_id": user,
        "event_time": time,
        "event_id": random.integers(2**62, 2**63 - 1, rows),
        "visit_id": _hash(visit, 39),
        "local_time": time + zone * 3600 + _hash(user, 40) % 120 - 60,
        "time_zone": zone,
        "client_ip": _hash(line, 41) % 2**32 - 2**31,
        "region_id": region,
        "country": _choose(("RU", "UA", "BY", "KZ", "DE", "US", "TR", "PL", "FR", "GB"), _fraction(region, 42) ** 3),
        "url": url,
        "url_hash": url_hash,
        "title": words.title(page),
        "referer": compute.if_else(landing, _only(source != DIRECT, outside), url.take(before)),
        "referer_hash": np.where(landing, (source != DIRECT) * outside_hash, url_hash[before]),
        "traffic_source": np.where(landing, source, INTERNAL),
        "search_engine_id": searched * (engine + 1),
        "search_phrase": _only(searched, search_phrase),
        "ad_engine_id": advert * (_zipf(_fraction(visit, 43), 18) + 1),
        "utm_source": _only(advert, _choose(("direct", "mail", "social", "banner", "partner"), _fraction(visit, 44))),
        "utm_campaign": _only(advert, words.text(_pair(site, visit % 5), 45, range(1, 4), "_")),
        "os": _zipf(_fraction(user, 46), 30) + 1 + mobile * 40,
        "browser": browser,
        "browser_version": 20 + browser * 2 - _zipf(_fraction(user, 47), 20),
        "language": _choose(("ru", "en", "uk", "de", "tr", "kk", "pl", "fr"), _fraction(user, 48) ** 3),
        "charset": _choose(("utf-8", "windows-1251", "koi8-r", "iso-8859-1"), _fraction(site, 49) ** 2),
        "screen_width": screen[:, 0],
        "screen_height": screen[:, 1],
        "screen_depth": np.where(_fraction(user, 50) < 0.8, 24, 32),
        "window_width": screen[:, 0] - _zipf(_fraction(visit, 51) ** 3, 300),
        "window_height": screen[:, 1] - 90 - _zipf(_fraction(visit, 52), 200),
        "is_mobile": mobile,
        "phone_brand": mobile * (model % 14 + 1),
        "phone_model": _only(mobile, _join(compute.utf8_capitalize(words.word(model % 14, 53)), " ", _digits(model))),
        "age": known * np.array([16, 22, 31, 45, 55])[_hash(user, 54) % 5],
        "sex": known * (_hash(user, 55) % 2 + 1),
        "income": known * (_hash(user, 56) % 3 + 1),
        "has_cookies": _fraction(user, 57) < 0.99,
        "is_robot": _fraction(user, 58) < 0.03,
        "is_refresh": refresh,
        "is_link": chance(0.07),
        "is_download": chance(0.007),
        "is_bounce": visits.views[visit] == 1,
        "http_status": np.array([200, 304, 404, 302, 500])[_zipf(random.random(rows) ** 30, 5)],
        "connect_ms": millis(0.2, 30),
        "response_ms": millis(0.6, 150),
        "order_cents": millis(0.004, 400) * 10,
    }
    users_day = np.cumsum(np.diff(user ^ _pair(site, day), prepend=0) != 0)
    order = np.lexsort((columns["event_id"], users_day * 2**22 + second))
    return {name: values.take(order) for name, values in columns.items()}
