//! The names of types, with SQL's spellings turned into those of `pg_type`, and literals that follow one.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Expr;
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use super::keywords;
use super::operand::string;
use super::syntax::{TypeName, cast};

/// Longer spellings come before those that they start with.
const SPELLINGS: [(&str, &str); 21] = [
    ("int", "int4"),
    ("integer", "int4"),
    ("smallint", "int2"),
    ("bigint", "int8"),
    ("real", "float4"),
    ("float", "float"),
    ("double precision", "float8"),
    ("decimal", "numeric"),
    ("dec", "numeric"),
    ("boolean", "bool"),
    ("character varying", "varchar"),
    ("char varying", "varchar"),
    ("nchar varying", "varchar"),
    ("national character varying", "varchar"),
    ("national char varying", "varchar"),
    ("character", "character"),
    ("char", "character"),
    ("nchar", "character"),
    ("national character", "character"),
    ("national char", "character"),
    ("bit varying", "varbit"),
];

const INTERVAL_FIELDS: [&str; 13] = [
    "year to month",
    "day to hour",
    "day to minute",
    "day to second",
    "hour to minute",
    "hour to second",
    "minute to second",
    "year",
    "month",
    "day",
    "hour",
    "minute",
    "second",
];

impl Cursor {
    pub fn type_name(&mut self) -> Result<TypeName> {
        let mut ty = self.simple_type_name(Some("1"))?;
        self.interval_fields(&mut ty)?;
        if self.eat("array") {
            ty.is_array = true;
            if self.eat("[") {
                self.array_size()?;
            }
            return Ok(ty);
        }
        while self.eat("[") {
            ty.is_array = true;
            if !self.eat("]") {
                self.array_size()?;
            }
        }
        Ok(ty)
    }

    /// As in PostgreSQL, neither the sizes nor their number is part of the type.
    fn array_size(&mut self) -> Result<()> {
        if !matches!(self.token(0), Token::Number(..)) {
            return self.expect("]");
        }
        self.plain_value()?;
        self.expect("]")
    }

    pub fn at_typed_literal(&self) -> bool {
        if !matches!(self.token(0), Token::Word(_)) || keywords::is_reserved(self.spelling(0)) {
            return false;
        }
        let mut ahead = match self.spelling(1) {
            "precision" | "varying" => 2,
            "." if self.spelling(0) == "pg_catalog" => 3,
            _ => 1,
        };
        if self.spelling(ahead) == "(" {
            ahead += 1;
            while matches!(self.token(ahead), Token::Number(..) | Token::Comma) {
                ahead += 1;
            }
            if self.spelling(ahead) != ")" {
                return false;
            }
            ahead += 1;
        }
        self.at_string(ahead)
            || (matches!(self.spelling(ahead), "with" | "without") && self.spelling(ahead + 1) == "time")
    }

    pub fn typed_literal(&mut self) -> Result<Expr> {
        let mut ty = self.simple_type_name(None)?;
        let span = self.span();
        let literal = string(self.string()?, span);
        self.interval_fields(&mut ty)?;
        Ok(cast(Box::new(literal), ty))
    }

    /// `character` with no length has `char_length`.
    fn simple_type_name(&mut self, char_length: Option<&str>) -> Result<TypeName> {
        let (span, position) = (self.span(), self.position());
        let spelled = SPELLINGS.iter().find(|(spelling, _)| self.eat(spelling)).map(|(_, name)| *name);
        let mut ty = match spelled {
            Some(name) => TypeName::built_in(name, span),
            None => TypeName { name: self.qualified_name()?, modifiers: Vec::new(), is_array: false },
        };
        if self.at("(") {
            ty.modifiers = self.parenthesized(Self::plain_value)?;
        }
        let name = match spelled {
            Some("character") => {
                if ty.modifiers.is_empty() {
                    ty.modifiers.extend(char_length.map(String::from));
                }
                "bpchar"
            }
            Some("float") => float_of(&std::mem::take(&mut ty.modifiers)).map_err(|error| error.at(position))?,
            _ if ty.is("time") && self.eat("with time zone") => "timetz",
            _ if ty.is("timestamp") && self.eat("with time zone") => "timestamptz",
            _ => {
                if ty.is("time") || ty.is("timestamp") {
                    self.eat("without time zone");
                }
                return Ok(ty);
            }
        };
        ty.name[0].value = name.into();
        Ok(ty)
    }

    /// The fields become the first modifier.
    fn interval_fields(&mut self, ty: &mut TypeName) -> Result<()> {
        if ty.is("interval")
            && ty.modifiers.is_empty()
            && let Some(fields) = self.eat_any(&INTERVAL_FIELDS)
        {
            ty.modifiers.push(fields.into());
            if fields.ends_with("second") && self.at("(") {
                ty.modifiers.extend(self.parenthesized(Self::plain_value)?);
            }
        }
        Ok(())
    }
}

fn float_of(modifiers: &[String]) -> Result<&'static str> {
    let bits = match modifiers {
        [] => return Ok("float8"),
        [bits] => bits.parse::<u32>().ok(),
        _ => None,
    };
    let bound = match bits {
        Some(1..=24) => return Ok("float4"),
        Some(25..=53) => return Ok("float8"),
        Some(0) => "at least 1 bit",
        Some(_) => "less than 54 bits",
        None => return Err(Error::new(SqlState::SyntaxError, "invalid precision for type float")),
    };
    Err(Error::new(SqlState::InvalidParameterValue, format!("precision for type float must be {bound}")))
}
