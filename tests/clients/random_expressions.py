"""Generates expressions and queries over every type, from the signatures in PostgreSQL's catalog."""

import random
from collections import defaultdict
from dataclasses import dataclass

# Values of each type, split by " | ". The first two of each are equal or close, to give grouping something to do.
SAMPLES = {
    "bool": "t | true | f",
    "int2": "1 | 1 | 0 | -1 | 2 | 7 | -32768 | 32767",
    "int4": "1 | 1 | 0 | -1 | 2 | 3 | -3 | 10 | 45 | 2024 | -2147483648 | 2147483647",
    "int8": "1 | 1 | 0 | -1 | 5 | 4294967296 | -9223372036854775808 | 9223372036854775807",
    "float4": "0 | -0 | 1.5 | -2.5 | 0.1 | 3e38 | 1e-38 | NaN | Infinity | -Infinity",
    "float8": "0 | -0 | 0.5 | 1 | -2.5 | 0.1 | 30 | 135 | 1e15 | 1e150 | 1e-308 | NaN | Infinity | -Infinity",
    "numeric": "1.0 | 1.00 | 0 | 2.5 | -0.125 | 3 | 1234.5678 | -99.995 | 1e20 | 1e-9 | NaN | Infinity | -Infinity",
    "text": 'a | a |  | b | Ab c | é ß | 12 | -1.5 | a,b,,c | % | _b | (a+)b | \\ | "x" | year | week | UTC | hex',
    "varchar": "a | a | a  |  | B | é",
    "bpchar": "a | a  |  | ab | é",
    "name": "a | a | B | select",
    "bytea": "a | \\x61 |  | \\x00ff | abc | \\x80000001",
    "date": "2024-02-29 | 2024-02-29 | 2021-01-03 | 1999-12-31 | 0044-03-15 BC | infinity | -infinity",
    "time": "00:00 | 00:00 | 13:14:15.678901 | 23:59:59.5 | 24:00",
    "timetz": "12:00+02 | 10:00+00 | 00:30-09:30 | 23:59:59.999+14 | 24:00-01",
    "timestamp": "2024-03-10 02:30 | 2024-03-10 02:30 | 2024-11-03 01:30 | 2024-01-31 23:59:59.999999 | 1969-12-31"
    " | 0001-01-01 BC | infinity | -infinity",
    "timestamptz": "2024-03-10 07:00Z | 2024-03-10 02:00-05 | 2024-11-03 05:30Z | 2024-11-03 06:30Z"
    " | 2023-12-31 23:59:59.5Z | 1883-01-01Z | infinity | -infinity",
    "interval": "1 day | 24 hours | 0 | 1 mon | -1 year 2 mons -3 days 04:05:06.7 | 90 min | -36 hours | infinity",
    "uuid": "c0ffee00-1234-4abc-8def-00000000002a | C0FFEE0012344ABC8DEF00000000002A"
    " | 017f22e2-79b0-7cc3-98c4-dc0c0c07398f | c232ab00-9414-11ec-b3c8-9f6bdeced846",
    "inet": "10.1.2.3/8 | 10.1.2.3/8 | 10.0.0.0/8 | 192.168.0.255 | ::1 | 2001:db8::5/64",
    "cidr": "10/8 | 10.0.0.0/8 | 10.1/16 | 2001:db8::/32",
    "json": '1 | "a" | null | [] | [1, "b", null, [2]] | {"a": 1, "a": {"b": [1.50]}, "": true}',
    "jsonb": '1 | 1.0 | "a" | null | true | [] | {} | [1, "b", null, [2]] | {"a": {"b": [1.50]}, "b": null}',
    "jsonpath": "$ | $.a | $[*] | $.a.b[0] + 1 | strict $.x | $[*] ? (@ > 0) | $.size() > 1",
    "tsvector": "a:1 b:2 | b:2 a:1 |  | a | c:3A,5 a:4B",
    "tsquery": "a | a | a & b | !c | a <-> b | b:*B",
    "mood": "ok | ok | sad | very happy",
    "_int4": "{1,2} | {1,2} | {} | {NULL,3,1,3} | {{1,2},{3,4}} | [0:1]={1,2} | {2}",
    "_text": '{a} | {a} | {} | {a,b} | {NULL,"","null","x y"} | {{a,b},{c,"\\""}} | {a,0}',
    "_numeric": "{1.0} | {1.00} | {NaN,-2.5,NULL} | {}",
    "_float8": "{0} | {-0} | {0.25,NaN} | {0.5,1}",
    "_timestamptz": '{"2024-03-10 07:00Z"} | {"2024-03-10 02:00-05"} | {infinity,NULL}',
    "_mood": '{ok} | {ok} | {"very happy",sad} | {NULL}',
}
VALUES = {name: samples.split(" | ") for name, samples in SAMPLES.items()}
FIELDS = (
    "microseconds milliseconds second minute hour day week month quarter year decade century millennium epoch dow doy"
    " isodow isoyear julian timezone timezone_hour timezone_minute"
)
ZONES = "UTC Asia/Kathmandu Europe/Berlin America/New_York EST PDT +03 UTC-2:30"
READABLE = 'YYYY-MM-DD HH24:MI:SS.US BC | FMDay, FMDDth FMMonth Y,YYY | IYYY-IW-ID | YYMMDD HH12MI pm | "Q"Q YYYY DDD'
DATE_PICTURES = READABLE + " | TZ OF TZH:TZM | Dy Mon DDD WW W Q CC | J SSSS FF3 RM B.C."
NUMBER_PICTURES = (
    "999 | 0999.99 | FM9,999.90 | S99D9 | 99.9S | 999MI | PL99 | SG999 | 9999PR | FM999th | L99G999 | 99V99"
    " | 9.99EEEE | RN | FMrn | .99 | FM90.09"
)
# For a function, the words that its arguments of type text usually are.
WORDS = {
    **dict.fromkeys(("extract", "date_part"), FIELDS.split()),
    "date_trunc": FIELDS.split()[:13] + ZONES.split()[:4],
    **dict.fromkeys(("timezone", "date_add", "date_subtract", "make_timestamptz", "generate_series"), ZONES.split()),
    **dict.fromkeys(("normalize", "is_normalized"), ("NFC", "NFD", "NFKC", "é", "ﬁ")),
    **dict.fromkeys(("encode", "decode"), ("hex", "base64", "escape", "YQ==", "6162")),
}
PATTERNS = ("", "i", "g", "n", "a", "(a+)|(c)", "a,c,,aa", "\\w\\s*", "\\1\\&", "[", "Aé a")
MODIFIED = (
    "numeric(5,2) | numeric(3,-1) | varchar(2) | char(3) | time(1) | timetz(0) | timestamp(0) | timestamptz(3)"
    " | interval year | interval day to minute | interval(0) | varchar(1)[] | numeric(4,1)[] | char(3)[] | int8[]"
)
POLYMORPHIC_ARRAYS = ("anyarray", "anycompatiblearray")
COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
UNORDERED = ("json", "jsonpath", "tsquery")
ROWS = 14

# Those that tell of the server or the moment, read and write a type for it, or need a record's shape.
EXCLUDED = (
    "^(pg_(?!size|typeof)|has_|current_|to_reg|inet_(client|server)|txid_|row_security|get(?!_b))"
    "|^(now|version|(session|system)_user|(transaction|statement)_timestamp|format_type|ts_(parse|token_type|debug))$"
    "|(out|send|_description|_record|_recordset|_valid)$"
)
# Every overload of each name that Fulmar has.
SIGNATURES = """
    WITH callable AS (
        SELECT proname AS name, oid FROM pg_proc WHERE proname !~ %(excluded)s
        UNION ALL SELECT oprname, oprcode FROM pg_operator)
    SELECT name::text, prokind::text, proretset, (SELECT typname::text FROM pg_type WHERE oid = prorettype),
        ARRAY(SELECT typname::text FROM unnest(proargtypes) WITH ORDINALITY a (oid, n) JOIN pg_type USING (oid)
            ORDER BY n)
    FROM callable JOIN pg_proc p USING (oid) LEFT JOIN pg_aggregate ON aggfnoid = p.oid
    WHERE name = ANY (%(names)s) AND provolatile <> 'v' AND prokind IN ('f', 'a') AND aggkind IS DISTINCT FROM 'o'
        AND aggkind IS DISTINCT FROM 'h'
    ORDER BY 1, 5"""


@dataclass(frozen=True)
class Signature:
    name: str
    kind: str
    returns_set: bool
    result: str
    args: list[str]

    @property
    def is_usable(self) -> bool:
        # PostgreSQL applies a modifier by a function of the type's name, and orders text queries by a checksum.
        if self.args == [self.name, "int4"] or (self.args == ["tsquery"] * 2 and self.name in COMPARISONS):
            return False
        return all(arg in VALUES or (arg.startswith("any") and "range" not in arg) for arg in self.args)


def literal(text: str, name: str) -> str:
    return f"'{text}'::{name}"


def set_up(rng: random.Random) -> list[str]:
    """The table `v` has two columns of each type, and `k_TYPE` has a key of each type that can be one."""
    columns = [(f"{prefix}_{name}", name) for name in VALUES for prefix in "ab"]

    def cell(column: str, name: str, row: int) -> str:
        choices = [literal(text, name) for text in VALUES[name]] + ["NULL"]
        return choices[row % len(choices)] if column[0] == "a" else rng.choice(choices)

    rows = [f"({row}, {', '.join(cell(column, name, row) for column, name in columns)})" for row in range(ROWS)]
    statements = [
        "CREATE TYPE mood AS ENUM ('sad', 'ok', 'very happy')",
        f"CREATE TABLE v (id int, {', '.join(f'{column} {name}' for column, name in columns)})",
        f"INSERT INTO v VALUES {', '.join(rows)}",
    ]
    for name in sorted(VALUES.keys() - UNORDERED):
        statements += [
            f"CREATE TABLE k_{name} (k {name} PRIMARY KEY, id int)",
            f"INSERT INTO k_{name} SELECT a_{name}, min(id) FROM v WHERE a_{name} IS NOT NULL GROUP BY 1",
        ]
    return statements


class Generator:
    def __init__(self, signatures: list[Signature]) -> None:
        self.rng = random.Random()
        self.signatures = [signature for signature in signatures if signature.is_usable]
        self.giving: dict[str, list[Signature]] = defaultdict(list)
        for signature in self.signatures:
            if signature.kind == "f" and not signature.returns_set:
                self.giving[signature.result].append(signature)
        self.reads_columns = False
        self.calls = 0

    def pick(self, *choices: str) -> str:
        return self.rng.choice(choices)

    def constant(self, name: str) -> str:
        return f"NULL::{name}" if self.rng.random() < 0.04 else literal(self.pick(*VALUES[name]), name)

    def value(self, name: str, depth: int) -> str:
        if depth > 0 and self.giving[name] and self.rng.random() < 0.15:
            return self.call(self.rng.choice(self.giving[name]), depth - 1)
        if self.reads_columns and self.rng.random() < 0.7:
            return f"{self.pick('a', 'b')}_{name}"
        return self.constant(name)

    def call(self, signature: Signature, depth: int) -> str:
        self.calls += 1
        array = self.pick(*[name for name in VALUES if name.startswith("_")])
        stands_for = {"anyenum": "mood", "any": self.pick(*VALUES)} | dict.fromkeys(POLYMORPHIC_ARRAYS, array)
        types = [arg if arg in VALUES else stands_for.get(arg, array[1:]) for arg in signature.args]
        words = PATTERNS if signature.name.startswith("regexp_") else WORDS.get(signature.name)
        if signature.name == "to_char":
            words = (DATE_PICTURES if types[0].startswith(("time", "interval")) else NUMBER_PICTURES).split(" | ")
        args = [
            literal(self.pick(*words), name) if words and name == "text" else self.value(name, depth) for name in types
        ]
        if signature.name in ("to_number", "to_date", "to_timestamp") and types == ["text", "text"]:
            name, pictures = ("numeric", NUMBER_PICTURES) if "number" in signature.name else ("timestamp", READABLE)
            picture = literal(self.pick(*pictures.split(" | ")), "text")
            args = [f"to_char({self.value(name, 0)}, {picture})", picture]
        if not signature.name[0].isalpha():
            return f"({' '.join([*(f'({arg})' for arg in args[:-1]), signature.name, f'({args[-1]})'])})"
        order = " ORDER BY id" if signature.kind == "a" and args else ""
        return f'"{signature.name}"({", ".join(args) or ("*" if signature.kind == "a" else "")}{order})'

    def conversion(self) -> str:
        """A cast, or two types that have to be brought to one. Most pairs are an error, which has to be the same."""
        name, other = self.pick(*(name for name in VALUES if name != "tsquery")), self.pick(*VALUES)
        if self.rng.random() < 0.6:
            kin = [kin for kin in VALUES if kin[:3] == name[:3] or kin[0] == name[0] == "_"]
            other = self.pick(*kin, "text", "numeric", "float8", "int4", "timestamptz")
        a, b = self.value(name, 1), self.pick(self.value(other, 1), f"'{self.pick(*VALUES[name])}'")
        target = self.pick(other, other, "text", self.pick(*MODIFIED.split(" | ")))
        return self.pick(
            *[f"({a})::{target}"] * 3,
            f"({a})::text::{self.pick(name, target)}",
            f"{a} {self.pick('=', '<', '>=', '+', '-', '*', '/', '||', 'IS DISTINCT FROM')} {b}",
            f"{self.pick('coalesce', 'greatest', 'nullif')}({a}, {b})",
            f"ARRAY[{a}, {b}]",
            f"ROW({a}, ARRAY[{a}])",
        )

    def over_a_type(self) -> str:
        """Sorts, groups, joins or looks up the values of one type. Any one of equal values may stand for a group."""
        name = self.pick(*(name for name in VALUES if name not in UNORDERED))
        a, b, constant = f"a_{name}", f"b_{name}", self.constant(name)
        key = self.pick(a, a, a, f"ROW({a}, id % 2)", f"ARRAY[{a}]")
        comparison = self.pick("=", "=", "<", ">=", "<>")
        return self.pick(
            f"SELECT id, {a} FROM v ORDER BY {key} {self.pick('', 'DESC', 'NULLS FIRST')}, id {self.pick('', 'LIMIT 4')}",
            f"SELECT min(id), count(*) FROM v GROUP BY {key} ORDER BY 1",
            f"SELECT count(DISTINCT {key}), min(ARRAY[{a}]) {comparison} max(ARRAY[{b}]) FROM v WHERE id < 3",
            f"SELECT DISTINCT ON ({key}) id FROM v ORDER BY {key}, id",
            f"SELECT x.id, y.id FROM v x JOIN v y ON x.{a} {comparison} y.{b} ORDER BY 1, 2",
            f"SELECT id FROM v WHERE {a} {self.pick('', 'NOT')} IN (SELECT {b} FROM v WHERE id < 4) ORDER BY 1",
            f"SELECT id FROM v WHERE {a} {comparison} {constant} ORDER BY 1",
            f"SELECT id FROM v WHERE {a} IN ({constant}, {self.constant(name)}) ORDER BY 1",
            f"SELECT id FROM k_{name} WHERE k {comparison} {constant} ORDER BY k",
            f"SELECT count(*) FROM (SELECT {a} FROM v {self.pick('UNION', 'INTERSECT', 'EXCEPT ALL')} SELECT {b} FROM v) u",
            f"SELECT rank() OVER (ORDER BY {key}), count(*) OVER (PARTITION BY {b}), lag({a}) OVER (ORDER BY id)"
            " FROM v ORDER BY id",
        )

    @property
    def may_fail_twice(self) -> bool:
        """Whether the last query has several calls or rows, of which the servers may reach different ones first."""
        return self.calls > 1 or self.reads_columns

    def query(self, seed: int) -> str:
        self.rng.seed(seed)
        self.calls = 0
        if seed % 5 == 0:
            return self.over_a_type()
        signature = self.rng.choice(self.signatures)
        is_aggregate = seed % 5 > 1 and signature.kind == "a"
        self.reads_columns = is_aggregate or self.rng.random() < 0.5
        expression = self.conversion() if seed % 5 == 1 else self.call(signature, 2)
        # One row that fails hides the rest, so there are few.
        first = self.rng.randrange(ROWS)
        rows = (
            f" FROM v WHERE id BETWEEN {first} AND {first + (5 if is_aggregate else 0 if signature.returns_set else 1)}"
            if self.reads_columns
            else ""
        )
        is_ordered = self.reads_columns and not is_aggregate and not signature.returns_set
        return f"SELECT {expression}{rows} {'ORDER BY id' if is_ordered else 'LIMIT 20'}"
