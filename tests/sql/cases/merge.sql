-- MERGE.
CREATE TABLE stock (sku text PRIMARY KEY, qty int NOT NULL DEFAULT 0 CHECK (qty >= 0), twice int GENERATED ALWAYS AS (qty * 2) STORED);
--> ok 0
INSERT INTO stock VALUES ('bolt', 10), ('gear', 3), ('nut', 0), ('pin', 1);
--> ok 4
CREATE TABLE moves (sku text, qty int);
--> ok 0
INSERT INTO moves VALUES ('bolt', 5), ('cog', 8), ('nut', -1), ('axle', 0);
--> ok 4

MERGE INTO stock s USING moves m ON s.sku = m.sku
  WHEN MATCHED AND m.qty < 0 THEN DELETE
  WHEN MATCHED THEN UPDATE SET qty = s.qty + m.qty
  WHEN NOT MATCHED AND qty = 0 THEN DO NOTHING
  WHEN NOT MATCHED BY TARGET THEN INSERT VALUES (sku, qty, DEFAULT)
  WHEN NOT MATCHED BY SOURCE AND qty = 1 THEN DELETE
  WHEN NOT MATCHED BY SOURCE THEN UPDATE SET qty = DEFAULT
  RETURNING merge_action(), *, old.qty, new.qty, new.twice;
--> merge_action text | sku text | qty int4 | sku text | qty int4 | twice int4 | qty int4 | qty int4 | twice int4
--> DELETE | NULL | NULL | pin | 1 | 2 | 1 | NULL | NULL
--> DELETE | nut | -1 | nut | 0 | 0 | 0 | NULL | NULL
--> INSERT | cog | 8 | cog | 8 | 16 | NULL | 8 | 16
--> UPDATE | NULL | NULL | gear | 0 | 0 | 3 | 0 | 0
--> UPDATE | bolt | 5 | bolt | 15 | 30 | 10 | 15 | 30
SELECT * FROM stock;
--> sku text | qty int4 | twice int4
--> bolt | 15 | 30
--> cog | 8 | 16
--> gear | 0 | 0

-- Each kind of join.
MERGE INTO stock USING moves ON stock.sku = moves.sku WHEN MATCHED THEN UPDATE SET qty = moves.qty;
--> ok 2
MERGE INTO stock USING (SELECT 'rod' AS sku) n ON stock.sku = n.sku WHEN NOT MATCHED THEN INSERT (sku) VALUES (n.sku) RETURNING stock.*;
--> sku text | qty int4 | twice int4
--> rod | 0 | 0
MERGE INTO stock USING (SELECT sku FROM moves) m ON stock.sku = m.sku WHEN NOT MATCHED BY SOURCE THEN UPDATE SET qty = qty + 2 RETURNING *;
--> sku text | sku text | qty int4 | twice int4
--> NULL | gear | 2 | 4
--> NULL | rod | 2 | 4
MERGE INTO stock USING (VALUES (NULL::text)) v (sku) ON stock.sku = v.sku WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN DO NOTHING;
--> ok 0
MERGE INTO stock USING (SELECT 1 WHERE false) nothing ON true WHEN NOT MATCHED BY SOURCE AND sku = 'rod' THEN DELETE;
--> ok 1
MERGE INTO stock s USING moves m JOIN (VALUES (5), (8)) v (n) ON m.qty = v.n ON s.sku = m.sku WHEN MATCHED THEN UPDATE SET qty = n + 1;
--> ok 2
MERGE INTO moves USING generate_series(1, 2) g ON false WHEN NOT MATCHED THEN INSERT DEFAULT VALUES;
--> ok 2
DELETE FROM moves WHERE sku IS NULL;
--> ok 2
SELECT * FROM stock;
--> sku text | qty int4 | twice int4
--> bolt | 6 | 12
--> cog | 9 | 18
--> gear | 2 | 4

-- An expression is evaluated only for the rows that take its clause.
MERGE INTO stock s USING moves m ON s.sku = m.sku
  WHEN MATCHED AND EXISTS (SELECT FROM moves WHERE qty > s.qty) THEN UPDATE SET qty = (SELECT max(qty) FROM moves)
  WHEN MATCHED THEN UPDATE SET qty = 80 / m.qty
  WHEN NOT MATCHED AND m.qty > 100 THEN INSERT VALUES (m.sku, (SELECT qty FROM moves WHERE sku <> m.sku))
  RETURNING s.sku, s.qty, (SELECT merge_action() || count(*) FROM moves WHERE sku = s.sku);
--> sku text | qty int4 | ?column? text
--> bolt | 8 | UPDATE1
--> cog | 10 | UPDATE1
WITH doubled AS (SELECT sku, qty * 2 AS qty FROM moves WHERE qty >= 0), done AS (
  MERGE INTO stock USING doubled d ON stock.sku = d.sku WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (sku, qty)
  RETURNING merge_action() AS action) SELECT action, count(*) FROM done GROUP BY 1;
--> action text | count int8
--> DELETE | 2
--> INSERT | 1

-- A row may be matched twice only if just one match changes it.
MERGE INTO stock s USING (VALUES ('gear', 1), ('gear', 2)) v (sku, qty) ON s.sku = v.sku WHEN MATCHED THEN UPDATE SET qty = v.qty;
--> error 21000
MERGE INTO stock s USING (VALUES ('gear', 1), ('gear', 2)) v (sku, qty) ON s.sku = v.sku WHEN MATCHED THEN DELETE;
--> error 21000
MERGE INTO stock s USING (VALUES ('gear', 1), ('gear', 2)) v (sku, qty) ON s.sku = v.sku WHEN MATCHED AND v.qty = 1 THEN UPDATE SET qty = 1;
--> ok 1
MERGE INTO stock s USING (VALUES ('new'), ('new')) v (sku) ON s.sku = v.sku WHEN NOT MATCHED THEN INSERT VALUES (sku);
--> error 23505
MERGE INTO stock s USING moves m ON s.sku = m.sku WHEN NOT MATCHED THEN INSERT VALUES (sku, qty);
--> error 23514
SELECT * FROM stock;
--> sku text | qty int4 | twice int4
--> axle | 0 | 0
--> gear | 1 | 2

-- Many rows.
CREATE TABLE totals (k int PRIMARY KEY, n int CHECK (n >= 0));
--> ok 0
INSERT INTO totals SELECT g * 2, g FROM generate_series(1, 9000) g;
--> ok 9000
WITH done AS (MERGE INTO totals USING generate_series(1, 12000) g ON k = g
  WHEN MATCHED AND k % 3 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET n = n + g
  WHEN NOT MATCHED THEN INSERT VALUES (g, 1) WHEN NOT MATCHED BY SOURCE AND k > 17000 THEN DELETE
  RETURNING merge_action() AS action, old.n AS before, new.n AS after) SELECT action, count(*), sum(before), sum(after) FROM done GROUP BY 1;
--> action text | count int8 | sum int8 | sum int8
--> DELETE | 2500 | 10378250 | NULL
--> INSERT | 6000 | NULL | 6000
--> UPDATE | 4000 | 12000000 | 36000000
SELECT count(*), sum(k), sum(n) FROM totals;
--> count int8 | sum int8 | sum int8
--> 12500 | 96252500 | 54132250

-- Mistakes.
MERGE INTO stock USING moves ON true;
--> error 42601
MERGE INTO stock USING stock ON true WHEN MATCHED THEN DELETE;
--> error 42712
MERGE INTO stock USING moves ON true WHEN MATCHED THEN DELETE WHEN MATCHED AND true THEN DELETE;
--> error 42601
MERGE INTO stock USING moves ON true WHEN MATCHED THEN INSERT DEFAULT VALUES;
--> error 42601
MERGE INTO stock USING moves ON true WHEN NOT MATCHED THEN DELETE;
--> error 42601
MERGE INTO stock USING moves ON true WHEN NOT MATCHED THEN INSERT VALUES (stock.sku);
--> error 42P01
MERGE INTO stock USING moves ON true WHEN NOT MATCHED BY SOURCE THEN UPDATE SET qty = moves.qty;
--> error 42P01
MERGE INTO stock USING moves ON true WHEN NOT MATCHED THEN INSERT VALUES ('a', 1, 2);
--> error 428C9
MERGE INTO stock USING moves ON true WHEN NOT MATCHED THEN INSERT (sku) VALUES ('a', 1);
--> error 42601
MERGE INTO stock USING moves ON true WHEN MATCHED AND count(*) > 0 THEN DELETE;
--> error 42803
MERGE INTO stock USING moves ON true WHEN MATCHED THEN UPDATE SET qty = qty;
--> error 42702
