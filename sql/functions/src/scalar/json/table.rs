//! JSON_TABLE.
//!
//! The parser writes its COLUMNS clause as a JSON outline, `{"path": …, "columns": […]}`. Each column is another outline
//! for NESTED, `null` for FOR ORDINALITY, or its path and clauses as a [`Column`] takes them. The outline is followed by
//! two defaults for each column, and then by PASSING.

use fulmar_types::json::{Kind, Node};
use fulmar_types::{Array, Error, Jsonb, Result, SqlState, Type, Value, with_stack};

use super::standard::{Column, Variables, passing, with_run};
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::table::{Row, TableCall};

/// The document, the outline, and whether an error in a row path is raised.
const FIXED_ARGUMENTS: usize = 3;

pub(super) fn declare(r: &mut Registry) {
    let signature = "json_table(jsonb, jsonb, bool, any...) -> record";
    crate::table!(r, signature, c, |json: Option<&Jsonb>, outline: Option<&Jsonb>, raises: Option<bool>| {
        let variables = passing(c, FIXED_ARGUMENTS + 2 * c.columns.len())?;
        let mut table = Table { call: c, variables: &variables, raises: raises == Some(true), rows: Vec::new() };
        if let (Some(json), Some(outline)) = (json, outline) {
            table.expand(outline.root(), 0, json.root(), &vec![Value::Null; c.columns.len()])?;
        }
        Ok(table.rows)
    })
    .lax();
}

struct Table<'a> {
    call: &'a TableCall<'a>,
    variables: &'a Variables<'a>,
    raises: bool,
    rows: Vec<Row>,
}

fn malformed() -> Error {
    invalid_parameter("the columns of json_table do not fit its outline")
}

fn entries(outline: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    outline.field("columns").and_then(Node::as_array).into_iter().flat_map(|columns| columns.iter())
}

/// How many columns an entry has.
fn width(entry: Node<'_>) -> usize {
    if entry.kind() == Kind::Object { with_stack(|| entries(entry).map(width).sum()) } else { 1 }
}

impl Table<'_> {
    /// Adds the rows that `outline`, whose columns start at `first`, finds in `json`. `outer` has the columns around it.
    fn expand(&mut self, outline: Node<'_>, first: usize, json: Node<'_>, outer: &[Value]) -> Result<()> {
        let path = outline.field("path").and_then(Node::as_str).ok_or_else(malformed)?;
        with_run(path, json, self.variables, self.call.context, |run| {
            let mut items = Vec::new();
            if let Err(fault) = run.collect(&mut items) {
                return fault.or_else(!self.raises, ());
            }
            (1..).zip(&items).try_for_each(|(ordinal, item)| {
                with_stack(|| self.add_item(outline, first, item.to_jsonb()?.root(), ordinal, outer.to_vec()))
            })
        })
    }

    /// Nested outlines add their rows one after another. If none has any, the item's own columns make a row.
    fn add_item(
        &mut self,
        outline: Node<'_>,
        first: usize,
        item: Node<'_>,
        ordinal: i64,
        mut row: Vec<Value>,
    ) -> Result<()> {
        let (mut position, mut nested, rows_before) = (first, Vec::new(), self.rows.len());
        for entry in entries(outline) {
            if entry.kind() == Kind::Object {
                nested.push((entry, position));
            } else {
                let value = match (entry.kind(), self.call.columns.get(position)) {
                    (Kind::Null, Some((_, Type::Int4))) => Value::Int(ordinal),
                    _ => self.cell(entry, position, item)?,
                };
                *row.get_mut(position).ok_or_else(malformed)? = value;
            }
            position += width(entry);
        }
        nested.into_iter().try_for_each(|(outline, first)| self.expand(outline, first, item, &row))?;
        if self.rows.len() * row.len() > Array::MAX_ELEMENTS {
            let message = format!("JSON_TABLE yields more than {} values from one document", Array::MAX_ELEMENTS);
            return Err(Error::new(SqlState::ProgramLimitExceeded, message));
        }
        if self.rows.len() == rows_before {
            self.rows.push(Row(row));
        }
        Ok(())
    }

    fn cell(&self, entry: Node<'_>, position: usize, item: Node<'_>) -> Result<Value> {
        let column = || {
            let [path, clauses] = [0, 1].map(|index| entry.element(index).and_then(Node::as_str));
            let [on_empty, on_error] = self.call.args.get(FIXED_ARGUMENTS + 2 * position..)?.first_chunk()?;
            let ty = self.call.columns.get(position)?.1;
            let default_types = self.call.types.iter().skip(FIXED_ARGUMENTS + 2 * position).take(2);
            default_types.copied().all(|default| default.base() == ty.base()).then_some(Column {
                path: path?,
                clauses: clauses?,
                ty,
                defaults: [on_empty, on_error],
            })
        };
        column().ok_or_else(malformed)?.evaluate(item, self.variables, self.call.context)
    }
}
