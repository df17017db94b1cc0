"""Generates queries that strain the planner: joins of every kind, correlation at any depth, grouping, windows."""

import random
from collections.abc import Callable

COLUMNS = ("a", "b", "c")
TABLES = {"none": 0, "one": 1, "few": 7, "some_rows": 23, "strict": 12}
# Past the size at which the planner builds a join on its left side and scans in parallel.
LARGE_ROWS = 40_000


def set_up(rng: random.Random) -> list[str]:
    statements = []
    for table, rows in TABLES.items():
        is_strict = table == "strict"
        constraint = " NOT NULL" if is_strict else ""
        key = " PRIMARY KEY" if is_strict else ""
        statements.append(f"CREATE TABLE {table} (a int{key}, b bigint{constraint}, c int{constraint})")
        values = [str(n) for n in range(6)] + ([] if is_strict else ["NULL"])
        tuples = [
            f"({row if is_strict else rng.choice(values)}, {rng.choice(values)}, {rng.choice(values)})"
            for row in range(rows)
        ]
        if tuples:
            statements.append(f"INSERT INTO {table} VALUES {', '.join(tuples)}")
    statements.append(
        "CREATE TABLE large AS SELECT g AS a, nullif(g::bigint * 7919 % 20011, 3) AS b, nullif(g % 9000, 1) AS c"
        f" FROM generate_series(0, {LARGE_ROWS}) g"
    )
    return statements


class Generator:
    """Every relation has the integer columns a, b and c. A scope is the columns that an expression may read."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.aliases = 0

    def pick(self, *choices: Callable[[], str]) -> str:
        return self.rng.choice(choices)()

    def word(self, *words: str) -> str:
        return self.rng.choice(words)

    def alias(self) -> tuple[str, list[str]]:
        self.aliases += 1
        name = f"t{self.aliases}"
        return name, [f"{name}.{column}" for column in COLUMNS]

    def value(self, own: list[str], outer: list[str], depth: int) -> str:
        def column() -> str:
            return self.rng.choice(outer if outer and self.rng.random() < 0.25 else own)

        if depth > 0 and self.rng.random() < 0.2:
            return self.scalar_subquery(own + outer, depth - 1)
        if self.rng.random() < 0.7:
            return column()
        return self.pick(
            lambda: f"({column()} {self.word('+', '-')} {self.word(column(), '1')})",
            lambda: f"coalesce({column()}, {self.rng.randrange(4)})",
            lambda: f"CASE WHEN {self.predicate(own, outer, depth)} THEN {column()} ELSE 2 END",
            lambda: f"({self.predicate(own, outer, depth)})::int",
        )

    def comparison(self) -> str:
        return self.word("=", "=", "=", "<", ">=", "<>")

    def predicate(self, own: list[str], outer: list[str], depth: int) -> str:
        def value() -> str:
            return self.value(own, outer, depth)

        def nested() -> str:
            return self.predicate(own, outer, depth)

        if depth > 0 and self.rng.random() < 0.4:
            subquery = self.select(own + outer, depth - 1, 1)
            return self.pick(
                lambda: f"{self.word('', 'NOT ')}EXISTS ({subquery})",
                lambda: f"{value()} {self.word('IN', 'NOT IN')} ({subquery})",
                lambda: f"{value()} {self.comparison()} {self.word('ANY', 'ALL')} ({subquery})",
            )
        if self.rng.random() < 0.25:
            return f"{self.word('', '', 'NOT ')}({nested()} {self.word('AND', 'AND', 'OR')} {nested()})"
        return self.pick(
            lambda: f"{value()} {self.comparison()} {self.rng.choice(outer or own)}",
            lambda: f"{value()} {self.comparison()} {self.rng.choice(outer or own)}",
            lambda: f"{value()} {self.comparison()} {self.rng.randrange(6)}",
            lambda: f"{value()} IS {self.word('NULL', 'NOT NULL')}",
            lambda: f"{value()} IS {self.word('', 'NOT ')}DISTINCT FROM {value()}",
        )

    def aggregate(self, own: list[str]) -> str:
        column = self.rng.choice(own)
        return self.word(
            "count(*)", f"count(DISTINCT {column})", f"min({column})", f"max({column})", f"sum({column}::int)"
        )

    def relation(self, outer: list[str], depth: int) -> tuple[str, list[str]]:
        name, columns = self.alias()
        if depth > 0 and self.rng.random() < 0.3:
            return f"({self.select(outer, depth - 1, 3)}) {name} (a, b, c)", columns
        return f"{self.word(*TABLES, 'few', 'some_rows', 'strict')} {name}", columns

    def source(self, outer: list[str], depth: int) -> tuple[str, list[str]]:
        """A FROM clause with its WHERE, and its columns."""
        text, own = self.relation(outer, depth)
        for _ in range(self.rng.choice((0, 0, 0, 1, 1, 2))):
            kind = self.word("JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "LATERAL")
            if kind == "LATERAL" and depth > 0:
                name, columns = self.alias()
                lateral = self.select(own + outer, depth - 1, 3)
                text += f" {self.word('', 'LEFT ')}JOIN LATERAL ({lateral}) {name} (a, b, c) ON true"
            else:
                right, columns = self.relation(outer, depth)
                terms = [f"{self.rng.choice(own)} = {self.rng.choice(columns)}"]
                if self.rng.random() < 0.4:
                    terms.append(self.predicate(own + columns, outer, 0))
                if kind != "FULL JOIN" and self.rng.random() < 0.15:
                    terms = [self.predicate(columns, own, 0)]
                text += f" {kind.replace('LATERAL', 'JOIN')} {right} ON {' AND '.join(terms)}"
            own = own + columns
        if self.rng.random() < 0.75:
            text += f" WHERE {self.predicate(own, outer, depth)}"
        return f"FROM {text}", own

    def scalar_subquery(self, outer: list[str], depth: int) -> str:
        source, own = self.source(outer, depth)
        return self.pick(
            lambda: f"(SELECT {self.aggregate(own)} {source})",
            lambda: f"(SELECT {self.value(own, outer, 0)} {source} ORDER BY 1 {self.word('', 'DESC')} LIMIT 1)",
        )

    def select(self, outer: list[str], depth: int, width: int) -> str:
        source, own = self.source(outer, depth)

        def several(item: Callable[[], str]) -> str:
            return ", ".join(item() for _ in range(width))

        def plain() -> str:
            return f"SELECT {self.word('', '', 'DISTINCT ')}{several(lambda: self.value(own, outer, depth))} {source}"

        def window() -> str:
            call = self.word("rank()", "count(*)", f"sum({self.rng.choice(own)}::int)", f"min({self.rng.choice(own)})")
            frame = self.word("", "RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING", "GROUPS 1 PRECEDING")
            partition = self.word("", f"PARTITION BY {self.rng.choice(own)}")
            return f"{call} OVER ({partition} ORDER BY {self.rng.choice(own)} {self.word('', 'DESC')} {frame})"

        def grouped() -> str:
            key = self.rng.choice(own)
            having = self.word("", f" HAVING {self.aggregate(own)} > 1", f" HAVING {key} < 4")
            return f"SELECT {several(lambda: self.word(key, self.aggregate(own)))} {source} GROUP BY {key}{having}"

        def shared() -> str:
            name, names = self.alias()[0], ", ".join(COLUMNS[:width])
            return f"WITH {name} ({names}) AS ({plain()}) SELECT x.* FROM {name} x JOIN {name} y ON x.a <= y.a"

        operation = f"{self.word('UNION', 'INTERSECT', 'EXCEPT')} {self.word('', 'ALL')}"
        every_column = ", ".join(str(at + 1) for at in range(width))
        return self.pick(
            *[plain] * 5,
            grouped,
            shared,
            lambda: f"SELECT {several(lambda: self.aggregate(own))} {source}",
            lambda: f"SELECT {several(lambda: self.word(window(), self.rng.choice(own)))} {source}",
            lambda: f"{plain()} ORDER BY {every_column} LIMIT {self.rng.randrange(4)} OFFSET {self.rng.randrange(2)}",
            lambda: f"({plain()}) {operation} ({self.select(outer, 0, width)})",
        )

    def small_query(self) -> str:
        return self.select([], self.rng.choice((1, 2, 2)), 3)

    def large_query(self) -> str:
        """Joins the large table by keys alone, so that every plan is quick, and sums the result up."""
        other = self.word("large", "some_rows", "strict", f"(SELECT * FROM large WHERE {self.word(*COLUMNS)} < 3000)")
        left, right = self.rng.sample(["large", other], 2)
        own, others = [f"x.{column}" for column in COLUMNS], [f"y.{column}" for column in COLUMNS]
        key, other_key = self.rng.choice(own), self.rng.choice(others)
        on = f"{key} = {other_key} AND {self.word('true', self.predicate(others, own, 0))}"
        where = self.word("true", self.predicate(own, [], 0))
        join = self.word("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
        rows = self.word(
            *[f"SELECT x.a, y.b, x.c FROM {left} x {join} {right} y ON {on} WHERE {where}"] * 3,
            f"SELECT * FROM {left} x WHERE {self.word('', 'NOT')} EXISTS (SELECT FROM {right} y WHERE {on})",
            f"SELECT a, b, ({key} IN (SELECT {other_key} FROM {right} y))::int FROM {left} x WHERE {where}",
            f"SELECT a, b, (SELECT count(*) FROM {right} y WHERE {on}) FROM {left} x WHERE {key} < 20",
            f"SELECT {key}, {self.aggregate(own)}, {self.aggregate(own)} FROM large x WHERE {where} GROUP BY 1",
            f"SELECT a, b, sum(c) OVER (PARTITION BY b % 7 ORDER BY a ROWS 5 PRECEDING) FROM large x WHERE {where}",
        )
        return f"SELECT count(*), count(b), sum(a), sum(a::bigint * b), sum(c) FROM ({rows}) r (a, b, c)"
