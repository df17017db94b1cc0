"""The web table's queries, of the kinds that ClickBench has. Every `LIMIT` follows an order that leaves no ties."""

from .web_rows import RARE_WORDS, page_url_hash, site_id, user_id

_LATIN, _CYRILLIC = RARE_WORDS
_RANK = 4
"""Of the customer whose pages the last queries show."""
_MONTH = f"site_id = {site_id(_RANK)} AND event_date BETWEEN '2024-07-01' AND '2024-07-31' AND is_refresh = 0"
_WIDTHS = ", ".join(f"sum(screen_width + {number})" for number in range(60))

_QUERIES = f"""
SELECT count(*) FROM hits;
SELECT count(*) FROM hits WHERE ad_engine_id <> 0;
SELECT sum(ad_engine_id), count(*), avg(screen_width) FROM hits;
SELECT avg(user_id) FROM hits;
SELECT count(DISTINCT user_id) FROM hits;
SELECT count(DISTINCT search_phrase) FROM hits;
SELECT min(event_date), max(event_date) FROM hits;
SELECT ad_engine_id, count(*) AS views FROM hits WHERE ad_engine_id <> 0 GROUP BY ad_engine_id
  ORDER BY views DESC, ad_engine_id;
SELECT region_id, count(DISTINCT user_id) AS users FROM hits GROUP BY region_id ORDER BY users DESC, region_id LIMIT 10;
SELECT region_id, sum(order_cents), count(*) AS views, avg(response_ms), count(DISTINCT user_id) FROM hits
  GROUP BY region_id ORDER BY views DESC, region_id LIMIT 10;
SELECT phone_model, count(DISTINCT user_id) AS users FROM hits WHERE phone_model <> '' GROUP BY phone_model
  ORDER BY users DESC, phone_model LIMIT 10;
SELECT country, language, is_mobile, count(*) AS views, avg(is_bounce) FROM hits WHERE is_robot = 0
  GROUP BY country, language, is_mobile ORDER BY views DESC, country, language, is_mobile LIMIT 20;
SELECT search_phrase, count(*) AS views FROM hits WHERE search_phrase <> '' GROUP BY search_phrase
  ORDER BY views DESC, search_phrase LIMIT 10;
SELECT search_phrase, count(DISTINCT user_id) AS users FROM hits WHERE search_phrase <> '' GROUP BY search_phrase
  ORDER BY users DESC, search_phrase LIMIT 10;
SELECT search_engine_id, search_phrase, count(*) AS views FROM hits WHERE search_phrase <> ''
  GROUP BY search_engine_id, search_phrase ORDER BY views DESC, search_engine_id, search_phrase LIMIT 10;
SELECT user_id, count(*) AS views FROM hits GROUP BY user_id ORDER BY views DESC, user_id LIMIT 10;
SELECT user_id, search_phrase, count(*) AS views FROM hits GROUP BY user_id, search_phrase
  ORDER BY views DESC, user_id, search_phrase LIMIT 10;
SELECT user_id, extract(minute FROM event_time) AS at_minute, search_phrase, count(*) AS views FROM hits
  GROUP BY user_id, at_minute, search_phrase ORDER BY views DESC, user_id, at_minute, search_phrase LIMIT 10;
SELECT extract(hour FROM local_time) AS at_hour, count(*), sum(is_bounce) FROM hits GROUP BY at_hour ORDER BY at_hour;
SELECT event_id, event_time FROM hits WHERE user_id = {user_id(1, 100)} ORDER BY event_time, event_id;
SELECT count(*) FROM hits WHERE url LIKE '%{_LATIN}%';
SELECT search_phrase, min(url), count(*) AS views FROM hits WHERE url LIKE '%{_LATIN}%' AND search_phrase <> ''
  GROUP BY search_phrase ORDER BY views DESC, search_phrase LIMIT 10;
SELECT search_phrase, min(url), min(title), count(*) AS views, count(DISTINCT user_id) FROM hits
  WHERE title LIKE '%{_CYRILLIC}%' AND url NOT LIKE '%.org/%' AND search_phrase <> ''
  GROUP BY search_phrase ORDER BY views DESC, search_phrase LIMIT 10;
SELECT * FROM hits WHERE url LIKE '%{_LATIN}%' ORDER BY event_time, event_id LIMIT 10;
SELECT search_phrase FROM hits WHERE search_phrase <> '' ORDER BY event_time, event_id LIMIT 10;
SELECT search_phrase FROM hits WHERE search_phrase <> '' ORDER BY search_phrase LIMIT 10;
SELECT * FROM hits ORDER BY response_ms DESC, event_id LIMIT 10;
SELECT site_id, avg(octet_length(url)) AS bytes, count(*) FROM hits WHERE url <> '' GROUP BY site_id
  HAVING count(*) > 10000 ORDER BY bytes DESC, site_id LIMIT 25;
SELECT regexp_replace(referer, '^https?://(?:www\\.)?([^/]+)/.*$', '\\1') AS host, avg(octet_length(referer)) AS bytes,
  count(*), min(referer) FROM hits WHERE referer <> '' GROUP BY host HAVING count(*) > 10000
  ORDER BY bytes DESC, host LIMIT 25;
SELECT {_WIDTHS} FROM hits;
SELECT search_engine_id, client_ip, count(*) AS views, sum(is_refresh), avg(screen_width) FROM hits
  WHERE search_phrase <> '' GROUP BY search_engine_id, client_ip
  ORDER BY views DESC, search_engine_id, client_ip LIMIT 10;
SELECT event_id, client_ip, count(*) AS views, sum(is_refresh), avg(screen_width) FROM hits WHERE search_phrase <> ''
  GROUP BY event_id, client_ip ORDER BY views DESC, event_id, client_ip LIMIT 10;
SELECT event_id, client_ip, count(*) AS views, sum(is_refresh), avg(screen_width) FROM hits
  GROUP BY event_id, client_ip ORDER BY views DESC, event_id, client_ip LIMIT 10;
SELECT url, count(*) AS views FROM hits GROUP BY url ORDER BY views DESC, url LIMIT 10;
SELECT title, char_length(title), count(*) AS views FROM hits WHERE title <> '' GROUP BY title
  ORDER BY views DESC, title LIMIT 10;
SELECT client_ip, client_ip & 255 AS last_byte, client_ip & 65535 AS last_two, count(*) AS views FROM hits
  GROUP BY client_ip, last_byte, last_two ORDER BY views DESC, client_ip LIMIT 10;
SELECT url, count(*) AS views FROM hits WHERE {_MONTH} AND is_robot = 0 AND url <> '' GROUP BY url
  ORDER BY views DESC, url LIMIT 10;
SELECT title, count(*) AS views FROM hits WHERE {_MONTH} AND is_robot = 0 AND title <> '' GROUP BY title
  ORDER BY views DESC, title LIMIT 10;
SELECT url, count(*) AS views FROM hits WHERE {_MONTH} AND is_link <> 0 AND is_download = 0 GROUP BY url
  ORDER BY views DESC, url LIMIT 10 OFFSET 1000;
SELECT traffic_source, search_engine_id, ad_engine_id,
  CASE WHEN search_engine_id = 0 AND ad_engine_id = 0 THEN referer ELSE '' END AS origin, url, count(*) AS views
  FROM hits WHERE {_MONTH} GROUP BY traffic_source, search_engine_id, ad_engine_id, origin, url
  ORDER BY views DESC, traffic_source, search_engine_id, ad_engine_id, origin, url LIMIT 10 OFFSET 1000;
SELECT url_hash, event_date, count(*) AS views FROM hits
  WHERE {_MONTH} AND traffic_source IN (-1, 2) AND referer_hash = {page_url_hash(_RANK, 0)}
  GROUP BY url_hash, event_date ORDER BY views DESC, url_hash, event_date LIMIT 10 OFFSET 100;
SELECT window_width, window_height, count(*) AS views FROM hits
  WHERE {_MONTH} AND is_robot = 0 AND url_hash = {page_url_hash(_RANK, 0)}
  GROUP BY window_width, window_height ORDER BY views DESC, window_width, window_height LIMIT 10 OFFSET 100;
SELECT date_trunc('minute', event_time) AS at_minute, count(*) FROM hits
  WHERE site_id = {site_id(_RANK)} AND event_date BETWEEN '2024-07-15' AND '2024-07-16' AND is_refresh = 0
  GROUP BY at_minute ORDER BY at_minute LIMIT 10 OFFSET 1000;
"""

QUERIES = {number: " ".join(sql.split()) for number, sql in enumerate(_QUERIES.split(";")[:-1], start=1)}

SPELLINGS = {
    "duckdb": {"octet_length": "strlen"},
    "chdb": {
        "regexp_replace": "replaceRegexpOne",
        "\\": "\\\\",
        # Its sum of 64-bit integers wraps around.
        "avg(user_id)": "avg(toFloat64(user_id))",
        "client_ip & 255": "bitAnd(client_ip, 255)",
        "client_ip & 65535": "bitAnd(client_ip, 65535)",
    },
}
"""What a peer needs in place of PostgreSQL's words."""
