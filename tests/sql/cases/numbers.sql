-- Integers, numerics and floats: digits, overflow, casts and comparisons on stored columns.
CREATE TABLE m (id int, small smallint, big bigint, price numeric(7,2), wide numeric(30,10), bare numeric, single real, double float8);
--> ok 0
INSERT INTO m VALUES (1, 32767, 9223372036854775807, 12345.675, 0.0000000001, 1.50, 0.1, 0.1),
  (2, -32768, -9223372036854775808, -0.005, 12345678901234567890.0123456789, 123456789012345678901234567890123456789012.5, 1e30, 1e300);
--> ok 2
INSERT INTO m VALUES (3, 0, 7, 'NaN', -1, 'Infinity', 'NaN', '-0'), (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL), (5, 3, -7, 3, 3, 1.5, -1.5, '-Infinity');
--> ok 3
SELECT * FROM m ORDER BY id;
--> id int4 | small int2 | big int8 | price numeric | wide numeric | bare numeric | single float4 | double float8
--> 1 | 32767 | 9223372036854775807 | 12345.68 | 0.0000000001 | 1.50 | 0.1 | 0.1
--> 2 | -32768 | -9223372036854775808 | -0.01 | 12345678901234567890.0123456789 | 123456789012345678901234567890123456789012.5 | 1e+30 | 1e+300
--> 3 | 0 | 7 | NaN | -1.0000000000 | Infinity | NaN | -0
--> 4 | NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> 5 | 3 | -7 | 3.00 | 3.0000000000 | 1.5 | -1.5 | -Infinity

-- Overflow is an error.
SELECT small + small FROM m;
--> error 22003
SELECT small + 1, -id FROM m;
--> ?column? int4 | ?column? int4
--> -32767 | -2
--> 1 | -3
--> 32768 | -1
--> 4 | -5
--> NULL | -4
SELECT big + 1 FROM m;
--> error 22003
SELECT abs(big) FROM m;
--> error 22003
SELECT big / -1 FROM m;
--> error 22003
SELECT double * double FROM m;
--> error 22003
SELECT 2147483647 + 1;
--> error 22003
SELECT id / small FROM m;
--> error 22012
SELECT id, CASE WHEN small <> 0 THEN 100 / small END AS guarded, 100 / nullif(small, 0) AS nulled FROM m;
--> id int4 | guarded int4 | nulled int4
--> 1 | 0 | 0
--> 2 | 0 | 0
--> 3 | NULL | NULL
--> 4 | NULL | NULL
--> 5 | 33 | 33
INSERT INTO m (price) VALUES (99999.995);
--> error 22003
INSERT INTO m (small) VALUES (32768);
--> error 22003

-- Division and its scale.
SELECT 7 / 2, -7 / 2, -7 % 2, 7 / 2.0, 1 / 3.0, 100000 / 3.0, 0.0001 / 7, 10.00 / 4, 7.5 % 2;
--> ?column? int4 | ?column? int4 | ?column? int4 | ?column? numeric | ?column? numeric | ?column? numeric | ?column? numeric | ?column? numeric | ?column? numeric
--> 3 | -3 | -1 | 3.5000000000000000 | 0.33333333333333333333 | 33333.333333333333 | 0.000014285714285714285714 | 2.5000000000000000 | 1.5
SELECT id, price / 7, price * price, price + wide, wide * wide, bare / 3, bare - 1 FROM m ORDER BY id;
--> id int4 | ?column? numeric | ?column? numeric | ?column? numeric | ?column? numeric | ?column? numeric | ?column? numeric
--> 1 | 1763.6685714285714286 | 152415814.6624 | 12345.6800000001 | 0.00000000000000000001 | 0.50000000000000000000 | 0.50
--> 2 | -0.00142857142857142857 | 0.0001 | 12345678901234567890.0023456789 | 152415787532388367502210031450053345677.50053345778750190521 | 41152263004115226300411522630041152263004.2 | 123456789012345678901234567890123456789011.5
--> 3 | NaN | NaN | NaN | 1.00000000000000000000 | Infinity | Infinity
--> 4 | NULL | NULL | NULL | NULL | NULL | NULL
--> 5 | 0.42857142857142857143 | 9.0000 | 6.0000000000 | 9.00000000000000000000 | 0.50000000000000000000 | 0.5
SELECT sum(price), sum(wide), sum(bare), avg(wide), avg(bare), max(price), min(bare) FROM m WHERE id <> 3 AND id <> 5;
--> sum numeric | sum numeric | sum numeric | avg numeric | avg numeric | max numeric | min numeric
--> 12345.67 | 12345678901234567890.0123456790 | 123456789012345678901234567890123456789014.00 | 6172839450617283945.0061728395 | 61728394506172839450617283945061728394507.00 | 12345.68 | 1.50
SELECT 1.0 / 0;
--> error 22012

-- Rounding: numerics away from zero, floats to even.
SELECT round(2.5), round(-2.5), round(2.5::float8), round(1234.567, -2), round(1.5, 3), trunc(-1.99, 1), ceil(-0.5), floor(-0.5);
--> round numeric | round numeric | round float8 | round numeric | round numeric | trunc numeric | ceil numeric | floor numeric
--> 3 | -3 | 2 | 1200 | 1.500 | -1.9 | 0 | -1
SELECT 2.5::int, 3.5::float8::int, 2.5::float8::int, (-0.5)::bigint, 0.1::float8::numeric, 1e15::float8, 1e-5::float8, 100000::real * 10;
--> int4 int4 | int4 int4 | int4 int4 | int8 int8 | numeric numeric | float8 float8 | float8 float8 | ?column? float8
--> 3 | 4 | 2 | -1 | 0.1 | 1e+15 | 1e-05 | 1000000
SELECT sqrt(2.0), sqrt(16), power(2, 10), 2.0 ^ 10, -3 ^ 2, ln(10.0), log(1000.0), exp(1.0), mod(-7, 3), sign(-2.5), div(7.5, 2);
--> sqrt numeric | sqrt float8 | power float8 | ?column? numeric | ?column? float8 | ln numeric | log numeric | exp numeric | mod int4 | sign numeric | div numeric
--> 1.414213562373095 | 4 | 1024 | 1024.0000000000000 | 9 | 2.3025850929940457 | 3.0000000000000000 | 2.7182818284590452 | -1 | -1 | 3
SELECT 2147483647, 2147483648, 9223372036854775808, 1e3, 1.50e-2, ' 12 '::int, 5 & 3, 1 << 4, greatest(1, 2.5, NULL);
--> ?column? int4 | ?column? int8 | ?column? numeric | ?column? numeric | ?column? numeric | int4 int4 | ?column? int4 | ?column? int4 | greatest numeric
--> 2147483647 | 2147483648 | 9223372036854775808 | 1000 | 0.0150 | 12 | 1 | 16 | 2.5
SELECT '1.5'::int;
--> error 22P02
SELECT 'NaN'::numeric::int;
--> error 0A000
SELECT sqrt(-1);
--> error 2201F

-- Bounds that the column's type cannot hold.
SELECT id FROM m WHERE small < 100000;
--> id int4
--> 1
--> 2
--> 3
--> 5
SELECT id FROM m WHERE small = 3.5 OR small > 32766.5;
--> id int4
--> 1
SELECT id FROM m WHERE small > 2.5;
--> id int4
--> 1
--> 5
SELECT id FROM m WHERE big <= -9223372036854775808.0;
--> id int4
--> 2
SELECT id FROM m WHERE big < 1e30;
--> id int4
--> 1
--> 2
--> 3
--> 5
SELECT id FROM m WHERE price > 12345.675;
--> id int4
--> 1
--> 3
SELECT id FROM m WHERE price BETWEEN -0.011 AND 3;
--> id int4
--> 2
--> 5
SELECT id FROM m WHERE price IN (3.000, -0.010, 3.001);
--> id int4
--> 2
--> 5
SELECT id FROM m WHERE price <> 3;
--> id int4
--> 1
--> 2
--> 3
SELECT id FROM m WHERE bare = 1.5;
--> id int4
--> 1
--> 5
SELECT id FROM m WHERE single = 0.1;
--> id int4
SELECT id FROM m WHERE single > 1e31;
--> id int4
--> 3
SELECT id FROM m WHERE double = 0;
--> id int4
--> 3
SELECT single, price FROM m ORDER BY single DESC;
--> single float4 | price numeric
--> NULL | NULL
--> NaN | NaN
--> 1e+30 | -0.01
--> 0.1 | 12345.68
--> -1.5 | 3.00
SELECT id FROM m ORDER BY bare, id;
--> id int4
--> 1
--> 5
--> 2
--> 3
--> 4
