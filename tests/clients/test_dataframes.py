"""SQLAlchemy, pandas and ADBC: reflection, and frames written and read back, as with PostgreSQL."""

import unittest
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal

import adbc_driver_postgresql.dbapi as adbc  # type: ignore[import-untyped]
import pandas  # type: ignore[import-untyped]
import pyarrow  # type: ignore[import-untyped]
import sqlalchemy
from servers import fulmar, postgres
from shop import shop
from sqlalchemy import orm
from sqlalchemy.dialects.postgresql.base import PGInspector

ROWS: dict[str, list[object]] = {
    "n": [1, None, -(2**62)],
    "ratio": [0.5, float("inf"), None],
    "name": ["Ærø", "", None],
    "flag": [True, False, None],
    "day": [date(2024, 2, 29), None, date(1900, 1, 1)],
    "at": [datetime(2024, 3, 10, 7, 0, 0, 1, tzinfo=UTC), None, datetime(1969, 12, 31, tzinfo=UTC)],
}


def engine(url: str) -> sqlalchemy.Engine:
    return sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)


class Base(orm.DeclarativeBase):
    pass


class Note(Base):
    __tablename__ = "notes"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    text: orm.Mapped[str] = orm.mapped_column(sqlalchemy.String(20), index=True)
    cost: orm.Mapped[Decimal | None] = orm.mapped_column(sqlalchemy.Numeric(6, 2))


class DataFrames(unittest.TestCase):
    maxDiff = None

    def assert_agree(self, scenario: Callable[[str], object]) -> None:
        self.assertEqual(scenario(shop(fulmar())), scenario(shop(postgres())))

    def test_reflection(self) -> None:
        def scenario(url: str) -> object:
            with engine(url).connect() as connection:
                inspector = sqlalchemy.inspect(connection)
                assert isinstance(inspector, PGInspector)
                lists = ["table_names", "view_names", "materialized_view_names", "sequence_names", "enums"]
                parts = ["columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints"]
                parts += ["check_constraints", "table_comment", "table_options"]
                seen = [inspector.default_schema_name, inspector.get_view_definition("large", "sales")]
                for schema in (None, "sales"):
                    seen += [repr(sorted(getattr(inspector, f"get_{each}")(schema), key=repr)) for each in lists]
                    for part in parts:
                        found = getattr(inspector, f"get_multi_{part}")(schema, kind=sqlalchemy.engine.ObjectKind.ANY)
                        seen += [repr(found[key]) for key in sorted(found)]
                return seen

        self.assert_agree(scenario)

    def test_orm(self) -> None:
        def scenario(url: str) -> object:
            with orm.Session(engine(url)) as session:
                Base.metadata.create_all(session.connection())
                notes = [Note(text=f"note {n}", cost=Decimal(n) / 3) for n in range(5)]
                session.add_all(notes)
                session.flush()
                notes[0].text = "changed"
                session.delete(notes[1])
                stored = session.execute(sqlalchemy.select(Note.id, Note.text, Note.cost).order_by(Note.id)).all()
                return [note.id for note in notes], stored

        self.assert_agree(scenario)

    def test_pandas(self) -> None:
        def scenario(url: str) -> object:
            frame = pandas.concat([pandas.DataFrame(ROWS)] * 400, ignore_index=True)
            with engine(url).connect() as connection, connection.begin() as transaction:
                for _ in range(2):
                    frame.to_sql("frame", connection, if_exists="replace", method="multi")
                read = [
                    pandas.read_sql_table("frame", connection, index_col="index").sort_index(),
                    pandas.read_sql("SELECT name, avg(n), max(at) FROM frame GROUP BY 1 ORDER BY 1", connection),
                ]
                transaction.rollback()
                return [(str(each.dtypes), each.to_csv()) for each in read]

        self.assert_agree(scenario)

    def test_adbc(self) -> None:
        def scenario(url: str) -> object:
            with adbc.connect(url) as connection, connection.cursor() as cursor:
                seen: list[object] = [cursor.adbc_ingest("arrow", pyarrow.table(ROWS))]
                for query in ["arrow ORDER BY n", "customers ORDER BY id", "sales.orders ORDER BY id"]:
                    cursor.execute(f"SELECT * FROM {query}")
                    table = cursor.fetch_arrow_table()
                    seen += [table.schema, table.select([n for n in table.column_names if n != "joined"]).to_pylist()]
                cursor.execute('SELECT n FROM arrow WHERE "at" > $1 AND name = $2', [ROWS["at"][2], "Ærø"])
                seen += [cursor.fetchall(), connection.adbc_get_table_schema("orders", db_schema_filter="sales")]
                objects = connection.adbc_get_objects(catalog_filter="shop", db_schema_filter="sales").read_all()
                tables = objects.to_pylist()[0]["catalog_db_schemas"][0]["db_schema_tables"]
                for described in tables:
                    described["table_constraints"].sort(key=repr)
                return seen, sorted(tables, key=repr)

        self.assert_agree(scenario)
