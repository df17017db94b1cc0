"""`hits`, a wide table of page views in the manner of ClickBench's."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow import csv

from . import web_rows
from .cache import cached
from .dataset import Dataset, Table
from .options import Options

_COLUMNS = """
    site_id integer, event_date date, user_id bigint, event_time timestamp, event_id bigint, visit_id bigint,
    local_time timestamp, time_zone smallint, client_ip integer, region_id integer, country text,
    url text, url_hash bigint, title text, referer text, referer_hash bigint, traffic_source smallint,
    search_engine_id smallint, search_phrase text, ad_engine_id smallint, utm_source text, utm_campaign text,
    os smallint, browser smallint, browser_version smallint, language text, charset text,
    screen_width smallint, screen_height smallint, screen_depth smallint, window_width smallint, window_height smallint,
    is_mobile smallint, phone_brand smallint, phone_model text, age smallint, sex smallint, income smallint,
    has_cookies smallint, is_robot smallint, is_refresh smallint, is_link smallint, is_download smallint,
    is_bounce smallint, http_status smallint, connect_ms integer, response_ms integer, order_cents bigint
"""

HITS = Table(
    "hits",
    "site_id, event_date, user_id, event_time, event_id",
    dict(column.split() for column in _COLUMNS.split(",")),
    unique=False,
    few_values=frozenset({"country", "utm_source", "utm_campaign", "language", "charset", "phone_model"}),
)


@dataclass(frozen=True)
class Web(Dataset):
    options: Options
    rows: int

    @property
    def name(self) -> str:
        return "web"

    @property
    def folder(self) -> Path:
        return self.options.cache / f"web-{self.rows}"

    @property
    def tables(self) -> dict[str, Table]:
        return {HITS.name: HITS}

    def csv(self, table: Table) -> Path:
        return cached(self.folder / "csv", lambda folder: self._write(folder / "hits.csv")) / "hits.csv"

    def stream(self, table: Table) -> AbstractContextManager[Path]:
        return nullcontext(self.csv(table))

    def _write(self, path: Path) -> None:
        schema = HITS.arrow_schema()
        with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(include_header=False)) as writer:
            for part in web_rows.parts(self.rows):
                writer.write(pa.record_batch([pa.array(part[field.name]).cast(field.type) for field in schema], schema))
