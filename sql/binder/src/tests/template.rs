use fulmar_types::Style;

use super::bind_with;
use crate::Template;

/// The template, if it can stand for the text.
fn template_of(sql: &str) -> Option<String> {
    let mut template = Template::default();
    let bound = template.read(sql).then(|| bind_with(template.text(), template.declared()))?.ok()?;
    let values = template.values(sql, &bound.params, &Style::default())?;
    Template::stands_for(&bound, &values, &bind_with(sql, &[]).ok()?)
        .then(|| format!("{} {:?}", template.text(), template.declared()))
}

#[test]
fn texts_that_differ_in_values_share_a_template() {
    for (pattern, values) in [
        ("SELECT 1, 'a', round(n, 2) FROM t WHERE l = # ORDER BY 1 LIMIT #", ["1", "2147483647"]),
        ("select s from t where l=# and i between # and -5;", ["-1", "-2147483648"]),
        ("SELECT i FROM t WHERE l IN (#, #) AND i = ANY (ARRAY[1, 2])", ["2147483648", "9223372036854775807"]),
        ("SELECT i FROM t WHERE n > # GROUP BY 1 HAVING sum(l) > 3 OFFSET 2", ["1.50", "9223372036854775808"]),
        ("SELECT \"s\" FROM t WHERE s = # AND c = # AND v LIKE #", ["''", "'it''s $1 -- é /*'"]),
        (
            "SELECT count(*) FILTER (WHERE b) FROM t WHERE d = date # AND tz < #::timestamptz",
            ["'2024-01-01'", "'epoch'"],
        ),
        ("/* request # */ SELECT i FROM t WHERE l = ('1'::int8) -- #", ["a", "'b"]),
    ] {
        let [first, second] = values.map(|value| template_of(&pattern.replace('#', value)));
        assert!(first.is_some() && first == second, "{pattern}: {first:?} and {second:?}");
    }
}

#[test]
fn texts_that_bind_otherwise_do_not() {
    let texts = ["5", "-5", "5000000000", "5.0", "'5'", "(5)", "5::int8"];
    let templates = texts.map(|value| template_of(&format!("SELECT i FROM t WHERE l = {value}")).unwrap());
    assert!((1..texts.len()).all(|index| !templates[..index].contains(&templates[index])), "{templates:?}");
}

#[test]
fn a_template_that_could_mean_something_else_is_not_used() {
    for condition in [
        "s = E'a\\'b'",
        "s = U&'\\0061'",
        "s = $$a$$",
        "s = 'a'\n'b'",
        "s = 'a",
        "l = 1_000",
        "l = 0x10",
        "l = 1e3",
        "l = 5AND b",
        "l !=-5",
        "l = -5::int2",
        "l = 5 /* /* */ AND b */",
        "l = 5 /*",
        "iv = '1'::interval day",
        "v = 'abcdef'::varchar(5)",
        "'1' BETWEEN i AND s::date::text",
        "l = 'x'",
        "l = 5)",
    ] {
        assert_eq!(template_of(&format!("SELECT i FROM t WHERE {condition}")), None, "{condition}");
    }
    assert_eq!(template_of("DELETE FROM t WHERE l = 5"), None);
}
