-- Text search with the simple configuration, and trigrams.
SET default_text_search_config = 'pg_catalog.simple';
--> ok 0
SELECT to_tsvector(t) FROM (VALUES ('Read-only foo-bar-1 x2-y Ünï_cöde'), ('see https://Example.com:8080/a/b?c=1 or ada.l@mail.example.org.'),
  ('/var/log/app.log ../up ~/home file.tar.gz v1.2.3 10.1.2.3'), ('-1.5e3 +7 3.14 1e 2024-01-02 12:30'),
  ('<p class="x">in &amp; out</p><script>hidden</script><!-- gone --> a<b'), (repeat('x', 2047) || ' short')) v (t);
--> to_tsvector tsvector
--> '''+7'':2 ''-01'':6 ''-02'':7 ''-1.5e3'':1 ''12'':8 ''1e'':4 ''2024'':5 ''3.14'':3 ''30'':9'
--> '''/a/b?c=1'':4 ''ada.l@mail.example.org'':6 ''example.com:8080'':3 ''example.com:8080/a/b?c=1'':2 ''or'':5 ''see'':1'
--> '''/home'':3 ''/up'':2 ''/var/log/app.log'':1 ''10.1.2.3'':6 ''file.tar.gz'':4 ''v1.2.3'':5'
--> '''1'':7 ''bar'':6 ''cöde'':12 ''foo'':5 ''foo-bar'':4 ''only'':3 ''read'':2 ''read-only'':1 ''x2'':9 ''x2-y'':8 ''y'':10 ''ünï'':11'
--> '''a'':3 ''b'':4 ''in'':1 ''out'':2'
--> '''short'':1'
SELECT $$b:2,1A,2C 'it''s' a\ b:3 b:9$$::tsvector, $$!a:*B & (b | 'c d') <2> (e <-> !f)$$::tsquery, ''::tsquery;
--> tsvector tsvector | tsquery tsquery | tsquery tsquery
--> '''a b'':3 ''b'':1A,2C,9 ''it''''s''' | '!''a'':*B & ( ''b'' | ''c d'' ) <2> ( ''e'' <-> !''f'' )' | ''
SELECT 'a:0'::tsvector;
--> error 42601
SELECT 'a &'::tsquery;
--> error 42601
SELECT 'a <20000> b'::tsquery;
--> error 22023
SELECT to_tsvector('klingon', 'x');
--> error 42704
SELECT to_tsquery($$A-b:* <-> ',' <-> C | !'.'$$), plainto_tsquery('A, b & c'), phraseto_tsquery('a b c'),
  websearch_to_tsquery('a -"b c" or d (e) OR --f or'), 'a'::tsquery && 'b | c' || !! 'd'::tsquery, tsquery_phrase('a', 'b', 3),
  numnode('a & !b'), querytree('a & !b'), querytree('a | !b'), 'a & b'::tsquery @> 'b';
--> to_tsquery tsquery | plainto_tsquery tsquery | phraseto_tsquery tsquery | websearch_to_tsquery tsquery | ?column? tsquery | tsquery_phrase tsquery | numnode int4 | querytree text | querytree text | ?column? bool
--> '''a-b'':* <-> ''a'':* <-> ''b'':* <2> ''c''' | '''a'' & ''b'' & ''c''' | '''a'' <-> ''b'' <-> ''c''' | '''a'' & !( ''b'' <-> ''c'' ) | ''d'' & ''e'' | !!''f'' & ''or''' | '''a'' & ( ''b'' | ''c'' ) | !''d''' | '''a'' <3> ''b''' | 4 | '''a''' | T | t

CREATE TABLE notes (id int, body text, words tsvector GENERATED ALWAYS AS (to_tsvector('simple', body)) STORED);
--> ok 0
INSERT INTO notes VALUES (1, 'the quick brown fox jumps over the lazy dog'), (2, 'a fox, a quick fox and a dog'), (3, 'quickly'), (4, ''), (5, NULL);
--> ok 5
SELECT q, array_agg(id ORDER BY id) FILTER (WHERE words @@ q::tsquery), array_agg(id ORDER BY id) FILTER (WHERE strip(words) @@ q::tsquery) AS stripped
FROM notes, (VALUES ('quick:*'), ('!fox'), ('quick <-> fox'), ('quick <2> fox'), ('!a <-> quick'), ('(brown | a) <-> fox <-> !jumps'), ('dog:A'), ('fox & dog')) v (q)
GROUP BY q ORDER BY q;
--> q text | array_agg _int4 | stripped _int4
--> !a <-> quick | {1} | NULL
--> !fox | {3,4} | {3,4}
--> '(brown | a) <-> fox <-> !jumps' | {2} | NULL
--> dog:A | NULL | {1,2}
--> fox & dog | {1,2} | {1,2}
--> quick <-> fox | {2} | NULL
--> quick <2> fox | {1} | NULL
--> quick:* | {1,2,3} | {1,2,3}
SELECT id, ts_rank(words, 'fox | dog'), ts_rank(words, 'quick & fox', 1), ts_rank('{0.5,0,0,1}', setweight(words, 'A', '{fox}'), 'fox | dog', 34),
  ts_rank_cd(words, 'fox & dog'), ts_rank_cd(words, 'fox | quick', 4) FROM notes ORDER BY words, id;
--> id int4 | ts_rank float4 | ts_rank float4 | ts_rank float4 | ts_rank_cd float4 | ts_rank_cd float4
--> 4 | 0 | 0 | 0 | 0 | 0
--> 3 | 0 | 1e-20 | 0 | 0 | 0
--> 2 | 0.0683918 | 0.059257656 | 0.06234648 | 0.033333335 | 0.15
--> 1 | 0.06079271 | 0.029651713 | 0.048217844 | 0.02 | 0.05
--> 5 | NULL | NULL | NULL | NULL | NULL
SELECT ts_headline(body, 'fox & quick'), ts_headline(body, 'jumps', 'MinWords=2, MaxWords=4, StartSel=[, StopSel="] "'),
  ts_headline(body, 'quick | dog', 'MaxFragments=2, MaxWords=3, MinWords=1') FROM notes WHERE id < 3 ORDER BY id;
--> ts_headline text | ts_headline text | ts_headline text
--> the <b>quick</b> brown <b>fox</b> jumps over the lazy dog | [jumps]  over | <b>quick</b> brown ... lazy <b>dog</b>
--> a <b>fox</b>, a <b>quick</b> <b>fox</b> and a dog | a fox | <b>quick</b> ... <b>dog</b>
SELECT ts_headline('x', 'x'::tsquery, 'MinWords=50');
--> error 22023
SELECT v || 'c:1 z', ts_delete(v, 'a'), ts_filter(v, '{b}'), length(v), tsvector_to_array(v), array_to_tsvector('{b,a,b}') FROM (SELECT 'a:1,2B c:3'::tsvector) s (v);
--> ?column? tsvector | ts_delete tsvector | ts_filter tsvector | length int4 | tsvector_to_array _text | array_to_tsvector tsvector
--> '''a'':1,2B ''c'':3,4 ''z''' | '''c'':3' | '''a'':2B' | 2 | {a,c} | '''a'' ''b'''
SELECT * FROM unnest('a:1,2B c'::tsvector);
--> lexeme text | positions _int2 | weights _text
--> a | {1,2} | {D,B}
--> c | NULL | NULL
SELECT to_tsvector('{"a": "x y", "b": ["z", 1]}'::jsonb), json_to_tsvector('{"a": "x", "b": [true, 1]}', '["key", "numeric"]'),
  ts_headline('{"a": "x y"}'::jsonb, 'y'), 'A b' @@ 'a'::text;
--> to_tsvector tsvector | json_to_tsvector tsvector | ts_headline jsonb | ?column? bool
--> '''x'':1 ''y'':2 ''z'':4' | '''1'':5 ''a'':1 ''b'':3' | {"a": "x <b>y</b>"} | t

CREATE EXTENSION pg_trgm;
--> ok 0
SELECT show_trgm('Cat, a'), similarity('word', 'two words'), word_similarity('word', 'two words'), strict_word_similarity('word', 'two words'),
  'word'::text % 'words', 'word'::text <-> 'sword', 'word'::text <% 'a sword', 'two words'::text %>> 'word', similarity('', '');
--> show_trgm _text | similarity float4 | word_similarity float4 | strict_word_similarity float4 | ?column? bool | ?column? float4 | ?column? bool | ?column? bool | similarity float4
--> {"  a","  c"," a "," ca","at ",cat} | 0.36363637 | 0.8 | 0.5714286 | t | 0.625 | t | t | 0
SET pg_trgm.similarity_threshold = 0.9;
--> ok 0
SELECT 'word'::text % 'words', show_limit();
--> ?column? bool | show_limit float4
--> f | 0.9
