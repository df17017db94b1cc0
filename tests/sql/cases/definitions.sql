-- The text of stored definitions, which clients cut up.
create type df_mood as enum ('sad','ok');
--> ok 0
create table t (id int primary key, a int, b bigint, s text, v varchar(10), c char(3), n numeric(10,2), f float8, r real, d date, ts timestamp, tz timestamptz, iv interval, ok boolean, j jsonb, arr int[], m df_mood, sm smallint, u uuid, nm name);
--> ok 0
create table u (id int primary key, t_id int, s text, w numeric);
--> ok 0
create table w (id bigint, x int);
--> ok 0
create sequence sq;
--> ok 0
create function add(a int, b int default 1) returns int language sql immutable return a + b;
--> ok 0
CREATE VIEW v1 AS SELECT
  1 c0, -1 c1, 1.5 c2, -1.5 c3, 1e3 c4, 1.0e-2 c5, 10000000000 c6, -10000000000 c7, 100000000000000000000 c8,
  'x' c9, null c10, true c11, '1'::int c12, '-1'::int c13, '1'::bigint c14, 1::bigint c15, 1::numeric c16,
  1.5::numeric(4,1) c17, '1.5'::numeric(4,1) c18, '1'::numeric c19, 'x'::varchar c20, 'x'::varchar(3) c21,
  'x'::char(2) c22, 'x'::bpchar c23, 'x'::char c24, null::int c25, null::varchar(3) c26, 't'::bool c27,
  'it''s' c28, 'a\b' c29, 1::text c30, 1.5::float8 c31, '1.5'::float8 c32, 0x10 c33, 1_000 c34,
  'NaN'::numeric c35, 'x'::text::varchar c36, a::int c37, a::int::int c38, v::text c39, v::varchar c40,
  s::varchar(2) c41
FROM t;
--> ok 0
SELECT pg_get_viewdef('v1') AS text UNION ALL SELECT pg_get_viewdef('v1', true) ORDER BY 1;
--> text text
--> ' SELECT 1 AS c0,\n    ''-1''::integer AS c1,\n    1.5 AS c2,\n    ''-1.5''::numeric AS c3,\n    ''1000''::numeric AS c4,\n    0.010 AS c5,\n    ''10000000000''::bigint AS c6,\n    ''-10000000000''::bigint AS c7,\n    ''100000000000000000000''::numeric AS c8,\n    ''x''::text AS c9,\n    NULL::text AS c10,\n    true AS c11,\n    1 AS c12,\n    ''-1''::integer AS c13,\n    ''1''::bigint AS c14,\n    (1)::bigint AS c15,\n    (1)::numeric AS c16,\n    1.5::numeric(4,1) AS c17,\n    1.5::numeric(4,1) AS c18,\n    ''1''::numeric AS c19,\n    ''x''::character varying AS c20,\n    ''x''::character varying(3) AS c21,\n    ''x''::character(2) AS c22,\n    ''x''::bpchar AS c23,\n    ''x''::character(1) AS c24,\n    NULL::integer AS c25,\n    NULL::character varying(3) AS c26,\n    true AS c27,\n    ''it''''s''::text AS c28,\n    ''a\b''::text AS c29,\n    (1)::text AS c30,\n    (1.5)::double precision AS c31,\n    ''1.5''::double precision AS c32,\n    16 AS c33,\n    1000 AS c34,\n    ''NaN''::numeric AS c35,\n    (''x''::text)::character varying AS c36,\n    a AS c37,\n    a AS c38,\n    (v)::text AS c39,\n    (v)::character varying AS c40,\n    (s)::character varying(2) AS c41\n   FROM t;'
--> ' SELECT 1 AS c0,\n    ''-1''::integer AS c1,\n    1.5 AS c2,\n    ''-1.5''::numeric AS c3,\n    ''1000''::numeric AS c4,\n    0.010 AS c5,\n    ''10000000000''::bigint AS c6,\n    ''-10000000000''::bigint AS c7,\n    ''100000000000000000000''::numeric AS c8,\n    ''x''::text AS c9,\n    NULL::text AS c10,\n    true AS c11,\n    1 AS c12,\n    ''-1''::integer AS c13,\n    ''1''::bigint AS c14,\n    1::bigint AS c15,\n    1::numeric AS c16,\n    1.5::numeric(4,1) AS c17,\n    1.5::numeric(4,1) AS c18,\n    ''1''::numeric AS c19,\n    ''x''::character varying AS c20,\n    ''x''::character varying(3) AS c21,\n    ''x''::character(2) AS c22,\n    ''x''::bpchar AS c23,\n    ''x''::character(1) AS c24,\n    NULL::integer AS c25,\n    NULL::character varying(3) AS c26,\n    true AS c27,\n    ''it''''s''::text AS c28,\n    ''a\b''::text AS c29,\n    1::text AS c30,\n    1.5::double precision AS c31,\n    ''1.5''::double precision AS c32,\n    16 AS c33,\n    1000 AS c34,\n    ''NaN''::numeric AS c35,\n    ''x''::text::character varying AS c36,\n    a AS c37,\n    a AS c38,\n    v::text AS c39,\n    v::character varying AS c40,\n    s::character varying(2) AS c41\n   FROM t;'
CREATE VIEW v2 AS SELECT
  a + 1 c0, a + b c1, a + 1.5 c2, a * (b + 1) c3, a - (b - 1) c4, (a - b) - 1 c5, a * b + 1 c6, a / f c7,
  r + 1 c8, r * f c9, n + 1 c10, n * f c11, -a c12, - (a + 1) c13, -(-a) c14, a % 2 c15, a ^ 2 c16, sm + 1 c17,
  (a + 1)::text c18, @ a c19, ~ a c20, a & 1 c21, a << 1 + 1 c22, b << 1 c23, -a + 1 c24, -a::bigint c25,
  (-a)::bigint c26
FROM t;
--> ok 0
SELECT pg_get_viewdef('v2') AS text UNION ALL SELECT pg_get_viewdef('v2', true) ORDER BY 1;
--> text text
--> ' SELECT (a + 1) AS c0,\n    (a + b) AS c1,\n    ((a)::numeric + 1.5) AS c2,\n    (a * (b + 1)) AS c3,\n    (a - (b - 1)) AS c4,\n    ((a - b) - 1) AS c5,\n    ((a * b) + 1) AS c6,\n    ((a)::double precision / f) AS c7,\n    (r + (1)::double precision) AS c8,\n    (r * f) AS c9,\n    (n + (1)::numeric) AS c10,\n    ((n)::double precision * f) AS c11,\n    (- a) AS c12,\n    (- (a + 1)) AS c13,\n    (- (- a)) AS c14,\n    (a % 2) AS c15,\n    ((a)::double precision ^ (2)::double precision) AS c16,\n    (sm + 1) AS c17,\n    ((a + 1))::text AS c18,\n    (@ a) AS c19,\n    (~ a) AS c20,\n    (a & 1) AS c21,\n    (a << (1 + 1)) AS c22,\n    (b << 1) AS c23,\n    ((- a) + 1) AS c24,\n    (- (a)::bigint) AS c25,\n    ((- a))::bigint AS c26\n   FROM t;'
--> ' SELECT a + 1 AS c0,\n    a + b AS c1,\n    a::numeric + 1.5 AS c2,\n    a * (b + 1) AS c3,\n    a - (b - 1) AS c4,\n    a - b - 1 AS c5,\n    a * b + 1 AS c6,\n    a::double precision / f AS c7,\n    r + 1::double precision AS c8,\n    r * f AS c9,\n    n + 1::numeric AS c10,\n    n::double precision * f AS c11,\n    - a AS c12,\n    - (a + 1) AS c13,\n    - (- a) AS c14,\n    a % 2 AS c15,\n    a::double precision ^ 2::double precision AS c16,\n    sm + 1 AS c17,\n    (a + 1)::text AS c18,\n    @ a AS c19,\n    ~ a AS c20,\n    a & 1 AS c21,\n    a << (1 + 1) AS c22,\n    b << 1 AS c23,\n    (- a) + 1 AS c24,\n    - a::bigint AS c25,\n    (- a)::bigint AS c26\n   FROM t;'
CREATE VIEW v3 AS SELECT
  s || 'x' c0, v || s c1, s || a c2, c || 'x' c3, v = 'x' c4, c = 'x' c5, c = v c6, s = v c7, c = s c8, v = v c9,
  nm = 'x' c10, nm = s c11, s like 'a%' c12, s not like 'a%' c13, v ilike 'a' c14, s ~ 'a' c15,
  s similar to 'a' c16, s like 'a' escape '!' c17, s collate "C" c18, (s || 'x') collate "C" < 'b' c19,
  c like 'a' c20, s not similar to 'a' escape '!' c21
FROM t;
--> ok 0
SELECT pg_get_viewdef('v3') AS text UNION ALL SELECT pg_get_viewdef('v3', true) ORDER BY 1;
--> text text
--> ' SELECT (s || ''x''::text) AS c0,\n    ((v)::text || s) AS c1,\n    (s || a) AS c2,\n    ((c)::text || ''x''::text) AS c3,\n    ((v)::text = ''x''::text) AS c4,\n    (c = ''x''::bpchar) AS c5,\n    (c = (v)::bpchar) AS c6,\n    (s = (v)::text) AS c7,\n    ((c)::text = s) AS c8,\n    ((v)::text = (v)::text) AS c9,\n    (nm = ''x''::name) AS c10,\n    (nm = s) AS c11,\n    (s ~~ ''a%''::text) AS c12,\n    (s !~~ ''a%''::text) AS c13,\n    ((v)::text ~~* ''a''::text) AS c14,\n    (s ~ ''a''::text) AS c15,\n    (s ~ similar_to_escape(''a''::text)) AS c16,\n    (s ~~ like_escape(''a''::text, ''!''::text)) AS c17,\n    (s COLLATE "C") AS c18,\n    (((s || ''x''::text) COLLATE "C") < ''b''::text) AS c19,\n    (c ~~ ''a''::text) AS c20,\n    (s !~ similar_to_escape(''a''::text, ''!''::text)) AS c21\n   FROM t;'
--> ' SELECT s || ''x''::text AS c0,\n    v::text || s AS c1,\n    s || a AS c2,\n    c::text || ''x''::text AS c3,\n    v::text = ''x''::text AS c4,\n    c = ''x''::bpchar AS c5,\n    c = v::bpchar AS c6,\n    s = v::text AS c7,\n    c::text = s AS c8,\n    v::text = v::text AS c9,\n    nm = ''x''::name AS c10,\n    nm = s AS c11,\n    s ~~ ''a%''::text AS c12,\n    s !~~ ''a%''::text AS c13,\n    v::text ~~* ''a''::text AS c14,\n    s ~ ''a''::text AS c15,\n    s ~ similar_to_escape(''a''::text) AS c16,\n    s ~~ like_escape(''a''::text, ''!''::text) AS c17,\n    s COLLATE "C" AS c18,\n    ((s || ''x''::text) COLLATE "C") < ''b''::text AS c19,\n    c ~~ ''a''::text AS c20,\n    s !~ similar_to_escape(''a''::text, ''!''::text) AS c21\n   FROM t;'
CREATE VIEW v4 AS SELECT
  a = 1 c0, b = 1 c1, n > 0 c2, f > 0 c3, r > 0 c4, r > 1.5 c5, a > 1.5 c6, a = b c7, d > '2020-01-01' c8,
  d < ts c9, ts < tz c10, d < now() c11, ts > '2020-01-01' c12, tz > '2020-01-01' c13, iv > '1 day' c14,
  m = 'ok' c15, u = '00000000-0000-0000-0000-000000000000' c16, a != 1 c17, (a = 1) = ok c18
FROM t;
--> ok 0
SELECT pg_get_viewdef('v4') AS text UNION ALL SELECT pg_get_viewdef('v4', true) ORDER BY 1;
--> text text
--> ' SELECT (a = 1) AS c0,\n    (b = 1) AS c1,\n    (n > (0)::numeric) AS c2,\n    (f > (0)::double precision) AS c3,\n    (r > (0)::double precision) AS c4,\n    (r > (1.5)::double precision) AS c5,\n    ((a)::numeric > 1.5) AS c6,\n    (a = b) AS c7,\n    (d > ''2020-01-01''::date) AS c8,\n    (d < ts) AS c9,\n    (ts < tz) AS c10,\n    (d < now()) AS c11,\n    (ts > ''2020-01-01 00:00:00''::timestamp without time zone) AS c12,\n    (tz > ''2020-01-01 00:00:00+00''::timestamp with time zone) AS c13,\n    (iv > ''1 day''::interval) AS c14,\n    (m = ''ok''::df_mood) AS c15,\n    (u = ''00000000-0000-0000-0000-000000000000''::uuid) AS c16,\n    (a <> 1) AS c17,\n    ((a = 1) = ok) AS c18\n   FROM t;'
--> ' SELECT a = 1 AS c0,\n    b = 1 AS c1,\n    n > 0::numeric AS c2,\n    f > 0::double precision AS c3,\n    r > 0::double precision AS c4,\n    r > 1.5::double precision AS c5,\n    a::numeric > 1.5 AS c6,\n    a = b AS c7,\n    d > ''2020-01-01''::date AS c8,\n    d < ts AS c9,\n    ts < tz AS c10,\n    d < now() AS c11,\n    ts > ''2020-01-01 00:00:00''::timestamp without time zone AS c12,\n    tz > ''2020-01-01 00:00:00+00''::timestamp with time zone AS c13,\n    iv > ''1 day''::interval AS c14,\n    m = ''ok''::df_mood AS c15,\n    u = ''00000000-0000-0000-0000-000000000000''::uuid AS c16,\n    a <> 1 AS c17,\n    (a = 1) = ok AS c18\n   FROM t;'
CREATE VIEW v5 AS SELECT
  a = 1 and b = 2 and ok c0, a = 1 and (b = 2 and ok) c1, (a = 1 and b = 2) and ok c2, a = 1 or b = 2 and ok c3,
  (a = 1 or b = 2) and ok c4, not ok c5, not (a = 1) c6, not (ok and ok) c7, not ok and not not ok c8,
  a is null c9, a + 1 is not null c10, ok is true c11, (a = 1) is not false c12, ok is unknown c13,
  a is distinct from 1 c14, a is not distinct from b c15, (a is null) = ok c16, n is distinct from 1 c17,
  a is null and ok is true c18, (ok or ok) is null c19
FROM t;
--> ok 0
SELECT pg_get_viewdef('v5') AS text UNION ALL SELECT pg_get_viewdef('v5', true) ORDER BY 1;
--> text text
--> ' SELECT ((a = 1) AND (b = 2) AND ok) AS c0,\n    ((a = 1) AND ((b = 2) AND ok)) AS c1,\n    ((a = 1) AND (b = 2) AND ok) AS c2,\n    ((a = 1) OR ((b = 2) AND ok)) AS c3,\n    (((a = 1) OR (b = 2)) AND ok) AS c4,\n    (NOT ok) AS c5,\n    (NOT (a = 1)) AS c6,\n    (NOT (ok AND ok)) AS c7,\n    ((NOT ok) AND (NOT (NOT ok))) AS c8,\n    (a IS NULL) AS c9,\n    ((a + 1) IS NOT NULL) AS c10,\n    (ok IS TRUE) AS c11,\n    ((a = 1) IS NOT FALSE) AS c12,\n    (ok IS UNKNOWN) AS c13,\n    (a IS DISTINCT FROM 1) AS c14,\n    (NOT (a IS DISTINCT FROM b)) AS c15,\n    ((a IS NULL) = ok) AS c16,\n    (n IS DISTINCT FROM (1)::numeric) AS c17,\n    ((a IS NULL) AND (ok IS TRUE)) AS c18,\n    ((ok OR ok) IS NULL) AS c19\n   FROM t;'
--> ' SELECT a = 1 AND b = 2 AND ok AS c0,\n    a = 1 AND b = 2 AND ok AS c1,\n    a = 1 AND b = 2 AND ok AS c2,\n    a = 1 OR b = 2 AND ok AS c3,\n    (a = 1 OR b = 2) AND ok AS c4,\n    NOT ok AS c5,\n    NOT a = 1 AS c6,\n    NOT (ok AND ok) AS c7,\n    NOT ok AND NOT (NOT ok) AS c8,\n    a IS NULL AS c9,\n    (a + 1) IS NOT NULL AS c10,\n    ok IS TRUE AS c11,\n    (a = 1) IS NOT FALSE AS c12,\n    ok IS UNKNOWN AS c13,\n    a IS DISTINCT FROM 1 AS c14,\n    NOT a IS DISTINCT FROM b AS c15,\n    (a IS NULL) = ok AS c16,\n    n IS DISTINCT FROM 1::numeric AS c17,\n    a IS NULL AND ok IS TRUE AS c18,\n    (ok OR ok) IS NULL AS c19\n   FROM t;'
CREATE VIEW v6 AS SELECT
  a between 1 and 2 c0, n not between 1 and b c1, a between symmetric 1 and 2 c2,
  a not between symmetric 1 and 2 c3, a between 1 and 2 and ok c4, ok and a between 1 and 2 c5, a in (1,2) c6,
  a in (1) c7, a not in (1,2) c8, b in (1,2) c9, v in ('a','b') c10, s in ('a','b') c11, c in ('a','b') c12,
  n in (1,2.5) c13, a in (1,b) c14, a in (1,2,b) c15, a not in (b,id) c16, a = any(arr) c17,
  a > all(array[1,2]) c18, s like any(array['a']) c19, a = any('{1,2}') c20, m in ('ok','sad') c21,
  (a,b) = (1,2) c22, (a,b) < (1,2) c23, (a,b) in ((1,2),(3,4)) c24, v in ('a') c25, (a, b) is null c26,
  (a,b) is distinct from (1,2) c27, a in (1,2) and ok c28, v = any(array['a','b']) c29, b = any(arr) c30
FROM t;
--> ok 0
SELECT pg_get_viewdef('v6') AS text UNION ALL SELECT pg_get_viewdef('v6', true) ORDER BY 1;
--> text text
--> ' SELECT ((a >= 1) AND (a <= 2)) AS c0,\n    ((n < (1)::numeric) OR (n > (b)::numeric)) AS c1,\n    (((a >= 1) AND (a <= 2)) OR ((a >= 2) AND (a <= 1))) AS c2,\n    (((a < 1) OR (a > 2)) AND ((a < 2) OR (a > 1))) AS c3,\n    (((a >= 1) AND (a <= 2)) AND ok) AS c4,\n    (ok AND ((a >= 1) AND (a <= 2))) AS c5,\n    (a = ANY (ARRAY[1, 2])) AS c6,\n    (a = 1) AS c7,\n    (a <> ALL (ARRAY[1, 2])) AS c8,\n    (b = ANY (ARRAY[(1)::bigint, (2)::bigint])) AS c9,\n    ((v)::text = ANY ((ARRAY[''a''::character varying, ''b''::character varying])::text[])) AS c10,\n    (s = ANY (ARRAY[''a''::text, ''b''::text])) AS c11,\n    (c = ANY (ARRAY[''a''::bpchar, ''b''::bpchar])) AS c12,\n    (n = ANY (ARRAY[(1)::numeric, 2.5])) AS c13,\n    ((a = 1) OR (a = b)) AS c14,\n    ((a = ANY (ARRAY[1, 2])) OR (a = b)) AS c15,\n    ((a <> b) AND (a <> id)) AS c16,\n    (a = ANY (arr)) AS c17,\n    (a > ALL (ARRAY[1, 2])) AS c18,\n    (s ~~ ANY (ARRAY[''a''::text])) AS c19,\n    (a = ANY (''{1,2}''::integer[])) AS c20,\n    (m = ANY (ARRAY[''ok''::df_mood, ''sad''::df_mood])) AS c21,\n    ((a = 1) AND (b = 2)) AS c22,\n    (ROW(a, b) < ROW(1, 2)) AS c23,\n    (((a = 1) AND (b = 2)) OR ((a = 3) AND (b = 4))) AS c24,\n    ((v)::text = ''a''::text) AS c25,\n    (ROW(a, b) IS NULL) AS c26,\n    ((a IS DISTINCT FROM 1) OR (b IS DISTINCT FROM 2)) AS c27,\n    ((a = ANY (ARRAY[1, 2])) AND ok) AS c28,\n    ((v)::text = ANY (ARRAY[''a''::text, ''b''::text])) AS c29,\n    (b = ANY (arr)) AS c30\n   FROM t;'
--> ' SELECT a >= 1 AND a <= 2 AS c0,\n    n < 1::numeric OR n > b::numeric AS c1,\n    a >= 1 AND a <= 2 OR a >= 2 AND a <= 1 AS c2,\n    (a < 1 OR a > 2) AND (a < 2 OR a > 1) AS c3,\n    a >= 1 AND a <= 2 AND ok AS c4,\n    ok AND a >= 1 AND a <= 2 AS c5,\n    a = ANY (ARRAY[1, 2]) AS c6,\n    a = 1 AS c7,\n    a <> ALL (ARRAY[1, 2]) AS c8,\n    b = ANY (ARRAY[1::bigint, 2::bigint]) AS c9,\n    v::text = ANY (ARRAY[''a''::character varying, ''b''::character varying]::text[]) AS c10,\n    s = ANY (ARRAY[''a''::text, ''b''::text]) AS c11,\n    c = ANY (ARRAY[''a''::bpchar, ''b''::bpchar]) AS c12,\n    n = ANY (ARRAY[1::numeric, 2.5]) AS c13,\n    a = 1 OR a = b AS c14,\n    (a = ANY (ARRAY[1, 2])) OR a = b AS c15,\n    a <> b AND a <> id AS c16,\n    a = ANY (arr) AS c17,\n    a > ALL (ARRAY[1, 2]) AS c18,\n    s ~~ ANY (ARRAY[''a''::text]) AS c19,\n    a = ANY (''{1,2}''::integer[]) AS c20,\n    m = ANY (ARRAY[''ok''::df_mood, ''sad''::df_mood]) AS c21,\n    a = 1 AND b = 2 AS c22,\n    (ROW(a, b) < ROW(1, 2)) AS c23,\n    a = 1 AND b = 2 OR a = 3 AND b = 4 AS c24,\n    v::text = ''a''::text AS c25,\n    ROW(a, b) IS NULL AS c26,\n    a IS DISTINCT FROM 1 OR b IS DISTINCT FROM 2 AS c27,\n    (a = ANY (ARRAY[1, 2])) AND ok AS c28,\n    v::text = ANY (ARRAY[''a''::text, ''b''::text]) AS c29,\n    b = ANY (arr) AS c30\n   FROM t;'
CREATE VIEW v7 AS SELECT
  case when a = 1 then 'x' when a = 2 then v else s end c0, case a when 1 then 1 end c1,
  case v when 'a' then 1.5 else 2 end c2, 1 + case when ok then 1 else case when ok then 2 end end c3,
  coalesce(a, 0) c4, coalesce(b, 0) c5, coalesce(v, 'x') c6, coalesce(n, 0) c7, nullif(a, 0) c8, nullif(v, '') c9,
  nullif(b, 0) c10, nullif(n, 0) c11, greatest(a, b) c12, least(1, 2.5) c13, case when ok then 1 end::text c14,
  coalesce(a,1)::text c15
FROM t;
--> ok 0
SELECT pg_get_viewdef('v7') AS text UNION ALL SELECT pg_get_viewdef('v7', true) ORDER BY 1;
--> text text
--> ' SELECT\n        CASE\n            WHEN (a = 1) THEN ''x''::text\n            WHEN (a = 2) THEN (v)::text\n            ELSE s\n        END AS c0,\n        CASE a\n            WHEN 1 THEN 1\n            ELSE NULL::integer\n        END AS c1,\n        CASE v\n            WHEN ''a''::text THEN 1.5\n            ELSE (2)::numeric\n        END AS c2,\n    (1 +\n        CASE\n            WHEN ok THEN 1\n            ELSE\n            CASE\n                WHEN ok THEN 2\n                ELSE NULL::integer\n            END\n        END) AS c3,\n    COALESCE(a, 0) AS c4,\n    COALESCE(b, (0)::bigint) AS c5,\n    COALESCE(v, ''x''::character varying) AS c6,\n    COALESCE(n, (0)::numeric) AS c7,\n    NULLIF(a, 0) AS c8,\n    NULLIF((v)::text, ''''::text) AS c9,\n    NULLIF(b, 0) AS c10,\n    NULLIF(n, (0)::numeric) AS c11,\n    GREATEST((a)::bigint, b) AS c12,\n    LEAST((1)::numeric, 2.5) AS c13,\n    (\n        CASE\n            WHEN ok THEN 1\n            ELSE NULL::integer\n        END)::text AS c14,\n    (COALESCE(a, 1))::text AS c15\n   FROM t;'
--> ' SELECT\n        CASE\n            WHEN a = 1 THEN ''x''::text\n            WHEN a = 2 THEN v::text\n            ELSE s\n        END AS c0,\n        CASE a\n            WHEN 1 THEN 1\n            ELSE NULL::integer\n        END AS c1,\n        CASE v\n            WHEN ''a''::text THEN 1.5\n            ELSE 2::numeric\n        END AS c2,\n    1 +\n        CASE\n            WHEN ok THEN 1\n            ELSE\n            CASE\n                WHEN ok THEN 2\n                ELSE NULL::integer\n            END\n        END AS c3,\n    COALESCE(a, 0) AS c4,\n    COALESCE(b, 0::bigint) AS c5,\n    COALESCE(v, ''x''::character varying) AS c6,\n    COALESCE(n, 0::numeric) AS c7,\n    NULLIF(a, 0) AS c8,\n    NULLIF(v::text, ''''::text) AS c9,\n    NULLIF(b, 0) AS c10,\n    NULLIF(n, 0::numeric) AS c11,\n    GREATEST(a::bigint, b) AS c12,\n    LEAST(1::numeric, 2.5) AS c13,\n        CASE\n            WHEN ok THEN 1\n            ELSE NULL::integer\n        END::text AS c14,\n    COALESCE(a, 1)::text AS c15\n   FROM t;'
CREATE VIEW v8 AS SELECT
  lower(v) c0, length(c) c1, round(n, 1) c2, round(a) c3, abs(-1) c4, now() c5, current_date c6,
  current_timestamp c7, current_timestamp(2) c8, localtimestamp c9, current_user c10, session_user c11,
  current_schema c12, user c13, extract(year from d) c14, date_part('year', ts) c15, date_trunc('day', d) c16,
  ts at time zone 'UTC' c17, tz at local c18, substring(s from 1 for 2) c19, substring(s, 1, 2) c20,
  substring(s for 2) c21, position('a' in s) c22, trim(s) c23, trim(leading 'x' from s) c24, btrim(s) c25,
  overlay(s placing 'a' from 1) c26, (d, d) overlaps (d, d) c27, concat(s, 1, 'x') c28, format('%s', a) c29,
  left(s, 1) c30, add(1) c31, add(a => 1, b => 2) c32, make_interval(days => 1) c33, nextval('sq') c34,
  't'::regclass c35, 'int4'::regtype c36, int4(b) c37, pg_catalog.upper(s) c38, date(ts) c39,
  concat(variadic arr) c40, substring(s from 'a') c41, substring(s similar 'a' escape '#') c42, pg_typeof(a) c43,
  normalize(s) c44, s is normalized c45
FROM t;
--> ok 0
SELECT pg_get_viewdef('v8') AS text UNION ALL SELECT pg_get_viewdef('v8', true) ORDER BY 1;
--> text text
--> ' SELECT lower((v)::text) AS c0,\n    length(c) AS c1,\n    round(n, 1) AS c2,\n    round((a)::double precision) AS c3,\n    abs(''-1''::integer) AS c4,\n    now() AS c5,\n    CURRENT_DATE AS c6,\n    CURRENT_TIMESTAMP AS c7,\n    CURRENT_TIMESTAMP(2) AS c8,\n    LOCALTIMESTAMP AS c9,\n    CURRENT_USER AS c10,\n    SESSION_USER AS c11,\n    CURRENT_SCHEMA AS c12,\n    USER AS c13,\n    EXTRACT(year FROM d) AS c14,\n    date_part(''year''::text, ts) AS c15,\n    date_trunc(''day''::text, (d)::timestamp with time zone) AS c16,\n    (ts AT TIME ZONE ''UTC''::text) AS c17,\n    (tz AT LOCAL) AS c18,\n    SUBSTRING(s FROM 1 FOR 2) AS c19,\n    "substring"(s, 1, 2) AS c20,\n    SUBSTRING(s FROM 1 FOR 2) AS c21,\n    POSITION((''a''::text) IN (s)) AS c22,\n    TRIM(BOTH FROM s) AS c23,\n    TRIM(LEADING ''x''::text FROM s) AS c24,\n    btrim(s) AS c25,\n    OVERLAY(s PLACING ''a''::text FROM 1) AS c26,\n    ((d, d) OVERLAPS (d, d)) AS c27,\n    concat(s, 1, ''x'') AS c28,\n    format(''%s''::text, a) AS c29,\n    "left"(s, 1) AS c30,\n    add(1) AS c31,\n    add(a => 1, b => 2) AS c32,\n    make_interval(days => 1) AS c33,\n    nextval(''sq''::regclass) AS c34,\n    ''t''::regclass AS c35,\n    ''integer''::regtype AS c36,\n    int4(b) AS c37,\n    upper(s) AS c38,\n    date(ts) AS c39,\n    concat(VARIADIC arr) AS c40,\n    "substring"(s, ''a''::text) AS c41,\n    SUBSTRING(s SIMILAR ''a''::text ESCAPE ''#''::text) AS c42,\n    pg_typeof(a) AS c43,\n    NORMALIZE(s) AS c44,\n    (s IS NORMALIZED) AS c45\n   FROM t;'
--> ' SELECT lower(v::text) AS c0,\n    length(c) AS c1,\n    round(n, 1) AS c2,\n    round(a::double precision) AS c3,\n    abs(''-1''::integer) AS c4,\n    now() AS c5,\n    CURRENT_DATE AS c6,\n    CURRENT_TIMESTAMP AS c7,\n    CURRENT_TIMESTAMP(2) AS c8,\n    LOCALTIMESTAMP AS c9,\n    CURRENT_USER AS c10,\n    SESSION_USER AS c11,\n    CURRENT_SCHEMA AS c12,\n    USER AS c13,\n    EXTRACT(year FROM d) AS c14,\n    date_part(''year''::text, ts) AS c15,\n    date_trunc(''day''::text, d::timestamp with time zone) AS c16,\n    (ts AT TIME ZONE ''UTC''::text) AS c17,\n    (tz AT LOCAL) AS c18,\n    SUBSTRING(s FROM 1 FOR 2) AS c19,\n    "substring"(s, 1, 2) AS c20,\n    SUBSTRING(s FROM 1 FOR 2) AS c21,\n    POSITION((''a''::text) IN (s)) AS c22,\n    TRIM(BOTH FROM s) AS c23,\n    TRIM(LEADING ''x''::text FROM s) AS c24,\n    btrim(s) AS c25,\n    OVERLAY(s PLACING ''a''::text FROM 1) AS c26,\n    ((d, d) OVERLAPS (d, d)) AS c27,\n    concat(s, 1, ''x'') AS c28,\n    format(''%s''::text, a) AS c29,\n    "left"(s, 1) AS c30,\n    add(1) AS c31,\n    add(a => 1, b => 2) AS c32,\n    make_interval(days => 1) AS c33,\n    nextval(''sq''::regclass) AS c34,\n    ''t''::regclass AS c35,\n    ''integer''::regtype AS c36,\n    int4(b) AS c37,\n    upper(s) AS c38,\n    date(ts) AS c39,\n    concat(VARIADIC arr) AS c40,\n    "substring"(s, ''a''::text) AS c41,\n    SUBSTRING(s SIMILAR ''a''::text ESCAPE ''#''::text) AS c42,\n    pg_typeof(a) AS c43,\n    NORMALIZE(s) AS c44,\n    (s IS NORMALIZED) AS c45\n   FROM t;'
CREATE VIEW v9 AS SELECT
  d + 1 c0, d + iv c1, d - d c2, ts + '1 day' c3, iv * 2 c4, interval '1 day' c5, interval '1' day AS c6,
  date '2020-01-01' c7, timestamp '2020-01-01' c8, time '1:00' c9, now() - interval '7 days' c10,
  d + interval '1 day' c11, '\x01'::bytea c12, ts::date c13, ts::timestamp(2) c14, ts - d c15
FROM t;
--> ok 0
SELECT pg_get_viewdef('v9') AS text UNION ALL SELECT pg_get_viewdef('v9', true) ORDER BY 1;
--> text text
--> ' SELECT (d + 1) AS c0,\n    (d + iv) AS c1,\n    (d - d) AS c2,\n    (ts + ''1 day''::interval) AS c3,\n    (iv * (2)::double precision) AS c4,\n    ''1 day''::interval AS c5,\n    ''1 day''::interval day AS c6,\n    ''2020-01-01''::date AS c7,\n    ''2020-01-01 00:00:00''::timestamp without time zone AS c8,\n    ''01:00:00''::time without time zone AS c9,\n    (now() - ''7 days''::interval) AS c10,\n    (d + ''1 day''::interval) AS c11,\n    ''\x01''::bytea AS c12,\n    (ts)::date AS c13,\n    (ts)::timestamp(2) without time zone AS c14,\n    (ts - (d)::timestamp without time zone) AS c15\n   FROM t;'
--> ' SELECT d + 1 AS c0,\n    d + iv AS c1,\n    d - d AS c2,\n    ts + ''1 day''::interval AS c3,\n    iv * 2::double precision AS c4,\n    ''1 day''::interval AS c5,\n    ''1 day''::interval day AS c6,\n    ''2020-01-01''::date AS c7,\n    ''2020-01-01 00:00:00''::timestamp without time zone AS c8,\n    ''01:00:00''::time without time zone AS c9,\n    now() - ''7 days''::interval AS c10,\n    d + ''1 day''::interval AS c11,\n    ''\x01''::bytea AS c12,\n    ts::date AS c13,\n    ts::timestamp(2) without time zone AS c14,\n    ts - d::timestamp without time zone AS c15\n   FROM t;'
CREATE VIEW v10 AS SELECT
  array[1,2] c0, array[a,b] c1, array['a'] c2, array[]::int[] c3, array[[1,2],[3,4]] c4, '{1,2}'::int[] c5,
  arr[1] c6, arr[1:2] c7, arr[:2] c8, (array[1])[1] c9, (arr || 1)[a] c10, arr[b] c11, array[1]::bigint[] c12,
  array['a']::varchar[] c13, array_length(arr, 1) c14, arr @> '{1}' c15, array(select 1) c16,
  row(1, 'a')::text c17, j -> 'a' c18, j -> 'a' ->> 0 c19, (j ->> 'a')::int c20, j['a'] c21, j ? 'a' c22,
  '{"b":1, "a":2}'::jsonb c23, jsonb_build_object('a', a) c24, j #> '{a}' c25, to_json(t) c26, (row(1,2)).f1 c27,
  json_value(j, '$.a' returning int) c28, json_object('a': 1) c29, json_array(1, 2) c30
FROM t;
--> ok 0
SELECT pg_get_viewdef('v10') AS text UNION ALL SELECT pg_get_viewdef('v10', true) ORDER BY 1;
--> text text
--> ' SELECT ARRAY[1, 2] AS c0,\n    ARRAY[(a)::bigint, b] AS c1,\n    ARRAY[''a''::text] AS c2,\n    ARRAY[]::integer[] AS c3,\n    ARRAY[ARRAY[1, 2], ARRAY[3, 4]] AS c4,\n    ''{1,2}''::integer[] AS c5,\n    arr[1] AS c6,\n    arr[1:2] AS c7,\n    arr[:2] AS c8,\n    (ARRAY[1])[1] AS c9,\n    ((arr || 1))[a] AS c10,\n    arr[b] AS c11,\n    ARRAY[(1)::bigint] AS c12,\n    ARRAY[''a''::character varying] AS c13,\n    array_length(arr, 1) AS c14,\n    (arr @> ''{1}''::integer[]) AS c15,\n    ARRAY( SELECT 1) AS c16,\n    (ROW(1, ''a''))::text AS c17,\n    (j -> ''a''::text) AS c18,\n    ((j -> ''a''::text) ->> 0) AS c19,\n    ((j ->> ''a''::text))::integer AS c20,\n    j[''a''::text] AS c21,\n    (j ? ''a''::text) AS c22,\n    ''{"a": 2, "b": 1}''::jsonb AS c23,\n    jsonb_build_object(''a'', a) AS c24,\n    (j #> ''{a}''::text[]) AS c25,\n    to_json(t.*) AS c26,\n    (ROW(1, 2)).f1 AS c27,\n    JSON_VALUE(j, ''$."a"'' RETURNING integer) AS c28,\n    JSON_OBJECT(''a'' : 1 RETURNING json) AS c29,\n    JSON_ARRAY(1, 2 RETURNING json) AS c30\n   FROM t;'
--> ' SELECT ARRAY[1, 2] AS c0,\n    ARRAY[a::bigint, b] AS c1,\n    ARRAY[''a''::text] AS c2,\n    ARRAY[]::integer[] AS c3,\n    ARRAY[ARRAY[1, 2], ARRAY[3, 4]] AS c4,\n    ''{1,2}''::integer[] AS c5,\n    arr[1] AS c6,\n    arr[1:2] AS c7,\n    arr[:2] AS c8,\n    (ARRAY[1])[1] AS c9,\n    (arr || 1)[a] AS c10,\n    arr[b] AS c11,\n    ARRAY[1::bigint] AS c12,\n    ARRAY[''a''::character varying] AS c13,\n    array_length(arr, 1) AS c14,\n    arr @> ''{1}''::integer[] AS c15,\n    ARRAY( SELECT 1) AS c16,\n    ROW(1, ''a'')::text AS c17,\n    j -> ''a''::text AS c18,\n    (j -> ''a''::text) ->> 0 AS c19,\n    (j ->> ''a''::text)::integer AS c20,\n    j[''a''::text] AS c21,\n    j ? ''a''::text AS c22,\n    ''{"a": 2, "b": 1}''::jsonb AS c23,\n    jsonb_build_object(''a'', a) AS c24,\n    j #> ''{a}''::text[] AS c25,\n    to_json(t.*) AS c26,\n    (ROW(1, 2)).f1 AS c27,\n    JSON_VALUE(j, ''$."a"'' RETURNING integer) AS c28,\n    JSON_OBJECT(''a'' : 1 RETURNING json) AS c29,\n    JSON_ARRAY(1, 2 RETURNING json) AS c30\n   FROM t;'
CREATE VIEW v11 AS SELECT
  exists (select 1 from u where u.t_id = t.id) c0, (select max(id) from u) c1, a in (select id from u) c2,
  a not in (select id from u) c3, a > all (select id from u) c4, a = any (select w from u) c5,
  (a, s) in (select id, s from u) c6, (a, s) = (select id, s from u) c7, not exists (select from u) c8,
  (select 1) + 1 c9, ok and exists (select 1) c10, (select s from t where a = 1) c11, (select 1)::text c12
FROM t;
--> ok 0
SELECT pg_get_viewdef('v11') AS text UNION ALL SELECT pg_get_viewdef('v11', true) ORDER BY 1;
--> text text
--> ' SELECT (EXISTS ( SELECT 1\n           FROM u\n          WHERE (u.t_id = t.id))) AS c0,\n    ( SELECT max(u.id) AS max\n           FROM u) AS c1,\n    (a IN ( SELECT u.id\n           FROM u)) AS c2,\n    (NOT (a IN ( SELECT u.id\n           FROM u))) AS c3,\n    (a > ALL ( SELECT u.id\n           FROM u)) AS c4,\n    ((a)::numeric IN ( SELECT u.w\n           FROM u)) AS c5,\n    ((a, s) IN ( SELECT u.id,\n            u.s\n           FROM u)) AS c6,\n    ((a, s) = ( SELECT u.id,\n            u.s\n           FROM u)) AS c7,\n    (NOT (EXISTS ( SELECT\n           FROM u))) AS c8,\n    (( SELECT 1) + 1) AS c9,\n    (ok AND (EXISTS ( SELECT 1))) AS c10,\n    ( SELECT t_1.s\n           FROM t t_1\n          WHERE (t_1.a = 1)) AS c11,\n    (( SELECT 1))::text AS c12\n   FROM t;'
--> ' SELECT (EXISTS ( SELECT 1\n           FROM u\n          WHERE u.t_id = t.id)) AS c0,\n    ( SELECT max(u.id) AS max\n           FROM u) AS c1,\n    (a IN ( SELECT u.id\n           FROM u)) AS c2,\n    NOT (a IN ( SELECT u.id\n           FROM u)) AS c3,\n    (a > ALL ( SELECT u.id\n           FROM u)) AS c4,\n    (a::numeric IN ( SELECT u.w\n           FROM u)) AS c5,\n    ((a, s) IN ( SELECT u.id,\n            u.s\n           FROM u)) AS c6,\n    ((a, s) = ( SELECT u.id,\n            u.s\n           FROM u)) AS c7,\n    NOT (EXISTS ( SELECT\n           FROM u)) AS c8,\n    (( SELECT 1)) + 1 AS c9,\n    ok AND (EXISTS ( SELECT 1)) AS c10,\n    ( SELECT t_1.s\n           FROM t t_1\n          WHERE t_1.a = 1) AS c11,\n    (( SELECT 1))::text AS c12\n   FROM t;'
CREATE VIEW v12 AS SELECT
  json_query(j, '$.a' with wrapper default '1' on empty) c0, json_exists(j, '$.a' passing 1 as x) c1,
  json_serialize('1') c2, json('1') c3, (t).a c4, row(t.*)::text c5, (select array[1]) [1] c6,
  '{ok}'::df_mood[] c7, null::t is null c8, 'a' collate "C" c9, 1 / 2 * 3 c10, 1 * (2 / 3) c11, v is null c12,
  'a' = 'a' c13, null = 1 c14, a::text = 'a' c15, (j ->> 'a')::int > 1 c16, (a + 1)::numeric > 1 c17
FROM t;
--> ok 0
SELECT pg_get_viewdef('v12') AS text UNION ALL SELECT pg_get_viewdef('v12', true) ORDER BY 1;
--> text text
--> ' SELECT JSON_QUERY(j, ''$."a"'' RETURNING jsonb WITH UNCONDITIONAL WRAPPER KEEP QUOTES DEFAULT ''1''::jsonb ON EMPTY) AS c0,\n    JSON_EXISTS(j, ''$."a"'' PASSING 1 AS x) AS c1,\n    JSON_SERIALIZE(''1''::text RETURNING text) AS c2,\n    JSON(''1''::text) AS c3,\n    a AS c4,\n    (ROW(id, a, b, s, v, c, n, f, r, d, ts, tz, iv, ok, j, arr, m, sm, u, nm))::text AS c5,\n    (( SELECT ARRAY[1] AS "array"))[1] AS c6,\n    ''{ok}''::df_mood[] AS c7,\n    (NULL::t IS NULL) AS c8,\n    (''a''::text COLLATE "C") AS c9,\n    ((1 / 2) * 3) AS c10,\n    (1 * (2 / 3)) AS c11,\n    (v IS NULL) AS c12,\n    (''a''::text = ''a''::text) AS c13,\n    (NULL::integer = 1) AS c14,\n    ((a)::text = ''a''::text) AS c15,\n    (((j ->> ''a''::text))::integer > 1) AS c16,\n    (((a + 1))::numeric > (1)::numeric) AS c17\n   FROM t;'
--> ' SELECT JSON_QUERY(j, ''$."a"'' RETURNING jsonb WITH UNCONDITIONAL WRAPPER KEEP QUOTES DEFAULT ''1''::jsonb ON EMPTY) AS c0,\n    JSON_EXISTS(j, ''$."a"'' PASSING 1 AS x) AS c1,\n    JSON_SERIALIZE(''1''::text RETURNING text) AS c2,\n    JSON(''1''::text) AS c3,\n    a AS c4,\n    ROW(id, a, b, s, v, c, n, f, r, d, ts, tz, iv, ok, j, arr, m, sm, u, nm)::text AS c5,\n    (( SELECT ARRAY[1] AS "array"))[1] AS c6,\n    ''{ok}''::df_mood[] AS c7,\n    NULL::t IS NULL AS c8,\n    ''a''::text COLLATE "C" AS c9,\n    1 / 2 * 3 AS c10,\n    1 * (2 / 3) AS c11,\n    v IS NULL AS c12,\n    ''a''::text = ''a''::text AS c13,\n    NULL::integer = 1 AS c14,\n    a::text = ''a''::text AS c15,\n    ((j ->> ''a''::text)::integer) > 1 AS c16,\n    (a + 1)::numeric > 1::numeric AS c17\n   FROM t;'
CREATE VIEW v13 AS select * from w;
--> ok 0
SELECT pg_get_viewdef('v13') AS text UNION ALL SELECT pg_get_viewdef('v13', true) ORDER BY 1;
--> text text
--> ' SELECT id,\n    x\n   FROM w;'
--> ' SELECT id,\n    x\n   FROM w;'
CREATE VIEW v14 AS select w.*, 1 from w where x > 1 order by x desc nulls last, id nulls first limit 10 offset 2;
--> ok 0
SELECT pg_get_viewdef('v14') AS text UNION ALL SELECT pg_get_viewdef('v14', true) ORDER BY 1;
--> text text
--> ' SELECT id,\n    x,\n    1 AS "?column?"\n   FROM w\n  WHERE (x > 1)\n  ORDER BY x DESC NULLS LAST, id NULLS FIRST\n OFFSET 2\n LIMIT 10;'
--> ' SELECT id,\n    x,\n    1 AS "?column?"\n   FROM w\n  WHERE x > 1\n  ORDER BY x DESC NULLS LAST, id NULLS FIRST\n OFFSET 2\n LIMIT 10;'
CREATE VIEW v15 AS select x as id, id as x from w order by w.id, id;
--> ok 0
SELECT pg_get_viewdef('v15') AS text UNION ALL SELECT pg_get_viewdef('v15', true) ORDER BY 1;
--> text text
--> ' SELECT x AS id,\n    id AS x\n   FROM w\n  ORDER BY w.id, w.x;'
--> ' SELECT x AS id,\n    id AS x\n   FROM w\n  ORDER BY w.id, w.x;'
CREATE VIEW v16 AS select distinct x from w z order by 1 fetch first 3 rows with ties;
--> ok 0
SELECT pg_get_viewdef('v16') AS text UNION ALL SELECT pg_get_viewdef('v16', true) ORDER BY 1;
--> text text
--> ' SELECT DISTINCT x\n   FROM w z\n  ORDER BY x\n FETCH FIRST (3) ROWS WITH TIES;'
--> ' SELECT DISTINCT x\n   FROM w z\n  ORDER BY x\n FETCH FIRST (3) ROWS WITH TIES;'
CREATE VIEW v17 AS select distinct on (x, x + 1) x, id from w order by x, x + 1, abs(id) limit all;
--> ok 0
SELECT pg_get_viewdef('v17') AS text UNION ALL SELECT pg_get_viewdef('v17', true) ORDER BY 1;
--> text text
--> ' SELECT DISTINCT ON (x, (x + 1)) x,\n    id\n   FROM w\n  ORDER BY x, (x + 1), (abs(id))\n LIMIT ALL;'
--> ' SELECT DISTINCT ON (x, (x + 1)) x,\n    id\n   FROM w\n  ORDER BY x, (x + 1), (abs(id))\n LIMIT ALL;'
CREATE VIEW v18 AS select x, x + 1 as y, abs(x), 5 as k, count(*), sum(distinct id), string_agg(x::text, ',' order by id desc)
  filter (where x > 1), percentile_cont(0.5) within group (order by id), grouping(x) from w group by 1, y,
  abs(x), 4 having count(*) > 1 order by count(*), k, y;
--> ok 0
SELECT pg_get_viewdef('v18') AS text UNION ALL SELECT pg_get_viewdef('v18', true) ORDER BY 1;
--> text text
--> ' SELECT x,\n    (x + 1) AS y,\n    abs(x) AS abs,\n    5 AS k,\n    count(*) AS count,\n    sum(DISTINCT id) AS sum,\n    string_agg((x)::text, '',''::text ORDER BY id DESC) FILTER (WHERE (x > 1)) AS string_agg,\n    percentile_cont((0.5)::double precision) WITHIN GROUP (ORDER BY ((id)::double precision)) AS percentile_cont,\n    GROUPING(x) AS "grouping"\n   FROM w\n  GROUP BY x, (x + 1), (abs(x)), 5::integer\n HAVING (count(*) > 1)\n  ORDER BY (count(*)), 5::integer, (x + 1);'
--> ' SELECT x,\n    x + 1 AS y,\n    abs(x) AS abs,\n    5 AS k,\n    count(*) AS count,\n    sum(DISTINCT id) AS sum,\n    string_agg(x::text, '',''::text ORDER BY id DESC) FILTER (WHERE x > 1) AS string_agg,\n    percentile_cont(0.5::double precision) WITHIN GROUP (ORDER BY (id::double precision)) AS percentile_cont,\n    GROUPING(x) AS "grouping"\n   FROM w\n  GROUP BY x, (x + 1), (abs(x)), 5::integer\n HAVING count(*) > 1\n  ORDER BY (count(*)), 5::integer, (x + 1);'
CREATE VIEW v19 AS select x, id from w group by rollup (x, (id, x)), cube (x), grouping sets ((x), (), (x, id), rollup(x));
--> ok 0
SELECT pg_get_viewdef('v19') AS text UNION ALL SELECT pg_get_viewdef('v19', true) ORDER BY 1;
--> text text
--> ' SELECT x,\n    id\n   FROM w\n  GROUP BY ROLLUP(x, (id, x)), CUBE(x), GROUPING SETS ((x), (), (x, id), ROLLUP(x));'
--> ' SELECT x,\n    id\n   FROM w\n  GROUP BY ROLLUP(x, (id, x)), CUBE(x), GROUPING SETS ((x), (), (x, id), ROLLUP(x));'
CREATE VIEW v20 AS select t.id, u.s, x from t join u on u.t_id = t.id left join w on w.id = u.id and x > 1, w w2 (k, l) cross
  join u u2;
--> ok 0
SELECT pg_get_viewdef('v20') AS text UNION ALL SELECT pg_get_viewdef('v20', true) ORDER BY 1;
--> text text
--> ' SELECT t.id,\n    u.s,\n    w.x\n   FROM ((t\n     JOIN u ON ((u.t_id = t.id)))\n     LEFT JOIN w ON (((w.id = u.id) AND (w.x > 1)))),\n    (w w2(k, l)\n     CROSS JOIN u u2);'
--> ' SELECT t.id,\n    u.s,\n    w.x\n   FROM t\n     JOIN u ON u.t_id = t.id\n     LEFT JOIN w ON w.id = u.id AND w.x > 1,\n    w w2(k, l)\n     CROSS JOIN u u2;'
CREATE VIEW v21 AS select * from w join u using (id);
--> ok 0
SELECT pg_get_viewdef('v21') AS text UNION ALL SELECT pg_get_viewdef('v21', true) ORDER BY 1;
--> text text
--> ' SELECT w.id,\n    w.x,\n    u.t_id,\n    u.s,\n    u.w\n   FROM (w\n     JOIN u USING (id));'
--> ' SELECT w.id,\n    w.x,\n    u.t_id,\n    u.s,\n    u.w\n   FROM w\n     JOIN u USING (id);'
CREATE VIEW v22 AS select 1 from t join (u join w on true) on true;
--> ok 0
SELECT pg_get_viewdef('v22') AS text UNION ALL SELECT pg_get_viewdef('v22', true) ORDER BY 1;
--> text text
--> ' SELECT 1 AS "?column?"\n   FROM (t\n     JOIN (u\n     JOIN w ON (true)) ON (true));'
--> ' SELECT 1 AS "?column?"\n   FROM t\n     JOIN (u\n     JOIN w ON true) ON true;'
CREATE VIEW v23 AS select * from (select x, x from w) s (a), lateral (select s.a + 1) l, (select 1 as one);
--> ok 0
SELECT pg_get_viewdef('v23') AS text UNION ALL SELECT pg_get_viewdef('v23', true) ORDER BY 1;
--> text text
--> ' SELECT s.a,\n    s.x,\n    l."?column?",\n    unnamed_subquery.one\n   FROM ( SELECT w.x,\n            w.x\n           FROM w) s(a, x),\n    LATERAL ( SELECT (s.a + 1) AS "?column?") l,\n    ( SELECT 1 AS one) unnamed_subquery;'
--> ' SELECT s.a,\n    s.x,\n    l."?column?",\n    unnamed_subquery.one\n   FROM ( SELECT w.x,\n            w.x\n           FROM w) s(a, x),\n    LATERAL ( SELECT s.a + 1 AS "?column?") l,\n    ( SELECT 1 AS one) unnamed_subquery;'
CREATE VIEW v24 AS select * from (values (1, 'a'), (2.5, 'b')) v (a, b);
--> ok 0
SELECT pg_get_viewdef('v24') AS text UNION ALL SELECT pg_get_viewdef('v24', true) ORDER BY 1;
--> text text
--> ' SELECT a,\n    b\n   FROM ( VALUES (1,''a''::text), (2.5,''b''::text)) v(a, b);'
--> ' SELECT a,\n    b\n   FROM ( VALUES (1,''a''::text), (2.5,''b''::text)) v(a, b);'
CREATE VIEW v25 AS values (1, 'a'), (2, null);
--> ok 0
SELECT pg_get_viewdef('v25') AS text UNION ALL SELECT pg_get_viewdef('v25', true) ORDER BY 1;
--> text text
--> ' VALUES (1,''a''::text), (2,NULL::text);'
--> ' VALUES (1,''a''::text), (2,NULL::text);'
CREATE VIEW v26 AS select * from generate_series(1, 3), generate_series(1, 3) g, generate_series(1, 3) with ordinality h (n), w,
  lateral unnest(array[x]) e, jsonb_each('{}') je, abs(x);
--> ok 0
SELECT pg_get_viewdef('v26') AS text UNION ALL SELECT pg_get_viewdef('v26', true) ORDER BY 1;
--> text text
--> ' SELECT generate_series.generate_series,\n    g.g,\n    h.n,\n    h.ordinality,\n    w.id,\n    w.x,\n    e.e,\n    je.key,\n    je.value,\n    abs.abs\n   FROM generate_series(1, 3) generate_series(generate_series),\n    generate_series(1, 3) g(g),\n    generate_series(1, 3) WITH ORDINALITY h(n, ordinality),\n    w,\n    LATERAL unnest(ARRAY[w.x]) e(e),\n    jsonb_each(''{}''::jsonb) je(key, value),\n    LATERAL abs(w.x) abs(abs);'
--> ' SELECT generate_series.generate_series,\n    g.g,\n    h.n,\n    h.ordinality,\n    w.id,\n    w.x,\n    e.e,\n    je.key,\n    je.value,\n    abs.abs\n   FROM generate_series(1, 3) generate_series(generate_series),\n    generate_series(1, 3) g(g),\n    generate_series(1, 3) WITH ORDINALITY h(n, ordinality),\n    w,\n    LATERAL unnest(ARRAY[w.x]) e(e),\n    jsonb_each(''{}''::jsonb) je(key, value),\n    LATERAL abs(w.x) abs(abs);'
CREATE VIEW v27 AS with a as (select x from w), b (y) as materialized (select * from a) select * from a, b c;
--> ok 0
SELECT pg_get_viewdef('v27') AS text UNION ALL SELECT pg_get_viewdef('v27', true) ORDER BY 1;
--> text text
--> ' WITH a AS (\n         SELECT w.x\n           FROM w\n        ), b(y) AS MATERIALIZED (\n         SELECT a_1.x\n           FROM a a_1\n        )\n SELECT a.x,\n    c.y\n   FROM a,\n    b c;'
--> ' WITH a AS (\n         SELECT w.x\n           FROM w\n        ), b(y) AS MATERIALIZED (\n         SELECT a_1.x\n           FROM a a_1\n        )\n SELECT a.x,\n    c.y\n   FROM a,\n    b c;'
CREATE VIEW v28 AS with recursive r (n) as (select 1 union all select n + 1 from r where n < 3) select * from r;
--> ok 0
SELECT pg_get_viewdef('v28') AS text UNION ALL SELECT pg_get_viewdef('v28', true) ORDER BY 1;
--> text text
--> ' WITH RECURSIVE r(n) AS (\n         SELECT 1 AS "?column?"\n        UNION ALL\n         SELECT (r_1.n + 1)\n           FROM r r_1\n          WHERE (r_1.n < 3)\n        )\n SELECT n\n   FROM r;'
--> ' WITH RECURSIVE r(n) AS (\n         SELECT 1 AS "?column?"\n        UNION ALL\n         SELECT r_1.n + 1\n           FROM r r_1\n          WHERE r_1.n < 3\n        )\n SELECT n\n   FROM r;'
CREATE VIEW v29 AS with recursive r (n) as (select 1 union all select n + 1 from r where n < 3) search depth first by n set o
  cycle n set c using p select n from r;
--> ok 0
SELECT pg_get_viewdef('v29') AS text UNION ALL SELECT pg_get_viewdef('v29', true) ORDER BY 1;
--> text text
--> ' WITH RECURSIVE r(n) AS (\n         SELECT 1 AS "?column?"\n        UNION ALL\n         SELECT (r_1.n + 1)\n           FROM r r_1\n          WHERE (r_1.n < 3)\n        ) SEARCH DEPTH FIRST BY n SET o CYCLE n SET c USING p\n SELECT n\n   FROM r;'
--> ' WITH RECURSIVE r(n) AS (\n         SELECT 1 AS "?column?"\n        UNION ALL\n         SELECT r_1.n + 1\n           FROM r r_1\n          WHERE r_1.n < 3\n        ) SEARCH DEPTH FIRST BY n SET o CYCLE n SET c USING p\n SELECT n\n   FROM r;'
CREATE VIEW v30 AS select x from w union select id from w union all select 1 order by 1 limit 1;
--> ok 0
SELECT pg_get_viewdef('v30') AS text UNION ALL SELECT pg_get_viewdef('v30', true) ORDER BY 1;
--> text text
--> '(\n         SELECT w.x\n           FROM w\n        UNION\n         SELECT w.id AS x\n           FROM w\n) UNION ALL\n SELECT 1 AS x\n  ORDER BY 1\n LIMIT 1;'
--> '(\n         SELECT w.x\n           FROM w\n        UNION\n         SELECT w.id AS x\n           FROM w\n) UNION ALL\n SELECT 1 AS x\n  ORDER BY 1\n LIMIT 1;'
CREATE VIEW v31 AS (select x from w order by 1 limit 1) union (select 1 intersect select 2) except (select 3 union select 4);
--> ok 0
SELECT pg_get_viewdef('v31') AS text UNION ALL SELECT pg_get_viewdef('v31', true) ORDER BY 1;
--> text text
--> '(\n        ( SELECT w.x\n           FROM w\n          ORDER BY w.x\n         LIMIT 1)\n        UNION (\n                 SELECT 1 AS x\n                INTERSECT\n                 SELECT 2 AS x\n        )\n) EXCEPT (\n         SELECT 3 AS x\n        UNION\n         SELECT 4 AS x\n);'
--> '(\n        ( SELECT w.x\n           FROM w\n          ORDER BY w.x\n         LIMIT 1)\n        UNION (\n                 SELECT 1 AS x\n                INTERSECT\n                 SELECT 2 AS x\n        )\n) EXCEPT (\n         SELECT 3 AS x\n        UNION\n         SELECT 4 AS x\n);'
CREATE VIEW v32 AS select 'a' as k, null as z union all select s, w from u;
--> ok 0
SELECT pg_get_viewdef('v32') AS text UNION ALL SELECT pg_get_viewdef('v32', true) ORDER BY 1;
--> text text
--> ' SELECT ''a''::text AS k,\n    NULL::numeric AS z\nUNION ALL\n SELECT u.s AS k,\n    u.w AS z\n   FROM u;'
--> ' SELECT ''a''::text AS k,\n    NULL::numeric AS z\nUNION ALL\n SELECT u.s AS k,\n    u.w AS z\n   FROM u;'
CREATE VIEW v33 AS select 1 as a where exists (with q as (select 1 union select 2) select * from q where true);
--> ok 0
SELECT pg_get_viewdef('v33') AS text UNION ALL SELECT pg_get_viewdef('v33', true) ORDER BY 1;
--> text text
--> ' SELECT 1 AS a\n  WHERE (EXISTS ( WITH q AS (\n                 SELECT 1 AS "?column?"\n                UNION\n                 SELECT 2\n                )\n         SELECT q."?column?"\n           FROM q\n          WHERE true));'
--> ' SELECT 1 AS a\n  WHERE (EXISTS ( WITH q AS (\n                 SELECT 1 AS "?column?"\n                UNION\n                 SELECT 2\n                )\n         SELECT q."?column?"\n           FROM q\n          WHERE true));'
CREATE VIEW v34 AS select * from w tablesample system (10) repeatable (1);
--> ok 0
SELECT pg_get_viewdef('v34') AS text UNION ALL SELECT pg_get_viewdef('v34', true) ORDER BY 1;
--> text text
--> ' SELECT id,\n    x\n   FROM w TABLESAMPLE system (10) REPEATABLE (1);'
--> ' SELECT id,\n    x\n   FROM w TABLESAMPLE system (10) REPEATABLE (1);'
CREATE VIEW v35 AS select relname from pg_class c where exists (select 1 from pg_class c where c.oid = 1);
--> ok 0
SELECT pg_get_viewdef('v35') AS text UNION ALL SELECT pg_get_viewdef('v35', true) ORDER BY 1;
--> text text
--> ' SELECT relname\n   FROM pg_class c\n  WHERE (EXISTS ( SELECT 1\n           FROM pg_class c_1\n          WHERE (c_1.oid = (1)::oid)));'
--> ' SELECT relname\n   FROM pg_class c\n  WHERE (EXISTS ( SELECT 1\n           FROM pg_class c_1\n          WHERE c_1.oid = 1::oid));'
CREATE VIEW v36 AS select from w;
--> ok 0
SELECT pg_get_viewdef('v36') AS text UNION ALL SELECT pg_get_viewdef('v36', true) ORDER BY 1;
--> text text
--> ' SELECT\n   FROM w;'
--> ' SELECT\n   FROM w;'
CREATE VIEW v37 AS table w;
--> ok 0
SELECT pg_get_viewdef('v37') AS text UNION ALL SELECT pg_get_viewdef('v37', true) ORDER BY 1;
--> text text
--> ' SELECT id,\n    x\n   FROM w;'
--> ' SELECT id,\n    x\n   FROM w;'
CREATE VIEW v38 AS select x from (select x from w where x in (1, 2) group by x) a join (select case when x > 1 then 1 end as y
  from w) b on a.x = b.y where case when a.x > 1 then true end order by case when x > 1 then 1 end;
--> ok 0
SELECT pg_get_viewdef('v38') AS text UNION ALL SELECT pg_get_viewdef('v38', true) ORDER BY 1;
--> text text
--> ' SELECT a.x\n   FROM ( SELECT w.x\n           FROM w\n          WHERE w.x = ANY (ARRAY[1, 2])\n          GROUP BY w.x) a\n     JOIN ( SELECT\n                CASE\n                    WHEN w.x > 1 THEN 1\n                    ELSE NULL::integer\n                END AS y\n           FROM w) b ON a.x = b.y\n  WHERE\n        CASE\n            WHEN a.x > 1 THEN true\n            ELSE NULL::boolean\n        END\n  ORDER BY (\n        CASE\n            WHEN a.x > 1 THEN 1\n            ELSE NULL::integer\n        END);'
--> ' SELECT a.x\n   FROM (( SELECT w.x\n           FROM w\n          WHERE (w.x = ANY (ARRAY[1, 2]))\n          GROUP BY w.x) a\n     JOIN ( SELECT\n                CASE\n                    WHEN (w.x > 1) THEN 1\n                    ELSE NULL::integer\n                END AS y\n           FROM w) b ON ((a.x = b.y)))\n  WHERE\n        CASE\n            WHEN (a.x > 1) THEN true\n            ELSE NULL::boolean\n        END\n  ORDER BY\n        CASE\n            WHEN (a.x > 1) THEN 1\n            ELSE NULL::integer\n        END;'
CREATE TABLE k (id serial PRIMARY KEY, a bigint DEFAULT 0, n numeric(5,2) DEFAULT '1.5', v varchar(5) DEFAULT 'x',
  c char(2) DEFAULT 'a', d date DEFAULT now(), f float8 DEFAULT -1, g numeric GENERATED ALWAYS AS (a * 2) STORED,
  "order" text DEFAULT CASE WHEN true THEN 'a' END, CHECK (length(v) > 1 AND k.a < 5), CHECK (v IN ('a', 'b')),
  UNIQUE NULLS NOT DISTINCT (a, "order") INCLUDE (n), FOREIGN KEY (a) REFERENCES u (id) MATCH FULL ON DELETE SET NULL DEFERRABLE);
--> ok 0
ALTER TABLE k ADD CONSTRAINT later CHECK (a < 100) NOT VALID;
--> ok 0
CREATE INDEX mixed ON k (a DESC, lower(v) text_pattern_ops NULLS FIRST, (a + 1) DESC NULLS LAST, (v::text), coalesce(a, 1))
INCLUDE (n) WITH (fillfactor = 50) WHERE a > 1 AND v = 'x';
--> ok 0
ALTER TABLE k RENAME a TO "A";
--> ok 0
SELECT pg_get_expr(adbin, adrelid), pg_get_expr(adbin, adrelid, true) FROM pg_attrdef WHERE adrelid = 'k'::regclass ORDER BY adnum;
--> pg_get_expr text | pg_get_expr text
--> 'nextval(''k_id_seq''::regclass)' | 'nextval(''k_id_seq''::regclass)'
--> 0 | 0
--> 1.5 | 1.5
--> '''x''::character varying' | '''x''::character varying'
--> '''a''::bpchar' | '''a''::bpchar'
--> now() | now()
--> '''-1''::integer' | '''-1''::integer'
--> ("A" * 2) | ("A" * 2)
--> '\nCASE\n    WHEN true THEN ''a''::text\n    ELSE NULL::text\nEND' | '\nCASE\n    WHEN true THEN ''a''::text\n    ELSE NULL::text\nEND'
SELECT pg_get_constraintdef(oid), pg_get_constraintdef(oid, true) FROM pg_constraint WHERE conrelid = 'k'::regclass ORDER BY conname;
--> pg_get_constraintdef text | pg_get_constraintdef text
--> FOREIGN KEY ("A") REFERENCES u(id) MATCH FULL ON DELETE SET NULL DEFERRABLE | FOREIGN KEY ("A") REFERENCES u(id) MATCH FULL ON DELETE SET NULL DEFERRABLE
--> UNIQUE NULLS NOT DISTINCT ("A", "order") INCLUDE (n) | UNIQUE NULLS NOT DISTINCT ("A", "order") INCLUDE (n)
--> CHECK (((length((v)::text) > 1) AND ("A" < 5))) | CHECK (length(v::text) > 1 AND "A" < 5)
--> NOT NULL id | NOT NULL id
--> PRIMARY KEY (id) | PRIMARY KEY (id)
--> 'CHECK (((v)::text = ANY ((ARRAY[''a''::character varying, ''b''::character varying])::text[])))' | 'CHECK (v::text = ANY (ARRAY[''a''::character varying, ''b''::character varying]::text[]))'
--> CHECK (("A" < 100)) NOT VALID | CHECK ("A" < 100) NOT VALID
SELECT pg_get_indexdef(indexrelid, n, true), pg_get_indexdef(indexrelid, nullif(n, 0), false)
FROM pg_index, generate_series(0, 7) n WHERE indexrelid = 'mixed'::regclass ORDER BY n;
--> pg_get_indexdef text | pg_get_indexdef text
--> 'CREATE INDEX mixed ON k USING btree ("A" DESC, lower(v::text) text_pattern_ops NULLS FIRST, ("A" + 1) DESC NULLS LAST, (v::text), COALESCE("A", 1::bigint)) INCLUDE (n) WITH (fillfactor=''50'') WHERE "A" > 1 AND v::text = ''x''::text' | NULL
--> "A" | "A"
--> lower(v::text) | lower((v)::text)
--> ("A" + 1) | (("A" + 1))
--> (v::text) | ((v)::text)
--> COALESCE("A", 1::bigint) | COALESCE("A", (1)::bigint)
--> n | n
--> '' | ''
SELECT pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid) FROM pg_index WHERE indexrelid = 'mixed'::regclass;
--> pg_get_expr text | pg_get_expr text
--> lower((v)::text), ("A" + 1), (v)::text, COALESCE("A", (1)::bigint) | '(("A" > 1) AND ((v)::text = ''x''::text))'
CREATE VIEW windows AS SELECT rank() OVER (PARTITION BY x, x + 1 ORDER BY id DESC), sum(x) OVER (a ROWS 1 PRECEDING),
  min(x) OVER (ORDER BY id RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE TIES) FROM w WINDOW a AS (ORDER BY id), b AS (a);
--> ok 0
SELECT pg_get_ruledef(oid, true) FROM pg_rewrite WHERE ev_class = 'windows'::regclass;
--> pg_get_ruledef text
--> 'CREATE RULE "_RETURN" AS\n    ON SELECT TO windows DO INSTEAD  SELECT rank() OVER (PARTITION BY x, (x + 1) ORDER BY id DESC) AS rank,\n    sum(x) OVER (a ROWS 1 PRECEDING) AS sum,\n    min(x) OVER (ORDER BY id RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE TIES) AS min\n   FROM w\n  WINDOW a AS (ORDER BY id), b AS (a);'
SELECT pg_get_viewdef('t'), pg_get_viewdef(0), pg_get_indexdef(0), pg_get_constraintdef(0), pg_get_functiondef(0);
--> pg_get_viewdef text | pg_get_viewdef text | pg_get_indexdef text | pg_get_constraintdef text | pg_get_functiondef text
--> NULL | NULL | NULL | NULL | NULL

-- Forms that are printed in other words must mean the same.
INSERT INTO w VALUES (1, 5), (2, NULL);
--> ok 2
INSERT INTO u VALUES (1, 1, 'a', 1.5), (3, 1, 'b', 2);
--> ok 2
CREATE VIEW reworded AS SELECT j.id, j.s, k.id AS merged, r.*, json_array(SELECT j.id) AS list, jt.*
FROM (w NATURAL FULL JOIN u) j, u a JOIN u b USING (id) AS k, unnest(ARRAY[1], ARRAY[2]) r (p, q),
  json_table('{"a": [7]}', '$' COLUMNS (o FOR ORDINALITY, z int DEFAULT 1 ON EMPTY, NESTED '$.a[*]' COLUMNS (y text PATH '$'))) jt;
--> ok 0
SELECT * FROM reworded ORDER BY id, merged;
--> id int8 | s text | merged int4 | p int4 | q int4 | list json | o int4 | z int4 | y text
--> 1 | a | 1 | 1 | 2 | [1] | 1 | 1 | 7
--> 1 | a | 3 | 1 | 2 | [1] | 1 | 1 | 7
--> 2 | NULL | 1 | 1 | 2 | [2] | 1 | 1 | 7
--> 2 | NULL | 3 | 1 | 2 | [2] | 1 | 1 | 7
--> 3 | b | 1 | 1 | 2 | [3] | 1 | 1 | 7
--> 3 | b | 3 | 1 | 2 | [3] | 1 | 1 | 7
CREATE VIEW keyed AS SELECT (SELECT max(t_id) FROM u WHERE u.id = w.id) AS top, count(*) FROM w GROUP BY 1;
--> ok 0
SELECT * FROM keyed ORDER BY 1;
--> top int4 | count int8
--> 1 | 1
--> NULL | 1
