//! Tells statements apart, and reads VACUUM, ANALYZE and EXPLAIN.

use fulmar_types::{Error, Result, SqlState, parse_bool};
use sqlparser::ast::Ident;

use super::cursor::Cursor;
use super::syntax::{Positioned, Syntax, TableColumns};
use super::{Source, keywords};
use crate::{ExplainOptions, SessionCommand};

/// These tune how PostgreSQL does its own housekeeping, and none bears on any answer.
const VACUUM_SWITCHES: [&str; 12] = [
    "analyze",
    "analyse",
    "full",
    "freeze",
    "verbose",
    "skip_locked",
    "disable_page_skipping",
    "index_cleanup",
    "process_toast",
    "truncate",
    "parallel",
    "skip_database_stats",
];

impl Cursor {
    pub fn statement(&mut self, source: &Source) -> Result<Syntax> {
        if let Some(ahead) = self.execute_ahead() {
            return self.execute(ahead, source).map(Syntax::Session);
        }
        match self.spelling(0) {
            "create" | "drop" if self.spelling(1) == "snapshot" => self.session_command().map(Syntax::Session),
            _ if self.at("alter node") || self.at("drop node") || self.at("alter cluster") => {
                self.cluster_command().map(SessionCommand::Cluster).map(Syntax::Session)
            }
            "select" | "with" | "values" | "table" | "(" | "insert" | "update" | "delete" | "merge" => {
                match self.data_statement()? {
                    Syntax::Query(query) => super::define::select_into(query),
                    other => Ok(other),
                }
            }
            _ if self.at_access_statement() => {
                Ok(super::define::syntax::Define::Access(self.access_statement()?).into())
            }
            "create" => self.create(),
            "alter" => self.alter(),
            "drop" => self.drop(),
            "truncate" => self.truncate(),
            "refresh" => self.refresh(),
            "comment" => self.comment(),
            "reindex" => self.reindex(),
            "copy" => self.copy(),
            "vacuum" | "analyze" | "analyse" => self.vacuum(),
            "explain" => self.explain(source),
            "prepare" => self.prepare(source).map(Syntax::Session),
            "declare" => self.declare(source).map(Syntax::Session),
            "fetch" | "move" => self.fetch().map(Syntax::Session),
            "close" | "unlisten" => self.session_command().map(Syntax::Session),
            word if keywords::starts_statement(word) => Err(self.unsupported(word.to_uppercase())),
            _ => self.session_command().map(Syntax::Session),
        }
    }

    /// Empty if there is none.
    pub fn column_list(&mut self) -> Result<Vec<Ident>> {
        if self.at("(") { self.parenthesized(Self::name) } else { Ok(Vec::new()) }
    }

    pub fn table_columns(&mut self) -> Result<TableColumns> {
        Ok(TableColumns { table: self.qualified_name()?, columns: self.column_list()? })
    }

    fn option(&mut self) -> Result<(Ident, Option<String>)> {
        let name = self.label()?;
        Ok((name, if self.at(",") || self.at(")") { None } else { Some(self.plain_value()?) }))
    }

    fn vacuum(&mut self) -> Result<Syntax> {
        let vacuum = self.eat_any(&["vacuum", "analyze", "analyse"]) == Some("vacuum");
        let (command, switches): (_, &[_]) =
            if vacuum { ("VACUUM", &VACUUM_SWITCHES) } else { ("ANALYZE", &["verbose", "skip_locked"]) };
        if self.at("(") {
            for (name, _) in self.parenthesized(Self::option)? {
                if !switches.contains(&name.value.as_str()) {
                    return Err(unrecognized(command, &name));
                }
            }
        } else if vacuum {
            while self.eat_any(&["full", "freeze", "verbose", "analyze", "analyse"]).is_some() {}
        } else {
            self.eat("verbose");
        }
        let tables = if self.at(";") { Vec::new() } else { self.list(Self::table_columns)? };
        Ok(if vacuum { Syntax::Vacuum(tables) } else { Syntax::Analyze(tables) })
    }

    fn explain(&mut self, source: &Source) -> Result<Syntax> {
        self.expect("explain")?;
        let mut options = ExplainOptions { analyze: false, costs: true, summary: true, json: false };
        if self.at("(") && !self.at_subquery() {
            for (name, value) in self.parenthesized(Self::option)? {
                explain_option(&name, value.as_deref(), &mut options).map_err(|error| error.at(name.position()))?;
            }
        } else {
            options.analyze = self.eat_any(&["analyze", "analyse"]).is_some();
            self.eat("verbose");
        }
        let refusal = self.unexpected();
        if self.at("explain") {
            return Err(refusal);
        }
        match self.statement(source)? {
            statement @ (Syntax::Query(_)
            | Syntax::Modifying(_)
            | Syntax::CreateTableAs(_)
            | Syntax::CreateMaterializedView(_)) => Ok(Syntax::Explain { statement: Box::new(statement), options }),
            _ => Err(refusal),
        }
    }
}

fn explain_option(name: &Ident, value: Option<&str>, options: &mut ExplainOptions) -> Result<()> {
    let switch = || {
        let invalid = || Error::new(SqlState::SyntaxError, format!("{} requires a Boolean value", name.value));
        value.map_or(Some(true), parse_bool).ok_or_else(invalid)
    };
    match (name.value.as_str(), value) {
        ("analyze" | "analyse", _) => options.analyze = switch()?,
        ("costs", _) => options.costs = switch()?,
        ("summary", _) => options.summary = switch()?,
        ("format", Some(format @ ("text" | "json"))) => options.json = format == "json",
        ("format", Some("xml" | "yaml")) => {
            return Err(Error::unsupported("an EXPLAIN format other than text and JSON"));
        }
        ("format", _) => {
            let message = format!("unrecognized value for EXPLAIN option \"format\": \"{}\"", value.unwrap_or(""));
            return Err(Error::new(SqlState::InvalidParameterValue, message));
        }
        // A plan is printed at one level of detail.
        ("verbose" | "timing" | "buffers" | "settings", _) => drop(switch()?),
        ("wal" | "generic_plan" | "memory" | "serialize", _) if switch()? => {
            return Err(Error::unsupported(format!("EXPLAIN option {}", name.value.to_uppercase())));
        }
        ("wal" | "generic_plan" | "memory" | "serialize", _) => {}
        _ => return Err(unrecognized("EXPLAIN", name)),
    }
    Ok(())
}

fn unrecognized(command: &str, option: &Ident) -> Error {
    Error::new(SqlState::SyntaxError, format!("unrecognized {command} option \"{}\"", option.value))
        .at(option.position())
}
