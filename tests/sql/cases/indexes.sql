-- Indexes are recorded under PostgreSQL's default names.
CREATE EXTENSION pg_trgm;
--> ok 0
CREATE EXTENSION pg_trgm;
--> error 42710
CREATE EXTENSION IF NOT EXISTS pg_trgm;
--> ok 0
CREATE EXTENSION nothing_of_the_kind;
--> error 0A000
CREATE TABLE users (id int PRIMARY KEY, email text, team int, gone bool DEFAULT false, tags text[], doc jsonb, raw json);
--> ok 0
CREATE INDEX ON users (team);
--> ok 0
CREATE INDEX ON users (team);
--> ok 0
CREATE INDEX ON users (team DESC, email NULLS FIRST, team) INCLUDE (gone) WITH (fillfactor = 70) WHERE NOT gone;
--> ok 0
CREATE INDEX ON users (lower(email) text_pattern_ops, (team + 1), (doc ->> 'k'), (id));
--> ok 0
CREATE INDEX CONCURRENTLY by_hash ON ONLY users USING hash (email);
--> ok 0
CREATE INDEX ON users USING gin (doc jsonb_path_ops, tags);
--> ok 0
CREATE INDEX ON users USING gin (email gin_trgm_ops);
--> ok 0
CREATE INDEX ON users USING gin (to_tsvector('simple', email));
--> ok 0
CREATE INDEX ON users USING brin (id int4_minmax_ops) WITH (pages_per_range = 8);
--> ok 0
CREATE INDEX IF NOT EXISTS by_hash ON users (id);
--> ok 0
ALTER INDEX by_hash SET (fillfactor = 50);
--> ok 0
ALTER INDEX users_team_email_team1_gone_idx RESET (fillfactor);
--> ok 0
REINDEX TABLE users;
--> ok 0
SELECT indexname, substring(indexdef FROM 'USING.*') FROM pg_indexes WHERE schemaname = current_schema() AND tablename = 'users' ORDER BY 1;
--> indexname name | substring text
--> by_hash | 'USING hash (email) WITH (fillfactor=''50'')'
--> users_doc_tags_idx | USING gin (doc jsonb_path_ops, tags)
--> users_email_idx | USING gin (email gin_trgm_ops)
--> users_id_idx | 'USING brin (id) WITH (pages_per_range=''8'')'
--> users_lower_expr_expr1_id_idx | 'USING btree (lower(email) text_pattern_ops, ((team + 1)), ((doc ->> ''k''::text)), id)'
--> users_pkey | USING btree (id)
--> users_team_email_team1_gone_idx | USING btree (team DESC, email NULLS FIRST, team) INCLUDE (gone) WHERE (NOT gone)
--> users_team_idx | USING btree (team)
--> users_team_idx1 | USING btree (team)
--> users_to_tsvector_idx | 'USING gin (to_tsvector(''simple''::regconfig, email))'

CREATE INDEX by_hash ON users (id);
--> error 42P07
CREATE TABLE by_hash (n int);
--> error 42P07
CREATE INDEX ON users (nope);
--> error 42703
CREATE INDEX ON users (raw);
--> error 42704
CREATE INDEX ON users USING nope (id);
--> error 42704
CREATE INDEX ON users USING gin (id);
--> error 42704
CREATE INDEX ON users (id text_ops);
--> error 42804
CREATE INDEX ON users (id nope_ops);
--> error 42704
CREATE INDEX ON users (id) WITH (pages_per_range = 1);
--> error 22023
CREATE UNIQUE INDEX ON users USING hash (id);
--> error 0A000
CREATE INDEX ON users USING hash (id, team);
--> error 0A000
CREATE INDEX ON users USING brin (id DESC);
--> error 0A000
CREATE INDEX ON users ((id + random()));
--> error 42P17
CREATE INDEX ON users (id) WHERE now() > '2020-01-01';
--> error 42P17
CREATE INDEX ON users (((SELECT 1)));
--> error 0A000
CREATE INDEX ON users (max(id));
--> error 42803
CREATE INDEX ON users (id) WHERE team;
--> error 42804
CREATE INDEX ON by_hash (id);
--> error 42809
REINDEX INDEX nope;
--> error 42P01
BEGIN;
--> ok 0
CREATE INDEX CONCURRENTLY ON users (id);
--> error 25001
ROLLBACK;
--> ok 0
DROP EXTENSION pg_trgm;
--> error 2BP01
DROP EXTENSION pg_trgm CASCADE;
--> ok 0
DROP INDEX CONCURRENTLY by_hash;
--> ok 0
ALTER TABLE users DROP tags, DROP doc, DROP raw;
--> ok 0
SELECT indexname FROM pg_indexes WHERE schemaname = current_schema() AND tablename = 'users' ORDER BY 1;
--> indexname name
--> users_id_idx
--> users_pkey
--> users_team_email_team1_gone_idx
--> users_team_idx
--> users_team_idx1
--> users_to_tsvector_idx

-- A unique index on an expression, or on some rows, holds for every way of writing.
INSERT INTO users VALUES (1, 'Ann@x', 1, false), (2, 'ann@X', 2, true), (3, 'bob@x', 1, true), (4, NULL, 0, true);
--> ok 4
CREATE UNIQUE INDEX one_email ON users (lower(email));
--> error 23505
CREATE UNIQUE INDEX one_email ON users (lower(email)) WHERE NOT gone;
--> ok 0
CREATE UNIQUE INDEX one_lead ON users (team) WHERE NOT gone AND id < 100;
--> ok 0
CREATE UNIQUE INDEX one_share ON users ((1000 / team), id) WHERE team <> 0;
--> ok 0
ALTER TABLE users ADD note text;
--> ok 0
INSERT INTO users VALUES (5, 'ANN@x', 5, false, 'twin');
--> error 23505
INSERT INTO users VALUES (5, 'cy@x', 1, false);
--> error 23505
INSERT INTO users VALUES (5, 'ANN@x', 1, true, 'left'), (6, NULL, 6, false, NULL), (7, NULL, 7, false, NULL) RETURNING *;
--> id int4 | email text | team int4 | gone bool | note text
--> 5 | ANN@x | 1 | t | left
--> 6 | NULL | 6 | f | NULL
--> 7 | NULL | 7 | f | NULL
INSERT INTO users VALUES (8, 'dee@x', 8, false, 'too', 'many');
--> error 42601
INSERT INTO users SELECT 100 + n, 'same', 1 FROM generate_series(1, 2) n;
--> error 23505
UPDATE users SET gone = false WHERE id = 2;
--> error 23505
UPDATE users SET gone = true WHERE id = 1;
--> ok 1
UPDATE users SET gone = false WHERE id = 2 RETURNING *;
--> id int4 | email text | team int4 | gone bool | note text
--> 2 | ann@X | 2 | f | NULL
MERGE INTO users USING (VALUES (9, 'ANN@X')) v (i, e) ON id = i WHEN NOT MATCHED THEN INSERT VALUES (i, e, 9);
--> error 23505
COPY users FROM STDIN;
9	ANN@X	9	f	\N
\.
--> error 23505
COPY users FROM STDIN;
9	eve@x	9	f	copied
\.
--> ok 1
COPY (SELECT u FROM users u WHERE id = 9) TO STDOUT;
--> [(9,eve@x,9,f,copied)]

-- ON CONFLICT infers such an index from its expressions and its predicate.
INSERT INTO users VALUES (10, 'EVE@x', 10) ON CONFLICT (lower(email)) DO NOTHING;
--> error 42P10
INSERT INTO users VALUES (10, 'EVE@x', 10) ON CONFLICT (email) WHERE NOT gone DO NOTHING;
--> error 42P10
INSERT INTO users VALUES (10, 'EVE@x', 10) ON CONFLICT (team) WHERE NOT gone DO NOTHING;
--> error 42P10
INSERT INTO users VALUES (10, 'EVE@x', 10) ON CONFLICT ON CONSTRAINT one_email DO NOTHING;
--> error 42704
INSERT INTO users VALUES (10, 'EVE@x', 10) ON CONFLICT DO NOTHING;
--> ok 0
INSERT INTO users VALUES (10, 'EVE@x', 10) ON CONFLICT (lower(email)) WHERE NOT gone AND id > 0
  DO UPDATE SET email = excluded.email, note = excluded::text RETURNING *;
--> id int4 | email text | team int4 | gone bool | note text
--> 9 | EVE@x | 9 | f | (10,EVE@x,10,f,)
INSERT INTO users VALUES (11, 'fay@x', 9) ON CONFLICT (team) WHERE id < 100 AND NOT gone
  DO UPDATE SET email = excluded.email RETURNING id;
--> id int4
--> 9
INSERT INTO users VALUES (12, 'FAY@x', 12);
--> error 23505

-- It follows a change of its columns, is copied by LIKE, and leaves nothing behind.
ALTER TABLE users RENAME email TO address;
--> ok 0
ALTER TABLE users ALTER address TYPE varchar(9) USING 'same';
--> error 23505
ALTER TABLE users ALTER address TYPE varchar(9) USING 'N' || id, ALTER team TYPE bigint;
--> ok 0
INSERT INTO users VALUES (12, 'n9', 12);
--> error 23505
INSERT INTO users VALUES (12, 'fay@x', 12);
--> ok 1
ALTER TABLE users ADD UNIQUE USING INDEX one_email;
--> error 42809
COMMENT ON INDEX one_email IS 'copied';
--> ok 0
CREATE TABLE twin (first int, LIKE users INCLUDING ALL, last int);
--> ok 0
INSERT INTO twin VALUES (0, 1, 'a', 1), (0, 2, 'A', 2);
--> error 23505
SELECT indexname, obj_description(indexname::text::regclass) FROM pg_indexes WHERE schemaname = current_schema() AND tablename = 'twin' ORDER BY 1;
--> indexname name | obj_description text
--> twin_expr_id_idx | NULL
--> twin_id_idx | NULL
--> twin_lower_idx | copied
--> twin_pkey | NULL
--> twin_team_address_team1_gone_idx | NULL
--> twin_team_idx | NULL
--> twin_team_idx1 | NULL
--> twin_team_idx2 | NULL
--> twin_to_tsvector_idx | NULL
DROP INDEX one_email, one_share;
--> ok 0
INSERT INTO users VALUES (13, 'n9', 13);
--> ok 1
ALTER TABLE users DROP gone;
--> ok 0
INSERT INTO users VALUES (14, 'n9', 13);
--> ok 1
SELECT * FROM users ORDER BY id;
--> id int4 | address varchar | team int8 | note text
--> 1 | N1 | 1 | NULL
--> 2 | N2 | 2 | NULL
--> 3 | N3 | 1 | NULL
--> 4 | N4 | 0 | NULL
--> 5 | N5 | 1 | left
--> 6 | N6 | 6 | NULL
--> 7 | N7 | 7 | NULL
--> 9 | N9 | 9 | (10,EVE@x,10,f,)
--> 12 | fay@x | 12 | NULL
--> 13 | n9 | 13 | NULL
--> 14 | n9 | 13 | NULL
SELECT column_name FROM information_schema.columns WHERE table_schema = current_schema() AND table_name = 'twin' ORDER BY ordinal_position;
--> column_name name
--> first
--> id
--> address
--> team
--> gone
--> note
--> last

-- A key may include columns that it does not compare.
CREATE TABLE covered (a int, b int, UNIQUE (a) INCLUDE (b) WITH (fillfactor = 90));
--> ok 0
INSERT INTO covered VALUES (1, 1), (1, 2);
--> error 23505
ALTER TABLE covered RENAME CONSTRAINT covered_a_b_key TO just_a;
--> ok 0
SELECT indexname, substring(indexdef FROM 'USING.*') FROM pg_indexes WHERE schemaname = current_schema() AND tablename = 'covered';
--> indexname name | substring text
--> just_a | 'USING btree (a) INCLUDE (b) WITH (fillfactor=''90'')'
ALTER TABLE covered DROP b;
--> ok 0
INSERT INTO covered VALUES (1), (1);
--> ok 2
