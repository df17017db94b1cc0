"""Holds writes and changes of schema to PostgreSQL's results on generated histories. FULMAR_SEEDS runs more of them."""

import os
import random
import unittest
from collections import Counter
from dataclasses import dataclass

import psycopg
import servers
from psycopg.pq import TransactionStatus

# A history is many statements, so it counts for fifty of the seeds of a query.
HISTORIES = int(os.environ.get("FULMAR_SEEDS", "400")) // 50
STEPS = 60
# Which of these a statement meets first depends on the order of its rows.
ROW_ERRORS = {"21000", "22001", "22003", "23502", "23505", "23514"}

Connection = psycopg.Connection[tuple[object, ...]]

DEFINITIONS = [
    "id int PRIMARY KEY, u int UNIQUE, n int DEFAULT 3 CHECK (n < 40), s varchar(4)",
    "id smallint, s text DEFAULT 'a', n bigint NOT NULL DEFAULT 1, m int, PRIMARY KEY (s, id)",
    "id int PRIMARY KEY, n int, g bigint GENERATED ALWAYS AS (n * 2) STORED, s text, UNIQUE (g, s)",
    "id int, u smallint, s varchar(3), n numeric(6, 1) DEFAULT 0.5, UNIQUE NULLS NOT DISTINCT (id, u)",
    "id bigint NOT NULL, n smallint CHECK (n <> 7), s text, m numeric(5, 0)",
    "s text UNIQUE, n int, id int UNIQUE, g text GENERATED ALWAYS AS (s || 'g') STORED CHECK (g <> 'cg')",
]
# Only Fulmar is told these, and they must change no result.
LAYOUTS = [
    "RESET (sort_by)",
    "RESET (sort_by)",
    "SET (sort_by = 'n, s')",
    "SET (partition_by = 's')",
    "SET (sort_by = 's', partition_by = 'bucket(3, id)')",
]
TYPES = {True: ["text", "varchar(3)", "varchar(8)"], False: ["smallint", "int", "bigint", "numeric(9, 1)"]}


@dataclass(frozen=True)
class Column:
    name: str
    is_text: bool
    is_generated: bool


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[Column]
    keys: dict[str, list[str]]
    checks: list[str]

    @property
    def writable(self) -> list[Column]:
        return [column for column in self.columns if not column.is_generated]


@dataclass(frozen=True)
class Statement:
    text: str
    # With one row, the order of the rules for a row decides the error.
    has_one_row: bool = False
    # PostgreSQL tests keys after each row, so it may see a duplicate that is gone when the statement ends.
    may_free_keys: bool = False


def describe(postgres: Connection, name: str) -> Table:
    columns = postgres.execute(
        "SELECT attname, atttypid IN (25, 1043), attgenerated <> '' FROM pg_attribute"
        " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        [name],
    ).fetchall()
    constraints = postgres.execute(
        "SELECT conname, contype = 'c', (SELECT string_agg(attname, ',' ORDER BY attnum) FROM pg_attribute"
        " WHERE attrelid = conrelid AND attnum = ANY (conkey)) FROM pg_constraint"
        " WHERE conrelid = %s::regclass AND contype IN ('p', 'u', 'c') ORDER BY conname",
        [name],
    ).fetchall()
    return Table(
        name,
        [Column(str(column), bool(is_text), bool(is_generated)) for column, is_text, is_generated in columns],
        {str(key): str(names).split(",") for key, is_check, names in constraints if not is_check},
        [str(check) for check, is_check, _ in constraints if is_check],
    )


class Generator:
    """Every table keeps a column `id` of numbers. The target of a write is `t`, and its source is `o`."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.names = 0

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *choices: str) -> str:
        return self.rng.choice(choices)

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def some(self, columns: list[Column], most: int) -> list[Column]:
        return self.rng.sample(columns, self.rng.randint(1, min(most, len(columns))))

    def constant(self, is_text: bool) -> str:
        if is_text:
            return f"'{self.pick(*'abcdefgh', '', 'ab', 'é')}'"
        return str(self.rng.randint(-2, 20))

    def literal(self, column: Column, may_overflow: bool) -> str:
        if self.chance(0.02 if column.name == "id" else 0.1):
            return "NULL"
        if may_overflow and self.chance(0.03):
            return self.pick("'abcdef'", "'a       '") if column.is_text else self.pick("40000", "2.5", "'4'", "45")
        return self.constant(column.is_text)

    def value(self, column: Column, scope: dict[str, Table]) -> str:
        alike = [f"{a}.{c.name}" for a, table in scope.items() for c in table.columns if c.is_text == column.is_text]
        if not alike or self.chance(0.25):
            # PostgreSQL casts a constant while it plans, so one that no row reaches has to fit.
            return self.literal(column, may_overflow=not scope)
        a, b, constant = self.pick(*alike), self.pick(*alike), self.constant(column.is_text)
        computed = [f"{a} || 'x'", f"left({a}, 1)"] if column.is_text else [f"{a} + 1", f"{a} - {b}", f"{a} + 10"]
        choice = f"CASE WHEN {self.condition(scope)} THEN {a} ELSE {constant} END"
        return self.pick(a, f"coalesce({a}, {constant})", choice, *computed)

    def condition(self, scope: dict[str, Table]) -> str:
        alias = self.pick(*scope)
        table = scope[alias]
        if table.keys and self.chance(0.3):
            key = table.keys[self.pick(*table.keys)]
            parts = [f"{alias}.{c.name} = {self.constant(c.is_text)}" for c in table.columns if c.name in key]
            return " AND ".join(parts)
        if self.chance(0.2):
            return f"({self.condition(scope)} {self.pick('AND', 'OR', 'OR')} {self.condition(scope)})"
        column = self.rng.choice(table.columns)
        several = ", ".join(self.constant(column.is_text) for _ in range(5))
        comparison = f"{self.pick('<', '>', '<>', '=', 'IS DISTINCT FROM')} {self.constant(column.is_text)}"
        subquery = f"IN (SELECT max({column.name}) FROM {table.name})"
        test = self.pick(comparison, comparison, f"IN ({several})", "IS NULL", "IS NOT NULL", subquery)
        return f"{alias}.{column.name} {test}"

    def assignments(self, table: Table, scope: dict[str, Table]) -> str:
        columns = self.some(table.writable, 2)
        values = ["DEFAULT" if self.chance(0.1) else self.value(column, scope) for column in columns]
        if self.chance(0.15):
            return f"({', '.join(column.name for column in columns)}) = ROW({', '.join(values)})"
        return ", ".join(f"{column.name} = {value}" for column, value in zip(columns, values, strict=True))

    def targets(self, table: Table) -> tuple[list[Column], str]:
        columns = [column for column in table.writable if column.name == "id" or self.chance(0.85)]
        if self.chance(0.3):
            self.rng.shuffle(columns)
        return columns, ", ".join(column.name for column in columns)

    def row(self, columns: list[Column], scope: dict[str, Table]) -> str:
        values = ["DEFAULT" if c.name != "id" and self.chance(0.05) else self.value(c, scope) for c in columns]
        return f"({', '.join(values)})"

    def insert(self, table: Table, other: Table) -> Statement:
        columns, names = self.targets(table)
        count = self.rng.choice([0, 1, 1, 1, 2, 3, 8])
        if count:
            rows = "VALUES " + ", ".join(self.row(columns, {}) for _ in range(count))
        else:
            scope = {"o": other}
            # The order decides which of two rows with one key is kept.
            order = ", ".join(f"o.{column.name}" for column in other.columns)
            values = ", ".join(self.value(column, scope) for column in columns)
            rows = f"SELECT {values} FROM {other.name} o WHERE {self.condition(scope)} ORDER BY {order}"
        text = f"INSERT INTO {table.name} AS t ({names}) {rows}"
        if self.chance(0.3):
            return Statement(text, count == 1)
        if not table.keys or self.chance(0.4):
            return Statement(f"{text} ON CONFLICT DO NOTHING", count == 1)
        key = self.pick(*table.keys)
        text += " ON CONFLICT " + self.pick(f"({', '.join(table.keys[key])})", f"ON CONSTRAINT {key}")
        if self.chance(0.2):
            return Statement(f"{text} DO NOTHING", count == 1)
        scope = {"t": table, "excluded": table}
        where = f" WHERE {self.condition(scope)}" if self.chance(0.3) else ""
        return Statement(f"{text} DO UPDATE SET {self.assignments(table, scope)}{where}", count == 1, count != 1)

    def source(self, other: Table) -> str:
        """The rows of a table, with one for each id."""
        order = ", ".join(column.name for column in other.columns)
        return f"(SELECT DISTINCT ON (id) * FROM {other.name} ORDER BY id, {order}) o"

    def update(self, table: Table, other: Table) -> Statement:
        scope = {"t": table}
        if self.chance(0.3):
            scope["o"] = other
            rest = f" FROM {self.source(other)} WHERE t.id = o.id AND {self.condition(scope)}"
        else:
            rest = f" WHERE {self.condition(scope)}" if self.chance(0.85) else ""
        return Statement(f"UPDATE {table.name} t SET {self.assignments(table, scope)}{rest}", may_free_keys=True)

    def delete(self, table: Table, other: Table) -> Statement:
        joined = self.condition({"t": table, "o": other})
        rest = self.pick(
            f"WHERE {self.condition({'t': table})}",
            f"USING {other.name} o WHERE t.id {self.pick('=', '= 1 +', '> 12 +')} o.id AND {joined}",
            f"WHERE {self.pick('', 'NOT ')}EXISTS (SELECT FROM {other.name} o WHERE o.id = t.id AND {joined})",
        )
        return Statement(f"DELETE FROM {table.name} t {rest}")

    def merge(self, table: Table, other: Table) -> Statement:
        source = self.pick(self.source(other), self.source(other), f"{other.name} o")
        text = f"MERGE INTO {table.name} t USING {source} ON t.id = o.id{self.pick('', ' + 1')}"
        if self.chance(0.2):
            # The subqueries in the ON of a full join may read only one side.
            text += f" AND {self.condition(self.rng.choice([{'t': table}, {'o': other}]))}"
        scopes = {
            "MATCHED": {"t": table, "o": other},
            "NOT MATCHED": {"o": other},
            "NOT MATCHED BY SOURCE": {"t": table},
        }
        kinds = self.rng.choices(list(scopes), [3, 3, 1], k=self.rng.randint(1, 4))
        for index, kind in enumerate(kinds):
            scope = scopes[kind]
            condition = f" AND {self.condition(scope)}" if kind in kinds[index + 1 :] or self.chance(0.3) else ""
            if self.chance(0.1):
                action = "DO NOTHING"
            elif kind == "NOT MATCHED":
                columns, names = self.targets(table)
                action = f"INSERT ({names}) VALUES {self.row(columns, scope)}"
            else:
                action = "DELETE" if self.chance(0.25) else f"UPDATE SET {self.assignments(table, scope)}"
            text += f" WHEN {kind}{condition} THEN {action}"
        return Statement(text, may_free_keys=True)

    def write(self, table: Table, other: Table) -> Statement:
        (kind,) = self.rng.choices([self.insert, self.update, self.delete, self.merge], [9, 4, 1, 3])
        return kind(table, other)

    def returning(self, table: Table, other: Table) -> Statement:
        write = self.write(table, other)
        outputs = self.pick("t.*", "old.*, new.*", f"new.id, (SELECT count(*) FROM {table.name} x WHERE x.id <= t.id)")
        if write.text.startswith("MERGE"):
            outputs += ", merge_action(), o.id"
        return Statement(f"{write.text} RETURNING {outputs}", write.has_one_row, write.may_free_keys)

    def chain(self, table: Table, other: Table) -> Statement:
        """A write in WITH. No two writes have one target, since PostgreSQL leaves their order undefined."""
        first = self.write(table, other)
        if table == other or self.chance(0.3):
            second = Statement(f"SELECT *, (SELECT count(*) FROM {table.name}) FROM w")
        else:
            second = self.write(other, Table("w", table.columns, {}, []))
        text = f"WITH w AS ({first.text} RETURNING t.*) {second.text}"
        return Statement(text, may_free_keys=first.may_free_keys or second.may_free_keys)

    def alteration(self, table: Table) -> str:
        column = self.rng.choice(table.writable)
        name, is_text, new = column.name, column.is_text, self.name("c")
        kind, constant = self.pick(*TYPES[is_text]), self.constant(is_text)
        key = ", ".join(column.name for column in self.some(table.columns, 2))
        choices = [
            f"ADD {new} {kind}{self.pick('', ' UNIQUE')}",
            f"ADD {new} {kind} DEFAULT {constant}{self.pick('', ' NOT NULL')}",
            f"ADD {new} {kind} GENERATED ALWAYS AS (coalesce({name}, {constant})) STORED",
            f"ALTER {name} TYPE {kind}",
            f"ALTER {name} TYPE {'text' if is_text else 'bigint'}",
            f"ALTER {name} {self.pick('SET NOT NULL', 'DROP NOT NULL', 'DROP DEFAULT', f'SET DEFAULT {constant}')}",
            f"ADD {self.pick('UNIQUE', 'UNIQUE NULLS NOT DISTINCT', 'PRIMARY KEY')} ({key})",
            f"ADD CHECK ({name} <> {constant}){self.pick('', ' NOT VALID')}",
        ]
        if name != "id":
            choices += [f"DROP {name}", f"RENAME {name} TO {new}"]
        if table.keys or table.checks:
            choices.append(f"DROP CONSTRAINT {self.pick(*table.keys, *table.checks)}")
        return self.pick(*choices)

    def alter(self, table: Table, _: Table) -> Statement:
        actions = [self.alteration(table) for _ in range(self.rng.choice([1, 1, 2, 3]))]
        text = ", ".join(actions)
        # RENAME has to stand alone. PostgreSQL has quirks with two types for a column, and a key on one made nullable.
        if "RENAME" in text or text.count("TYPE") > 1 or ("DROP NOT NULL" in text and "PRIMARY KEY" in text):
            text = actions[0]
        return Statement(f"ALTER TABLE {table.name} {text}")

    def control(self, status: TransactionStatus) -> str:
        savepoint = self.pick("p", "q")
        if status == TransactionStatus.IDLE:
            return self.pick("VACUUM", f"BEGIN{self.pick('', ' ISOLATION LEVEL REPEATABLE READ')}; SAVEPOINT p")
        if status == TransactionStatus.INERROR:
            return self.pick(*["ROLLBACK TO p"] * 6, "ROLLBACK TO q", "COMMIT")
        saves = ["SAVEPOINT p", f"SAVEPOINT {savepoint}", f"RELEASE {savepoint}", f"ROLLBACK TO {savepoint}"]
        return self.pick(*saves, "COMMIT", "COMMIT", "ROLLBACK")

    def statement(self, tables: list[Table], status: TransactionStatus) -> Statement:
        table, other = self.rng.choice(tables), self.rng.choice(tables)
        if status == TransactionStatus.INERROR or self.chance(0.15):
            return Statement(self.control(status), True)
        if self.chance(0.01):
            return Statement(f"TRUNCATE {table.name}")
        (kind,) = self.rng.choices([self.write, self.returning, self.chain, self.alter], [4, 4, 1, 2])
        statement = kind(table, other)
        if status == TransactionStatus.INTRANS and self.chance(0.7):
            return Statement(f"SAVEPOINT p; {statement.text}", statement.has_one_row, statement.may_free_keys)
        return statement


def outcome(connection: Connection, text: str) -> object:
    """The SQLSTATE, or else the tag, columns and rows of the last statement."""
    try:
        cursor = connection.execute(text.encode(), prepare=False)
    except psycopg.Error as error:
        return error.sqlstate or str(error)
    while cursor.nextset():
        pass
    columns = [(column.name, column.type_code) for column in cursor.description or []]
    return cursor.statusmessage, columns, Counter(map(repr, cursor.fetchall() if columns else []))


def reads(table: Table, postgres: Connection, generator: Generator) -> list[str]:
    """A scan, and for each key a lookup of a row that is there and one of a row that may not be."""
    queries = [f"SELECT * FROM {table.name}"]
    for key in table.keys.values():
        quoted = ", ".join(f"quote_nullable({name})" for name in key)
        present = postgres.execute(f"SELECT {quoted} FROM {table.name} ORDER BY {quoted}".encode()).fetchall()
        guess = tuple(generator.constant(column.is_text) for column in table.columns if column.name in key)
        for values in [generator.rng.choice(present or [guess]), guess]:
            tests = " AND ".join(f"{name} = {value}" for name, value in zip(key, values, strict=True))
            queries.append(f"SELECT * FROM {table.name} WHERE {tests}")
    return queries


class RandomWrites(unittest.TestCase):
    def compare(self, fulmar: Connection, postgres: Connection, statement: Statement, history: list[str]) -> bool:
        """Runs a statement on both servers, and tells whether it succeeded."""
        expected = outcome(postgres, statement.text)
        if statement.may_free_keys and expected == "23505":
            savepoint = "SAVEPOINT p; " if statement.text.startswith("SAVEPOINT") else ""
            history.append(f"{savepoint}SELECT 1 / 0")
            outcome(fulmar, history[-1])
            return False
        history.append(statement.text)
        actual = outcome(fulmar, statement.text)
        are_row_errors = all(isinstance(code, str) and code in ROW_ERRORS for code in (actual, expected))
        if actual != expected and (statement.has_one_row or not are_row_errors):
            self.fail(";\n".join(history) + f";\nFulmar:     {actual}\nPostgreSQL: {expected}")
        return not isinstance(expected, str)

    def run_history(self, fulmar: Connection, postgres: Connection, seed: int) -> int:
        """The number of statements that succeeded."""
        generator = Generator(random.Random(seed))
        names = ["wa", "wb"]
        history: list[str] = []
        for connection in fulmar, postgres:
            connection.rollback()
            connection.execute("DROP TABLE IF EXISTS wa, wb")
        for name in names:
            create = Statement(f"CREATE TABLE {name} ({generator.pick(*DEFINITIONS)})")
            self.assertTrue(self.compare(fulmar, postgres, create, history))
            history.append(f"ALTER TABLE {name} {generator.pick(*LAYOUTS)}")
            fulmar.execute(history[-1].encode())
        tables = [describe(postgres, name) for name in names]
        succeeded = 0
        for step in range(STEPS):
            if step < 6:
                statement = generator.insert(tables[step % 2], tables[0])
            else:
                statement = generator.statement(tables, postgres.info.transaction_status)
            succeeded += self.compare(fulmar, postgres, statement, history)
            self.assertEqual(fulmar.info.transaction_status, postgres.info.transaction_status, history)
            if postgres.info.transaction_status == TransactionStatus.INERROR:
                continue
            if any(word in statement.text for word in ("ALTER", "ROLLBACK", "COMMIT")):
                tables = [describe(postgres, name) for name in names]
            for table in tables:
                if table.name in statement.text or generator.chance(0.5):
                    for query in reads(table, postgres, generator):
                        self.assertTrue(self.compare(fulmar, postgres, Statement(query), history), query)
                        history.pop()
        return succeeded

    def test_results_equal_postgresql(self) -> None:
        with servers.fulmar().connect() as fulmar, servers.postgres().connect() as postgres:
            succeeded = 0
            for seed in range(HISTORIES):
                with self.subTest(seed=seed):
                    succeeded += self.run_history(fulmar, postgres, seed)
            for connection in fulmar, postgres:
                connection.rollback()
                connection.execute("DROP TABLE wa, wb")
            self.assertGreater(succeeded, HISTORIES * STEPS * 0.6)
