-- The rows of pg_catalog and information_schema for one of each kind of object.
CREATE TYPE grade AS ENUM ('low', 'high');
--> ok 0
CREATE TABLE parent (a int, b text, gone int, PRIMARY KEY (a, b));
--> ok 0
ALTER TABLE parent DROP COLUMN gone;
--> ok 0
CREATE TABLE child (id int GENERATED ALWAYS AS IDENTITY (START 5) PRIMARY KEY, n serial, b varchar(5) DEFAULT 'x',
  a int, price numeric(6, 2) CHECK (price > 0), twice int GENERATED ALWAYS AS (a * 2) STORED, grades grade[], g grade,
  wait interval day to second(3), at timetz, f real, code char(2), UNIQUE NULLS NOT DISTINCT (code),
  FOREIGN KEY (b, a) REFERENCES parent (b, a) ON UPDATE RESTRICT ON DELETE SET NULL);
--> ok 0
CREATE INDEX partial ON child (lower(b) DESC, price NULLS FIRST) INCLUDE (f) WHERE price > 1;
--> ok 0
CREATE FUNCTION split(x int, by text DEFAULT ',', OUT head text, OUT rest int[]) LANGUAGE sql STRICT
  AS 'SELECT by, ARRAY[x]';
--> ok 0
CREATE VIEW cheap AS SELECT id, (split(a)).head FROM child WHERE price < 5;
--> ok 0
CREATE MATERIALIZED VIEW kept AS SELECT id FROM cheap WITH NO DATA;
--> ok 0
COMMENT ON COLUMN child.price IS 'Net';
--> ok 0
COMMENT ON TYPE grade IS 'Two';
--> ok 0
COMMENT ON CONSTRAINT child_pkey ON child IS 'Its key';
--> ok 0
CREATE VIEW own AS SELECT oid, relname FROM pg_class WHERE relnamespace = current_schema()::regnamespace AND relname <> 'own';
--> ok 0

SELECT relname, relkind, relnatts, relchecks, relhasindex, relhasrules, relispopulated, relreplident, reltype::regtype,
  (SELECT amname FROM pg_am WHERE pg_am.oid = relam), pg_class.tableoid FROM pg_class JOIN own USING (oid, relname) ORDER BY 1;
--> relname name | relkind char | relnatts int2 | relchecks int2 | relhasindex bool | relhasrules bool | relispopulated bool | relreplident char | reltype regtype | amname name | tableoid oid
--> cheap | v | 2 | 0 | f | t | t | n | cheap | NULL | 1259
--> child | r | 12 | 1 | t | f | t | d | child | heap | 1259
--> child_code_key | i | 1 | 0 | f | f | t | n | - | btree | 1259
--> child_id_seq | S | 3 | 0 | f | f | t | n | - | NULL | 1259
--> child_n_seq | S | 3 | 0 | f | f | t | n | - | NULL | 1259
--> child_pkey | i | 1 | 0 | f | f | t | n | - | btree | 1259
--> kept | m | 1 | 0 | f | t | f | d | kept | heap | 1259
--> parent | r | 3 | 0 | t | f | t | d | parent | heap | 1259
--> parent_pkey | i | 2 | 0 | f | f | t | n | - | btree | 1259
--> partial | i | 3 | 0 | f | f | t | n | - | btree | 1259
SELECT attrelid::regclass, attname, attnum, atttypid::regtype, attnotnull, attisdropped FROM pg_attribute
  WHERE attrelid IN ('parent'::regclass, 'partial'::regclass, 'child_n_seq'::regclass, 'cheap'::regclass) AND attnum > 0
  ORDER BY attrelid::regclass::text, attnum;
--> attrelid regclass | attname name | attnum int2 | atttypid regtype | attnotnull bool | attisdropped bool
--> cheap | id | 1 | integer | f | f
--> cheap | head | 2 | text | f | f
--> child_n_seq | last_value | 1 | bigint | t | f
--> child_n_seq | log_cnt | 2 | bigint | t | f
--> child_n_seq | is_called | 3 | boolean | t | f
--> parent | a | 1 | integer | t | f
--> parent | b | 2 | text | t | f
--> parent | ........pg.dropped.3........ | 3 | - | f | t
--> partial | lower | 1 | text | f | f
--> partial | price | 2 | numeric | f | f
--> partial | f | 3 | real | f | f
SELECT indexrelid::regclass::text, indnatts, indnkeyatts, indisunique, indnullsnotdistinct, indisprimary, indkey, indkey[0],
  indcollation, indclass, indoption, pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid)
  FROM pg_index WHERE indrelid = 'child'::regclass ORDER BY 1;
--> indexrelid text | indnatts int2 | indnkeyatts int2 | indisunique bool | indnullsnotdistinct bool | indisprimary bool | indkey int2vector | indkey int2 | indcollation oidvector | indclass oidvector | indoption int2vector | pg_get_expr text | pg_get_expr text
--> child_code_key | 1 | 1 | t | t | f | 12 | 12 | 100 | 10004 | 0 | NULL | NULL
--> child_pkey | 1 | 1 | t | f | t | 1 | 1 | 0 | 1978 | 0 | NULL | NULL
--> partial | 3 | 2 | f | f | f | 0 5 11 | 0 | 100 0 | 3126 3125 | 3 2 | lower((b)::text) | (price > (1)::numeric)
SELECT conname, contype, conindid::regclass, confrelid::regclass, confupdtype, confdeltype, confmatchtype, conkey, confkey,
  obj_description(oid, 'pg_constraint') FROM pg_constraint WHERE conrelid = 'child'::regclass ORDER BY 1;
--> conname name | contype char | conindid regclass | confrelid regclass | confupdtype char | confdeltype char | confmatchtype char | conkey _int2 | confkey _int2 | obj_description text
--> child_b_a_fkey | f | parent_pkey | parent | r | n | s | {3,4} | {2,1} | NULL
--> child_code_key | u | child_code_key | - | ' ' | ' ' | ' ' | {12} | NULL | NULL
--> child_id_not_null | n | - | - | ' ' | ' ' | ' ' | {1} | NULL | NULL
--> child_n_not_null | n | - | - | ' ' | ' ' | ' ' | {2} | NULL | NULL
--> child_pkey | p | child_pkey | - | ' ' | ' ' | ' ' | {1} | NULL | Its key
--> child_price_check | c | - | - | ' ' | ' ' | ' ' | {5} | NULL | NULL
SELECT typname, typlen, typbyval, typtype, typcategory, typispreferred, typrelid::regclass, typsubscript, typelem::regtype,
  typarray::regtype, typinput, typreceive, typmodin, typalign, typstorage, typcollation FROM pg_type
  WHERE typname IN ('grade', '_grade', 'child', '_child', 'name', '_varchar', 'int2vector', '_record', 'jsonb', 'trigger')
  AND pg_type_is_visible(oid) ORDER BY 1;
--> typname name | typlen int2 | typbyval bool | typtype char | typcategory char | typispreferred bool | typrelid regclass | typsubscript regproc | typelem regtype | typarray regtype | typinput regproc | typreceive regproc | typmodin regproc | typalign char | typstorage char | typcollation oid
--> _child | -1 | f | b | A | f | - | array_subscript_handler | child | - | array_in | array_recv | - | d | x | 0
--> _grade | -1 | f | b | A | f | - | array_subscript_handler | grade | - | array_in | array_recv | - | i | x | 0
--> _record | -1 | f | p | P | f | - | array_subscript_handler | record | - | array_in | array_recv | - | d | x | 0
--> _varchar | -1 | f | b | A | f | - | array_subscript_handler | character varying | - | array_in | array_recv | varchartypmodin | i | x | 100
--> child | -1 | f | c | C | f | child | - | - | child[] | record_in | record_recv | - | d | x | 0
--> grade | 4 | t | e | E | f | - | - | - | grade[] | enum_in | enum_recv | - | i | p | 0
--> int2vector | -1 | f | b | A | f | - | array_subscript_handler | smallint | int2vector[] | int2vectorin | int2vectorrecv | - | i | p | 0
--> jsonb | -1 | f | b | U | f | - | jsonb_subscript_handler | - | jsonb[] | jsonb_in | jsonb_recv | - | i | x | 0
--> name | 64 | f | b | S | f | - | raw_array_subscript_handler | "char" | name[] | namein | namerecv | - | c | p | 950
--> trigger | 4 | t | p | P | f | - | - | - | - | trigger_in | - | - | i | p | 0
SELECT proname, prokind, proisstrict, proretset, pronargs, pronargdefaults, prorettype, proargtypes,
  proallargtypes, proargmodes, proargnames, provariadic FROM pg_proc
  WHERE oid IN ('split'::regproc, 'concat_ws'::regproc, 'pg_get_keywords'::regproc, 'int4recv'::regproc) ORDER BY 1;
--> proname name | prokind char | proisstrict bool | proretset bool | pronargs int2 | pronargdefaults int2 | prorettype oid | proargtypes oidvector | proallargtypes _oid | proargmodes _char | proargnames _text | provariadic oid
--> concat_ws | f | f | f | 2 | 0 | 25 | 25 2276 | {25,2276} | {i,v} | NULL | 2276
--> int4recv | f | t | f | 1 | 0 | 23 | 2281 | NULL | NULL | NULL | 0
--> pg_get_keywords | f | t | t | 0 | 0 | 2249 | '' | {25,18,16,25,25} | {o,o,o,o,o} | {word,catcode,barelabel,catdesc,baredesc} | 0
--> split | f | t | f | 2 | 1 | 2249 | 23 25 | {23,25,25,1007} | {i,i,o,o} | {x,by,head,rest} | 0
SELECT sequencename, data_type, start_value, max_value, last_value FROM pg_sequences WHERE schemaname = current_schema() ORDER BY 1;
--> sequencename name | data_type regtype | start_value int8 | max_value int8 | last_value int8
--> child_id_seq | integer | 5 | 2147483647 | NULL
--> child_n_seq | integer | 1 | 2147483647 | NULL
SELECT indexname, tablename FROM pg_indexes WHERE schemaname = current_schema() ORDER BY 1;
--> indexname name | tablename name
--> child_code_key | child
--> child_pkey | child
--> parent_pkey | parent
--> partial | child
SELECT matviewname, ispopulated, definition FROM pg_matviews WHERE schemaname = current_schema();
--> matviewname name | ispopulated bool | definition text
--> kept | f | ' SELECT id\n   FROM cheap;'
SELECT classoid::regclass, objsubid, description FROM pg_description WHERE description IN ('Net', 'Two', 'Its key') ORDER BY 3;
--> classoid regclass | objsubid int4 | description text
--> pg_constraint | 0 | Its key
--> pg_class | 5 | Net
--> pg_type | 0 | Two
SELECT DISTINCT classid::regclass::text, objsubid, relname, refobjsubid, deptype FROM pg_depend JOIN own ON refobjid = oid
  WHERE refclassid = 1259 AND classid <> 'pg_trigger'::regclass AND (classid <> 1259 OR objid IN (SELECT oid FROM own))
  ORDER BY 1, 2, 3, 4, 5;
--> classid text | objsubid int4 | relname name | refobjsubid int4 | deptype char
--> pg_attrdef | 0 | child | 2 | a
--> pg_attrdef | 0 | child | 3 | a
--> pg_attrdef | 0 | child | 4 | n
--> pg_attrdef | 0 | child | 6 | i
--> pg_attrdef | 0 | child_n_seq | 0 | n
--> pg_class | 0 | child | 1 | i
--> pg_class | 0 | child | 2 | a
--> pg_class | 0 | child | 3 | a
--> pg_class | 0 | child | 5 | a
--> pg_class | 0 | child | 11 | a
--> pg_constraint | 0 | child | 1 | a
--> pg_constraint | 0 | child | 2 | a
--> pg_constraint | 0 | child | 3 | a
--> pg_constraint | 0 | child | 4 | a
--> pg_constraint | 0 | child | 5 | a
--> pg_constraint | 0 | child | 5 | n
--> pg_constraint | 0 | child | 12 | a
--> pg_constraint | 0 | parent | 1 | a
--> pg_constraint | 0 | parent | 1 | n
--> pg_constraint | 0 | parent | 2 | a
--> pg_constraint | 0 | parent | 2 | n
--> pg_constraint | 0 | parent_pkey | 0 | n
--> pg_rewrite | 0 | cheap | 0 | i
--> pg_rewrite | 0 | cheap | 1 | n
--> pg_rewrite | 0 | child | 1 | n
--> pg_rewrite | 0 | child | 4 | n
--> pg_rewrite | 0 | child | 5 | n
--> pg_rewrite | 0 | kept | 0 | i
--> pg_type | 0 | cheap | 0 | i
--> pg_type | 0 | child | 0 | i
--> pg_type | 0 | kept | 0 | i
--> pg_type | 0 | parent | 0 | i

SELECT column_name, ordinal_position, column_default, is_nullable, data_type, character_maximum_length, character_octet_length,
  numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision, interval_type, udt_name, is_identity,
  identity_generation, identity_start, is_generated, generation_expression, is_updatable FROM information_schema.columns
  WHERE table_schema = current_schema() AND table_name = 'child' ORDER BY 2;
--> column_name name | ordinal_position int4 | column_default varchar | is_nullable varchar | data_type varchar | character_maximum_length int4 | character_octet_length int4 | numeric_precision int4 | numeric_precision_radix int4 | numeric_scale int4 | datetime_precision int4 | interval_type varchar | udt_name name | is_identity varchar | identity_generation varchar | identity_start varchar | is_generated varchar | generation_expression varchar | is_updatable varchar
--> id | 1 | NULL | NO | integer | NULL | NULL | 32 | 2 | 0 | NULL | NULL | int4 | YES | ALWAYS | 5 | NEVER | NULL | YES
--> n | 2 | 'nextval(''child_n_seq''::regclass)' | NO | integer | NULL | NULL | 32 | 2 | 0 | NULL | NULL | int4 | NO | NULL | NULL | NEVER | NULL | YES
--> b | 3 | '''x''::character varying' | YES | character varying | 5 | 20 | NULL | NULL | NULL | NULL | NULL | varchar | NO | NULL | NULL | NEVER | NULL | YES
--> a | 4 | NULL | YES | integer | NULL | NULL | 32 | 2 | 0 | NULL | NULL | int4 | NO | NULL | NULL | NEVER | NULL | YES
--> price | 5 | NULL | YES | numeric | NULL | NULL | 6 | 10 | 2 | NULL | NULL | numeric | NO | NULL | NULL | NEVER | NULL | YES
--> twice | 6 | NULL | YES | integer | NULL | NULL | 32 | 2 | 0 | NULL | NULL | int4 | NO | NULL | NULL | ALWAYS | (a * 2) | YES
--> grades | 7 | NULL | YES | ARRAY | NULL | NULL | NULL | NULL | NULL | NULL | NULL | _grade | NO | NULL | NULL | NEVER | NULL | YES
--> g | 8 | NULL | YES | USER-DEFINED | NULL | NULL | NULL | NULL | NULL | NULL | NULL | grade | NO | NULL | NULL | NEVER | NULL | YES
--> wait | 9 | NULL | YES | interval | NULL | NULL | NULL | NULL | NULL | 3 | DAY TO SECOND(3) | interval | NO | NULL | NULL | NEVER | NULL | YES
--> at | 10 | NULL | YES | time with time zone | NULL | NULL | NULL | NULL | NULL | 6 | NULL | timetz | NO | NULL | NULL | NEVER | NULL | YES
--> f | 11 | NULL | YES | real | NULL | NULL | 24 | 2 | NULL | NULL | NULL | float4 | NO | NULL | NULL | NEVER | NULL | YES
--> code | 12 | NULL | YES | character | 2 | 8 | NULL | NULL | NULL | NULL | NULL | bpchar | NO | NULL | NULL | NEVER | NULL | YES
SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = current_schema() ORDER BY 1;
--> table_name name | table_type varchar
--> cheap | VIEW
--> child | BASE TABLE
--> own | VIEW
--> parent | BASE TABLE
SELECT constraint_name, constraint_type, nulls_distinct, check_clause FROM information_schema.table_constraints
  LEFT JOIN information_schema.check_constraints USING (constraint_schema, constraint_name)
  WHERE table_schema = current_schema() ORDER BY 1;
--> constraint_name name | constraint_type varchar | nulls_distinct varchar | check_clause varchar
--> child_b_a_fkey | FOREIGN KEY | NULL | NULL
--> child_code_key | UNIQUE | NO | NULL
--> child_id_not_null | CHECK | NULL | id IS NOT NULL
--> child_n_not_null | CHECK | NULL | n IS NOT NULL
--> child_pkey | PRIMARY KEY | NULL | NULL
--> child_price_check | CHECK | NULL | (price > (0)::numeric)
--> parent_a_not_null | CHECK | NULL | a IS NOT NULL
--> parent_b_not_null | CHECK | NULL | b IS NOT NULL
--> parent_pkey | PRIMARY KEY | NULL | NULL
SELECT constraint_name, column_name, ordinal_position, position_in_unique_constraint, unique_constraint_name, update_rule, delete_rule
  FROM information_schema.key_column_usage LEFT JOIN information_schema.referential_constraints USING (constraint_schema, constraint_name)
  WHERE table_schema = current_schema() ORDER BY 1, 3;
--> constraint_name name | column_name name | ordinal_position int4 | position_in_unique_constraint int4 | unique_constraint_name name | update_rule varchar | delete_rule varchar
--> child_b_a_fkey | b | 1 | 2 | parent_pkey | RESTRICT | SET NULL
--> child_b_a_fkey | a | 2 | 1 | parent_pkey | RESTRICT | SET NULL
--> child_code_key | code | 1 | NULL | NULL | NULL | NULL
--> child_pkey | id | 1 | NULL | NULL | NULL | NULL
--> parent_pkey | a | 1 | NULL | NULL | NULL | NULL
--> parent_pkey | b | 2 | NULL | NULL | NULL | NULL
SELECT constraint_name, table_name, column_name FROM information_schema.constraint_column_usage
  WHERE table_schema = current_schema() ORDER BY 1, 3;
--> constraint_name name | table_name name | column_name name
--> child_b_a_fkey | parent | a
--> child_b_a_fkey | parent | b
--> child_code_key | child | code
--> child_id_not_null | child | id
--> child_n_not_null | child | n
--> child_pkey | child | id
--> child_price_check | child | price
--> parent_a_not_null | parent | a
--> parent_b_not_null | parent | b
--> parent_pkey | parent | a
--> parent_pkey | parent | b
SELECT view_name, table_name, column_name FROM information_schema.view_column_usage WHERE table_schema = current_schema() ORDER BY 1, 3;
--> view_name name | table_name name | column_name name
--> cheap | child | a
--> cheap | child | id
--> cheap | child | price
SELECT routine_name, r.data_type, is_null_call, routine_definition, parameter_mode, parameter_name, p.data_type, parameter_default
  FROM information_schema.routines r JOIN information_schema.parameters p USING (specific_schema, specific_name)
  WHERE specific_schema = current_schema() ORDER BY ordinal_position;
--> routine_name name | data_type varchar | is_null_call varchar | routine_definition varchar | parameter_mode varchar | parameter_name name | data_type varchar | parameter_default varchar
--> split | record | YES | SELECT by, ARRAY[x] | IN | x | integer | NULL
--> split | record | YES | SELECT by, ARRAY[x] | IN | by | text | ''',''::text'
--> split | record | YES | SELECT by, ARRAY[x] | OUT | head | text | NULL
--> split | record | YES | SELECT by, ARRAY[x] | OUT | rest | ARRAY | NULL
SELECT sequence_name, data_type, start_value, cycle_option FROM information_schema.sequences WHERE sequence_schema = current_schema();
--> sequence_name name | data_type varchar | start_value varchar | cycle_option varchar
--> child_n_seq | integer | 1 | NO
SELECT (information_schema._pg_expandarray(indkey)).*, information_schema._pg_index_position(indexrelid, 2::int2)
  FROM pg_index WHERE indrelid = 'parent'::regclass;
--> x int2 | n int4 | _pg_index_position int4
--> 1 | 1 | 2
--> 2 | 2 | 2
SELECT _pg_expandarray(ARRAY[1]);
--> error 42883

-- Names in strings.
SELECT name::regtype, to_regtypemod(name), format_type(name::regtype, to_regtypemod(name)) FROM unnest(ARRAY['INT', 'char', '"char"',
  'character varying (7)', 'float(3)', 'double precision[]', 'numeric(5, -2)', 'timestamp(2) with time zone', 'time without time zone',
  'interval hour to minute', 'pg_catalog.int8 array[3]', '_text', 'grade[][]', 'child', 'pg_class[]', 'cstring']) name;
--> name regtype | to_regtypemod int4 | format_type text
--> "char" | -1 | "char"
--> bigint[] | -1 | bigint[]
--> character varying | 11 | character varying(7)
--> character | 5 | character(1)
--> child | -1 | child
--> cstring | -1 | cstring
--> double precision[] | -1 | double precision[]
--> grade[] | -1 | grade[]
--> integer | -1 | integer
--> interval | 201392127 | interval hour to minute
--> numeric | 329730 | numeric(5,-2)
--> pg_class[] | -1 | pg_class[]
--> real | -1 | real
--> text[] | -1 | text[]
--> time without time zone | -1 | time without time zone
--> timestamp with time zone | 2 | timestamp(2) with time zone
SELECT format_type(1042, NULL), format_type(1042, -1), format_type(0, NULL), format_type(1, 1), format_type(NULL, 1), oidvectortypes('23 1009');
--> format_type text | format_type text | format_type text | format_type text | format_type text | oidvectortypes text
--> character | bpchar | - | ??? | NULL | integer, text[]
SELECT to_regtype('nothing'), to_regtype('nowhere.int4'), to_regproc('lower(text)'), to_regproc('abs'), to_regrole('nobody'), to_regnamespace('a.b');
--> to_regtype regtype | to_regtype regtype | to_regproc regproc | to_regproc regproc | to_regrole regrole | to_regnamespace regnamespace
--> NULL | NULL | NULL | NULL | NULL | NULL
SELECT 'split'::regproc, 'split(integer, "text")'::regprocedure, 'now'::regproc::oid, 1397::regproc, '+(int4, int4)'::regoperator::oid,
  '-(none, int8)'::regoperator, 96::regoper, '"C"'::regcollation, 10::regrole::oid, 'PG_CATALOG'::regnamespace, 3748::regconfig;
--> regproc regproc | regprocedure regprocedure | oid oid | regproc regproc | oid oid | regoperator regoperator | regoper regoper | regcollation regcollation | oid oid | regnamespace regnamespace | regconfig regconfig
--> split | split(integer,text) | 1299 | pg_catalog.abs | 551 | -(NONE,bigint) | pg_catalog.= | "C" | 10 | pg_catalog | simple
SELECT to_regtype('int4(3)');
--> error 42601
SELECT to_regtypemod('varchar(0)');
--> error 22023
SELECT DISTINCT pg_describe_object(classid, objid, objsubid), pg_describe_object(refclassid, refobjid, refobjsubid) FROM pg_depend
  WHERE refobjid IN ('child_n_seq'::regclass, 'cheap'::regclass, 'parent_pkey'::regclass, 'split'::regproc, 'grade'::regtype) ORDER BY 1, 2;
--> pg_describe_object text | pg_describe_object text
--> column g of table child | type grade
--> constraint child_b_a_fkey on table child | index parent_pkey
--> default value for column n of table child | sequence child_n_seq
--> rule _RETURN on materialized view kept | column id of view cheap
--> rule _RETURN on view cheap | function split(integer,text)
--> rule _RETURN on view cheap | view cheap
--> type cheap | view cheap
--> type grade[] | type grade
SELECT 'nothing'::regtype;
--> error 42704
SELECT 'int int'::regtype;
--> error 42601
SELECT 'abs'::regproc;
--> error 42725
SELECT 'split(int)'::regprocedure;
--> error 42883
SELECT 'split'::regprocedure;
--> error 22P02
SELECT 'nobody'::regrole;
--> error 42704
SELECT 'nowhere'::regnamespace;
--> error 3F000

-- What the path hides is printed with its schema.
CREATE TABLE pg_class (n int);
--> ok 0
CREATE TYPE int4 AS ENUM ('x');
--> ok 0
SELECT relnamespace = 11, pg_table_is_visible(oid), oid::regclass::text LIKE '%.pg_class' FROM pg_class
  WHERE relname = 'pg_class' AND relnamespace IN (11, current_schema()::regnamespace) ORDER BY 1;
--> ?column? bool | pg_table_is_visible bool | ?column? bool
--> f | f | t
--> t | t | f
SELECT typtype, pg_type_is_visible(oid), format_type(oid, NULL) LIKE '%.int4' FROM pg_type
  WHERE typname = 'int4' AND typnamespace IN (11, current_schema()::regnamespace) ORDER BY 1;
--> typtype char | pg_type_is_visible bool | ?column? bool
--> b | t | f
--> e | f | t
SELECT pg_table_is_visible(1), pg_type_is_visible(1), pg_function_is_visible(1), pg_get_userbyid(1), col_description('child'::regclass, 5),
  obj_description('grade'::regtype, 'pg_class'), obj_description('grade'::regtype, 'pg_type');
--> pg_table_is_visible bool | pg_type_is_visible bool | pg_function_is_visible bool | pg_get_userbyid name | col_description text | obj_description text | obj_description text
--> NULL | NULL | NULL | unknown (OID=1) | Net | NULL | Two

SELECT pg_size_bytes(' 1.5 GB'), pg_size_bytes('-2kb'), pg_size_bytes('7'), pg_size_bytes('1e3 bytes'), pg_encoding_to_char(8), pg_char_to_encoding('utf-8');
--> pg_size_bytes int8 | pg_size_bytes int8 | pg_size_bytes int8 | pg_size_bytes int8 | pg_encoding_to_char name | pg_char_to_encoding int4
--> 1610612736 | -2048 | 7 | 1000 | LATIN1 | 6
SELECT pg_size_bytes('3 parsecs');
--> error 22023
SELECT pg_size_bytes('9000 PB');
--> error 22003
SELECT pg_database_size('nowhere');
--> error 3D000
SELECT relname FROM pg_class WHERE oid = 'kept'::regclass AND relkind = ANY (ARRAY['m'::varchar]) AND relkind <> 'r'::name;
--> relname name
--> kept
SELECT * FROM pg_options_to_table('{a=1,b,c=x=y}');
--> option_name text | option_value text
--> a | 1
--> b | NULL
--> c | x=y
SELECT * FROM pg_get_keywords() WHERE word IN ('abort', 'between', 'left', 'select', 'year') ORDER BY 1;
--> word text | catcode char | barelabel bool | catdesc text | baredesc text
--> abort | U | t | unreserved | can be bare label
--> between | C | t | unreserved (cannot be function or type name) | can be bare label
--> left | T | t | reserved (can be function or type name) | can be bare label
--> select | R | t | reserved | can be bare label
--> year | U | f | unreserved | requires AS
SELECT * FROM pg_timezone_names WHERE name IN ('Asia/Kolkata', 'UTC') ORDER BY 1;
--> name text | abbrev text | utc_offset interval | is_dst bool
--> Asia/Kolkata | IST | 05:30:00 | f
--> UTC | UTC | 00:00:00 | f
SELECT * FROM pg_timezone_abbrevs WHERE abbrev IN ('CEST', 'PST') ORDER BY 1;
--> abbrev text | utc_offset interval | is_dst bool
--> CEST | 02:00:00 | t
--> PST | -08:00:00 | f
SELECT pg_index_column_has_property('partial', 1, 'desc'), pg_index_column_has_property('partial', 2, 'nulls_last'),
  pg_indexam_has_property(403, 'can_order'), pg_partition_root('child'), (SELECT count(*) FROM pg_partition_ancestors('child'));
--> pg_index_column_has_property bool | pg_index_column_has_property bool | pg_indexam_has_property bool | pg_partition_root regclass | count int8
--> t | f | t | NULL | 0

-- The standard's views show a role only what it has some right to.
BEGIN;
--> ok 0
CREATE ROLE catalog_browser;
--> ok 0
GRANT SELECT (a) ON parent TO catalog_browser;
--> ok 0
GRANT INSERT ON cheap TO PUBLIC;
--> ok 0
GRANT USAGE ON SEQUENCE child_n_seq TO catalog_browser;
--> ok 0
CREATE SCHEMA unseen;
--> ok 0
CREATE TABLE unseen.t (n int);
--> ok 0
SET LOCAL ROLE catalog_browser;
--> ok 0
SELECT table_name, column_name FROM information_schema.columns WHERE table_name IN ('parent', 'child', 'cheap', 't') ORDER BY 1, 2;
--> table_name name | column_name name
--> cheap | head
--> cheap | id
--> parent | a
SELECT table_name, view_definition FROM information_schema.views WHERE table_name IN ('cheap', 'own');
--> table_name name | view_definition varchar
--> cheap | NULL
SELECT constraint_name, column_name FROM information_schema.key_column_usage WHERE table_name IN ('parent', 'child');
--> constraint_name name | column_name name
--> parent_pkey | a
SELECT count(*) FROM information_schema.table_constraints WHERE table_name IN ('parent', 'child');
--> count int8
--> 0
SELECT grantee, table_name, privilege_type, is_grantable FROM information_schema.table_privileges WHERE table_name IN ('parent', 'cheap');
--> grantee name | table_name name | privilege_type varchar | is_grantable varchar
--> PUBLIC | cheap | INSERT | NO
SELECT grantee, table_name, column_name, privilege_type FROM information_schema.role_column_grants WHERE table_name IN ('parent', 'cheap');
--> grantee name | table_name name | column_name name | privilege_type varchar
--> catalog_browser | parent | a | SELECT
SELECT object_name, privilege_type FROM information_schema.role_usage_grants WHERE object_type = 'SEQUENCE';
--> object_name name | privilege_type varchar
--> child_n_seq | USAGE
SELECT role_name, (SELECT count(*) FROM information_schema.schemata WHERE schema_name = 'unseen') FROM information_schema.enabled_roles;
--> role_name name | count int8
--> catalog_browser | 0
SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = 'unseen';
--> relname name
--> t
SAVEPOINT refused;
--> ok 0
SELECT 'unseen.t'::regclass;
--> error 42501
ROLLBACK TO refused;
--> ok 0
SELECT rolname FROM pg_authid;
--> error 42501
ROLLBACK;
--> ok 0
