-- DECLARE, FETCH, MOVE and CLOSE.
CREATE TABLE birds (n int PRIMARY KEY, name text);
--> ok 0
INSERT INTO birds VALUES (1, 'auk'), (2, 'brant'), (3, NULL), (4, 'dunlin'), (5, 'eider');
--> ok 5
DECLARE c CURSOR FOR TABLE birds;
--> error 25P01
FETCH c;
--> error 34000
CLOSE c;
--> error 34000

-- Every direction, and both ends.
BEGIN;
--> ok 0
DECLARE c SCROLL CURSOR FOR SELECT * FROM birds ORDER BY n;
--> ok 0
FETCH 0 c;
--> n int4 | name text
FETCH PRIOR c;
--> n int4 | name text
FETCH FORWARD 2 IN c;
--> n int4 | name text
--> 1 | auk
--> 2 | brant
FETCH RELATIVE 0 c;
--> n int4 | name text
--> 2 | brant
MOVE 0 c;
--> ok 1
FETCH ALL c;
--> n int4 | name text
--> 3 | NULL
--> 4 | dunlin
--> 5 | eider
MOVE RELATIVE 0 c;
--> ok 0
FETCH NEXT c;
--> n int4 | name text
FETCH BACKWARD 2 c;
--> n int4 | name text
--> 4 | dunlin
--> 5 | eider
FETCH -1 c;
--> n int4 | name text
--> 3 | NULL
FETCH BACKWARD -1 c;
--> n int4 | name text
--> 4 | dunlin
FETCH BACKWARD ALL c;
--> n int4 | name text
--> 1 | auk
--> 2 | brant
--> 3 | NULL
FETCH LAST c;
--> n int4 | name text
--> 5 | eider
FETCH ABSOLUTE -4 c;
--> n int4 | name text
--> 2 | brant
FETCH RELATIVE 2 c;
--> n int4 | name text
--> 4 | dunlin
FETCH RELATIVE -3 c;
--> n int4 | name text
--> 1 | auk
FETCH RELATIVE -3 c;
--> n int4 | name text
FETCH RELATIVE 9 c;
--> n int4 | name text
FETCH BACKWARD c;
--> n int4 | name text
--> 5 | eider
FETCH ABSOLUTE 9 c;
--> n int4 | name text
FETCH ABSOLUTE 5 c;
--> n int4 | name text
--> 5 | eider
FETCH ABSOLUTE -9 c;
--> n int4 | name text
FETCH FIRST FROM c;
--> n int4 | name text
--> 1 | auk
MOVE FORWARD ALL c;
--> ok 4
MOVE BACKWARD ALL c;
--> ok 5
MOVE 3 c;
--> ok 3
MOVE ABSOLUTE 0 c;
--> ok 0
MOVE LAST c;
--> ok 1
MOVE BACKWARD 2 c;
--> ok 2
FETCH c;
--> n int4 | name text
--> 4 | dunlin
DECLARE c CURSOR FOR SELECT 1;
--> error 42P03
ROLLBACK;
--> ok 0

-- One that does not say scrolls too, and NO SCROLL goes only forward.
BEGIN;
--> ok 0
DECLARE next CURSOR FOR SELECT n FROM birds ORDER BY -n;
--> ok 0
FETCH 3 next;
--> n int4
--> 3
--> 4
--> 5
FETCH PRIOR next;
--> n int4
--> 4
FETCH next;
--> n int4
--> 3
DECLARE f NO SCROLL CURSOR FOR VALUES (1), (2), (3), (4);
--> ok 0
FETCH ABSOLUTE 2 f;
--> column1 int4
--> 2
FETCH RELATIVE 1 f;
--> column1 int4
--> 3
SELECT name, left(statement, 20), is_holdable, is_binary, is_scrollable FROM pg_cursors WHERE name <> '' ORDER BY name;
--> name text | left text | is_holdable bool | is_binary bool | is_scrollable bool
--> f | 'DECLARE f NO SCROLL ' | f | f | f
--> next | 'DECLARE next CURSOR ' | f | f | t
FETCH FIRST f;
--> error 55000
ROLLBACK;
--> ok 0
DECLARE c SCROLL NO SCROLL CURSOR WITH HOLD FOR SELECT 1;
--> error 42P11
DECLARE c CURSOR WITH HOLD FOR DELETE FROM birds;
--> error 42601
DECLARE c CURSOR WITH HOLD FOR WITH gone AS (DELETE FROM birds RETURNING n) SELECT * FROM gone;
--> error 0A000
DECLARE c CURSOR WITH HOLD FOR SELECT * FROM birds FOR UPDATE;
--> error 0A000
DECLARE c CURSOR WITH HOLD FOR SELECT missing FROM birds;
--> error 42703

-- A cursor sees its transaction's earlier work and none of its later, and may outlive both that and its table.
BEGIN;
--> ok 0
CREATE TABLE nests AS SELECT n, ARRAY[n, 0] AS eggs, 'birds'::regclass AS kind FROM birds;
--> ok 5
DECLARE h SCROLL CURSOR WITH HOLD FOR SELECT * FROM nests ORDER BY n;
--> ok 0
DECLARE c CURSOR FOR SELECT * FROM birds WHERE n = 2 FOR UPDATE;
--> ok 0
DELETE FROM nests;
--> ok 5
FETCH h;
--> n int4 | eggs _int4 | kind regclass
--> 1 | {1,0} | birds
FETCH c;
--> n int4 | name text
--> 2 | brant
COMMIT;
--> ok 0
DROP TABLE nests;
--> ok 0
FETCH c;
--> error 34000
FETCH 2 h;
--> n int4 | eggs _int4 | kind regclass
--> 2 | {2,0} | birds
--> 3 | {3,0} | birds
BEGIN;
--> ok 0
FETCH FIRST h;
--> n int4 | eggs _int4 | kind regclass
--> 1 | {1,0} | birds
DECLARE lost CURSOR WITH HOLD FOR SELECT 1;
--> ok 0
SELECT 1 / 0;
--> error 22012
FETCH h;
--> error 25P02
ROLLBACK;
--> ok 0
FETCH lost;
--> error 34000
FETCH h;
--> n int4 | eggs _int4 | kind regclass
--> 2 | {2,0} | birds
CLOSE ALL;
--> ok 0
FETCH h;
--> error 34000

-- A savepoint closes later cursors, and moves no earlier one back.
BEGIN;
--> ok 0
DECLARE a CURSOR FOR SELECT n FROM birds ORDER BY n;
--> ok 0
SAVEPOINT s;
--> ok 0
DECLARE b CURSOR FOR SELECT 1;
--> ok 0
FETCH a;
--> n int4
--> 1
ROLLBACK TO s;
--> ok 0
FETCH b;
--> error 34000
ROLLBACK TO s;
--> ok 0
FETCH a;
--> n int4
--> 2
CLOSE a;
--> ok 0
CLOSE a;
--> error 34000
ROLLBACK;
--> ok 0

-- A fault in the rest of a held cursor undoes the transaction.
BEGIN;
--> ok 0
DELETE FROM birds;
--> ok 5
DECLARE h CURSOR WITH HOLD FOR SELECT 1 / (30000 - n) FROM generate_series(1, 30000) n;
--> ok 0
COMMIT;
--> error 22012
SELECT count(*) FROM birds;
--> count int8
--> 5

-- DISCARD ALL closes a held cursor.
DECLARE big SCROLL CURSOR WITH HOLD FOR SELECT generate_series(1, 20000);
--> ok 0
MOVE ALL big;
--> ok 20000
MOVE BACKWARD 19999 big;
--> ok 19999
FETCH big;
--> generate_series int4
--> 3
DISCARD ALL;
--> ok 0
FETCH big;
--> error 34000
