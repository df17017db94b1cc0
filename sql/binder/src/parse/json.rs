//! The SQL standard's JSON syntax. Each form becomes a call with its clauses as constant arguments:
//!
//! | form | arguments |
//! | --- | --- |
//! | `IS JSON` | the value, the kind, unique keys |
//! | `JSON` | the value, unique keys |
//! | `JSON_OBJECT` | no RETURNING, absent on null, unique keys, then keys and values |
//! | `JSON_ARRAY` | no RETURNING, absent on null, then the values |
//! | `JSON_OBJECTAGG`, `JSON_ARRAYAGG` | the key and the value, or the value; then absent on null, and unique keys |
//! | `JSON_VALUE`, `JSON_QUERY`, `JSON_EXISTS` | the document, the path, then a [`Clauses`], then names and values |

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{Expr, FunctionArgumentClause, FunctionArguments, UnaryOperator, Value};
use sqlparser::tokenizer::Span;

use super::cursor::Cursor;
use super::operand::string;
use super::syntax::{ARRAY_SUBQUERY, EMPTY_ARRAY, Positioned, TypeName, VARIADIC, call, cast};

pub(crate) const IS_JSON: &str = "sql_is_json";

/// What follows the path of JSON_VALUE and its kin, or of a column of JSON_TABLE.
pub(super) struct Clauses {
    /// As the functions take them.
    pub words: String,
    /// On empty and on error, cast to the result's type.
    pub defaults: [Expr; 2],
}

pub(super) fn constant(value: Value, span: Span) -> Expr {
    Expr::Value(value.with_span(span))
}

pub(super) fn flag(truth: bool, span: Span) -> Expr {
    constant(Value::Boolean(truth), span)
}

pub(super) fn as_type(value: Expr, name: &str, span: Span) -> Expr {
    cast(Box::new(value), TypeName::built_in(name, span))
}

impl Cursor {
    /// What follows `IS [NOT]`.
    pub(super) fn json_test(&mut self, value: Expr, negated: bool) -> Result<Expr> {
        let span = self.span();
        self.expect("json")?;
        let kind = self.eat_any(&["value", "array", "object", "scalar"]).unwrap_or("value");
        let test = call(IS_JSON, span, vec![value, string(kind.into(), span), self.unique_keys()]);
        Ok(if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(test) } } else { test })
    }

    pub(super) fn at_json_call(&self) -> bool {
        #[rustfmt::skip]
        const NAMES: [&str; 9] = [
            "json", "json_object", "json_array", "json_objectagg", "json_arrayagg", "json_serialize", "json_value",
            "json_query", "json_exists",
        ];
        self.spelling(1) == "(" && NAMES.contains(&self.spelling(0))
    }

    pub(super) fn json_call(&mut self) -> Result<Expr> {
        let (name, span) = (self.spelling(0).to_owned(), self.span());
        self.advance();
        self.advance();
        let mut order = Vec::new();
        let mut args = match &*name {
            "json" => vec![self.json_input()?, self.unique_keys()],
            "json_serialize" => vec![self.json_input()?],
            "json_object" => self.object_arguments()?,
            "json_array" => self.array_arguments()?,
            "json_objectagg" => {
                let key = self.expr()?;
                vec![key, self.member_value()?, self.absent_on_null(false), self.unique_keys()]
            }
            "json_arrayagg" => {
                let value = self.json_input()?;
                order = if self.eat("order by") { self.sort_keys()? } else { order };
                vec![value, self.absent_on_null(true)]
            }
            _ => self.query_arguments(&name["json_".len()..])?,
        };
        let returning = if name == "json" { None } else { self.json_returning()? };
        self.expect(")")?;
        if let ("json_object" | "json_array", Some(_), Some(first)) = (&*name, &returning, args.first_mut()) {
            *first = flag(false, span);
        }
        let mut result = call(&name, span, args);
        if let Expr::Function(function) = &mut result
            && let FunctionArguments::List(list) = &mut function.args
            && name.ends_with("agg")
        {
            list.clauses.extend((!order.is_empty()).then_some(FunctionArgumentClause::OrderBy(order)));
            function.filter = self.filter_of_call()?;
            function.over = if self.eat("over") { Some(self.window_after_over()?) } else { None };
        }
        Ok(returning.into_iter().fold(result, |result, ty| returned_as(result, ty, span)))
    }

    fn json_returning(&mut self) -> Result<Option<TypeName>> {
        let ty = if self.eat("returning") { Some(self.type_name()?) } else { None };
        if ty.is_some() {
            self.json_format()?;
        }
        Ok(ty)
    }

    pub(super) fn json_format(&mut self) -> Result<bool> {
        let found = self.eat("format json");
        if found && self.eat("encoding") && !self.eat("utf8") {
            return Err(self.unsupported("a JSON encoding other than UTF8"));
        }
        Ok(found)
    }

    /// A value, which `FORMAT JSON` makes JSON text to be read.
    pub(super) fn json_input(&mut self) -> Result<Expr> {
        let (span, value) = (self.span(), self.expr()?);
        Ok(if self.json_format()? { call("json", span, vec![value, flag(false, span)]) } else { value })
    }

    fn unique_keys(&mut self) -> Expr {
        let clause = self.eat_any(&["with unique keys", "with unique", "without unique keys", "without unique"]);
        flag(clause.is_some_and(|clause| clause.starts_with("with ")), self.span())
    }

    fn absent_on_null(&mut self, default: bool) -> Expr {
        let clause = self.eat_any(&["absent on null", "null on null"]);
        flag(clause.map_or(default, |clause| clause.starts_with("absent")), self.span())
    }

    fn member_value(&mut self) -> Result<Expr> {
        self.eat_any(&[":", "value"]).ok_or_else(|| self.unexpected())?;
        self.json_input()
    }

    fn object_arguments(&mut self) -> Result<Vec<Expr>> {
        let (span, mut members) = (self.span(), Vec::new());
        while if members.is_empty() { !self.at(")") && !self.at("returning") } else { self.eat(",") } {
            let key = self.expr()?;
            // The older function of the same name, which takes arrays.
            if members.is_empty() && (self.at(")") || self.at(",")) {
                return Ok([key].into_iter().chain(self.expr_after(",")?).collect());
            }
            members.extend([key, self.member_value()?]);
        }
        Ok([flag(true, span), self.absent_on_null(false), self.unique_keys()].into_iter().chain(members).collect())
    }

    fn array_arguments(&mut self) -> Result<Vec<Expr>> {
        let span = self.span();
        let values = match self.spelling(0) {
            ")" | "returning" => Vec::new(),
            "select" | "with" | "values" | "table" => {
                let rows = call(ARRAY_SUBQUERY, span, vec![Expr::Subquery(self.query()?)]);
                self.json_format()?;
                vec![call(VARIADIC, span, vec![rows])]
            }
            _ => self.list(Self::json_input)?,
        };
        Ok([flag(true, span), self.absent_on_null(true)].into_iter().chain(values).collect())
    }

    /// `kind` is `value`, `query` or `exists`.
    fn query_arguments(&mut self, kind: &str) -> Result<Vec<Expr>> {
        let span = self.span();
        let document = as_type(self.json_input()?, "jsonb", span);
        self.expect(",")?;
        let path = as_type(self.expr()?, "jsonpath", span);
        let passing = self.passing()?;
        let ty = match kind {
            "exists" => TypeName::built_in("bool", span),
            _ => self
                .json_returning()?
                .unwrap_or_else(|| TypeName::built_in(if kind == "value" { "text" } else { "jsonb" }, span)),
        };
        let Clauses { words, defaults } = self.json_clauses(kind, &ty)?;
        Ok([document, path, string(words, span)].into_iter().chain(defaults).chain(passing).collect())
    }

    /// Names and values in turn.
    pub(super) fn passing(&mut self) -> Result<Vec<Expr>> {
        let mut passed = Vec::new();
        while self.eat(if passed.is_empty() { "passing" } else { "," }) {
            let value = self.json_input()?;
            self.expect("as")?;
            let name = self.label()?;
            passed.extend([string(name.value, name.span), value]);
        }
        Ok(passed)
    }

    pub(super) fn json_clauses(&mut self, kind: &str, ty: &TypeName) -> Result<Clauses> {
        let (span, mut words) = (self.span(), vec![kind]);
        if kind == "query" {
            self.wrapper_and_quotes(&mut words)?;
        }
        let unsaid = constant(if kind == "exists" { Value::Boolean(false) } else { Value::Null }, span);
        let (mut defaults, mut next_case) = ([unsaid.clone(), unsaid], usize::from(kind == "exists"));
        while next_case < 2
            && let Some(default) = self.behavior(kind, ty)?
        {
            let case = if next_case == 0 && self.eat("on empty") { 0 } else { self.expect("on error").map(|()| 1)? };
            match default {
                Some(default) => defaults[case] = default,
                None => words.push(["error_on_empty", "error_on_error"][case]),
            }
            next_case = case + 1;
        }
        Ok(Clauses { words: words.join(" "), defaults: defaults.map(|default| cast(Box::new(default), ty.clone())) })
    }

    fn wrapper_and_quotes(&mut self, words: &mut Vec<&str>) -> Result<()> {
        let wrapper = self.eat_any(&["without", "with conditional", "with unconditional", "with"]);
        if wrapper.is_some() {
            self.eat("array");
            self.expect("wrapper")?;
        }
        let wraps = wrapper.filter(|wrapper| *wrapper != "without");
        words.extend(wraps.map(|wrapper| if wrapper == "with conditional" { "wrap_several" } else { "wrap" }));
        let position = self.position();
        let quotes = self.eat_any(&[
            "keep quotes on scalar string",
            "keep quotes",
            "omit quotes on scalar string",
            "omit quotes",
        ]);
        if quotes.is_some_and(|quotes| quotes.starts_with("omit")) {
            if wraps.is_some() {
                let message = "SQL/JSON QUOTES behavior must not be specified when WITH WRAPPER is used";
                return Err(Error::new(SqlState::SyntaxError, message).at(position));
            }
            words.push("omit_quotes");
        }
        Ok(())
    }

    /// What to give on empty or on error, if that comes next. The inner `None` is ERROR.
    fn behavior(&mut self, kind: &str, ty: &TypeName) -> Result<Option<Option<Expr>>> {
        let span = self.span();
        let behaviors =
            ["error", "null", "default", "empty array", "empty object", "empty", "true", "false", "unknown"];
        let Some(behavior) = self.eat_any(&behaviors) else { return Ok(None) };
        Ok(Some(Some(match (behavior, kind) {
            ("error", _) => return Ok(Some(None)),
            ("null", "value" | "query") | ("unknown", "exists") => constant(Value::Null, span),
            ("default", "value" | "query") => self.expr()?,
            ("empty" | "empty array", "query") if ty.is_array => call(EMPTY_ARRAY, span, Vec::new()),
            ("empty" | "empty array", "query") => string("[]".into(), span),
            ("empty object", "query") => string("{}".into(), span),
            ("true" | "false", "exists") => flag(behavior == "true", span),
            _ => {
                let message = format!("{} is not a behavior of JSON_{}", behavior.to_uppercase(), kind.to_uppercase());
                return Err(Error::new(SqlState::SyntaxError, message).at(span.position()));
            }
        })))
    }
}

/// JSON text as the type of a RETURNING clause.
fn returned_as(json: Expr, ty: TypeName, span: Span) -> Expr {
    if ty.is("bytea") {
        call("convert_to", span, vec![as_type(json, "text", span), string("UTF8".into(), span)])
    } else {
        cast(Box::new(json), ty)
    }
}
