//! Takes the literals out of a query's conditions and limits, so that texts which differ only in those share a plan.
//!
//! It is one pass over the bytes, and no parse. That is safe for two reasons. Texts with one template have the same
//! tokens but for the literals' values, since anything that this pass might cut otherwise than the lexer makes it give
//! up. And a template is used only once [`Template::stands_for`] has compared its plan with that of such a text.

use std::ops::Range;

use fulmar_functions::{Expr, ExprKind};
use fulmar_types::{Style, Type, Value, parse_text};

use crate::coerce::cast;
use crate::{Bound, Statement};

/// Words after which a value may begin.
const LEADS: [&str; 10] = ["where", "and", "or", "not", "between", "like", "ilike", "limit", "offset", "first"];
/// The types that are usual in front of a string. An interval's fields may follow its string, so it is not among them.
const PREFIX_TYPES: [&str; 4] = ["date", "timestamp", "timestamptz", "uuid"];

/// Kept from one text to the next, for its buffers.
#[derive(Default)]
pub struct Template {
    text: String,
    declared: Vec<Option<Type>>,
    literals: Vec<Lifted>,
}

/// The ranges are of the original text.
enum Lifted {
    Integer(i64),
    Number(Range<usize>),
    Quoted(Range<usize>),
}

/// The token before the one that is being read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Previous {
    /// An operator, a mark or a keyword that a value may follow.
    Lead,
    /// A word, from and to these bytes.
    Word(usize, usize),
    Value,
}

fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known))
}

fn end_of(bytes: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    bytes[start..].iter().position(|&byte| !belongs(byte)).map_or(bytes.len(), |length| start + length)
}

/// Of the string or name whose opening quote is at `start`.
fn end_of_quoted(bytes: &[u8], start: usize) -> Option<usize> {
    let (quote, mut end) = (bytes[start], start);
    while bytes.get(end) == Some(&quote) {
        end = end_of(bytes, end + 1, |byte| byte != quote) + 1;
    }
    (end <= bytes.len()).then_some(end)
}

/// Of plain digits with at most one point.
fn end_of_number(bytes: &[u8], start: usize) -> Option<usize> {
    let mut end = end_of(bytes, start, |byte| byte.is_ascii_digit());
    if bytes.get(end) == Some(&b'.') {
        end = end_of(bytes, end + 1, |byte| byte.is_ascii_digit());
    }
    bytes.get(end).is_none_or(|&next| !continues_word(next) && next != b'.').then_some(end)
}

impl Template {
    /// Gives whether `sql` is a SELECT with a literal to take out.
    pub fn read(&mut self, sql: &str) -> bool {
        self.text.clear();
        self.declared.clear();
        self.literals.clear();
        self.scan(sql).is_some() && !self.literals.is_empty()
    }

    /// With a parameter for each literal.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The literals' types. A string has none until its place gives it one.
    pub fn declared(&self) -> &[Option<Type>] {
        &self.declared
    }

    fn scan(&mut self, sql: &str) -> Option<()> {
        let bytes = sql.as_bytes();
        let (mut at, mut copied, mut depth) = (0, 0, 0_usize);
        let (mut previous, mut is_select, mut lifts) = (Previous::Lead, false, false);
        // Puts something in the place of a range of the text.
        let mut replace = |text: &mut String, range: Range<usize>, parts: &[&str]| {
            text.push_str(&sql[copied..range.start]);
            text.extend(parts.iter().copied());
            copied = range.end;
        };
        while let Some(&byte) = bytes.get(at) {
            let start = at;
            at += 1;
            match (byte, bytes.get(at)) {
                (b' ' | b'\t'..=b'\r', _) => {}
                // Comments often carry a request's id.
                (b'-', Some(b'-')) => {
                    at = end_of(bytes, at, |byte| !matches!(byte, b'\n' | b'\r'));
                    replace(&mut self.text, start..at, &["--"]);
                }
                (b'/', Some(b'*')) => {
                    let inside = &sql[at + 1..];
                    at += 3 + inside.find("*/").filter(|&length| !inside[..=length].contains("/*"))?;
                    replace(&mut self.text, start..at, &["/**/"]);
                }
                (b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.., _) => {
                    at = end_of(bytes, at, continues_word);
                    let word = &sql[start..at];
                    is_select = is_select || word.eq_ignore_ascii_case("select");
                    // Before a quote, a word may change how the string is read.
                    if !is_select || matches!(bytes.get(at), Some(b'\'' | b'&')) {
                        return None;
                    }
                    if depth == 0 && is_among(word, &["where", "limit", "offset", "fetch", "group", "order", "having"])
                    {
                        lifts = !is_among(word, &["group", "order", "having"]);
                    }
                    previous = if lifts && is_among(word, &LEADS) { Previous::Lead } else { Previous::Word(start, at) };
                }
                (b'$', _) => return None,
                (b'"', _) => (at, previous) = (end_of_quoted(bytes, start)?, Previous::Value),
                (b'\'', _) => {
                    at = end_of_quoted(bytes, start)?;
                    let (literal, mut digits) = (Lifted::Quoted(start + 1..at - 1), itoa::Buffer::new());
                    match previous {
                        Previous::Lead if lifts => {
                            let number = digits.format(self.lift(literal, None));
                            replace(&mut self.text, start..at, &[" $", number, " "]);
                        }
                        Previous::Word(from, to)
                            if lifts
                                && sql[to..start].trim_ascii().is_empty()
                                && is_among(&sql[from..to], &PREFIX_TYPES) =>
                        {
                            let number = digits.format(self.lift(literal, None));
                            replace(&mut self.text, from..at, &["/*t*/($", number, "::", &sql[from..to], ")"]);
                        }
                        _ => {}
                    }
                    previous = Previous::Value;
                }
                (b'0'..=b'9', _) | (b'.' | b'-', Some(b'0'..=b'9')) if byte != b'-' || previous == Previous::Lead => {
                    at = end_of_number(bytes, start + usize::from(byte == b'-'))?;
                    if lifts && previous == Previous::Lead {
                        let number = match sql[start..at].parse() {
                            Ok(small) if i32::try_from(small).is_ok() => {
                                self.lift(Lifted::Integer(small), Some(Type::Int4))
                            }
                            Ok(large) => self.lift(Lifted::Integer(large), Some(Type::Int8)),
                            Err(_) => self.lift(Lifted::Number(start..at), Some(Type::Numeric(None))),
                        };
                        // A sign binds less tightly than a cast, and may be part of an operator.
                        let lead = if byte == b'-' { " /*-*/$" } else { " $" };
                        replace(&mut self.text, start..at, &[lead, itoa::Buffer::new().format(number), " "]);
                    }
                    previous = Previous::Value;
                }
                (b')' | b']', _) => (depth, previous) = (depth.checked_sub(1)?, Previous::Value),
                _ => (depth, previous) = (depth + usize::from(matches!(byte, b'(' | b'[')), Previous::Lead),
            }
        }
        replace(&mut self.text, at..at, &[]);
        Some(())
    }

    /// Gives the number of its parameter.
    fn lift(&mut self, literal: Lifted, ty: Option<Type>) -> usize {
        self.literals.push(literal);
        self.declared.push(ty);
        self.literals.len()
    }

    /// The literals of `sql`, which was the last to be read, as `types`. None if one is not of its type.
    pub fn values(&self, sql: &str, types: &[Type], style: &Style) -> Option<Vec<Value>> {
        let value = |(literal, &ty): (&Lifted, &Type)| match literal {
            Lifted::Integer(number) => Some(Value::Int(*number)),
            Lifted::Quoted(range) if sql[range.clone()].contains('\'') => {
                parse_text(&sql[range.clone()].replace("''", "'"), ty, style).ok()
            }
            Lifted::Number(range) | Lifted::Quoted(range) => parse_text(&sql[range.clone()], ty, style).ok(),
        };
        self.literals.iter().zip(types).map(value).collect()
    }

    /// Whether the bound template, given these values, is the very plan that the text with the literals has.
    pub fn stands_for(template: &Bound, values: &[Value], original: &Bound) -> bool {
        let (Statement::Query(template), Statement::Query(original)) = (&template.statement, &original.statement)
        else {
            return false;
        };
        let literal = |expr: &Expr| match expr.kind {
            ExprKind::Param(index) => Some(Expr::literal(values.get(index)?.clone(), expr.ty)),
            _ => None,
        };
        let mut fill = |expr: &Expr| match &expr.kind {
            ExprKind::Cast { input, explicit } => Some(cast(literal(input)?, expr.ty, *explicit)),
            _ => literal(expr),
        };
        let mut plan = template.plan.clone();
        plan.each_node(&mut |node| node.exprs_mut().into_iter().for_each(|expr| expr.replace(&mut fill)));
        plan == original.plan && template.columns == original.columns
    }
}
