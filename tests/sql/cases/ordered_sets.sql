-- Aggregates that are called WITHIN GROUP.
CREATE TABLE lap (team text, driver text, seconds int, pause interval);
--> ok 0
INSERT INTO lap VALUES ('a', 'x', 61, '1 s'), ('a', 'y', 58, '4 s'), ('a', 'x', 61, NULL), ('a', NULL, NULL, '2 s'), ('a', 'z', 70, '9 s'), ('b', 'w', 65, NULL), ('c', NULL, NULL, NULL);
--> ok 7
SELECT team, percentile_cont(ARRAY[0, 0.3, NULL, 1]) WITHIN GROUP (ORDER BY seconds), percentile_disc('{{0.5},{0.9}}'::float8[]) WITHIN GROUP (ORDER BY driver DESC),
  percentile_cont(ARRAY[0.5]) WITHIN GROUP (ORDER BY pause), percentile_disc('{}'::float8[]) WITHIN GROUP (ORDER BY seconds), mode() WITHIN GROUP (ORDER BY seconds) FROM lap GROUP BY 1 ORDER BY 1;
--> team text | percentile_cont _float8 | percentile_disc _text | percentile_cont _interval | percentile_disc _int4 | mode int4
--> a | {58,60.7,NULL,70} | {{y},{x}} | {00:00:03} | {} | 61
--> b | {65,65,NULL,65} | {{w},{w}} | NULL | {} | 65
--> c | NULL | NULL | NULL | NULL | NULL
SELECT percentile_cont(ARRAY[2]) WITHIN GROUP (ORDER BY seconds) FROM lap;
--> error 22003
SELECT team, rank(61) WITHIN GROUP (ORDER BY seconds), dense_rank(65.5) WITHIN GROUP (ORDER BY seconds), percent_rank(61) WITHIN GROUP (ORDER BY seconds DESC),
  cume_dist(61) WITHIN GROUP (ORDER BY seconds), rank(NULL) WITHIN GROUP (ORDER BY seconds), rank('x', 62) WITHIN GROUP (ORDER BY driver NULLS FIRST, seconds),
  rank(team) WITHIN GROUP (ORDER BY driver DESC) FILTER (WHERE seconds > 60) FROM lap GROUP BY 1 ORDER BY 1;
--> team text | rank int8 | dense_rank int8 | percent_rank float8 | cume_dist float8 | rank int8 | rank int8 | rank int8
--> a | 2 | 3 | 0.4 | 0.6666666666666666 | 5 | 4 | 4
--> b | 1 | 2 | 1 | 0.5 | 2 | 2 | 2
--> c | 1 | 1 | 1 | 0.5 | 1 | 2 | 1
SELECT rank(1) WITHIN GROUP (ORDER BY seconds), percent_rank(1) WITHIN GROUP (ORDER BY seconds), cume_dist(1) WITHIN GROUP (ORDER BY seconds) FROM lap WHERE false;
--> rank int8 | percent_rank float8 | cume_dist float8
--> 1 | 0 | 1
SELECT rank(1, 2) WITHIN GROUP (ORDER BY seconds) FROM lap;
--> error 42883
SELECT rank(seconds) WITHIN GROUP (ORDER BY seconds) FROM lap;
--> error 42803
SELECT rank(true) WITHIN GROUP (ORDER BY seconds) FROM lap;
--> error 42804
SELECT sum() WITHIN GROUP (ORDER BY seconds) FROM lap;
--> error 42809
