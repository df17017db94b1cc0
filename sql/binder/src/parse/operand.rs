//! What stands between operators: literals, names, calls, and SQL's special forms.
//!
//! A special form becomes a call of the function that PostgreSQL's own grammar gives it to.

use fulmar_types::Result;
use sqlparser::ast::{AccessExpr, Array, Expr, Ident, ObjectName, Subscript, Value};
use sqlparser::tokenizer::{Span, Token};

use super::cursor::Cursor;
use super::keywords;
use super::operators::Precedence;
use super::syntax::{ARRAY_SUBQUERY, EMPTY_ARRAY, EMPTY_ROW, GROUPING_SETS, TypeName, as_starred, call, cast};
use crate::limits;

impl Cursor {
    /// With any subscripts and field names, which only a name, a parameter or something in parentheses may have.
    pub fn operand(&mut self) -> Result<Expr> {
        let mut operand = self.bare_operand()?;
        let is_open = match &operand {
            Expr::Value(value) => matches!(value.value, Value::Placeholder(_)),
            other => matches!(other, Expr::CompoundIdentifier(_) | Expr::Nested(_) | Expr::Subquery(_)),
        };
        let mut ends = !is_open || matches!(operand, Expr::CompoundIdentifier(_)) && as_starred(&operand).is_some();
        while !ends && matches!(self.spelling(0), "[" | ".") {
            let access_chain = if self.eat(".") {
                ends = self.at("*");
                vec![AccessExpr::Dot(Expr::Identifier(self.label_or_star()?))]
            } else {
                self.subscripts()?.into_iter().map(AccessExpr::Subscript).collect()
            };
            operand = Expr::CompoundFieldAccess { root: Box::new(operand), access_chain };
            self.rise()?;
        }
        Ok(operand)
    }

    pub fn subscripts(&mut self) -> Result<Vec<Subscript>> {
        let mut subscripts = Vec::new();
        while self.eat("[") {
            let lower_bound = if self.at(":") { None } else { Some(self.expr()?) };
            subscripts.push(match (self.eat(":"), lower_bound) {
                (false, Some(index)) => Subscript::Index { index },
                (_, lower_bound) => {
                    let upper_bound = if self.at("]") { None } else { Some(self.expr()?) };
                    Subscript::Slice { lower_bound, upper_bound, stride: None }
                }
            });
            self.expect("]")?;
        }
        Ok(subscripts)
    }

    fn label_or_star(&mut self) -> Result<Ident> {
        let span = self.span();
        if self.eat("*") { Ok(Ident::with_span(span, "*")) } else { self.label() }
    }

    fn bare_operand(&mut self) -> Result<Expr> {
        let span = self.span();
        let value = match self.token(0) {
            Token::Number(digits, _) => Value::Number(digits.clone(), false),
            Token::SingleQuotedString(text) => Value::SingleQuotedString(text.clone()),
            Token::Placeholder(name) => Value::Placeholder(name.clone()),
            Token::NationalStringLiteral(text) => {
                let literal = string(text.clone(), span);
                self.advance();
                return Ok(cast(Box::new(literal), TypeName::built_in("bpchar", span)));
            }
            Token::HexStringLiteral(_) => return Err(self.unsupported("type bit")),
            Token::LParen => return self.in_parentheses(),
            _ => match self.spelling(0) {
                "null" => Value::Null,
                "true" => Value::Boolean(true),
                "false" => Value::Boolean(false),
                _ => return self.worded(),
            },
        };
        self.advance();
        Ok(Expr::Value(value.with_span(span)))
    }

    fn in_parentheses(&mut self) -> Result<Expr> {
        if self.at_subquery() {
            return self.subquery().map(Expr::Subquery);
        }
        // An empty grouping set.
        if self.eat("( )") {
            return Ok(Expr::Tuple(Vec::new()));
        }
        let mut items = self.parenthesized(Self::expr)?;
        Ok(if items.len() == 1 { Expr::Nested(Box::new(items.swap_remove(0))) } else { Expr::Tuple(items) })
    }

    fn worded(&mut self) -> Result<Expr> {
        match (self.spelling(0), self.spelling(1)) {
            ("case", _) => self.case(),
            ("cast" | "exists" | "row" | "array", "(") | ("array", "[") | ("grouping", "sets") => self.constructor(),
            ("extract" | "position" | "substring" | "overlay" | "trim" | "normalize", "(") => self.special_call(),
            ("collation", "for") => Err(self.unsupported("COLLATION FOR")),
            ("default", _) => self.label().map(Expr::Identifier),
            ("current_timestamp" | "current_time" | "localtimestamp" | "localtime" | "current_schema", "(") => {
                let name = self.label()?;
                self.function(vec![name])
            }
            (
                "current_timestamp" | "current_time" | "localtimestamp" | "localtime" | "current_schema"
                | "current_date" | "current_catalog" | "current_user" | "current_role" | "session_user" | "user"
                | "system_user",
                _,
            ) => self.label().map(|name| call(&name.value, name.span, Vec::new())),
            _ if self.at_json_call() => self.json_call(),
            _ => self.named(),
        }
    }

    fn named(&mut self) -> Result<Expr> {
        if self.at_typed_literal() {
            return self.typed_literal();
        }
        let is_function = keywords::is_reserved_except_for_functions(self.spelling(0)) && self.spelling(1) == "(";
        let mut parts = vec![if is_function { self.label()? } else { self.name()? }];
        while self.eat(".") {
            if self.at("*") {
                parts.push(self.label_or_star()?);
                return Ok(Expr::CompoundIdentifier(parts));
            }
            parts.push(self.label()?);
        }
        if self.at("(") { self.function(parts) } else { Ok(Expr::CompoundIdentifier(parts)) }
    }

    fn constructor(&mut self) -> Result<Expr> {
        let span = self.span();
        match self.eat_any(&["cast (", "exists", "row", "grouping sets", "array"]) {
            Some("cast (") => {
                let input = Box::new(self.expr()?);
                self.expect("as")?;
                let ty = self.type_name()?;
                self.expect(")")?;
                Ok(cast(input, ty))
            }
            Some("exists") => Ok(Expr::Exists { subquery: self.subquery()?, negated: false }),
            Some("row") if self.eat("( )") => Ok(call(EMPTY_ROW, span, Vec::new())),
            Some("row") => self.parenthesized(Self::expr).map(Expr::Tuple),
            Some("grouping sets") => Ok(call(GROUPING_SETS, span, self.parenthesized(Self::expr)?)),
            _ if self.at("(") => Ok(call(ARRAY_SUBQUERY, span, vec![Expr::Subquery(self.subquery()?)])),
            _ => self.array(span, 0),
        }
    }

    /// Within an array the word ARRAY may be left out, of all its elements or of none.
    fn array(&mut self, span: Span, depth: usize) -> Result<Expr> {
        if self.eat("[ ]") {
            return Ok(call(EMPTY_ARRAY, span, Vec::new()));
        }
        self.expect("[")?;
        if depth > limits::BARE_ARRAYS {
            return Err(self.too_deep());
        }
        let (is_nested, mut elem) = (self.at("["), Vec::new());
        while elem.is_empty() || self.eat(",") {
            elem.push(if is_nested { self.array(self.span(), depth + 1)? } else { self.expr()? });
        }
        self.expect("]")?;
        Ok(Expr::Array(Array { elem, named: depth == 0 }))
    }

    fn special_call(&mut self) -> Result<Expr> {
        let Ident { value: name, span, .. } = self.label()?;
        self.expect("(")?;
        let first = self.next;
        let (name, args) = match name.as_str() {
            "extract" => ("extract", self.extract_arguments()?),
            "position" => ("position", self.position_arguments()?),
            "substring" => ("substring", self.substring_arguments()?),
            "overlay" => ("overlay", self.overlay_arguments()?),
            "normalize" => ("normalize", self.normalize_arguments()?),
            _ => self.trim_arguments()?,
        };
        let is_plain = matches!(name, "substring" | "overlay") && self.has_comma_since(first);
        self.expect(")")?;
        let mut call = call(name, span, args);
        // With commas it is an ordinary call, which is stored and printed as one.
        if let (true, Expr::Function(function)) = (is_plain, &mut call) {
            function.name = ObjectName::from(vec![Ident::with_quote_and_span('"', span, name)]);
        }
        Ok(call)
    }

    /// Outside any brackets, from the token with this index on.
    fn has_comma_since(&self, first: usize) -> bool {
        let mut depth = 0;
        self.tokens[first..self.next].iter().any(|token| {
            depth += i32::from(matches!(token.token, Token::LParen | Token::LBracket));
            depth -= i32::from(matches!(token.token, Token::RParen | Token::RBracket));
            depth == 0 && token.token == Token::Comma
        })
    }

    /// Appends the expression after `word`, if that comes next.
    fn argument_after(&mut self, word: &str, args: &mut Vec<Expr>) -> Result<bool> {
        let found = self.eat(word);
        if found {
            args.push(self.expr()?);
        }
        Ok(found)
    }

    fn extract_arguments(&mut self) -> Result<Vec<Expr>> {
        let span = self.span();
        let field = if self.at_string(0) { self.string()? } else { self.name()?.value };
        self.expect("from")?;
        Ok(vec![string(field, span), self.expr()?])
    }

    fn normalize_arguments(&mut self) -> Result<Vec<Expr>> {
        let text = self.expr()?;
        Ok(if self.eat(",") { vec![text, self.normal_form()?] } else { vec![text] })
    }

    pub fn normal_form(&mut self) -> Result<Expr> {
        let span = self.span();
        let form = self.eat_any(&["nfc", "nfd", "nfkc", "nfkd"]).ok_or_else(|| self.unexpected())?;
        Ok(string(form.to_uppercase(), span))
    }

    fn position_arguments(&mut self) -> Result<Vec<Expr>> {
        let sought = self.expr_above(Precedence::Like)?;
        self.expect("in")?;
        Ok(vec![self.expr_above(Precedence::Like)?, sought])
    }

    fn substring_arguments(&mut self) -> Result<Vec<Expr>> {
        let mut args = self.list(Self::expr)?;
        if args.len() > 1 {
            return Ok(args);
        }
        let span = self.span();
        if self.argument_after("from", &mut args)? {
            self.argument_after("for", &mut args)?;
        } else if self.argument_after("similar", &mut args)? {
            self.expect("escape")?;
            args.push(self.expr()?);
        } else if self.eat("for") {
            let mut length = self.expr()?;
            if !self.argument_after("from", &mut args)? {
                args.push(Expr::Value(Value::Number("1".into(), false).with_span(span)));
                length = cast(Box::new(length), TypeName::built_in("int4", span));
            }
            args.push(length);
        }
        Ok(args)
    }

    fn overlay_arguments(&mut self) -> Result<Vec<Expr>> {
        let mut args = self.list(Self::expr)?;
        if args.len() == 1 && self.argument_after("placing", &mut args)? {
            self.expect("from")?;
            args.push(self.expr()?);
            self.argument_after("for", &mut args)?;
        }
        Ok(args)
    }

    fn trim_arguments(&mut self) -> Result<(&'static str, Vec<Expr>)> {
        let name = match self.eat_any(&["leading", "trailing", "both"]) {
            Some("leading") => "ltrim",
            Some("trailing") => "rtrim",
            _ => "btrim",
        };
        let first = if self.at("from") { Vec::new() } else { self.list(Self::expr)? };
        let mut args = if first.len() <= 1 && self.eat("from") { self.list(Self::expr)? } else { Vec::new() };
        args.extend(first);
        Ok((name, args))
    }
}

pub(super) fn string(text: String, span: Span) -> Expr {
    Expr::Value(Value::SingleQuotedString(text).with_span(span))
}
