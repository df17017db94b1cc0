//! Holds the vectorised evaluator, the folder and the analyses to `eval_row`, on seeded random expressions.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, Decimal64Array, Decimal128Array, DictionaryArray, Int32Array, StringViewArray, UInt32Array,
};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use fulmar_types::{CompareOp, Numeric, Style, TimeZone, Type, Value, array_of, parse_text, value_at};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::registry::all_functions;
use crate::{
    Context, Expr, ExprKind, Function, Program, Slot, Volatility, as_test, can_fail, cast_context, eval_row, fold,
    function_taking,
};

const NUMERIC: Type = Type::Numeric(None);
const MONEY: Type = Type::Numeric(Some((15, 2)));
const MODIFIED: [Type; 5] =
    [MONEY, Type::Numeric(Some((38, 10))), Type::Char(Some(20)), Type::Varchar(Some(30)), Type::Timestamp(Some(0))];
const OPERATORS: [CompareOp; 6] =
    [CompareOp::Eq, CompareOp::NotEq, CompareOp::Lt, CompareOp::LtEq, CompareOp::Gt, CompareOp::GtEq];

/// Ordinary values, which kernels take, and awkward ones, which they must decline or get right.
fn samples(ty: Type) -> [&'static str; 2] {
    match ty {
        Type::Bool => ["t|f"; 2],
        Type::Int2 => ["1|2|-3|7|20", "0|-1|32767|-32768"],
        Type::Int4 => ["1|2|-3|7|20", "0|-1|2147483647|-2147483648"],
        Type::Int8 => ["1|2|-3|7|20", "0|-1|9007199254740993|9223372036854775807|-9223372036854775808"],
        Type::Float4 => ["1.5|-2.25|7|0.1", "0|-0|NaN|inf|-inf|3e38|1e-38"],
        Type::Float8 => ["1.5|-2.25|7|0.1", "0|-0|NaN|inf|-inf|1e308|1e-308"],
        MONEY => ["1|0.05|-2.5|7|19.95", "0|NaN|9999999999999.99|-9999999999999.99"],
        Type::Numeric(Some(_)) => ["1|0.05|-2.5|7", "0|NaN|1e27|-922337203.6854775807"],
        Type::Numeric(None) => ["1.00|0.05|-2.50|7.00", "0|7|1.125|NaN|inf|1e-20|1e40|9223372036854775807"],
        Type::Date => ["2024-02-29|1999-12-31|2000-01-01|2021-01-03", "infinity|-infinity|0044-03-15 BC|500000-01-01"],
        Type::Time(_) => ["00:00|13:14:15.5", "24:00"],
        Type::Timestamp(_) | Type::Timestamptz(_) => [
            "2024-03-31 01:30|2024-10-27 02:30|2000-01-01|1999-12-31 23:59:58.25|2024-02-29",
            "infinity|-infinity|0044-03-15 BC|294276-12-30",
        ],
        Type::Interval(_) => ["1 day|24 hours|-90 min|15 sec", "0|1 mon|infinity|200000 years"],
        Type::Bytea => ["a|ab|a run of many bytes", "|\\x00ff"],
        Type::Uuid => ["c0ffee0012344abc8def00000000002a|00000000000000000000000000000000"; 2],
        Type::Hll => ["\\x110000000000000001|\\x1100000000000000010000000000000002", "\\x11"],
        Type::DdSketch => ["\\x133ff0000000000000|\\x13bff00000000000004000000000000000", "\\x13"],
        Type::TimeTz(_) => ["00:00+02|13:14:15.5-09:30", "24:00+00"],
        Type::Oid | Type::Reg(_) => ["1|2|16384", "0|4294967295"],
        _ => ["year|month|hour|second|week|epoch|a long string of ö|a long string of o|%o%|_o%", "|7|ö |%|(|\\"],
    }
}

/// The others have no kernels, and so no second form.
fn has_samples(function: &Function) -> bool {
    let is_sampled = |ty: Type| Type::ALL[..24].contains(&ty.element().unwrap_or(ty)) || matches!(ty, Type::TimeTz(_));
    function.set.is_none() && function.args.iter().copied().chain([function.result]).all(is_sampled)
}

struct Generator {
    rng: StdRng,
    rows: usize,
    awkwardness: f64,
    columns: Vec<(ArrayRef, Vec<Value>)>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let (rows, awkwardness) =
            (*[1, 5, 70].choose(&mut rng).unwrap(), *[0.0, 0.0, 0.1, 0.5].choose(&mut rng).unwrap());
        Self { rng, rows, awkwardness, columns: Vec::new() }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn any_type(&mut self) -> Type {
        self.pick(&[&Type::ALL[..17], &MODIFIED, &[Type::Oid, Type::Name, Type::InternalChar]].concat())
    }

    fn value(&mut self, ty: Type, nulls: f64) -> Value {
        let choices: Vec<_> = samples(ty)[usize::from(self.rng.random_bool(self.awkwardness))].split('|').collect();
        let value = match ty {
            Type::Array(element) => Value::array(element.ty(), [(); 2].map(|()| self.value(element.ty(), 0.2))),
            _ => parse_text(self.pick(&choices), ty, &Style::default()).unwrap(),
        };
        if self.rng.random_bool(nulls) { Value::Null } else { value }
    }

    fn literal(&mut self, ty: Type) -> Expr {
        Expr::literal(self.value(ty, 0.05), ty)
    }

    /// A slice of a larger array, at times in a loose form with rubbish under its nulls.
    fn column(&mut self, ty: Type) -> Expr {
        let nulls = self.pick(&[0.0, 0.3]);
        let pool: Vec<Value> = (0..6).map(|_| self.value(ty, 0.0)).collect();
        let keys: Vec<u32> = (0..self.rows + 3).map(|_| self.rng.random_range(0..5)).collect();
        let valid: NullBuffer = keys.iter().map(|_| !self.rng.random_bool(nulls)).collect();
        let value = |(key, valid): (&u32, bool)| if valid { pool[*key as usize].clone() } else { Value::Null };
        let values: Vec<Value> = keys.iter().zip(&valid).map(value).collect();
        let mantissa = |value: &Value| match value {
            Value::Numeric(number) => {
                number.as_fixed().filter(|&(n, scale)| scale == 2 && n.abs() < 1 << 59).map(|n| n.0)
            }
            _ => Some(i128::from(i64::MAX - 1)),
        };
        let mantissas = values.iter().map(mantissa).collect::<Option<Vec<i128>>>();
        let array: ArrayRef = match (self.rng.random_range(0..3), ty, mantissas) {
            (0, Type::Numeric(_), Some(mantissas)) => {
                let narrow = mantissas.into_iter().map(|n| n as i64).collect();
                Arc::new(Decimal64Array::new(narrow, Some(valid)).with_data_type(DataType::Decimal64(18, 2)))
            }
            (1, Type::Numeric(_), Some(mantissas)) => Arc::new(
                Decimal128Array::new(mantissas.into(), Some(valid)).with_data_type(DataType::Decimal128(38, 2)),
            ),
            (0, ..) if ty.is_string() => {
                Arc::new(DictionaryArray::new(UInt32Array::new(keys.into(), Some(valid)), array_of(ty, &pool).unwrap()))
            }
            (0, Type::Int4 | Type::Date, _) => {
                let natives = values.iter().map(|value| value.physical_int().map_or(i32::MIN, |n| n as i32));
                Arc::new(Int32Array::new(natives.collect(), Some(valid)))
            }
            _ => array_of(ty, &values).unwrap(),
        };
        self.columns.push((array.slice(3, self.rows), values[3..].to_vec()));
        Expr::slot(Slot(self.columns.len() as u32 - 1), ty)
    }

    fn list(&mut self, ty: Type, depth: u32) -> Vec<Expr> {
        (0..self.rng.random_range(2..4)).map(|_| self.expr(ty, depth)).collect()
    }

    fn call(&mut self, function: &'static Function, depth: u32) -> Expr {
        let any = self.any_type();
        let types = function.arg_types(function.args.len() + usize::from(function.variadic)).unwrap();
        let args = types.into_iter().map(|ty| self.expr(if ty == Type::Unknown { any } else { ty }, depth));
        Expr::call(function, args.collect())
    }

    fn expr(&mut self, ty: Type, depth: u32) -> Expr {
        let Some(depth) = depth.checked_sub(1) else {
            return if self.rng.random_bool(0.4) { self.literal(ty) } else { self.column(ty) };
        };
        let (other, op) = (self.any_type(), self.pick(&OPERATORS));
        let operand = if other == Type::Char(None) { Type::Text } else { other };
        let mut boxed = |ty| Box::new(self.expr(ty, depth));
        let (left, right) = (boxed(operand), boxed(operand));
        let kind = match self.rng.random_range(0..if ty == Type::Bool { 14 } else { 6 }) {
            0 => {
                let branches = self.list(Type::Bool, depth).into_iter().zip(self.list(ty, depth)).collect();
                ExprKind::Case { branches, otherwise: Box::new(self.expr(ty, depth)) }
            }
            1 => ExprKind::Coalesce(self.list(ty, depth)),
            2 | 3 => {
                let from = std::iter::repeat_with(|| self.any_type()).find(|from| cast_context(*from, ty).is_some());
                ExprKind::Cast { input: Box::new(self.expr(from.unwrap(), depth)), explicit: self.rng.random() }
            }
            4 | 5 => {
                let fit: Vec<_> = all_functions()
                    .iter()
                    .filter(|f| f.result == ty && f.specialize.is_some() && has_samples(f))
                    .collect();
                return if fit.is_empty() {
                    self.expr(ty, 0)
                } else {
                    let function = self.pick(&fit);
                    self.call(function, depth)
                };
            }
            6 => ExprKind::And(self.list(ty, depth)),
            7 => ExprKind::Or(self.list(ty, depth)),
            8 => ExprKind::Not(Box::new(self.expr(ty, depth))),
            9 if self.rng.random() => ExprKind::IsNull(left),
            9 => ExprKind::Same(left, right),
            10 if self.rng.random() => ExprKind::InList(left, self.list(operand, 0)),
            10 => ExprKind::InList(left, (0..self.pick(&[2, 12])).map(|_| self.literal(operand)).collect()),
            _ => ExprKind::Compare(op, left, right),
        };
        Expr { kind, ty }
    }

    fn check(mut self, expr: &Expr) {
        let zone = TimeZone::named(self.pick(&["UTC", "Europe/Oslo", "5.5"])).unwrap();
        let context = Context { style: Style { zone, ..Style::default() }, ..Context::default() };
        let by_rows = |expr: &Expr| -> fulmar_types::Result<Vec<Value>> {
            let at = |row: usize| eval_row(expr, &|slot| self.columns[slot.0 as usize].1[row].clone(), &[], &context);
            (0..self.rows).map(at).collect()
        };
        let layout: Vec<Slot> = (0..self.columns.len() as u32).map(Slot).collect();
        let arrays: Vec<ArrayRef> = self.columns.iter().map(|(array, _)| array.clone()).collect();
        let actual = Program::compile(expr, &layout).unwrap().eval(&arrays, self.rows, &context);
        let shown = expr.display(&[]);
        let Ok(expected) = by_rows(expr) else {
            assert!(actual.is_err(), "{shown} should fail");
            return assert!(can_fail(expr), "{shown} can fail");
        };
        let actual = actual.unwrap_or_else(|error| panic!("{shown}: {error}"));
        actual.to_data().validate_full().unwrap();
        assert_eq!(actual.len(), self.rows, "{shown}");
        let folded = fold(expr.clone(), &[], &context).unwrap_or_else(|error| panic!("folding {shown}: {error}"));
        assert_eq!(folded.ty, expr.ty, "{shown}");
        let (after_folding, test) = (by_rows(&folded).unwrap(), as_test(&folded).filter(|_| expr.ty == Type::Bool));
        for (row, expected) in expected.iter().enumerate() {
            let actual = value_at(&actual, expr.ty, row);
            assert!(actual.identical(expected), "{shown} gave {actual:?}, not {expected:?}");
            assert!(after_folding[row].identical(expected), "{shown} folded to {}", folded.display(&[]));
            if let Some((slot, test)) = &test {
                let passes = test.matches(&self.columns[slot.0 as usize].1[row]);
                assert_eq!(passes, *expected == Value::Bool(true), "{shown} as {test:?}");
            }
        }
    }
}

fn for_seeds(count: u64, make: impl Fn(&mut Generator) -> Expr) {
    for seed in 0..count {
        let mut generator = Generator::new(seed);
        let expr = make(&mut generator);
        generator.check(&expr);
    }
}

#[test]
fn every_function_agrees_with_its_row_form() {
    for function in all_functions().iter().filter(|f| f.volatility != Volatility::Volatile && has_samples(f)) {
        for_seeds(if function.specialize.is_some() { 20 } else { 1 }, |generator| generator.call(function, 0));
    }
}

#[test]
fn predicates_agree_with_their_row_form() {
    for_seeds(700, |generator| generator.expr(Type::Bool, 1));
}

#[test]
fn nested_expressions_agree_with_their_row_form() {
    for_seeds(700, |generator| {
        let (ty, depth) = (generator.any_type(), generator.pick(&[1, 1, 2]));
        generator.expr(ty, depth)
    });
}

#[test]
fn numeric_arithmetic_agrees_with_its_row_form() {
    for_seeds(100, |generator| generator.expr(NUMERIC, 2));
}

fn cast(input: Expr, ty: Type) -> Expr {
    Expr { kind: ExprKind::Cast { input: Box::new(input), explicit: false }, ty }
}

#[test]
fn comparisons_through_casts_become_the_same_test() {
    let date_as = |ty| (Type::Date, ty);
    let casts = [(Type::Int4, NUMERIC), date_as(Type::Timestamp(None)), date_as(Type::Timestamptz(None))];
    for (from, to) in casts {
        for_seeds(100, |generator| {
            Expr::compare(generator.pick(&OPERATORS), generator.literal(to), cast(generator.column(from), to))
        });
    }
    let day = cast(Expr::slot(Slot(0), Type::Date), Type::Timestamptz(None));
    let recent = Expr::compare(CompareOp::Gt, day, Expr::literal(Value::Timestamp(1), Type::Timestamptz(None)));
    assert!(as_test(&fold(recent, &[], &Context::default()).unwrap()).is_some());
}

fn operator(name: &str, args: Vec<Expr>) -> Expr {
    Expr::call(function_taking(name, &args.iter().map(|arg| arg.ty).collect::<Vec<_>>()).unwrap(), args)
}

fn run(expr: &Expr, column: ArrayRef) -> ArrayRef {
    let rows = column.len();
    Program::compile(expr, &[Slot(0)]).unwrap().eval(&[column], rows, &Context::default()).unwrap()
}

#[test]
fn a_pattern_sees_the_padding_of_char() {
    for pattern in ["year", "year %", "% ", "%r"] {
        let pattern = Expr::literal(Value::Text(pattern.into()), Type::Text);
        for_seeds(10, |generator| {
            operator("~~", vec![cast(generator.column(Type::Char(Some(20))), Type::Char(None)), pattern.clone()])
        });
    }
}

#[test]
fn decimals_widen_only_as_far_as_their_size_demands() {
    let ty = Type::Numeric(Some((18, 0)));
    let (x, one) = (Expr::slot(Slot(0), ty), Expr::literal(Value::Numeric(1.into()), NUMERIC));
    let cubic = operator("*", vec![operator("*", vec![x.clone(), operator("-", vec![one, x.clone()])]), x]);
    for (n, form) in
        [(1000_i64, DataType::Decimal64(18, 0)), (1 << 40, DataType::Decimal128(38, 0)), (1 << 50, NUMERIC.arrow())]
    {
        let column = array_of(ty, &[Value::Numeric(Numeric::from(n))]).unwrap();
        assert_eq!(*run(&cubic, column).data_type(), form);
    }
    assert!(!can_fail(&cubic));
}

#[test]
fn a_dictionary_value_that_no_row_has_raises_no_error() {
    let values = Arc::new(StringViewArray::from(vec!["7", "seven"]));
    let column = Arc::new(DictionaryArray::new(UInt32Array::from(vec![0; 5]), values));
    let result = run(&cast(Expr::slot(Slot(0), Type::Text), Type::Int4), column);
    assert_eq!(value_at(&result, Type::Int4, 4), Value::Int(7));
}
