//! Operators, by PostgreSQL's precedence.
//!
//! Every operator with a symbol becomes `BinaryOperator::Custom`, and so does LIKE. A chain of AND or OR becomes a
//! balanced tree, which is safe to walk and to drop at any length.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{BinaryOperator, Expr, ObjectName, UnaryOperator, Value};
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use super::operand::string;
use super::syntax::{BETWEEN_SYMMETRIC, PREFIX_OPERATOR, call, cast};
use crate::limits;

/// They are built in, and answer to whichever schema their extension was created in. No other has a schema of its own.
const TRIGRAM_OPERATORS: [&str; 10] = ["%", "<%", "%>", "<<%", "%>>", "<->", "<<->", "<->>", "<<<->", "<->>>"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    Like,
    Other,
    Sum,
    Product,
    Power,
    AtTimeZone,
    Collate,
    Sign,
    Postfix,
}

impl Cursor {
    pub fn expr(&mut self) -> Result<Expr> {
        self.expr_above(Precedence::Lowest)
    }

    /// Ends at an operator that binds no tighter than `floor`.
    pub fn expr_above(&mut self, floor: Precedence) -> Result<Expr> {
        if self.open_expressions >= limits::EXPRESSION_DEPTH {
            return Err(self.too_deep());
        }
        self.open_expressions += 1;
        let expr = stacker::maybe_grow(256 << 10, 2 << 20, || self.climb(floor));
        self.open_expressions -= 1;
        expr
    }

    /// Counts one more level above what has been read of the current expression.
    pub(super) fn rise(&mut self) -> Result<()> {
        self.height += 1;
        if self.height > limits::EXPRESSION_DEPTH { Err(self.too_deep()) } else { Ok(()) }
    }

    fn boxed_above(&mut self, floor: Precedence) -> Result<Box<Expr>> {
        self.expr_above(floor).map(Box::new)
    }

    fn climb(&mut self, floor: Precedence) -> Result<Expr> {
        let height_of_siblings = std::mem::take(&mut self.height);
        let mut left = self.prefixed()?;
        loop {
            self.rise()?;
            let precedence = self.next_precedence();
            if precedence <= floor {
                break;
            }
            left = self.infix(Box::new(left), precedence)?;
            let chains = matches!(left, Expr::BinaryOp { .. } | Expr::Between { .. });
            let associates = !matches!(precedence, Precedence::Comparison | Precedence::Like);
            if chains && !associates && self.next_precedence() == precedence {
                return Err(self.unexpected());
            }
        }
        self.height = self.height.max(height_of_siblings);
        Ok(left)
    }

    fn next_precedence(&self) -> Precedence {
        let is_pattern = |word| matches!(word, "between" | "in" | "like" | "ilike");
        match (self.spelling(0), self.spelling(1)) {
            // A word that ends an entry of a select list is its name.
            ("or" | "and" | "is" | "between" | "in" | "like" | "ilike" | "collate", "," | "from") => Precedence::Lowest,
            ("or", _) => Precedence::Or,
            ("and", _) => Precedence::And,
            ("is" | "isnull" | "notnull", _) => Precedence::Is,
            ("=" | "<>" | "<" | "<=" | ">" | ">=", _) => Precedence::Comparison,
            ("similar", "to") | ("not", "similar") => Precedence::Like,
            (word, next) if is_pattern(word) || (word == "not" && is_pattern(next)) => Precedence::Like,
            ("+" | "-", _) => Precedence::Sum,
            ("*" | "/" | "%", _) => Precedence::Product,
            ("^", _) => Precedence::Power,
            ("at", "time" | "local") => Precedence::AtTimeZone,
            ("collate", _) => Precedence::Collate,
            ("::" | "[" | "." | "overlaps", _) => Precedence::Postfix,
            ("operator", "(") => Precedence::Other,
            _ if matches!(self.token(0), Token::CustomBinaryOperator(_)) => Precedence::Other,
            _ => Precedence::Lowest,
        }
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let (op, floor) = match self.spelling(0) {
            "not" => (UnaryOperator::Not, Precedence::Not),
            "-" => (UnaryOperator::Minus, Precedence::Sign),
            "+" => (UnaryOperator::Plus, Precedence::Sign),
            "~" => (UnaryOperator::BitwiseNot, Precedence::Other),
            "@" => (UnaryOperator::PGAbs, Precedence::Other),
            "|/" => (UnaryOperator::PGSquareRoot, Precedence::Other),
            "||/" => (UnaryOperator::PGCubeRoot, Precedence::Other),
            "=" | "<>" | "<" | "<=" | ">" | ">=" | "/" | "%" | "^" => return Err(self.unexpected()),
            _ if self.at("operator (") || matches!(self.token(0), Token::CustomBinaryOperator(_)) => {
                let span = self.span();
                let symbol = string(self.symbol()?, span);
                return Ok(call(PREFIX_OPERATOR, span, vec![symbol, self.expr_above(Precedence::Other)?]));
            }
            _ => return self.operand(),
        };
        let start = self.span().start;
        self.advance();
        let mut expr = self.boxed_above(floor)?;
        // The sign is part of a number, so that -2147483648 is an integer.
        let mut inner = &mut *expr;
        while let Expr::Nested(nested) = inner {
            inner = nested;
        }
        if let (UnaryOperator::Minus, Expr::Value(literal)) = (op, inner)
            && let Value::Number(digits, _) = &mut literal.value
        {
            *digits = digits.strip_prefix('-').map_or_else(|| format!("-{digits}"), String::from);
            literal.span.start = start;
            return Ok(*expr);
        }
        Ok(Expr::UnaryOp { op, expr })
    }

    fn infix(&mut self, left: Box<Expr>, precedence: Precedence) -> Result<Expr> {
        match precedence {
            Precedence::Or => self.chain(left, "or", &BinaryOperator::Or, precedence),
            Precedence::And => self.chain(left, "and", &BinaryOperator::And, precedence),
            Precedence::Is => self.is_test(left),
            Precedence::Like => self.membership(left),
            Precedence::AtTimeZone | Precedence::Collate | Precedence::Postfix => self.postfix(left),
            _ => {
                let symbol = self.symbol()?;
                self.binary(left, symbol, precedence)
            }
        }
    }

    fn chain(&mut self, first: Box<Expr>, word: &str, op: &BinaryOperator, precedence: Precedence) -> Result<Expr> {
        let mut terms = vec![first];
        while self.eat(word) {
            terms.push(self.boxed_above(precedence)?);
        }
        while terms.len() > 1 {
            let mut rest = std::mem::take(&mut terms).into_iter();
            while let Some(left) = rest.next() {
                terms.push(match rest.next() {
                    Some(right) => Box::new(Expr::BinaryOp { left, op: op.clone(), right }),
                    None => left,
                });
            }
        }
        Ok(*terms.swap_remove(0))
    }

    fn symbol(&mut self) -> Result<String> {
        let spelled_out = self.eat("operator (");
        if spelled_out && !self.eat("pg_catalog .") && self.spelling(1) == "." {
            let (at, schema) = (self.position(), self.name()?);
            self.advance();
            if !TRIGRAM_OPERATORS.contains(&self.spelling(0)) {
                let message = format!("operator does not exist: {}.{}", schema.value, self.spelling(0));
                return Err(Error::new(SqlState::UndefinedFunction, message).at(at));
            }
        }
        if !matches!(self.token(0), Token::CustomBinaryOperator(_) | Token::Mul) {
            return Err(self.unexpected());
        }
        let symbol = self.spelling(0).to_owned();
        self.advance();
        if spelled_out {
            self.expect(")")?;
        }
        Ok(symbol)
    }

    fn binary(&mut self, left: Box<Expr>, symbol: String, precedence: Precedence) -> Result<Expr> {
        let op = BinaryOperator::Custom(symbol);
        let Some(quantifier) = self.eat_any(&["any", "some", "all"]) else {
            return Ok(Expr::BinaryOp { left, op, right: self.boxed_above(precedence)? });
        };
        if !self.at("(") {
            return Err(self.unexpected());
        }
        let right = Box::new(self.operand()?);
        Ok(match quantifier {
            "all" => Expr::AllOp { left, compare_op: op, right },
            _ => Expr::AnyOp { left, compare_op: op, right, is_some: false },
        })
    }

    fn is_test(&mut self, left: Box<Expr>) -> Result<Expr> {
        if let Some(word) = self.eat_any(&["isnull", "notnull"]) {
            return Ok(if word == "isnull" { Expr::IsNull(left) } else { Expr::IsNotNull(left) });
        }
        self.expect("is")?;
        let negated = self.eat("not");
        self.refuse(&["document"])?;
        if self.at("json") {
            return self.json_test(*left, negated);
        }
        if self.at("normalized") || self.spelling(1) == "normalized" {
            return self.normalized_test(left, negated);
        }
        let test: fn(Box<Expr>) -> Expr = match (self.eat_any(&["null", "true", "false", "unknown"]), negated) {
            (Some("null"), false) => Expr::IsNull,
            (Some("null"), true) => Expr::IsNotNull,
            (Some("true"), false) => Expr::IsTrue,
            (Some("true"), true) => Expr::IsNotTrue,
            (Some("false"), false) => Expr::IsFalse,
            (Some("false"), true) => Expr::IsNotFalse,
            (Some(_), false) => Expr::IsUnknown,
            (Some(_), true) => Expr::IsNotUnknown,
            (None, _) => {
                self.expect("distinct from")?;
                let test = if negated { Expr::IsNotDistinctFrom } else { Expr::IsDistinctFrom };
                return Ok(test(left, self.boxed_above(Precedence::Is)?));
            }
        };
        Ok(test(left))
    }

    fn normalized_test(&mut self, text: Box<Expr>, negated: bool) -> Result<Expr> {
        let (span, mut args) = (self.span(), vec![*text]);
        if !self.at("normalized") {
            args.push(self.normal_form()?);
        }
        self.expect("normalized")?;
        let test = call("is_normalized", span, args);
        Ok(if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(test) } } else { test })
    }

    fn membership(&mut self, expr: Box<Expr>) -> Result<Expr> {
        let negated = self.eat("not");
        if self.eat("in") {
            return if self.at_subquery() {
                Ok(Expr::InSubquery { expr, subquery: self.subquery()?, negated })
            } else {
                Ok(Expr::InList { expr, list: self.parenthesized(Self::expr)?, negated })
            };
        }
        if self.at("between") { self.between(expr, negated) } else { self.pattern(expr, negated) }
    }

    fn between(&mut self, expr: Box<Expr>, negated: bool) -> Result<Expr> {
        let span = self.span();
        self.expect("between")?;
        let symmetric = self.eat_any(&["symmetric", "asymmetric"]) == Some("symmetric");
        let low = self.boxed_above(Precedence::Not)?;
        self.expect("and")?;
        let high = self.boxed_above(Precedence::Like)?;
        if !symmetric {
            return Ok(Expr::Between { expr, negated, low, high });
        }
        let test = call(BETWEEN_SYMMETRIC, span, vec![*expr, *low, *high]);
        Ok(if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(test) } } else { test })
    }

    fn pattern(&mut self, left: Box<Expr>, negated: bool) -> Result<Expr> {
        let span = self.span();
        let (symbol, escaper) = match self.eat_any(&["like", "ilike", "similar to"]) {
            Some("like") => ("~~", "like_escape"),
            Some("ilike") => ("~~*", "like_escape"),
            Some(_) => ("~", "similar_to_escape"),
            None => return Err(self.unexpected()),
        };
        if symbol == "~" && matches!(self.spelling(0), "any" | "some" | "all") {
            return Err(self.unexpected());
        }
        let mut test = self.binary(left, format!("{}{symbol}", if negated { "!" } else { "" }), Precedence::Like)?;
        if let Expr::BinaryOp { right, .. } = &mut test
            && (symbol == "~" || self.at("escape"))
        {
            let mut args = vec![std::mem::replace(&mut **right, Expr::Tuple(Vec::new()))];
            if self.eat("escape") {
                args.push(self.expr_above(Precedence::Like)?);
            }
            **right = call(escaper, span, args);
        }
        Ok(test)
    }

    fn postfix(&mut self, left: Box<Expr>) -> Result<Expr> {
        let span = self.span();
        match self.eat_any(&["::", "at time zone", "at local", "collate", "overlaps"]) {
            Some("::") => Ok(cast(left, self.type_name()?)),
            Some("at time zone") => Ok(call("timezone", span, vec![self.expr_above(Precedence::AtTimeZone)?, *left])),
            Some("at local") => Ok(call("timezone", span, vec![*left])),
            Some("collate") => Ok(Expr::Collate { expr: left, collation: ObjectName::from(self.qualified_name()?) }),
            Some(_) => match (*left, self.operand()?) {
                (Expr::Tuple(mut ends), Expr::Tuple(more)) if ends.len() == 2 && more.len() == 2 => {
                    ends.extend(more);
                    Ok(call("overlaps", span, ends))
                }
                _ => Err(Error::new(SqlState::SyntaxError, "wrong number of parameters in OVERLAPS expression")
                    .at(span.start.column as usize)),
            },
            None => Err(self.unexpected()),
        }
    }
}
