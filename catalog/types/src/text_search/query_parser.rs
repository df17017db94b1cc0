//! Makes queries from text.

use std::str::FromStr;

use super::syntax::{Scanner, is_space};
use super::{Operator, Query, Term, lexemes};
use crate::{Error, Result, SqlState, with_stack};

/// Of parentheses and `!`.
const MAX_DEPTH: usize = 1000;
const OPERATORS: &str = "!&|()<";

/// An operand with no word in it drops out, but still takes up its place in a phrase.
#[derive(Default)]
struct Operand {
    query: Query<'static>,
    /// The positions lost at each end. An empty query has its whole width in both.
    gaps: [u16; 2],
}

impl Operand {
    fn joined(self, operator: Operator, right: Self) -> Result<Self> {
        let ([before, left_gap], [right_gap, after]) = (self.gaps, right.gaps);
        let is_present = (self.query.root().is_some(), right.query.root().is_some());
        let (operator, gaps) = match (operator, is_present) {
            (Operator::Phrase(distance), _) => {
                let span = distance.saturating_add(left_gap).saturating_add(right_gap).min(super::MAX_POSITION + 1);
                let outer = |is_present, gap| if is_present { gap } else { span };
                let (first, last) = (outer(is_present.0, before), outer(is_present.1, after));
                (Operator::Phrase(span), [first, last])
            }
            (_, (true, true)) => (operator, [0, 0]),
            (_, (true, false)) => (operator, self.gaps),
            (_, (false, true)) => (operator, right.gaps),
            (_, (false, false)) => (operator, [before.max(after); 2]),
        };
        Ok(Self { query: self.query.joined(operator, right.query)?, gaps })
    }
}

/// The words of `text`, with `operator` between them.
fn words(text: &str, operator: Operator, weights: u8, is_prefix: bool) -> Result<Query<'static>> {
    lexemes(text).try_fold(Query::default(), |query, lexeme| {
        query.joined(operator, Query::term(Term { lexeme: lexeme.into_owned().into(), weights, is_prefix }))
    })
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    /// Whether operands are text to be cut into words, and not lexemes.
    normalizes: bool,
}

impl Parser<'_> {
    fn parse(text: &str, normalizes: bool) -> Result<Query<'static>> {
        let mut parser = Parser { scanner: Scanner::new(text, "tsquery"), normalizes };
        if !parser.scanner.skip_space() {
            return Ok(Query::default());
        }
        let operand = parser.expression(0, 0)?;
        if parser.scanner.skip_space() { Err(parser.scanner.error("syntax error")) } else { Ok(operand.query) }
    }

    fn expression(&mut self, least_priority: u8, depth: usize) -> Result<Operand> {
        let mut left = self.operand(depth)?;
        loop {
            let before = self.scanner.rest;
            let Some(operator) = self.operator()?.filter(|operator| operator.priority() >= least_priority) else {
                self.scanner.rest = before;
                return Ok(left);
            };
            left = left.joined(operator, self.expression(operator.priority() + 1, depth)?)?;
        }
    }

    fn operator(&mut self) -> Result<Option<Operator>> {
        let scanner = &mut self.scanner;
        scanner.skip_space();
        Ok(match scanner.take(|_| true) {
            Some('&') => Some(Operator::And),
            Some('|') => Some(Operator::Or),
            Some('<') => {
                let distance = if scanner.eat('-') { Some(1) } else { scanner.number() };
                distance.map(|distance| Operator::phrase(distance.into())).transpose()?.filter(|_| scanner.eat('>'))
            }
            _ => None,
        })
    }

    fn operand(&mut self, depth: usize) -> Result<Operand> {
        if depth > MAX_DEPTH {
            let message = format!("tsquery is nested more than {MAX_DEPTH} levels deep");
            return Err(Error::new(SqlState::StatementTooComplex, message));
        }
        if !self.scanner.skip_space() {
            return Err(self.scanner.error("no operand"));
        }
        if self.scanner.eat('!') {
            let operand = with_stack(|| self.operand(depth + 1))?;
            return Ok(Operand { query: operand.query.negated()?, ..operand });
        }
        if self.scanner.eat('(') {
            let inner = with_stack(|| self.expression(0, depth + 1))?;
            self.scanner.skip_space();
            return if self.scanner.eat(')') { Ok(inner) } else { Err(self.scanner.error("syntax error")) };
        }
        if self.scanner.peek() == Some(':') {
            return Err(self.scanner.error("syntax error"));
        }
        let text = self.scanner.lexeme(OPERATORS)?;
        let (mut weights, mut is_prefix) = (0, false);
        if self.scanner.eat(':') {
            loop {
                match self.scanner.weight() {
                    Some(weight) => weights |= 1 << weight,
                    None if self.scanner.eat('*') => is_prefix = true,
                    None => break,
                }
            }
        }
        let query = if self.normalizes {
            words(&text, Operator::Phrase(1), weights, is_prefix)?
        } else {
            Query::term(Term { lexeme: text.into(), weights, is_prefix })
        };
        Ok(Operand { query, gaps: [0, 0] })
    }
}

impl FromStr for Query<'static> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Parser::parse(text, false)
    }
}

impl Query<'static> {
    /// `to_tsquery`.
    pub fn of_expression(text: &str) -> Result<Self> {
        Parser::parse(text, true)
    }

    /// `plainto_tsquery` and `phraseto_tsquery`.
    pub fn of_words(text: &str, operator: Operator) -> Result<Self> {
        words(text, operator, 0, false)
    }

    /// `websearch_to_tsquery`: words and quoted phrases, `or`, and `-`. No text is a syntax error.
    pub fn of_search_box(text: &str) -> Result<Self> {
        let is_ignored = |c| is_space(c) || OPERATORS.contains(c);
        let (mut any, mut all) = (Self::default(), Self::default());
        let mut rest = text;
        while !rest.is_empty() {
            let operand = rest.trim_start_matches(|c| is_ignored(c) || c == '-');
            let negations = rest[..rest.len() - operand.len()].matches('-').count();
            let (phrase, after) = match operand.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
                None => {
                    let ends = |&(at, c): &(usize, char)| at > 0 && (is_ignored(c) || c == '"' || c == ':');
                    operand.split_at(operand.char_indices().find(ends).map_or(operand.len(), |(at, _)| at))
                }
            };
            let query = Self::of_words(phrase, Operator::Phrase(1))?;
            all = all.joined(Operator::And, (0..negations).try_fold(query, |query, _| query.negated())?)?;
            rest = after.trim_start_matches(is_ignored);
            if let Some(after) = after_or(rest) {
                any = any.joined(Operator::Or, std::mem::take(&mut all))?;
                rest = after;
            }
        }
        any.joined(Operator::Or, all)
    }
}

/// `or` is an operator only as a whole word with something after it.
fn after_or(text: &str) -> Option<&str> {
    let (word, rest) = text.split_at_checked(2)?;
    let mut following = rest.chars();
    let next = following.next()?;
    let is_whole = !next.is_alphanumeric() && next != '-' && next != '_';
    (word.eq_ignore_ascii_case("or") && is_whole && following.any(|c| !is_space(c))).then_some(rest)
}
