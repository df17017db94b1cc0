//! COPY, with its options in either of PostgreSQL's syntaxes.

use fulmar_types::Result;

use super::cursor::Cursor;
use super::syntax::Syntax;
use crate::{CopyOption, OptionValue};

impl Cursor<'_, '_> {
    pub fn copy(&mut self) -> Result<Syntax> {
        self.expect("copy")?;
        let mut options = Vec::new();
        if self.eat("(") {
            let source = Box::new(self.data_statement()?);
            self.expect(") to")?;
            self.copy_stream(&mut options)?;
            return Ok(Syntax::CopyQueryTo { source, options });
        }
        if self.at("binary") {
            options.extend(self.older_copy_option()?);
        }
        let table = self.table_columns()?;
        if self.eat("to") {
            self.copy_stream(&mut options)?;
            return Ok(Syntax::CopyTableTo { source: table, options });
        }
        self.expect("from")?;
        self.copy_stream(&mut options)?;
        if self.at("where") {
            return Err(self.unsupported("COPY FROM with WHERE"));
        }
        Ok(Syntax::CopyFrom { target: table, options })
    }

    fn copy_stream(&mut self, options: &mut Vec<CopyOption>) -> Result<()> {
        if self.at("program") || self.at_string(0) {
            let refusal = self.unsupported("COPY with a file or program on the server");
            return Err(refusal.hint("Use STDIN or STDOUT, as psql's \\copy does."));
        }
        // PostgreSQL takes either word for either direction.
        self.eat_any(&["stdin", "stdout"]).ok_or_else(|| self.unexpected())?;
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
        Ok(())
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
