//! COPY, with its options in either of PostgreSQL's syntaxes.

use fulmar_types::Result;

use super::cursor::Cursor;
use super::syntax::Syntax;
use crate::{CopyOption, OptionValue};

impl Cursor {
    pub fn copy(&mut self) -> Result<Syntax> {
        self.expect("copy")?;
        let mut file = None;
        let copy = self.copy_with(&mut file)?;
        Ok(match file {
            Some(path) => Syntax::CopyFile { path, copy: Box::new(copy) },
            None => copy,
        })
    }

    fn copy_with(&mut self, file: &mut Option<String>) -> Result<Syntax> {
        let mut options = Vec::new();
        if self.eat("(") {
            let source = Box::new(self.data_statement()?);
            self.expect(") to")?;
            *file = self.copy_stream(&mut options)?;
            return Ok(Syntax::CopyQueryTo { source, options });
        }
        if self.at("binary") {
            options.extend(self.older_copy_option()?);
        }
        let table = self.table_columns()?;
        if self.eat("to") {
            *file = self.copy_stream(&mut options)?;
            return Ok(Syntax::CopyTableTo { source: table, options });
        }
        self.expect("from")?;
        *file = self.copy_stream(&mut options)?;
        let filter = if self.eat("where") { Some(Box::new(self.expr()?)) } else { None };
        Ok(Syntax::CopyFrom { target: table, options, filter })
    }

    /// Gives the file, if there is one.
    fn copy_stream(&mut self, options: &mut Vec<CopyOption>) -> Result<Option<String>> {
        if self.at("program") {
            return Err(self.unsupported("COPY with a program on the server").hint("Use psql's \\copy."));
        }
        // PostgreSQL takes either word for either direction.
        let file = if self.eat_any(&["stdin", "stdout"]).is_some() { None } else { Some(self.string()?) };
        let position = self.position();
        if self.eat_any(&["using delimiters", "delimiters"]).is_some() {
            options.push(CopyOption { name: "delimiter".into(), value: OptionValue::Text(self.string()?), position });
        }
        self.eat("with");
        if self.at("(") {
            options.extend(self.parenthesized(Self::copy_option)?);
        } else {
            while let Some(option) = self.older_copy_option()? {
                options.push(option);
            }
        }
        Ok(file)
    }

    fn copy_option(&mut self) -> Result<CopyOption> {
        let position = self.position();
        let name = self.label()?.value;
        let value = match self.spelling(0) {
            "," | ")" => OptionValue::Absent,
            "(" => OptionValue::Columns(self.parenthesized(Self::plain_value)?),
            "*" => self.copy_columns()?,
            _ => OptionValue::Text(self.plain_value()?),
        };
        Ok(CopyOption { name, value, position })
    }

    fn older_copy_option(&mut self) -> Result<Option<CopyOption>> {
        let position = self.position();
        let (name, value) = if let Some(format) = self.eat_any(&["binary", "csv"]) {
            ("format", OptionValue::Text(format.into()))
        } else if let Some(name) = self.eat_any(&["header", "freeze"]) {
            (name, OptionValue::Absent)
        } else if let Some(name) = self.eat_any(&["delimiter", "null", "quote", "escape", "encoding"]) {
            self.eat("as");
            (name, OptionValue::Text(self.string()?))
        } else if let Some(name) = self.eat_any(&["force quote", "force not null", "force null"]) {
            (name, self.copy_columns()?)
        } else {
            return Ok(None);
        };
        Ok(Some(CopyOption { name: name.replace(' ', "_"), value, position }))
    }

    fn copy_columns(&mut self) -> Result<OptionValue> {
        if self.eat("*") {
            return Ok(OptionValue::AllColumns);
        }
        Ok(OptionValue::Columns(self.list(Self::name)?.into_iter().map(|name| name.value).collect()))
    }
}
