-- An enum sorts as its labels were declared, wherever a later one is put.
CREATE TYPE size AS ENUM ('small', 'large');
--> ok 0
CREATE TYPE size AS ENUM ('x');
--> error 42710
CREATE TYPE nothing AS ENUM ();
--> ok 0
CREATE TYPE wordy AS ENUM ('0123456789012345678901234567890123456789012345678901234567890123');
--> error 42602
CREATE TABLE shirts (id int, s size PRIMARY KEY DEFAULT 'large', others size[], CHECK (s <> 'small' OR id = 1));
--> ok 0
INSERT INTO shirts VALUES (1, 'small', '{large}'), (2, DEFAULT, NULL);
--> ok 2
CREATE VIEW roomy AS SELECT id FROM shirts WHERE s >= 'large';
--> ok 0
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
--> ok 0
ALTER TYPE size ADD VALUE 'tiny' BEFORE 'small';
--> ok 0
ALTER TYPE size ADD VALUE 'huge';
--> ok 0
ALTER TYPE size ADD VALUE 'snug' AFTER 'small';
--> ok 0
ALTER TYPE size ADD VALUE 'huge';
--> error 42710
ALTER TYPE size ADD VALUE IF NOT EXISTS 'huge';
--> ok 0
ALTER TYPE size ADD VALUE 'odd' AFTER 'nope';
--> error 22023
ALTER TYPE int4 ADD VALUE 'odd';
--> error 42809
ALTER TYPE shirts ADD VALUE 'odd';
--> error 42809
INSERT INTO shirts VALUES (3, 'medium'), (4, 'tiny'), (5, 'huge'), (6, 'snug');
--> ok 4
SELECT id, s FROM shirts ORDER BY s;
--> id int4 | s size
--> 4 | tiny
--> 1 | small
--> 6 | snug
--> 3 | medium
--> 2 | large
--> 5 | huge

-- Rows, defaults, checks and views follow a label's new text.
ALTER TYPE size RENAME VALUE 'large' TO 'big';
--> ok 0
ALTER TYPE size RENAME VALUE 'large' TO 'vast';
--> error 22023
ALTER TYPE size RENAME VALUE 'big' TO 'tiny';
--> error 42710
ALTER TYPE size RENAME TO fit;
--> ok 0
DELETE FROM shirts WHERE s = 'big';
--> ok 1
INSERT INTO shirts (id) VALUES (7) RETURNING s;
--> s size
--> big
SELECT * FROM roomy;
--> id int4
--> 5
--> 7
SELECT others::text, enum_range(s)::text, pg_typeof(s)::text FROM shirts WHERE s = 'small';
--> others text | enum_range text | pg_typeof text
--> {big} | {tiny,small,snug,medium,big,huge} | fit
SELECT * FROM shirts WHERE s = 'large';
--> error 22P02

BEGIN;
--> ok 0
ALTER TYPE fit ADD VALUE 'gone';
--> ok 0
ROLLBACK;
--> ok 0
SELECT 'gone'::fit;
--> error 22P02
SELECT enumlabel FROM pg_enum WHERE enumtypid = 'fit'::regtype ORDER BY enumsortorder;
--> enumlabel name
--> tiny
--> small
--> snug
--> medium
--> big
--> huge

-- A column changes to and from an enum, and goes with its type.
CREATE TABLE orders (n int, s text);
--> ok 0
INSERT INTO orders VALUES (1, 'huge'), (2, 'tiny');
--> ok 2
ALTER TABLE orders ALTER s TYPE fit;
--> error 42804
ALTER TABLE orders ALTER s TYPE fit USING s::fit;
--> ok 0
SELECT n FROM orders ORDER BY s;
--> n int4
--> 2
--> 1
ALTER TABLE orders ALTER s TYPE text;
--> ok 0
CREATE TABLE tags (n serial, s fit DEFAULT 'big');
--> ok 0
ALTER TABLE tags DROP n;
--> ok 0
ANALYZE tags, roomy;
--> ok 0
DROP TABLE tags;
--> ok 0
DROP TYPE fit;
--> error 2BP01
DROP TYPE fit, nothing CASCADE;
--> ok 0
SELECT * FROM shirts;
--> id int4
--> 1
--> 3
--> 4
--> 5
--> 6
--> 7
SELECT * FROM roomy;
--> error 42P01
SELECT * FROM orders;
--> n int4 | s text
--> 1 | huge
--> 2 | tiny
