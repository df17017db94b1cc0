//! Statements that name another and keep it for later: PREPARE and EXECUTE, and those of cursors.

use std::sync::Arc;

use fulmar_types::{Error, Result, SqlState};

use super::cursor::Cursor;
use super::syntax::Syntax;
use super::{Parsed, Source, parse};
use crate::{CursorOptions, Execute, Motion, SessionCommand};

const DATA_STATEMENTS: [&str; 8] = ["select", "with", "values", "table", "insert", "update", "delete", "merge"];

impl Source {
    /// What follows `position`, as a statement of its own.
    fn part(&self, position: usize, syntax: Syntax) -> Parsed {
        let source = Source { text: self.between(position, usize::MAX).into(), start: position, ..self.clone() };
        Parsed { syntax: Arc::new(syntax), source, notices: Vec::new() }
    }
}

impl Execute {
    /// The EXPLAIN or CREATE TABLE AS, with the prepared statement in the place of EXECUTE. `None` for a plain EXECUTE.
    pub fn around(&self, prepared: &Parsed) -> Option<Result<Parsed>> {
        let (before, after) = self.surroundings.as_ref()?;
        let statements = parse(&format!("{before}{}\n{after}", prepared.text().trim_end_matches(';')));
        Some(statements.and_then(|mut statements| {
            let mut whole = statements.pop().ok_or_else(|| Error::internal("a prepared statement has no text"))?;
            whole.source.plain_rows.clone_from(&prepared.source.plain_rows);
            Ok(whole)
        }))
    }
}

impl Cursor {
    pub fn prepare(&mut self, source: &Source) -> Result<SessionCommand> {
        if self.at("prepare transaction") && self.at_string(2) {
            return Err(self.unsupported("PREPARE TRANSACTION"));
        }
        self.expect("prepare")?;
        let name = self.name()?.value;
        let types = if self.at("(") { self.parenthesized(Self::type_name)? } else { Vec::new() };
        self.expect("as")?;
        if !self.at("(") && !DATA_STATEMENTS.contains(&self.spelling(0)) {
            return Err(self.unexpected());
        }
        let start = self.position();
        let syntax = Syntax::Prepared { types, statement: Box::new(self.statement(source)?) };
        Ok(SessionCommand::Prepare { name, statement: source.part(start, syntax) })
    }

    /// How far ahead the word EXECUTE is, if this is that statement, or an EXPLAIN or CREATE TABLE AS of it.
    pub fn execute_ahead(&self) -> Option<usize> {
        let (mut depth, mut ahead) = (0_usize, 0);
        loop {
            match self.spelling(ahead) {
                "(" => depth += 1,
                ")" => depth = depth.checked_sub(1)?,
                ";" => return None,
                _ if depth > 0 => {}
                "execute" => return Some(ahead),
                "explain" | "analyze" | "analyse" | "verbose" => {}
                "create" | "global" | "local" | "temp" | "temporary" | "unlogged" if self.has_creation(ahead) => {}
                "table" if ahead > 0 => return self.execute_after_as(ahead),
                _ => return None,
            }
            ahead += 1;
        }
    }

    fn has_creation(&self, ahead: usize) -> bool {
        (ahead.saturating_sub(2)..=ahead).any(|at| self.spelling(at) == "create")
    }

    fn execute_after_as(&self, table: usize) -> Option<usize> {
        let word_as = (table..).find(|&ahead| matches!(self.spelling(ahead), "as" | ";"))?;
        (self.spelling(word_as) == "as" && self.spelling(word_as + 1) == "execute").then_some(word_as + 1)
    }

    /// `ahead` is from [`Self::execute_ahead`]. What stands around it is parsed when it runs.
    pub fn execute(&mut self, ahead: usize, source: &Source) -> Result<SessionCommand> {
        (0..ahead).for_each(|_| self.advance());
        let start = self.position();
        self.expect("execute")?;
        let name = self.name()?.value;
        let arguments = if self.at("(") { self.parenthesized(Self::expr)? } else { Vec::new() };
        let surroundings = (ahead > 0).then(|| {
            let after = self.eat_any(&["with data", "with no data"]).unwrap_or_default();
            (source.between(source.start, start).to_owned(), after.to_owned())
        });
        let arguments = source.part(start, Syntax::Arguments { statement: name.clone(), arguments });
        Ok(SessionCommand::Execute(Execute { name, arguments, surroundings }))
    }

    pub fn declare(&mut self, source: &Source) -> Result<SessionCommand> {
        self.expect("declare")?;
        let (name, mut options) = (self.name()?.value, CursorOptions::default());
        while let Some(option) = self.eat_any(&["binary", "scroll", "no scroll", "asensitive", "insensitive"]) {
            let scrolls = option == "scroll";
            if option.ends_with("scroll") && options.scrolls.replace(scrolls) == Some(!scrolls) {
                return Err(Error::new(SqlState::InvalidCursorDefinition, "cannot specify both SCROLL and NO SCROLL"));
            }
            options.is_binary |= option == "binary";
        }
        self.expect("cursor")?;
        options.is_holdable = self.eat_any(&["with hold", "without hold"]) == Some("with hold");
        self.expect("for")?;
        if !matches!(self.spelling(0), "select" | "with" | "values" | "table" | "(") {
            return Err(self.unexpected());
        }
        let start = self.position();
        match self.statement(source)? {
            query @ Syntax::Query(_) => Ok(SessionCommand::Declare { name, options, query: source.part(start, query) }),
            _ => Err(Error::unsupported("a cursor for a statement that writes").at(start)),
        }
    }

    pub fn fetch(&mut self) -> Result<SessionCommand> {
        let returns_rows = self.eat_any(&["fetch", "move"]) == Some("fetch");
        // A cursor may be named as a direction is.
        let is_name = |cursor: &Self| cursor.spelling(1) == ";";
        let directions = ["next", "prior", "first", "last", "absolute", "relative", "forward", "backward"];
        let motion = match if is_name(self) { None } else { self.eat_any(&directions) } {
            Some("next") => Motion::Forward(1),
            Some("prior") => Motion::Forward(-1),
            Some("first") => Motion::Absolute(1),
            Some("last") => Motion::Absolute(-1),
            Some("absolute") => Motion::Absolute(self.signed_count()?),
            Some("relative") => Motion::Relative(self.signed_count()?),
            direction => {
                let count = match self.spelling(0) {
                    "from" | "in" => 1,
                    _ if is_name(self) => 1,
                    "all" => self.expect("all").map(|()| i64::MAX)?,
                    _ => self.signed_count()?,
                };
                Motion::Forward(if direction == Some("backward") { -count } else { count })
            }
        };
        self.eat_any(&["from", "in"]);
        Ok(SessionCommand::Fetch { cursor: self.name()?.value, motion, returns_rows })
    }

    fn signed_count(&mut self) -> Result<i64> {
        let fault = self.unexpected();
        let count = if self.at_string(0) { None } else { self.plain_value()?.parse::<i32>().ok() };
        count.map(i64::from).ok_or(fault)
    }
}
