//! JSON_TABLE becomes a call of `json_table` with a column definition list.
//!
//! Its arguments are the document, an outline of the COLUMNS clause, whether errors are raised, two defaults for each
//! column, and the names and values of PASSING. The function says what an outline holds.

use fulmar_types::json::{Builder, path, write_string};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{Expr, Ident, TableFactor, Value};

use super::cursor::Cursor;
use super::json::{Clauses, as_type, constant, flag};
use super::operand::string;
use super::query_syntax::with_definitions;
use super::syntax::{Positioned, TypeName, call};

pub(crate) const JSON_TABLE: &str = "json_table";

#[derive(Default)]
struct Parts {
    outline: Builder,
    columns: Vec<(Ident, TypeName)>,
    defaults: Vec<Expr>,
    /// Of columns and of paths, which share one space.
    names: Vec<Ident>,
}

impl Cursor {
    pub(super) fn json_table(&mut self) -> Result<TableFactor> {
        let (span, mut parts) = (self.span(), Parts::default());
        self.expect("json_table (")?;
        let document = as_type(self.json_input()?, "jsonb", span);
        self.expect(",")?;
        let path = self.row_path(&mut parts)?;
        let passing = self.passing()?;
        self.outline(&path, &mut parts)?;
        let raises =
            self.eat_any(&["error on error", "empty array on error", "empty on error"]) == Some("error on error");
        self.expect(")")?;

        let Parts { outline, columns, defaults, mut names } = parts;
        names.sort_by(|left, right| left.value.cmp(&right.value));
        if let Some([_, repeat]) = names.windows(2).find(|pair| pair[0].value == pair[1].value) {
            let message = format!("duplicate JSON_TABLE column or path name: {}", repeat.value);
            return Err(Error::new(SqlState::DuplicateAlias, message).at(repeat.position()));
        }
        let outline = as_type(string(outline.finish().to_string(), span), "jsonb", span);
        let args = [document, outline, flag(raises, span)].into_iter().chain(defaults).chain(passing).collect();
        Ok(TableFactor::UNNEST {
            alias: self.table_alias()?,
            array_exprs: vec![with_definitions(call(JSON_TABLE, span, args), columns)],
            with_offset: false,
            with_offset_alias: None,
            with_ordinality: false,
        })
    }

    fn constant_path(&mut self) -> Result<String> {
        let position = self.position();
        if !self.at_string(0) {
            return Err(self.unsupported("a path of JSON_TABLE that is not a string constant"));
        }
        path::canonical(&self.string()?).map_err(|error| error.at(position))
    }

    fn row_path(&mut self, parts: &mut Parts) -> Result<String> {
        let path = self.constant_path()?;
        if self.eat("as") {
            parts.names.push(self.name()?);
        }
        Ok(path)
    }

    fn outline(&mut self, path: &str, parts: &mut Parts) -> Result<()> {
        self.expect("columns (")?;
        parts.outline.begin_object()?;
        parts.outline.key("path");
        parts.outline.string(path)?;
        parts.outline.key("columns");
        parts.outline.begin_array()?;
        loop {
            if (self.at("nested") && self.at_string(1)) || self.at("nested path") {
                self.eat_any(&["nested path", "nested"]);
                let path = self.row_path(parts)?;
                fulmar_types::with_stack(|| self.outline(&path, parts))?;
            } else {
                self.json_column(parts)?;
            }
            if !self.eat(",") {
                parts.outline.end()?;
                parts.outline.end()?;
                return self.expect(")");
            }
        }
    }

    fn json_column(&mut self, parts: &mut Parts) -> Result<()> {
        let name = self.name()?;
        parts.names.push(name.clone());
        if self.eat("for ordinality") {
            parts.outline.null();
            parts.defaults.extend([Value::Null, Value::Null].map(|null| constant(null, name.span)));
            parts.columns.push((name.clone(), TypeName::built_in("int4", name.span)));
            return Ok(());
        }
        let ty = self.type_name()?;
        let is_test = self.eat("exists");
        let is_document = self.json_format()? || ty.is_array || ty.is("json") || ty.is("jsonb");
        let path = if self.eat("path") { self.constant_path()? } else { member_path(&name.value) };
        let kind = match self.spelling(0) {
            _ if is_test => "exists",
            "with" | "without" | "keep" | "omit" => "query",
            _ if is_document => "query",
            _ => "value",
        };
        let Clauses { words, defaults } = self.json_clauses(kind, &ty)?;
        parts.outline.begin_array()?;
        [path, words].iter().try_for_each(|text| parts.outline.string(text))?;
        parts.defaults.extend(defaults);
        parts.columns.push((name, ty));
        parts.outline.end()
    }
}

fn member_path(key: &str) -> String {
    let mut path = b"$.".to_vec();
    write_string(key, &mut path);
    String::from_utf8(path).unwrap_or_default()
}
