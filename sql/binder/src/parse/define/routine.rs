//! CREATE FUNCTION, and the attributes that ALTER FUNCTION shares with it.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{Expr, Ident, Query};
use sqlparser::tokenizer::Token;

use super::syntax::Define;
use crate::parse::cursor::Cursor;
use crate::parse::syntax::{QualifiedName, TypeName};

pub(crate) struct RoutineSyntax {
    pub name: QualifiedName,
    pub or_replace: bool,
    /// The columns of `RETURNS TABLE` come last.
    pub parameters: Vec<ParameterSyntax>,
    pub result: Option<TypeName>,
    pub returns_set: bool,
    pub attributes: Vec<Attribute>,
    pub body: BodySyntax,
}

pub(crate) struct ParameterSyntax {
    /// As in `proargmodes`.
    pub mode: char,
    pub name: Option<Ident>,
    pub ty: TypeName,
    pub default: Option<Expr>,
}

pub(crate) enum BodySyntax {
    Source(String),
    Return(Box<Expr>),
    Atomic(Box<Query>),
}

pub(crate) enum Attribute {
    Volatility(char),
    Strict(bool),
    SecurityDefiner(bool),
    Leakproof(bool),
    Parallel(char),
    Cost(f32),
    Rows(f32),
    Path(PathSyntax),
}

pub(crate) enum PathSyntax {
    Schemas(Vec<String>),
    /// `FROM CURRENT`
    Current,
    Callers,
}

const MODES: [(&str, char); 5] = [("in out", 'b'), ("in", 'i'), ("out", 'o'), ("inout", 'b'), ("variadic", 'v')];

fn invalid(message: &str) -> Error {
    Error::new(SqlState::InvalidFunctionDefinition, message)
}

impl Cursor {
    pub(super) fn create_function(&mut self, or_replace: bool) -> Result<Define> {
        let name = if self.spelling(1) == "(" { vec![self.label()?] } else { self.qualified_name()? };
        let mut parameters = if self.eat("( )") { Vec::new() } else { self.parenthesized(Self::routine_parameter)? };
        let (mut result, mut returns_set) = (None, false);
        if self.eat("returns table") {
            returns_set = true;
            parameters.extend(self.parenthesized(|cursor| {
                Ok(ParameterSyntax { mode: 't', name: Some(cursor.label()?), ty: cursor.type_name()?, default: None })
            })?);
        } else if !self.at("returns null") && self.eat("returns") {
            (returns_set, result) = (self.eat("setof"), Some(self.type_name()?));
        }
        let (mut attributes, mut language, mut source) = (Vec::new(), None, None);
        loop {
            self.refuse(&["window", "transform", "support"])?;
            if language.is_none() && self.eat("language") {
                language = Some(self.plain_value()?.to_lowercase());
            } else if source.is_none() && self.eat("as") {
                source = Some(self.list(Self::string)?.swap_remove(0));
            } else if !self.routine_attribute(&mut attributes)? {
                break;
            }
        }
        match language.as_deref() {
            Some("sql") => {}
            None if source.is_none() => {}
            None => return Err(invalid("no language specified")),
            Some(known @ ("plpgsql" | "c" | "internal")) => {
                return Err(Error::unsupported(format!("language {known}")).hint("Functions are written in SQL."));
            }
            Some(other) => {
                return Err(Error::new(SqlState::UndefinedObject, format!("language \"{other}\" does not exist")));
            }
        }
        let body = match (source, self.standard_body()?) {
            (Some(text), None) => BodySyntax::Source(text),
            (None, Some(body)) => body,
            (None, None) => return Err(invalid("no function body specified")),
            (Some(_), Some(_)) => return Err(invalid("duplicate function body specified")),
        };
        Ok(Define::CreateFunction(RoutineSyntax {
            name,
            or_replace,
            parameters,
            result,
            returns_set,
            attributes,
            body,
        }))
    }

    fn standard_body(&mut self) -> Result<Option<BodySyntax>> {
        if self.eat("return") {
            return Ok(Some(BodySyntax::Return(Box::new(self.expr()?))));
        } else if !self.eat("begin atomic") {
            return Ok(None);
        }
        let refusal = self.unsupported("a function whose body is not one query");
        let body = match self.spelling(0) {
            "return" => self.standard_body()?,
            "select" | "with" | "values" | "table" | "(" => Some(BodySyntax::Atomic(self.query()?)),
            _ => return Err(refusal),
        };
        self.expect(";")?;
        while matches!(self.token(0), Token::SemiColon) {
            self.advance();
        }
        if self.at(";") || self.at("end") { self.expect("end").map(|()| body) } else { Err(refusal) }
    }

    fn routine_parameter(&mut self) -> Result<ParameterSyntax> {
        let mode_here = |cursor: &mut Self| MODES.iter().find(|(words, _)| cursor.eat(words)).map(|(_, mode)| *mode);
        let (mut mode, start, mut name) = (mode_here(self), self.next, None);
        let mut ty = self.type_name();
        if ty.is_err() || !matches!(self.spelling(0), "," | ")" | "default" | "=") {
            self.next = start;
            name = Some(self.label()?);
            mode = mode.or_else(|| mode_here(self));
            ty = self.type_name();
        }
        let ty = ty?;
        let default = self.eat_any(&["default", "="]).map(|_| self.expr()).transpose()?;
        Ok(ParameterSyntax { mode: mode.unwrap_or('i'), name, ty, default })
    }

    pub(super) fn routine_attributes(&mut self) -> Result<Vec<Attribute>> {
        let mut attributes = Vec::new();
        while self.routine_attribute(&mut attributes)? {}
        self.eat("restrict");
        Ok(attributes)
    }

    /// False if none comes next.
    fn routine_attribute(&mut self, attributes: &mut Vec<Attribute>) -> Result<bool> {
        let position = self.position();
        self.eat("external");
        #[rustfmt::skip]
        let words = self.eat_any(&[
            "immutable", "stable", "volatile", "strict", "returns null on null input", "called on null input",
            "security definer", "security invoker", "leakproof", "not leakproof", "parallel safe", "parallel restricted",
            "parallel unsafe", "cost", "rows", "set search_path", "reset search_path", "reset all", "set", "reset",
        ]);
        let Some(words) = words else { return Ok(false) };
        let initial = |word: &str| word.chars().next().unwrap_or_default();
        let attribute = match words.split_once(' ').unwrap_or((words, "")) {
            ("immutable" | "stable" | "volatile", _) => Attribute::Volatility(initial(words)),
            ("strict" | "returns" | "called", _) => Attribute::Strict(!words.starts_with("called")),
            ("security", whose) => Attribute::SecurityDefiner(whose == "definer"),
            ("leakproof" | "not", _) => Attribute::Leakproof(words == "leakproof"),
            ("parallel", safety) => Attribute::Parallel(initial(safety)),
            ("cost", _) => Attribute::Cost(self.estimate("COST")?),
            ("rows", _) => Attribute::Rows(self.estimate("ROWS")?),
            (_, "") => return Err(self.unsupported("a function's own value of a setting other than search_path")),
            ("set", _) => Attribute::Path(self.own_path()?),
            _ => Attribute::Path(PathSyntax::Callers),
        };
        if attributes.iter().any(|earlier| std::mem::discriminant(earlier) == std::mem::discriminant(&attribute)) {
            return Err(Error::new(SqlState::SyntaxError, "conflicting or redundant options").at(position));
        }
        attributes.push(attribute);
        Ok(true)
    }

    fn estimate(&mut self, word: &str) -> Result<f32> {
        let unexpected = self.unexpected();
        match self.plain_value()?.parse::<f32>() {
            Ok(number) if number > 0.0 && number.is_finite() => Ok(number),
            Ok(_) => Err(Error::new(SqlState::InvalidParameterValue, format!("{word} must be positive"))),
            Err(_) => Err(unexpected),
        }
    }

    fn own_path(&mut self) -> Result<PathSyntax> {
        if self.eat("from current") {
            return Ok(PathSyntax::Current);
        }
        self.eat_any(&["to", "="]).ok_or_else(|| self.unexpected())?;
        if self.eat("default") {
            Ok(PathSyntax::Callers)
        } else {
            self.list(Self::plain_value).map(PathSyntax::Schemas)
        }
    }
}
