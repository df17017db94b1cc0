-- inet and cidr.
SELECT '10.1.2.3'::inet, '10.1.2.3'::inet::text, '10.1/16'::inet, '192.168.1'::cidr, '10'::cidr, '2001:DB8:0:0:1::1/64'::inet, '::ffff:1.2.3.4'::inet,
  '10.1.2.3/8'::inet::cidr, abbrev('10.1.0.0/16'::cidr), abbrev('2001:db8::/48'::cidr);
--> inet inet | text text | inet inet | cidr cidr | cidr cidr | inet inet | inet inet | cidr cidr | abbrev text | abbrev text
--> 10.1.2.3 | 10.1.2.3/32 | 10.1.0.0/16 | 192.168.1.0/24 | 10.0.0.0/8 | 2001:db8::1:0:0:1/64 | ::ffff:1.2.3.4 | 10.0.0.0/8 | 10.1/16 | 2001:db8::/48
SELECT '10.1.2.3/8'::cidr;
--> error 22P02
SELECT '10.1.2'::inet;
--> error 22P02
SELECT '::1/129'::inet;
--> error 22P02
CREATE TABLE hosts (address inet PRIMARY KEY, net cidr);
--> ok 0
INSERT INTO hosts SELECT a, a FROM unnest('{10.1.2.3,10.1.2.3/8,10.0.0.0/8,10.0.0.0/16,9.255.255.255,::1,2001:db8::5/32,0.0.0.0/0}'::inet[]) a;
--> ok 8
INSERT INTO hosts VALUES ('10.1.2.3/32');
--> error 23505
SELECT address, net, host(address), masklen(address), family(address), netmask(address), hostmask(address), broadcast(address),
  address << '10.0.0.0/8' AS within, address <<= '10.0.0.0/8' AS within_or_is, net && '10.1.0.0/16' AS overlaps FROM hosts ORDER BY address;
--> address inet | net cidr | host text | masklen int4 | family int4 | netmask inet | hostmask inet | broadcast inet | within bool | within_or_is bool | overlaps bool
--> 0.0.0.0/0 | 0.0.0.0/0 | 0.0.0.0 | 0 | 4 | 0.0.0.0 | 255.255.255.255 | 255.255.255.255/0 | f | f | t
--> 9.255.255.255 | 9.255.255.255/32 | 9.255.255.255 | 32 | 4 | 255.255.255.255 | 0.0.0.0 | 9.255.255.255 | f | f | f
--> 10.0.0.0/8 | 10.0.0.0/8 | 10.0.0.0 | 8 | 4 | 255.0.0.0 | 0.255.255.255 | 10.255.255.255/8 | f | t | t
--> 10.1.2.3/8 | 10.0.0.0/8 | 10.1.2.3 | 8 | 4 | 255.0.0.0 | 0.255.255.255 | 10.255.255.255/8 | f | t | t
--> 10.0.0.0/16 | 10.0.0.0/16 | 10.0.0.0 | 16 | 4 | 255.255.0.0 | 0.0.255.255 | 10.0.255.255/16 | t | t | f
--> 10.1.2.3 | 10.1.2.3/32 | 10.1.2.3 | 32 | 4 | 255.255.255.255 | 0.0.0.0 | 10.1.2.3 | t | t | t
--> ::1 | ::1/128 | ::1 | 128 | 6 | ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff | :: | ::1 | f | f | f
--> 2001:db8::5/32 | 2001:db8::/32 | 2001:db8::5 | 32 | 6 | ffff:ffff:: | ::ffff:ffff:ffff:ffff:ffff:ffff | 2001:db8:ffff:ffff:ffff:ffff:ffff:ffff/32 | f | f | f
SELECT min(address), max(address), count(DISTINCT net), count(*) FILTER (WHERE address = net) FROM hosts;
--> min inet | max inet | count int8 | count int8
--> 0.0.0.0/0 | 2001:db8::5/32 | 7 | 6
SELECT net FROM hosts WHERE address = '10.1.2.3/8';
--> net cidr
--> 10.0.0.0/8
SELECT inet '10.0.0.255' + 1, inet '::1:0' - 1, inet '10.0.1.0' - inet '10.0.2.0', ~inet '10.0.0.0/8', inet '10.1.2.3/8' & '255.255.0.0', inet '::1' | '1::',
  set_masklen(cidr '10.1.0.0/16', 8), set_masklen(inet '10.1.0.0/16', -1), inet_merge('10.1.0.0/16', '10.3.0.1'), inet_same_family('::1', '1.1.1.1');
--> ?column? inet | ?column? inet | ?column? int8 | ?column? inet | ?column? inet | ?column? inet | set_masklen cidr | set_masklen inet | inet_merge cidr | inet_same_family bool
--> 10.0.1.0 | ::ffff | -256 | 245.255.255.255/8 | 10.1.0.0 | 1::1 | 10.0.0.0/8 | 10.1.0.0 | 10.0.0.0/14 | f
SELECT inet '255.255.255.255' + 1;
--> error 22003
SELECT inet '::1' - inet '1.1.1.1';
--> error 22023
