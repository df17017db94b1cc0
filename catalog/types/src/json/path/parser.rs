//! Parses a path by precedence climbing.

use std::str::FromStr;

use super::lexer::{Token, error_near, next_token};
use super::print::{COMPARISON, PRODUCT, SIGN, SUM};
use super::{Method, Path, Predicate, Step, Term};
use crate::json::Json;
use crate::{CompareOp, Error, Jsonb, Numeric, Result, SqlState, with_stack};

/// Operators, brackets and steps on the way to any one part.
const MAX_DEPTH: usize = 1000;

struct Parser<'a> {
    token: Token,
    token_text: &'a str,
    rest: &'a str,
    depth: usize,
    in_filter: bool,
    in_subscript: bool,
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser =
            Parser { token: Token::End, token_text: "", rest: text, depth: 0, in_filter: false, in_subscript: false };
        parser.advance()?;
        if parser.token == Token::End {
            let message = format!("invalid input syntax for type jsonpath: \"{text}\"");
            return Err(Error::new(SqlState::InvalidTextRepresentation, message));
        }
        let strict = !parser.eat("lax")? && parser.eat("strict")?;
        let body = parser.any(0)?;
        if parser.token == Token::End { Ok(Self { strict, body }) } else { Err(parser.unexpected()) }
    }
}

fn number_literal(number: &Numeric) -> Result<Term> {
    Jsonb::build(|builder| builder.number(number)).map(Term::Literal)
}

impl Parser<'_> {
    fn advance(&mut self) -> Result<Token> {
        let next;
        (next, self.token_text) = next_token(&mut self.rest)?;
        Ok(std::mem::replace(&mut self.token, next))
    }

    fn at(&self, wanted: &str) -> bool {
        match &self.token {
            Token::Symbol(symbol) => *symbol == wanted,
            Token::Word(word) => word.eq_ignore_ascii_case(wanted) && wanted.starts_with(char::is_alphabetic),
            _ => false,
        }
    }

    fn eat(&mut self, wanted: &str) -> Result<bool> {
        Ok(self.at(wanted) && self.advance().map(|_| true)?)
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.eat(wanted)? { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Error {
        error_near("syntax error", self.token_text)
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!("jsonpath is nested more than {MAX_DEPTH} levels deep");
            return Err(Error::new(SqlState::StatementTooComplex, message));
        }
        Ok(())
    }

    fn as_value(&self, term: Term) -> Result<Term> {
        if matches!(term, Term::Predicate(_)) { Err(self.unexpected()) } else { Ok(term) }
    }

    fn as_predicate(&self, term: Term) -> Result<Box<Predicate>> {
        if let Term::Predicate(predicate) = term { Ok(predicate) } else { Err(self.unexpected()) }
    }

    fn value(&mut self, least: u8) -> Result<Term> {
        let term = self.any(least)?;
        self.as_value(term)
    }

    fn predicate(&mut self, least: u8) -> Result<Box<Predicate>> {
        let term = self.any(least)?;
        self.as_predicate(term)
    }

    /// A value or predicate whose operators bind at least as tightly as `least`.
    fn any(&mut self, least: u8) -> Result<Term> {
        with_stack(|| {
            let depth = self.depth;
            self.descend()?;
            let mut term = self.prefixed()?;
            while let Some(priority) = self.infix_priority().filter(|&priority| priority >= least) {
                self.descend()?;
                term = self.infix(term, priority)?;
            }
            self.depth = depth;
            Ok(term)
        })
    }

    fn infix_priority(&self) -> Option<u8> {
        match self.token {
            Token::Symbol("||") => Some(0),
            Token::Symbol("&&") => Some(1),
            Token::Symbol("==" | "!=" | "<>" | "<" | "<=" | ">" | ">=") => Some(COMPARISON),
            Token::Symbol("+" | "-") => Some(SUM),
            Token::Symbol("*" | "/" | "%") => Some(PRODUCT),
            _ => (self.at("starts") || self.at("like_regex")).then_some(COMPARISON),
        }
    }

    fn infix(&mut self, left: Term, priority: u8) -> Result<Term> {
        if priority < COMPARISON {
            let left = self.as_predicate(left)?;
            self.advance()?;
            let join = if priority == 0 { Predicate::Or } else { Predicate::And };
            return Ok(Term::Predicate(Box::new(join(left, self.predicate(priority + 1)?))));
        }
        let left = self.as_value(left)?;
        let predicate = if self.eat("starts")? {
            self.expect("with")?;
            if !matches!(self.token, Token::String(_) | Token::Variable(_)) {
                return Err(self.unexpected());
            }
            Predicate::StartsWith(left, self.primary()?)
        } else if self.eat("like_regex")? {
            let pattern = self.string()?;
            let flags = if self.eat("flag")? { regex_flags(&self.string()?)? } else { String::new() };
            Predicate::LikeRegex { text: left, pattern, flags }
        } else {
            let symbol = self.token_text;
            self.advance()?;
            let right = self.value(priority + 1)?;
            let op = match symbol {
                "==" => CompareOp::Eq,
                "!=" | "<>" => CompareOp::NotEq,
                "<" => CompareOp::Lt,
                "<=" => CompareOp::LtEq,
                ">" => CompareOp::Gt,
                ">=" => CompareOp::GtEq,
                _ => return Ok(Term::Arithmetic(symbol.as_bytes()[0].into(), Box::new(left), Box::new(right))),
            };
            Predicate::Compare(op, left, right)
        };
        Ok(Term::Predicate(Box::new(predicate)))
    }

    fn prefixed(&mut self) -> Result<Term> {
        if self.at("+") || self.at("-") {
            let negate = self.advance()? == Token::Symbol("-");
            let operand = self.value(SIGN)?;
            if let Term::Literal(literal) = &operand
                && let Json::Number(number) = literal.root().open()
            {
                return number_literal(&if negate { number.neg() } else { number });
            }
            return Ok(Term::Sign { negate, operand: Box::new(operand) });
        }
        let predicate = if self.eat("!")? {
            Predicate::Not(if self.at("exists") { Box::new(self.exists()?) } else { self.bracketed_predicate()? })
        } else if self.at("exists") {
            self.exists()?
        } else {
            let head = self.primary()?;
            if !self.eat("is")? {
                return self.steps(head);
            }
            self.expect("unknown")?;
            Predicate::IsUnknown(self.as_predicate(head)?)
        };
        Ok(Term::Predicate(Box::new(predicate)))
    }

    fn exists(&mut self) -> Result<Predicate> {
        self.advance()?;
        self.expect("(")?;
        let operand = self.value(0)?;
        self.expect(")")?;
        Ok(Predicate::Exists(operand))
    }

    fn bracketed_predicate(&mut self) -> Result<Box<Predicate>> {
        self.expect("(")?;
        let predicate = self.predicate(0)?;
        self.expect(")")?;
        Ok(predicate)
    }

    fn primary(&mut self) -> Result<Term> {
        let (is_last, text) = (self.at("last"), self.token_text);
        let misplaced = |message| Err(Error::new(SqlState::SyntaxError, message));
        match self.advance()? {
            Token::Symbol("(") => {
                let inner = self.any(0)?;
                self.expect(")")?;
                Ok(inner)
            }
            Token::Symbol("$") => Ok(Term::Root),
            Token::Symbol("@") if self.in_filter => Ok(Term::Current),
            Token::Symbol("@") => misplaced("@ is not allowed in root expressions"),
            Token::Word(_) if is_last && self.in_subscript => Ok(Term::Last),
            Token::Word(_) if is_last => misplaced("LAST is allowed only in array subscripts"),
            Token::Word(word) if matches!(&*word, "true" | "false" | "null") => word.parse().map(Term::Literal),
            Token::Variable(name) => Ok(Term::Variable(name)),
            Token::String(text) => Jsonb::build(|builder| builder.string(&text)).map(Term::Literal),
            Token::Number { value, .. } => number_literal(&value),
            _ => Err(error_near("syntax error", text)),
        }
    }

    fn steps(&mut self, head: Term) -> Result<Term> {
        let (head, mut steps) = match head {
            Term::Chain(head, steps) => (*head, steps),
            other => (other, Vec::new()),
        };
        loop {
            let step = if self.eat(".")? {
                self.dotted()?
            } else if self.eat("[")? {
                self.subscripts()?
            } else if self.eat("?")? {
                let was_in_filter = std::mem::replace(&mut self.in_filter, true);
                let predicate = self.bracketed_predicate()?;
                self.in_filter = was_in_filter;
                Step::Filter(*predicate)
            } else {
                return Ok(if steps.is_empty() { head } else { Term::Chain(Box::new(head), steps) });
            };
            self.descend()?;
            steps.push(step);
        }
    }

    fn dotted(&mut self) -> Result<Step> {
        let text = self.token_text;
        match self.advance()? {
            Token::Symbol("*") => Ok(Step::AnyKey),
            Token::Symbol("**") if self.eat("{")? => {
                let first = self.level()?;
                let last = if self.eat("to")? { self.level()? } else { first };
                self.expect("}")?;
                Ok(Step::Descendants(first, last))
            }
            Token::Symbol("**") => Ok(Step::Descendants(0, u32::MAX)),
            Token::Word(name) if self.at("(") => self.method(&name.to_ascii_lowercase()),
            Token::Word(key) | Token::String(key) => Ok(Step::Key(key)),
            _ => Err(error_near("syntax error", text)),
        }
    }

    fn method(&mut self, name: &str) -> Result<Step> {
        let step = if name == "datetime" {
            self.advance()?;
            Step::Datetime(if self.at(")") { None } else { Some(self.string()?) })
        } else {
            let (method, most) = Method::named(name).ok_or_else(|| self.unexpected())?;
            self.advance()?;
            let mut arguments = Vec::new();
            while arguments.len() < most && if arguments.is_empty() { !self.at(")") } else { self.eat(",")? } {
                let negate = method == Method::Decimal && !self.eat("+")? && self.eat("-")?;
                arguments.push(if negate { -self.integer()? } else { self.integer()? });
            }
            Step::Method(method, arguments)
        };
        self.expect(")")?;
        Ok(step)
    }

    fn subscripts(&mut self) -> Result<Step> {
        if self.eat("*")? {
            self.expect("]")?;
            return Ok(Step::AnyElement);
        }
        let was_in_subscript = std::mem::replace(&mut self.in_subscript, true);
        let mut ranges = Vec::new();
        while ranges.is_empty() || self.eat(",")? {
            ranges.push((self.value(0)?, if self.eat("to")? { Some(self.value(0)?) } else { None }));
        }
        self.in_subscript = was_in_subscript;
        self.expect("]")?;
        Ok(Step::Subscripts(ranges))
    }

    fn level(&mut self) -> Result<u32> {
        if self.eat("last")? {
            return Ok(u32::MAX);
        }
        i32::try_from(self.integer()?).map(i32::unsigned_abs).map_err(|_| Error::out_of_range(crate::Type::Int4))
    }

    fn integer(&mut self) -> Result<i64> {
        let Token::Number { value, is_integer: true } = &self.token else { return Err(self.unexpected()) };
        let integer = value.to_i64().unwrap_or(i64::MAX);
        self.advance().map(|_| integer)
    }

    fn string(&mut self) -> Result<String> {
        let text = self.token_text;
        if let Token::String(string) = self.advance()? { Ok(string) } else { Err(error_near("syntax error", text)) }
    }
}

fn regex_flags(given: &str) -> Result<String> {
    const FLAGS: &str = "ismxq";
    if let Some(flag) = given.chars().find(|&flag| !FLAGS.contains(flag)) {
        return Err(Error::new(SqlState::SyntaxError, "invalid input syntax for type jsonpath")
            .detail(format!("Unrecognized flag character \"{flag}\" in LIKE_REGEX predicate.")));
    }
    if given.contains('x') && !given.contains('q') {
        return Err(Error::unsupported("the XQuery \"x\" flag (expanded regular expressions)"));
    }
    Ok(FLAGS.chars().filter(|&flag| given.contains(flag)).collect())
}
