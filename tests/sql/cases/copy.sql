-- COPY in both directions. Output lines are shown in brackets.
CREATE TABLE c (id int PRIMARY KEY, note text DEFAULT 'default', price numeric(5,2), at timestamptz);
--> ok 0

-- Text format.
COPY c FROM STDIN;
1	plain	1.005	2025-01-01 12:00+02
2	tab\there\nnew line \\ \x41\101	\N	\N
3		-3	infinity
\.
--> ok 3
COPY c (price, id) FROM STDIN (DELIMITER ';', NULL 'none');
none;4
\.
--> ok 1

-- In CSV only an unquoted empty field is null.
COPY c FROM STDIN (FORMAT csv, HEADER);
id,note,price,at
5,"a ""quoted"", value",5,
6,"two
lines",,2025-06-01
7,"",7,
8,,8,
9, spaced ,9,
\.
--> ok 5
COPY c (id, note) FROM STDIN WITH CSV DELIMITER '|' NULL 'NA' QUOTE '''' ESCAPE '\';
10|NA
11|'NA'
12|'it\'s | here'
\.
--> ok 3
COPY c (id, note, price) FROM STDIN (FORMAT csv, FORCE_NOT_NULL (note), FORCE_NULL (price));
13,,""
\.
--> ok 1
SELECT id, replace(note, E'\t', '<tab>') AS note, price, at FROM c ORDER BY id;
--> id int4 | note text | price numeric | at timestamptz
--> 1 | plain | 1.01 | 2025-01-01 10:00:00+00
--> 2 | 'tab<tab>here\nnew line \ AA' | NULL | NULL
--> 3 | '' | -3.00 | infinity
--> 4 | default | NULL | NULL
--> 5 | a "quoted", value | 5.00 | NULL
--> 6 | 'two\nlines' | NULL | 2025-06-01 00:00:00+00
--> 7 | '' | 7.00 | NULL
--> 8 | NULL | 8.00 | NULL
--> 9 | ' spaced ' | 9.00 | NULL
--> 10 | NULL | NULL | NULL
--> 11 | NA | NULL | NULL
--> 12 | 'it''s | here' | NULL | NULL
--> 13 | '' | NULL | NULL

COPY (SELECT * FROM c WHERE id < 5 ORDER BY id) TO STDOUT;
--> [1	plain	1.01	2025-01-01 10:00:00+00]
--> [2	tab\there\nnew line \\ AA	\N	\N]
--> [3		-3.00	infinity]
--> [4	default	\N	\N]
COPY (SELECT id, note FROM c WHERE id > 4 ORDER BY id) TO STDOUT (FORMAT csv, HEADER);
--> [id,note]
--> [5,"a ""quoted"", value"]
--> [6,"two]
--> [lines"]
--> [7,""]
--> [8,]
--> [9, spaced ]
--> [10,]
--> [11,NA]
--> [12,it's | here]
--> [13,""]
COPY (SELECT id, note FROM c WHERE id IN (1, 8) ORDER BY id) TO STDOUT (FORMAT csv, FORCE_QUOTE *, NULL 'NA', DELIMITER ';');
--> ["1";"plain"]
--> ["8";NA]
CREATE TABLE single (flag bool, raw bytea, code char(3));
--> ok 0
INSERT INTO single VALUES (true, '\x00ff', 'a');
--> ok 1
COPY single TO STDOUT;
--> [t	\\x00ff	a  ]
COPY single (code, flag) TO STDOUT CSV HEADER;
--> [code,flag]
--> [a  ,t]

-- Each of these loads nothing.
COPY c (id) FROM STDIN;
20
twenty-one
\.
--> error 22P02
COPY c (id) FROM STDIN (FORMAT csv);
20,extra
\.
--> error 22P04
COPY c (id, note) FROM STDIN (FORMAT csv);
20,"never closed
\.
--> error 22P04
COPY c (id) FROM STDIN;
20
1
\.
--> error 23505
COPY c (id, note) FROM STDIN (FORMAT csv, HEADER match);
id,remark
20,x
\.
--> error 22P04
SELECT count(*) FROM c;
--> count int8
--> 13

COPY c TO STDOUT (FORMAT xml);
--> error 22023
COPY c TO STDOUT (FORMAT csv, DELIMITER '"');
--> error 22023
COPY c (missing) TO STDOUT;
--> error 42703

-- ON_ERROR ignore skips rows with a bad value. Other faults still end the load.
CREATE TABLE dirty (id int NOT NULL, code varchar(2), price numeric(3,1));
--> ok 0
COPY dirty FROM STDIN (FORMAT csv, HEADER, ON_ERROR ignore, REJECT_LIMIT 3);
id,code,price
x,a,1
2,b,2
3,long,3
4,d,400
5,,
\.
--> ok 2
COPY dirty FROM STDIN (FORMAT csv, ON_ERROR ignore, REJECT_LIMIT 1);
6,f,6
x,g,7
8,h,x
\.
--> error 22P02
COPY dirty FROM STDIN (FORMAT csv, ON_ERROR ignore);
9,i
\.
--> error 22P04
COPY dirty FROM STDIN (FORMAT csv, ON_ERROR ignore);
,j,1
\.
--> error 23502
COPY dirty FROM STDIN (FORMAT csv, ON_ERROR ignore, LOG_VERBOSITY silent);
x,k,1
\.
--> ok 0
SELECT * FROM dirty ORDER BY id;
--> id int4 | code varchar | price numeric
--> 2 | b | 2.0
--> 5 | NULL | NULL
