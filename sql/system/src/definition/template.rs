//! Fills in the names that a [`Template`] leaves open.

use std::collections::{HashMap, HashSet};

use fulmar_functions::quote_ident;
use fulmar_state::template::{Name, Range};
use fulmar_state::{Column, Piece, TableId, Template};
use fulmar_types::{Array, Style, Type, Value, to_text};

use crate::{Names, Relation};

const NAME_BYTES: usize = 63;

pub fn render(template: &Template, names: &Names<'_>, pretty: bool) -> String {
    render_query(template, &[], names, pretty)
}

/// `outputs` are the columns of the view whose query it is.
pub fn render_query(template: &Template, outputs: &[Column], names: &Names<'_>, pretty: bool) -> String {
    let printer = Printer { template, outputs, names: *names, ranges: named_ranges(template, *names) };
    let mut text = String::new();
    for piece in &template.pieces {
        match piece {
            Piece::Text(part) => {
                // A parenthesis that was left out may have stood between a space or a line break and the next line break.
                text.truncate(if part.starts_with('\n') {
                    text.trim_end_matches([' ', '\n']).len()
                } else {
                    text.len()
                });
                text.push_str(part);
            }
            Piece::Redundant(part) => text.push_str(if pretty { "" } else { part }),
            Piece::Pretty(part) => text.push_str(if pretty { part } else { "" }),
            named => text.extend(printer.name(named)),
        }
    }
    text
}

/// `name`, with a number after it if it is taken. It is taken from then on.
pub fn unused_name(name: &str, taken: &mut HashSet<String>) -> String {
    let name = first_free(name, |candidate| taken.contains(candidate));
    taken.insert(name.clone());
    name
}

fn first_free(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut number) = (stem.to_owned(), 0);
    while is_taken(&name) {
        number += 1;
        let suffix = format!("_{number}");
        name = format!("{}{suffix}", &stem[..stem.floor_char_boundary(NAME_BYTES - suffix.len())]);
    }
    name
}

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Hidden ones too.
fn columns_of(relation: Relation<'_>) -> &[Column] {
    match relation {
        Relation::System(system) => &system.table.columns,
        Relation::Table(table) => &table.columns,
        Relation::View(view) => &view.columns,
        Relation::Sequence(_) | Relation::Index(_) => &[],
    }
}

/// An item of FROM, as it is called this time.
#[derive(Default)]
struct NamedRange {
    name: String,
    /// What follows the item.
    alias: String,
    /// By id.
    columns: HashMap<u32, String>,
}

/// No item shares a name with another of its query, or of a query around it.
fn named_ranges(template: &Template, names: Names<'_>) -> Vec<NamedRange> {
    let mut order: Vec<_> = (0..template.ranges.len()).collect();
    order.sort_by_key(|&index| template.ranges[index].scope);
    let mut named: Vec<_> = order.iter().map(|_| NamedRange::default()).collect();
    let mut taken = HashSet::new();
    for index in order {
        let range = &template.ranges[index];
        let relation = range.relation.and_then(|id| names.relation_with_oid(id.0));
        let wanted = range.name.as_deref().or(relation.map(Relation::name)).unwrap_or_default();
        let outer = |&scope: &usize| template.scopes.get(scope)?.parent.filter(|&parent| parent < scope);
        let scopes = || std::iter::successors(Some(range.scope), outer);
        let name = first_free(wanted, |name| scopes().any(|scope| taken.contains(&(scope, name.to_owned()))));
        taken.insert((range.scope, name.clone()));
        let (columns, list) = column_names(range, relation.map_or(&[], columns_of));
        let needs_alias = range.has_alias || name != wanted || !list.is_empty();
        let alias = if needs_alias { format!(" {}{list}", quote_ident(&name)) } else { String::new() };
        named[index] = NamedRange { name, alias, columns };
    }
    named
}

/// Also the list of aliases that gives the columns these names, if they are not their own.
fn column_names(range: &Range, columns: &[Column]) -> (HashMap<u32, String>, String) {
    let kept: HashMap<_, _> = range.kept_names.iter().map(|(id, name)| (*id, name)).collect();
    let mut taken = kept.values().copied().chain(&range.joined_on).cloned().collect();
    let mut name_of = |column: &Column| match kept.get(&column.id) {
        Some(&name) => name.clone(),
        None => unused_name(&column.name, &mut taken),
    };
    let names: HashMap<_, _> = columns.iter().map(|column| (column.id, name_of(column))).collect();
    let shown = || columns.iter().filter(|column| !column.hidden);
    if shown().all(|column| names[&column.id] == column.name) {
        return (names, String::new());
    }
    let list = shown().map(|column| quote_ident(&names[&column.id])).collect::<Vec<_>>().join(", ");
    (names, format!("({list})"))
}

struct Printer<'p> {
    template: &'p Template,
    outputs: &'p [Column],
    names: Names<'p>,
    ranges: Vec<NamedRange>,
}

impl Printer<'_> {
    /// `None` where nothing is to be printed.
    fn name(&self, piece: &Piece) -> Option<String> {
        match piece {
            Piece::Text(_) | Piece::Redundant(_) | Piece::Pretty(_) => None,
            Piece::Relation(id) => self.relation(*id),
            Piece::Column(table, id) => {
                let columns = columns_of(self.names.relation_with_oid(table.0)?);
                columns.iter().find(|column| column.id == *id).map(|column| quote_ident(&column.name))
            }
            Piece::Type(ty) => self.names.format_type(ty.oid(), Some(ty.modifier())),
            Piece::Routine(oid) => Some(self.names.routine_name(self.names.catalog.routine(*oid)?)),
            Piece::Constant(value, ty) => Some(quoted(&self.constant(value, *ty))),
            Piece::RangeAlias(range) => Some(self.ranges.get(*range)?.alias.clone()),
            Piece::Range(range) => Some(quote_ident(&self.ranges.get(*range)?.name)),
            Piece::Name(name) => self.column(name).map(quote_ident),
            Piece::Alias { name, unless } => {
                let own = unless.as_ref().and_then(|own| self.column(own));
                self.column(name).filter(|&name| Some(name) != own).map(|name| format!(" AS {}", quote_ident(name)))
            }
            Piece::SortQualifier { range, column, output } => {
                let name = self.column(column)?;
                let namesake = self.outputs.iter().position(|candidate| candidate.name == name);
                let is_ambiguous = namesake.is_some() && namesake != *output;
                is_ambiguous.then_some(format!("{}.", quote_ident(&self.ranges.get(*range)?.name)))
            }
        }
    }

    fn relation(&self, id: TableId) -> Option<String> {
        let relation = self.names.relation_with_oid(id.0)?;
        match self.template.scopes.iter().flat_map(|scope| &scope.queries).any(|name| name == relation.name()) {
            true => Some(self.names.qualified(relation.schema(), relation.name())),
            false => self.names.relation_name(id.0),
        }
    }

    fn column<'n>(&'n self, name: &'n Name) -> Option<&'n str> {
        match name {
            Name::Fixed(name) => Some(name),
            Name::Output(position) => {
                self.outputs.iter().filter(|column| !column.hidden).nth(*position).map(|it| &*it.name)
            }
            Name::Input { range, id } => self.ranges.get(*range)?.columns.get(id).map(String::as_str),
        }
    }

    fn constant(&self, value: &Value, ty: Type) -> String {
        match (value, ty) {
            (&Value::Int(rank), Type::Enum(oid)) => {
                self.names.catalog.enum_type(oid).and_then(|labels| labels.label(rank)).unwrap_or_default().into()
            }
            (&Value::Int(oid), Type::Reg(kind)) => self.names.name_of(kind, oid as u32).unwrap_or(oid.to_string()),
            (Value::Array(array), _) => {
                let named = |value: &Value| match value {
                    Value::Null => Value::Null,
                    _ => Value::Text(self.constant(value, array.element)),
                };
                let values = array.values.iter().map(named).collect();
                let texts = Array { element: Type::Text, dims: array.dims.clone(), values };
                to_text(&texts.into(), Type::Text.array().unwrap_or(ty), &Style::default())
            }
            _ => String::new(),
        }
    }
}
