-- A transaction reads its own writes, and ends whole or not at all.
CREATE TABLE account (id int PRIMARY KEY, cents int);
--> ok 0
CREATE TABLE journal (note text);
--> ok 0
INSERT INTO account VALUES (1, 100);
--> ok 1

BEGIN;
--> ok 0
INSERT INTO account VALUES (2, 50);
--> ok 1
INSERT INTO journal SELECT 'total ' || sum(cents) FROM account;
--> ok 1
SELECT cents FROM account WHERE id = 2;
--> cents int4
--> 50
SELECT * FROM journal;
--> note text
--> total 150
COMMIT;
--> ok 0

BEGIN;
--> ok 0
INSERT INTO account SELECT n, n FROM generate_series(3, 30000) n;
--> ok 29998
SELECT count(*), sum(cents) FROM account;
--> count int8 | sum int8
--> 30000 | 450015147
SELECT cents FROM account WHERE id = 29999;
--> cents int4
--> 29999
ROLLBACK;
--> ok 0
SELECT * FROM account;
--> id int4 | cents int4
--> 1 | 100
--> 2 | 50

-- After an error only the end of the transaction is accepted, and COMMIT rolls back.
BEGIN;
--> ok 0
INSERT INTO account VALUES (3, 1);
--> ok 1
INSERT INTO account VALUES (3, 2);
--> error 23505
SELECT 1;
--> error 25P02
COMMIT;
--> ok 0
SELECT count(*) FROM account;
--> count int8
--> 2

-- Definitions are part of the transaction.
BEGIN;
--> ok 0
CREATE TABLE draft (n int);
--> ok 0
INSERT INTO draft VALUES (1);
--> ok 1
DROP TABLE journal;
--> ok 0
TRUNCATE account;
--> ok 0
INSERT INTO account VALUES (1, -1);
--> ok 1
SELECT * FROM account, draft;
--> id int4 | cents int4 | n int4
--> 1 | -1 | 1
ROLLBACK;
--> ok 0
SELECT * FROM draft;
--> error 42P01
SELECT * FROM account, journal;
--> id int4 | cents int4 | note text
--> 1 | 100 | total 150
--> 2 | 50 | total 150

START TRANSACTION ISOLATION LEVEL REPEATABLE READ;
--> ok 0
INSERT INTO account VALUES (9, 9);
--> ok 1
TRUNCATE account;
--> ok 0
INSERT INTO account VALUES (1, 7), (9, 8);
--> ok 2
DROP TABLE journal;
--> ok 0
CREATE TABLE journal AS SELECT id FROM account;
--> ok 2
END;
--> ok 0
SELECT * FROM account JOIN journal USING (id);
--> id int4 | cents int4
--> 1 | 7
--> 9 | 8

-- The statements of one message share a transaction.
INSERT INTO account VALUES (20, 1); INSERT INTO account VALUES (1, 1);
--> error 23505
SELECT count(*) FROM account WHERE id = 20;
--> count int8
--> 0

-- So do settings.
BEGIN;
--> ok 0
SET TimeZone = 'Asia/Tokyo';
--> ok 0
ROLLBACK;
--> ok 0
SHOW TimeZone;
--> TimeZone text
--> UTC
BEGIN;
--> ok 0
SET LOCAL TimeZone = 'Asia/Tokyo';
--> ok 0
SELECT timestamptz '2025-01-01 00:00+00';
--> timestamptz timestamptz
--> 2025-01-01 09:00:00+09
COMMIT;
--> ok 0
SHOW TimeZone;
--> TimeZone text
--> UTC
SET no_such_setting = 1;
--> error 42704

BEGIN READ ONLY;
--> ok 0
INSERT INTO account VALUES (30, 1);
--> error 25006
ROLLBACK;
--> ok 0
BEGIN;
--> ok 0
VACUUM account;
--> error 25001
ROLLBACK;
--> ok 0
COMMIT;
--> ok 0
