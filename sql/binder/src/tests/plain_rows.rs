//! The short cut for rows of constants, held to the parser's answers.

use fulmar_functions::{Context, eval_row};
use fulmar_types::{Result, Value};

use crate::{Plan, parse};

fn rows(sql: &str) -> Result<Vec<Vec<Value>>> {
    super::bind_with(sql, &[])?;
    let mut plan = super::query(sql).plan;
    while let Plan::Map { input, .. } = plan {
        plan = *input;
    }
    let Plan::Values { rows, .. } = plan else { panic!("{plan:?}") };
    let value = |expr| eval_row(expr, &|_| Value::Null, &[], &Context::default());
    rows.iter().map(|row| row.iter().map(value).collect()).collect()
}

#[test]
fn values_and_errors_are_those_of_the_general_path() {
    let plain = "NULL|default|TRUE|0|-0|007|-32768|32768|2147483648|-9223372036854775808|9223372036854775808|1.|-2.505\
        |''|'it''s'|'é 漢'|'12'|'2026-02-03'::DATE|'2026-02-30'::date|'1.5'::numeric|'2026-01-01 10:00+02'::timestamptz";
    let other = "1e3|.5|1_000|0x1f|- 1|--1\n1|1+1|nullx|E'a'|'a'\n'b'|'1'::int|'1'::numeric(3)|'a|1 2|(1)|";
    for (constants, is_plain) in [(plain, true), (other, false)] {
        for constant in constants.split('|') {
            for column in ["b", "h", "i", "l", "f", "n", "s", "v", "c", "d", "tz"] {
                let sql = format!("INSERT INTO t (iv, \"{column}\") VALUES (NULL, NULL),\n('é', {constant}) ;");
                for sql in [sql.replace("('é'", "('1 day'"), sql.replace("iv,", "s,")] {
                    // Both prefixes are four characters, and a comment rules the short cut out.
                    let (short, general) = (format!("    {sql}"), format!("/**/{sql}"));
                    assert_eq!(format!("{:?}", rows(&short)), format!("{:?}", rows(&general)), "{sql}");
                    let took_it = |sql: &str| parse(sql).is_ok_and(|all| all[0].source.plain_rows.is_some());
                    assert_eq!((took_it(&short), took_it(&general)), (is_plain, false), "{sql}");
                }
            }
        }
    }
}

#[test]
fn what_follows_the_rows_keeps_its_place() {
    let sql = "INSERT INTO k VALUES (1, 'é'), (2, 'éé') RETURNING nothing";
    let error = super::bind_with(sql, &[]).unwrap_err();
    assert_eq!(error.position(), Some(sql.chars().count() - "nothing".len() + 1));
    for unusual in
        ["VALUES (1), (2) LIMIT 1", "SELECT 1 UNION VALUES (1), (2)", "(VALUES (1), (2))", "VALUES (1), (2, 3)"]
    {
        assert!(parse(&format!("INSERT INTO k {unusual}")).unwrap()[0].source.plain_rows.is_none(), "{unusual}");
    }
}
