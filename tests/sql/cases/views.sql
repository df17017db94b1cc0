CREATE TABLE sales (id int PRIMARY KEY, shop varchar(8), amount numeric(8,2), day date);
--> ok 0
INSERT INTO sales VALUES (1, 'north', 10, '2024-01-01'), (2, 'north', 25.5, '2024-01-02'), (3, 'south', 7, '2024-01-02');
--> ok 3
CREATE TABLE shops (shop varchar(8), city text);
--> ok 0
INSERT INTO shops VALUES ('north', 'Oslo'), ('west', 'Bergen');
--> ok 2
CREATE VIEW all_sales AS SELECT * FROM sales;
--> ok 0
CREATE VIEW totals (name, total) AS SELECT shop, sum(amount), count(*) FROM all_sales GROUP BY 1 ORDER BY 2 DESC;
--> ok 0
CREATE VIEW located AS SELECT * FROM sales FULL JOIN shops USING (shop);
--> ok 0
SELECT * FROM all_sales WHERE id = 2;
--> id int4 | shop varchar | amount numeric | day date
--> 2 | north | 25.50 | 2024-01-02
SELECT t.name, t.total, u.count FROM totals t JOIN totals u USING (name) ORDER BY 1;
--> name varchar | total numeric | count int8
--> north | 35.50 | 2
--> south | 7.00 | 1
SELECT shop, id, city FROM located ORDER BY 1, 2;
--> shop varchar | id int4 | city text
--> north | 1 | Oslo
--> north | 2 | Oslo
--> south | 3 | NULL
--> west | NULL | Bergen
SELECT column_name, data_type, character_maximum_length, numeric_scale FROM information_schema.columns
WHERE table_name = 'totals' ORDER BY ordinal_position;
--> column_name name | data_type varchar | character_maximum_length int4 | numeric_scale int4
--> name | character varying | 8 | NULL
--> total | numeric | NULL | NULL
--> count | bigint | NULL | 0

-- A view sees nothing of the statement around it.
WITH sales AS (SELECT 0 AS id) SELECT (SELECT max(id) FROM all_sales WHERE id < outside.id) FROM (VALUES (3)) outside (id);
--> max int4
--> 2

-- No later column, rename or namesake changes it.
ALTER TABLE sales ADD COLUMN city text DEFAULT 'none';
--> ok 0
ALTER TABLE sales RENAME COLUMN amount TO price;
--> ok 0
ALTER TABLE shops RENAME COLUMN shop TO code;
--> ok 0
ALTER TABLE shops RENAME COLUMN city TO shop;
--> ok 0
ALTER TABLE sales RENAME TO old_sales;
--> ok 0
CREATE TABLE sales (id int);
--> ok 0
ALTER VIEW all_sales RENAME COLUMN amount TO paid;
--> ok 0
SELECT * FROM all_sales ORDER BY id;
--> id int4 | shop varchar | paid numeric | day date
--> 1 | north | 10.00 | 2024-01-01
--> 2 | north | 25.50 | 2024-01-02
--> 3 | south | 7.00 | 2024-01-02
SELECT * FROM located ORDER BY 1, 2;
--> shop varchar | id int4 | amount numeric | day date | city text
--> north | 1 | 10.00 | 2024-01-01 | Oslo
--> north | 2 | 25.50 | 2024-01-02 | Oslo
--> south | 3 | 7.00 | 2024-01-02 | NULL
--> west | NULL | NULL | NULL | Bergen
SELECT * FROM totals;
--> name varchar | total numeric | count int8
--> north | 35.50 | 2
--> south | 7.00 | 1
SELECT pg_get_viewdef('all_sales'), pg_get_viewdef('totals', true);
--> pg_get_viewdef text | pg_get_viewdef text
--> ' SELECT id,\n    shop,\n    price AS paid,\n    day\n   FROM old_sales;' | ' SELECT shop AS name,\n    sum(paid) AS total,\n    count(*) AS count\n   FROM all_sales\n  GROUP BY shop\n  ORDER BY (sum(paid)) DESC;'
CREATE SCHEMA vw_elsewhere;
--> ok 0
CREATE VIEW pair AS SELECT old_sales.id, shops.code FROM old_sales, shops WHERE old_sales.id = 1 ORDER BY 2;
--> ok 0
ALTER TABLE shops SET SCHEMA vw_elsewhere;
--> ok 0
ALTER TABLE vw_elsewhere.shops RENAME TO old_sales;
--> ok 0
SELECT *, pg_get_viewdef('pair') FROM pair;
--> id int4 | code varchar | pg_get_viewdef text
--> 1 | north | ' SELECT old_sales.id,\n    old_sales_1.code\n   FROM old_sales,\n    vw_elsewhere.old_sales old_sales_1\n  WHERE (old_sales.id = 1)\n  ORDER BY old_sales_1.code;'
--> 1 | west | ' SELECT old_sales.id,\n    old_sales_1.code\n   FROM old_sales,\n    vw_elsewhere.old_sales old_sales_1\n  WHERE (old_sales.id = 1)\n  ORDER BY old_sales_1.code;'
CREATE VIEW sorted AS SELECT id AS cost FROM old_sales ORDER BY price;
--> ok 0
ALTER TABLE old_sales RENAME COLUMN price TO cost;
--> ok 0
SELECT *, pg_get_viewdef('sorted') FROM sorted;
--> cost int4 | pg_get_viewdef text
--> 1 | ' SELECT id AS cost\n   FROM old_sales\n  ORDER BY old_sales.cost;'
--> 2 | ' SELECT id AS cost\n   FROM old_sales\n  ORDER BY old_sales.cost;'
--> 3 | ' SELECT id AS cost\n   FROM old_sales\n  ORDER BY old_sales.cost;'

-- Nor does a setting.
SET TIME ZONE 'Asia/Tokyo';
--> ok 0
CREATE VIEW moment AS SELECT '2024-03-04 09:00'::timestamptz AS at;
--> ok 0
SET TIME ZONE 'UTC';
--> ok 0
TABLE moment;
--> at timestamptz
--> 2024-03-04 00:00:00+00
CREATE TYPE vw_size AS ENUM ('s', 'm');
--> ok 0
CREATE VIEW sized AS SELECT 'm'::vw_size AS one, '{s,m}'::vw_size[] AS all, 'pair'::regclass AS relation;
--> ok 0
ALTER TYPE vw_size RENAME VALUE 'm' TO 'medium';
--> ok 0
ALTER VIEW pair RENAME TO couple;
--> ok 0
TABLE sized;
--> one vw_size | all _vw_size | relation regclass
--> medium | {s,medium} | couple

-- What it uses must stay.
DROP TABLE old_sales;
--> error 2BP01
DROP VIEW couple;
--> error 2BP01
DROP TYPE vw_size;
--> error 2BP01
ALTER TABLE old_sales DROP COLUMN day;
--> error 2BP01
ALTER TABLE old_sales ALTER COLUMN cost TYPE float8;
--> error 0A000
ALTER TABLE vw_elsewhere.old_sales DROP COLUMN code;
--> error 2BP01
ALTER TABLE old_sales DROP COLUMN city;
--> ok 0
DROP TABLE all_sales;
--> error 42809
DROP VIEW sales;
--> error 42809
ALTER TABLE old_sales DROP COLUMN day CASCADE;
--> ok 0
SELECT viewname FROM pg_views WHERE schemaname = current_schema ORDER BY 1;
--> viewname name
--> couple
--> moment
--> sized
--> sorted

CREATE OR REPLACE VIEW sorted AS SELECT id AS cost, shop FROM old_sales WHERE id > 2;
--> ok 0
TABLE sorted;
--> cost int4 | shop varchar
--> 3 | south
CREATE OR REPLACE VIEW sorted AS SELECT id AS cost FROM old_sales;
--> error 42P16
CREATE OR REPLACE VIEW sorted AS SELECT id, shop FROM old_sales;
--> error 42P16
CREATE OR REPLACE VIEW sorted AS SELECT id AS cost, shop::text FROM old_sales;
--> error 42P16
CREATE OR REPLACE VIEW sales AS SELECT 1;
--> error 42809
CREATE VIEW sorted AS SELECT 1;
--> error 42P07
CREATE VIEW bad AS SELECT 1 AS a, 2 AS a;
--> error 42701
CREATE VIEW bad (a, b) AS SELECT 1;
--> error 42601
CREATE VIEW bad AS SELECT missing FROM sales;
--> error 42703
CREATE VIEW bad AS SELECT ROW(1, 2) AS r;
--> error 42P16
CREATE VIEW bad WITH (colour = red) AS SELECT 1;
--> error 22023
CREATE VIEW bad WITH (security_barrier = maybe) AS SELECT 1;
--> error 22023
ALTER VIEW sorted ADD COLUMN more int;
--> error 42809
ALTER VIEW sorted RENAME COLUMN shop TO cost;
--> error 42701
CREATE VIEW ring AS SELECT 1 AS n;
--> ok 0
CREATE OR REPLACE VIEW ring AS SELECT n FROM ring;
--> ok 0
TABLE ring;
--> error 42P17
DROP VIEW ring;
--> ok 0

CREATE RECURSIVE VIEW powers (n) AS SELECT 1 UNION ALL SELECT n * 2 FROM powers WHERE n < 8;
--> ok 0
SELECT array_agg(n ORDER BY n) FROM powers;
--> array_agg _int4
--> {1,2,4,8}

-- The reader's condition would fail on the row that the view hides.
CREATE TABLE secrets (is_open bool, code text);
--> ok 0
INSERT INTO secrets VALUES (true, '12'), (false, 'classified');
--> ok 2
CREATE VIEW open_codes WITH (security_barrier) AS SELECT code FROM secrets WHERE EXISTS (SELECT FROM powers WHERE is_open);
--> ok 0
SELECT * FROM open_codes WHERE code::int > 0;
--> code text
--> 12
ALTER VIEW open_codes SET (security_invoker = on), RESET (security_barrier);
--> ok 0
SELECT reloptions FROM pg_class WHERE oid = 'open_codes'::regclass;
--> reloptions _text
--> {security_invoker=on}

CREATE TEMP TABLE scratch AS SELECT 5 AS n;
--> ok 1
CREATE VIEW over_scratch AS TABLE scratch;
--> ok 0
SELECT n, relpersistence FROM over_scratch, pg_class WHERE oid = 'over_scratch'::regclass;
--> n int4 | relpersistence char
--> 5 | t
DROP TABLE scratch CASCADE;
--> ok 0
DROP SCHEMA vw_elsewhere CASCADE;
--> ok 0
