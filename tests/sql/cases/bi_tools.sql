-- Queries of the kinds that Metabase, Grafana, DBeaver, Tableau, Power BI and Npgsql send. None of those tools is run.
CREATE SCHEMA shop;
--> ok 0
CREATE TYPE shop.state AS ENUM ('open', 'paid');
--> ok 0
CREATE TABLE shop.customers (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name varchar(40) NOT NULL UNIQUE);
--> ok 0
CREATE TABLE shop."Orders" (id bigserial PRIMARY KEY, customer int REFERENCES shop.customers ON DELETE CASCADE, placed timestamptz DEFAULT now(),
  amount numeric(10, 2), doubled numeric GENERATED ALWAYS AS (amount * 2) STORED, state shop.state, details jsonb, tags text[]);
--> ok 0
CREATE INDEX by_time ON shop."Orders" (placed DESC);
--> ok 0
CREATE VIEW shop.paid AS SELECT id, amount FROM shop."Orders" WHERE state = 'paid';
--> ok 0
CREATE MATERIALIZED VIEW shop.totals AS SELECT count(*) FROM shop.customers;
--> ok 1
COMMENT ON TABLE shop."Orders" IS 'What was sold';
--> ok 0
COMMENT ON COLUMN shop."Orders".amount IS 'In euros';
--> ok 0
INSERT INTO shop.customers (name) VALUES ('Ada'), ('Bo');
--> ok 2
INSERT INTO shop."Orders" (customer, placed, amount, state, details) VALUES (1, '2024-03-30 23:30Z', 10.5, 'paid', '{"ship": {"days": 2}}'),
  (1, '2024-03-31 01:30Z', 20, 'open', '{"ship": {"days": 5}}'), (2, '2024-04-02 12:00Z', NULL, 'paid', NULL);
--> ok 3

-- Metabase.
SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED;
--> ok 0
SET SESSION TIMEZONE TO 'Europe/Oslo';
--> ok 0
SHOW timezone;
--> TimeZone text
--> Europe/Oslo
WITH listed AS (SELECT schemaname, tablename AS name FROM pg_catalog.pg_tables UNION SELECT schemaname, viewname FROM pg_catalog.pg_views
  UNION SELECT schemaname, matviewname FROM pg_catalog.pg_matviews)
SELECT NULL AS role, t.name, pg_catalog.has_any_column_privilege(current_user, '"' || t.schemaname || '"."' || t.name || '"', 'select') AS select,
  pg_catalog.has_table_privilege(current_user, format('%I.%I', t.schemaname, t.name), 'delete') AS delete
FROM listed t WHERE t.schemaname !~ '^(pg_|information_schema|fulmar)' AND pg_catalog.has_schema_privilege(current_user, t.schemaname, 'usage') ORDER BY 2;
--> role text | name name | select bool | delete bool
--> NULL | Orders | t | t
--> NULL | customers | t | t
--> NULL | paid | t | t
--> NULL | totals | t | t
SELECT c.relname, CASE c.relkind WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' END AS type, d.description, pg_typeof(s.n_live_tup)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON c.relnamespace = n.oid
LEFT JOIN pg_catalog.pg_description d ON c.oid = d.objoid AND d.objsubid = 0 AND d.classoid = 'pg_class'::regclass
LEFT JOIN pg_stat_user_tables s ON n.nspname = s.schemaname AND c.relname = s.relname
WHERE n.nspname IN ('shop') AND c.relkind IN ('r', 'p', 'v', 'f', 'm') ORDER BY 2, 1;
--> relname name | type text | description text | pg_typeof regtype
--> totals | MATERIALIZED VIEW | NULL | bigint
--> Orders | TABLE | What was sold | bigint
--> customers | TABLE | NULL | bigint
--> paid | VIEW | NULL | bigint
SELECT c.column_name, CASE WHEN c.udt_schema IN ('public', 'pg_catalog') THEN c.udt_name ELSE format('"%s"."%s"', c.udt_schema, c.udt_name) END AS type,
  c.ordinal_position - 1 AS position, pk.column_name IS NOT NULL AS pk,
  col_description(CAST(CAST(format('%I.%I', CAST(c.table_schema AS text), CAST(c.table_name AS text)) AS regclass) AS oid), c.ordinal_position) AS comment,
  (column_default IS NULL OR lower(column_default) = 'null') AND is_nullable = 'NO' AND is_identity = 'NO' AS required,
  column_default LIKE '%nextval(%' OR is_identity <> 'NO' AS increments, is_generated
FROM information_schema.columns c LEFT JOIN (
  SELECT tc.table_schema, tc.table_name, kc.column_name FROM information_schema.table_constraints tc
  JOIN information_schema.key_column_usage kc USING (constraint_name, table_schema, table_name) WHERE tc.constraint_type = 'PRIMARY KEY'
) pk USING (table_schema, table_name, column_name) WHERE c.table_schema = 'shop' ORDER BY c.table_name, 3;
--> column_name name | type text | position int4 | pk bool | comment text | required bool | increments bool | is_generated varchar
--> amount | numeric | 1 | f | NULL | f | NULL | NEVER
--> amount | numeric | 3 | f | In euros | f | NULL | NEVER
--> customer | int4 | 1 | f | NULL | f | NULL | NEVER
--> details | jsonb | 6 | f | NULL | f | NULL | NEVER
--> doubled | numeric | 4 | f | NULL | f | NULL | ALWAYS
--> id | int4 | 0 | t | NULL | f | t | NEVER
--> id | int8 | 0 | f | NULL | f | NULL | NEVER
--> id | int8 | 0 | t | NULL | f | t | NEVER
--> name | varchar | 1 | f | NULL | t | NULL | NEVER
--> placed | timestamptz | 2 | f | NULL | f | f | NEVER
--> state | "shop"."state" | 5 | f | NULL | f | NULL | NEVER
--> tags | _text | 7 | f | NULL | f | NULL | NEVER
SELECT f.relname, fa.attname, p.relname, pa.attname FROM pg_constraint c JOIN pg_class f ON c.conrelid = f.oid JOIN pg_class p ON c.confrelid = p.oid
JOIN pg_attribute fa ON c.conrelid = fa.attrelid JOIN pg_attribute pa ON c.confrelid = pa.attrelid
WHERE c.contype = 'f'::char AND fa.attnum = ANY (c.conkey) AND pa.attnum = ANY (c.confkey);
--> relname name | attname name | relname name | attname name
--> Orders | customer | customers | id
SELECT nspname, typname FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.oid IN (SELECT DISTINCT enumtypid FROM pg_enum e);
--> nspname name | typname name
--> shop | state
SELECT CAST(DATE_TRUNC('week', placed + INTERVAL '1 day') AS date) + INTERVAL '-1 day' AS week, CAST(extract(dow FROM placed) AS integer) + 1 AS weekday,
  make_time(CAST(extract(hour FROM placed) AS integer), 0, 0.0), (details #>> ARRAY['ship', 'days']::text[])::decimal AS days,
  CAST(sum(amount) AS float) / NULLIF(count(*), 0) AS mean, sum(count(*)) OVER (ORDER BY min(id) ROWS UNBOUNDED PRECEDING) AS running
FROM shop."Orders" WHERE state = CAST('paid' AS "shop"."state") AND placed >= to_timestamp(1700000000) GROUP BY 1, 2, 3, 4 ORDER BY 1;
--> week timestamp | weekday int4 | make_time time | days numeric | mean float8 | running numeric
--> 2024-03-31 00:00:00 | 1 | 00:00:00 | 2 | 10.5 | 1
--> 2024-03-31 00:00:00 | 3 | 14:00:00 | NULL | NULL | 2
SELECT substring(name, 1, 1234) FROM shop.customers TABLESAMPLE SYSTEM (100) ORDER BY 1 LIMIT 10000;
--> substring text
--> Ada
--> Bo
SET TIME ZONE 'UTC';
--> ok 0

-- Grafana.
SET search_path = "$user", shop;
--> ok 0
SELECT current_setting('server_version_num')::int / 10000 AS version, (SELECT extversion FROM pg_extension WHERE extname = 'timescaledb');
--> version int4 | extversion text
--> 18 | NULL
SELECT CASE WHEN quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
    FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
      array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS i, string_to_array(current_setting('search_path'), ',') s)
  THEN quote_ident(table_name) ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog', 'fulmar') ORDER BY 1;
--> table text
--> "Orders"
--> customers
--> paid
SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
WHERE CASE WHEN array_length(parse_ident('shop."Orders"'), 1) = 2
  THEN table_name = (parse_ident('shop."Orders"'))[2] AND table_schema = (parse_ident('shop."Orders"'))[1] ELSE false END ORDER BY ordinal_position;
--> column text | type varchar
--> id | bigint
--> customer | integer
--> placed | timestamp with time zone
--> amount | numeric
--> doubled | numeric
--> state | USER-DEFINED
--> details | jsonb
--> tags | ARRAY
SELECT floor(extract(epoch FROM placed) / 86400) * 86400 AS "time", avg(amount) FROM "Orders"
WHERE placed BETWEEN '2024-03-30T00:00:00.123456789Z' AND '2024-04-03T00:00:00Z' GROUP BY 1 ORDER BY 1;
--> time numeric | avg numeric
--> 1711756800 | 10.5000000000000000
--> 1711843200 | 20.0000000000000000
--> 1712016000 | NULL

-- DBeaver.
SELECT current_schema(), session_user = current_user;
--> current_schema name | ?column? bool
--> shop | t
SELECT nspname, description FROM (SELECT n.oid AS id, n.*, d.description FROM pg_catalog.pg_namespace n LEFT OUTER JOIN pg_catalog.pg_description d
  ON d.objoid = n.oid AND d.objsubid = 0 AND d.classoid = 'pg_namespace'::regclass) s WHERE nspname = 'shop';
--> nspname name | description text
--> shop | NULL
SELECT c.relname, c.relkind, c.relpersistence, pg_catalog.pg_get_expr(c.relpartbound, c.oid) AS bound, pg_catalog.pg_get_partkeydef(c.oid) AS key,
  pg_catalog.pg_total_relation_size(c.oid) >= pg_catalog.pg_relation_size(c.oid) AS sized
FROM pg_catalog.pg_class c WHERE c.relnamespace = 'shop'::regnamespace AND c.relkind NOT IN ('i', 'I', 'c') ORDER BY 1;
--> relname name | relkind char | relpersistence char | bound text | key text | sized bool
--> Orders | r | p | NULL | NULL | t
--> Orders_id_seq | S | p | NULL | NULL | t
--> customers | r | p | NULL | NULL | t
--> customers_id_seq | S | p | NULL | NULL | t
--> paid | v | p | NULL | NULL | t
--> totals | m | p | NULL | NULL | t
SELECT a.attname, format_type(a.atttypid, a.atttypmod), pg_catalog.pg_get_expr(ad.adbin, ad.adrelid, true), dep.objid::regclass
FROM pg_catalog.pg_attribute a LEFT OUTER JOIN pg_catalog.pg_attrdef ad ON a.attrelid = ad.adrelid AND a.attnum = ad.adnum
LEFT OUTER JOIN pg_depend dep ON dep.refobjid = a.attrelid AND dep.deptype = 'i' AND dep.refobjsubid = a.attnum AND dep.classid = dep.refclassid
WHERE NOT a.attisdropped AND a.attnum > 0 AND a.attrelid IN ('"Orders"'::regclass, 'customers'::regclass) ORDER BY a.attrelid::regclass::text, a.attnum;
--> attname name | format_type text | pg_get_expr text | objid regclass
--> id | bigint | 'nextval(''"Orders_id_seq"''::regclass)' | NULL
--> customer | integer | NULL | NULL
--> placed | timestamp with time zone | now() | NULL
--> amount | numeric(10,2) | NULL | NULL
--> doubled | numeric | amount * 2::numeric | NULL
--> state | state | NULL | NULL
--> details | jsonb | NULL | NULL
--> tags | text[] | NULL | NULL
--> id | integer | NULL | customers_id_seq
--> name | character varying(40) | NULL | NULL
SELECT c.relname, i.indkey, i.indoption, i.indisunique, am.amname, pg_catalog.pg_get_expr(i.indpred, i.indrelid), pg_catalog.pg_stat_get_numscans(i.indexrelid) >= 0
FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid JOIN pg_am am ON am.oid = c.relam WHERE c.relnamespace = 'shop'::regnamespace ORDER BY 1;
--> relname name | indkey int2vector | indoption int2vector | indisunique bool | amname name | pg_get_expr text | ?column? bool
--> Orders_pkey | 1 | 0 | t | btree | NULL | t
--> by_time | 3 | 3 | f | btree | NULL | t
--> customers_name_key | 2 | 0 | t | btree | NULL | t
--> customers_pkey | 1 | 0 | t | btree | NULL | t
SELECT conname, contype, conkey, "substring"(pg_get_constraintdef(oid, true), 1, 70) FROM pg_catalog.pg_constraint WHERE connamespace = 'shop'::regnamespace ORDER BY 1;
--> conname name | contype char | conkey _int2 | substring text
--> Orders_customer_fkey | f | {2} | FOREIGN KEY (customer) REFERENCES customers(id) ON DELETE CASCADE
--> Orders_id_not_null | n | {1} | NOT NULL id
--> Orders_pkey | p | {1} | PRIMARY KEY (id)
--> customers_id_not_null | n | {1} | NOT NULL id
--> customers_name_key | u | {2} | UNIQUE (name)
--> customers_name_not_null | n | {2} | NOT NULL name
--> customers_pkey | p | {1} | PRIMARY KEY (id)
SELECT db.datallowconn, pg_database_size(db.oid) >= 0, pg_tablespace_location(db.dattablespace), (SELECT count(*) > 400 FROM pg_get_keywords())
FROM pg_catalog.pg_database db WHERE datname = current_database();
--> datallowconn bool | ?column? bool | pg_tablespace_location text | ?column? bool
--> t | t | '' | t

-- Tableau.
SET client_min_messages TO warning;
--> ok 0
SET extra_float_digits = 3;
--> ok 0
SELECT 1 AS x GROUP BY 2;
--> error 42P10
SELECT TOP 1 * FROM customers;
--> error 42601
CREATE LOCAL TEMPORARY TABLE "#Tableau_1_Filter" ("Key" integer NOT NULL) ON COMMIT PRESERVE ROWS;
--> ok 0
INSERT INTO "#Tableau_1_Filter" VALUES (1);
--> ok 1
SELECT CAST(TRUNC(EXTRACT(QUARTER FROM o.placed)) AS INTEGER) AS "qr:placed:ok", SUM(CAST(o.amount AS DOUBLE PRECISION)) AS "sum:amount:ok"
FROM "shop"."Orders" o INNER JOIN "#Tableau_1_Filter" f ON (o.customer IS NOT DISTINCT FROM f."Key") GROUP BY 1 HAVING (COUNT(1) > 0);
--> qr:placed:ok int4 | sum:amount:ok float8
--> 1 | 30.5
DROP TABLE "#Tableau_1_Filter";
--> ok 0

-- Npgsql, and Power BI through it.
SELECT ns.nspname, a.typname, CASE WHEN p.proname = 'array_recv' THEN 'a' ELSE a.typtype END AS kind, b.typname AS element, p.proname
FROM pg_type a JOIN pg_namespace ns ON ns.oid = a.typnamespace JOIN pg_proc p ON p.oid = a.typreceive
LEFT OUTER JOIN pg_class cls ON cls.oid = a.typrelid LEFT OUTER JOIN pg_type b ON b.oid = a.typelem LEFT OUTER JOIN pg_range ON pg_range.rngtypid = a.oid
WHERE a.typname IN ('int4', '_int4', 'numeric', 'jsonb', '_jsonb', 'inet', 'tsvector', 'state', '_state', 'record', 'void') ORDER BY 2;
--> nspname name | typname name | kind char | element name | proname name
--> pg_catalog | _int4 | a | int4 | array_recv
--> pg_catalog | _jsonb | a | jsonb | array_recv
--> shop | _state | a | state | array_recv
--> pg_catalog | inet | b | NULL | inet_recv
--> pg_catalog | int4 | b | NULL | int4recv
--> pg_catalog | jsonb | b | NULL | jsonb_recv
--> pg_catalog | numeric | b | NULL | numeric_recv
--> pg_catalog | record | p | NULL | record_recv
--> shop | state | e | NULL | enum_recv
--> pg_catalog | tsvector | b | NULL | tsvectorrecv
--> pg_catalog | void | p | NULL | void_recv
SELECT typname, enumlabel FROM pg_enum JOIN pg_type ON pg_type.oid = enumtypid ORDER BY pg_type.oid, enumsortorder;
--> typname name | enumlabel name
--> state | open
--> state | paid
SELECT character_set_name FROM INFORMATION_SCHEMA.character_sets;
--> character_set_name name
--> UTF8
SELECT TABLE_NAME, TABLE_TYPE FROM INFORMATION_SCHEMA.tables WHERE TABLE_SCHEMA = 'shop' ORDER BY TABLE_SCHEMA, TABLE_NAME;
--> table_name name | table_type varchar
--> Orders | BASE TABLE
--> customers | BASE TABLE
--> paid | VIEW
SELECT COLUMN_NAME, IS_NULLABLE, CASE WHEN (data_type LIKE '%unsigned%') THEN DATA_TYPE || ' unsigned' ELSE DATA_TYPE END AS DATA_TYPE
FROM INFORMATION_SCHEMA.columns WHERE TABLE_SCHEMA = 'shop' AND TABLE_NAME = 'customers' ORDER BY ORDINAL_POSITION;
--> column_name name | is_nullable varchar | data_type varchar
--> id | NO | integer
--> name | NO | character varying
SELECT pk.TABLE_NAME, pk.COLUMN_NAME, fk.COLUMN_NAME, fk.CONSTRAINT_SCHEMA || '_' || fk.TABLE_NAME || '_' || fk.CONSTRAINT_NAME AS FK_NAME, r.DELETE_RULE
FROM INFORMATION_SCHEMA.referential_constraints r
INNER JOIN INFORMATION_SCHEMA.key_column_usage fk ON r.CONSTRAINT_SCHEMA = fk.CONSTRAINT_SCHEMA AND r.CONSTRAINT_NAME = fk.CONSTRAINT_NAME
INNER JOIN INFORMATION_SCHEMA.key_column_usage pk ON r.UNIQUE_CONSTRAINT_NAME = pk.CONSTRAINT_NAME AND pk.ORDINAL_POSITION = fk.ORDINAL_POSITION;
--> table_name name | column_name name | column_name name | fk_name text | delete_rule varchar
--> customers | id | customer | shop_Orders_Orders_customer_fkey | CASCADE
SET SESSION AUTHORIZATION DEFAULT;
--> ok 0
DISCARD SEQUENCES;
--> ok 0
DISCARD TEMP;
--> ok 0
DISCARD ALL;
--> ok 0
