"""psql: each of its commands prints what it prints from PostgreSQL. And the catalogs have PostgreSQL's columns."""

import re
import subprocess
import unittest

from servers import TIMEOUT_SECONDS, Server, fulmar, postgres, program
from shop import shop

RELATIONS = r"""
    \d | \d customers | \d+ customers | \d sales.orders | \d+ sales.orders | \d+ sales.large | \d+ emails
    \d tickets | \d customers_id_seq | \d sales.orders_id_seq | \d customers_lower | \d+ sales.orders_customer*
    \dt | \dt+ sales.* | \di+ | \di sales.* | \dv sales.* | \dm | \ds | \dtS pg_class | \d pg_group | \d missing
"""
OTHERS = r"""
    \dn+ public | \dn+ sales | \df | \df+ taxed | \df sales.* | \df pg_get_userbyid | \da bool_and | \dT+ | \dT int4 | \sf taxed
    \sf sales.lines | \sv sales.large | \du+ shop_* | \drg shop_* | \drds shop_* | \dp | \ddp | \l shop | \dd
    \dO pg_catalog.C | \db | \dA btree | \dAc btree int4 | \dAf btree int8 | \dF simple | \dFd simple | \dFt simple
    \dF+ simple
    \do @@ tsvector tsquery | \dx pg_trgm | \dconfig DateStyle
"""
ABSENT = r"""
    \dD | \dE | \des | \det | \deu | \dew | \dl | \dL sql | \dP | \dRp | \dRs | \dX | \dy | \dc | \dC size
    \dAo gin none | \dAp gin none | \dFp none
"""
# What is stored is not PostgreSQL's size, and nobody has written comments on the built-in objects.
SIZE = re.compile(r"\d+ (bytes|kB)")
BUILT_IN = re.compile(r"\\(da|dT int4|dO|dF[ dt]|dL|do) ?")


def psql(server: Server, script: str) -> str:
    command = [str(program("psql")), "--no-psqlrc", "--no-align", shop(server)]
    output = subprocess.check_output(
        command, input=script, text=True, timeout=TIMEOUT_SECONDS, stderr=subprocess.STDOUT
    )
    return SIZE.sub("SIZE", output)


class Psql(unittest.TestCase):
    maxDiff = None

    def assert_agree(self, script: str) -> None:
        expected = psql(postgres(), script)
        self.assertNotIn("ERROR", expected)
        self.assertEqual(psql(fulmar(), script), expected)

    def assert_describe_alike(self, listing: str) -> None:
        commands = [command.strip() for command in re.split(r"[|\n]", listing.strip())]
        script = "".join(f"{command}\n\\echo ---\n" for command in commands)
        actual, expected = (psql(server, script).split("---\n")[:-1] for server in (fulmar(), postgres()))
        for command, *outputs in zip(commands, actual, expected, strict=True):
            if BUILT_IN.match(command):
                outputs = [re.sub(r"(?m)\|[^|\n]*$", "", output) for output in outputs]
            with self.subTest(command):
                self.assertEqual(outputs[0], outputs[1])

    def test_relations(self) -> None:
        self.assert_describe_alike(RELATIONS)

    def test_other_objects(self) -> None:
        self.assert_describe_alike(OTHERS)

    def test_absent_features(self) -> None:
        self.assert_describe_alike(ABSENT)

    def test_gdesc_and_copy(self) -> None:
        self.assert_agree(r"""
            SELECT *, 1.5 AS n, 'a'::char(3) FROM sales.orders \gdesc
            CREATE TEMP TABLE copied (n int, t text);
            \copy copied FROM stdin CSV
1,"a,b"
2,
\.
            \copy (SELECT * FROM copied ORDER BY n) TO stdout CSV HEADER
        """)

    def test_every_catalog_has_its_columns(self) -> None:
        # Domains come as their base types, and the planner's private types as text.
        self.assert_agree(r"""
            SELECT nspname, relname, c.oid, relkind, reltype, relisshared, string_agg(attname || ' ' || attnotnull || ' '
                || CASE WHEN typtype = 'd' THEN typbasetype::regtype
                    WHEN typname IN ('anyarray', '_pg_statistic') THEN 'text[]'
                    WHEN typname IN ('pg_ndistinct', 'pg_dependencies', 'pg_mcv_list') THEN 'text'
                    ELSE atttypid::regtype END::text, ', ' ORDER BY attnum)
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
            WHERE nspname IN ('pg_catalog', 'information_schema') AND relkind IN ('r', 'v') AND relname !~ '^_'
                AND attnum > 0
            GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1, 2;
        """)
