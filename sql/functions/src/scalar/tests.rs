//! Holds the functions and casts to answers recorded from PostgreSQL 18.

use fulmar_types::{
    ColumnBuilder, Pseudo, Result, SqlState, Style, TimeZone, Type, Value, parse_text, to_text, value_at,
};

use crate::table::TableCall;
use crate::{Call, Context, Expr, ExprKind, cast_context, eval_row, function_taking, functions_named};

const NULL: &str = "\\N";

fn type_named(name: &str) -> Type {
    match name {
        "char(4)" => Type::Char(Some(4)),
        "varchar(4)" => Type::Varchar(Some(4)),
        "numeric(5,2)" => Type::Numeric(Some((5, 2))),
        "timestamp(0)" => Type::Timestamp(Some(0)),
        _ => Type::ALL.into_iter().find(|ty| ty.name() == name).unwrap(),
    }
}

/// `name` is a function's, or `::type` for a cast.
fn answer(name: &str, types: &[Type], args: &[&str], context: &Context) -> Result<String> {
    let style = &context.style;
    let value = |(&text, &ty)| if text == NULL { Ok(Value::Null) } else { parse_text(text, ty, style) };
    let values = args.iter().zip(types).map(value).collect::<Result<Vec<_>>>()?;
    if let Some(function) = function_taking(name, types).filter(|function| function.set.is_some()) {
        let (ty, mut column) = (function.result, [ColumnBuilder::new(function.result)]);
        let call = TableCall { call: Call { args: &values, types, result: ty, context }, columns: &[] };
        let mut rows = function.rows(&call)?;
        while rows.push_next(&mut column, false)? {}
        let results = column[0].finish();
        let printed: Vec<_> = (0..results.len()).map(|row| to_text(&value_at(&results, ty, row), ty, style)).collect();
        return Ok(printed.join(","));
    }
    let mut args: Vec<Expr> = values.into_iter().zip(types).map(|(value, ty)| Expr::literal(value, *ty)).collect();
    let expr = if let Some(to) = name.strip_prefix("::").map(type_named) {
        cast_context(types[0], to).ok_or_else(|| fulmar_types::Error::new(SqlState::CannotCoerce, ""))?;
        Expr { kind: ExprKind::Cast { input: Box::new(args.remove(0)), explicit: true }, ty: to }
    } else {
        let is_open = |ty: Type| matches!(ty, Type::Unknown | Type::Pseudo(Pseudo::AnyNonArray));
        let takes = |wanted: Vec<Type>| wanted.iter().zip(types).all(|(a, b)| is_open(*a) || *a == b.base());
        Expr::call(functions_named(name).iter().find(|f| f.arg_types(types.len()).is_some_and(takes)).unwrap(), args)
    };
    let value = eval_row(&expr, &|_| Value::Null, &[], context)?;
    Ok(if value.is_null() { NULL.to_owned() } else { to_text(&value, expr.ty, style) })
}

#[test]
fn answers_match_postgresql() {
    let cases = include_str!("answers.tsv");
    let style = Style { zone: TimeZone::named("Europe/Oslo").unwrap(), ..Style::default() };
    let context = Context { style, ..Context::default() };
    let (mut name, mut types, mut wrong) = ("", Vec::new(), Vec::new());
    for line in cases.lines().filter(|line| !line.starts_with("--")) {
        let Some(case) = line.strip_prefix('\t') else {
            let mut words = line.split(' ');
            (name, types) = (words.next().unwrap(), words.map(type_named).collect());
            continue;
        };
        let fields: Vec<&str> = case.split('\t').collect();
        let (expected, args) = fields.split_last().unwrap();
        let actual = answer(name, &types, args, &context).unwrap_or_else(|error| format!("!{}", error.state().code()));
        // Mathematical libraries differ in the last place.
        let close = |a: f64, b: f64| (a - b).abs() < 1e-15 * a.abs() && !name.starts_with("::");
        let floats = actual.parse().ok().zip(expected.parse().ok()).filter(|_| types.contains(&Type::Float8));
        if actual != *expected && !floats.is_some_and(|(a, b)| close(a, b)) {
            wrong.push(format!("{name}{types:?} {args:?} gave {actual:?}, not {expected:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn error_state(name: &str, types: &[Type], args: &[&str], context: &Context) -> SqlState {
    answer(name, types, args, context).unwrap_err().state()
}

#[test]
fn results_over_a_gigabyte_are_refused_before_they_are_built() {
    let (context, long) = (Context::default(), "a".repeat(40_000));
    for (name, types, args) in [
        ("repeat", &[Type::Text, Type::Int4][..], &["ab", "2147483647"][..]),
        ("lpad", &[Type::Text, Type::Int4], &["ab", "2147483647"]),
        ("replace", &[Type::Text; 3], &[&long, "a", &long]),
        ("format", &[Type::Text; 2], &["%2000000000s", "a"]),
    ] {
        assert_eq!(error_state(name, types, args, &context), SqlState::ProgramLimitExceeded, "{name}");
    }
}

#[test]
fn runaway_patterns_are_refused() {
    let deep = "(".repeat(100_000);
    for pattern in [&deep, "((((a|b){255}){255}){255})\\1", "((((){255}){255}){255}){255}(?=a)"] {
        let state = error_state("~", &[Type::Text; 2], &["a", pattern], &Context::default());
        assert_eq!(state, SqlState::InvalidRegularExpression);
    }
}

#[test]
fn no_signature_is_declared_twice() {
    let mut seen = hashbrown::HashSet::new();
    for function in crate::registry::all_functions() {
        assert!(seen.insert((function.name, &function.args)), "{function:?}");
    }
}
