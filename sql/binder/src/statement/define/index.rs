//! CREATE INDEX, and what other statements do to an index.

use fulmar_state::{Index, IndexKey, IndexTerm, Privilege, Table, TableId};
use fulmar_system::{default_operator_class, operator_class};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::Ident;

use super::Definer;
use super::alter_table::Draft;
use super::constraint::{MAX_KEY_COLUMNS, key_positions};
use super::names::{choose_name, name_taken};
use super::resolve::Found;
use crate::column_names::column_name;
use crate::parse::define::syntax::{IndexElement, IndexSyntax, NamedObject, ObjectKind, Parameter};
use crate::parse::syntax::{Positioned, as_bare_name};
use crate::statement::stored::Purpose;

/// An access method, with the parameters that it takes.
const METHODS: [(&str, &[&str]); 7] = [
    ("btree", &["fillfactor", "deduplicate_items"]),
    ("hash", &["fillfactor"]),
    ("gist", &["fillfactor", "buffering"]),
    ("spgist", &["fillfactor"]),
    ("gin", &["fastupdate", "gin_pending_list_limit"]),
    ("brin", &["pages_per_range", "autosummarize"]),
    ("bloom", &["length"]),
];

pub(super) fn uses_extension(index: &Index, extension: &str) -> bool {
    let mut classes = index.keys.iter().filter_map(|key| key.operator_class.as_deref());
    index.method == extension || extension == "pg_trgm" && classes.any(|class| class.ends_with("_trgm_ops"))
}

pub(super) fn set_parameters(index: &mut Index, given: &[Parameter]) -> Result<()> {
    let known = METHODS.iter().find(|method| method.0 == index.method).map_or(&[][..], |method| method.1);
    for (Ident { value: name, .. }, value) in given {
        let is_width = index.method == "bloom" && name.strip_prefix("col").is_some_and(|n| n.parse::<u8>().is_ok());
        if !known.contains(&name.as_str()) && !is_width {
            return Err(Error::new(SqlState::InvalidParameterValue, format!("unrecognized parameter \"{name}\"")));
        }
        if name == "fillfactor" {
            super::parameters::check_fillfactor(value)?;
        }
        index.parameters.retain(|(other, _)| other != name);
        index.parameters.push((name.clone(), value.clone()));
    }
    Ok(())
}

/// The declaration of one of the table's indexes, which is made if the index is only implied by a key.
pub(super) fn declared_index(table: &mut Table, oid: u32) -> Result<&mut Index> {
    if table.indexes.iter().all(|index| index.oid != oid) {
        let implied = table.all_indexes().find(|index| index.oid == oid);
        table.indexes.extend(implied);
    }
    table.indexes.iter_mut().find(|index| index.oid == oid).ok_or_else(|| Error::internal("an index is not there"))
}

pub(super) fn rename_index(table: &mut Table, oid: u32, name: &str) {
    let keys = table.keys.iter_mut().filter(|key| key.oid == oid).map(|key| &mut key.name);
    let indexes = table.indexes.iter_mut().filter(|index| index.oid == oid).map(|index| &mut index.name);
    keys.chain(indexes).for_each(|old| *old = name.into());
}

/// With its key, and the key's hidden columns.
pub(super) fn remove_index(table: &mut Table, oid: u32) {
    table.indexes.retain(|index| index.oid != oid);
    let Some(key) = table.keys.extract_if(.., |key| key.oid == oid).next() else { return };
    // They were added in order, so to remove the last first moves none of the others.
    for position in key.columns.into_iter().rev() {
        if table.columns.get(position).is_some_and(|column| column.hidden) {
            *table = table.without_column(position);
        }
    }
}

fn check_method(method: &str, syntax: &IndexSyntax) -> Result<()> {
    if METHODS.iter().all(|known| known.0 != method) {
        return Err(Error::new(SqlState::UndefinedObject, format!("access method \"{method}\" does not exist")));
    }
    let any = |test: fn(&IndexElement) -> bool| syntax.elements.iter().any(test);
    let lacking = match method {
        "btree" => return Ok(()),
        _ if syntax.unique => "unique indexes",
        "hash" | "gin" | "brin" | "bloom" if !syntax.include.is_empty() => "included columns",
        "hash" | "spgist" if syntax.elements.len() > 1 => "multicolumn indexes",
        _ if any(|element| element.descending.is_some()) => "ASC/DESC options",
        _ if any(|element| element.nulls_first.is_some()) => "NULLS FIRST/LAST options",
        _ => return Ok(()),
    };
    Err(Error::new(SqlState::FeatureNotSupported, format!("access method \"{method}\" does not support {lacking}")))
}

/// What a default name calls each of the index's columns. `expressions` names those that are not the table's.
pub(super) fn column_labels(table: &Table, index: &Index, expressions: &[String]) -> Vec<String> {
    let name_of = |id: &u32| table.position_of_id(*id).map(|position| table.columns[position].name.as_str());
    let keys = index.keys.iter().enumerate().map(|(at, key)| match &key.term {
        IndexTerm::Column(id) => name_of(id),
        IndexTerm::Expression(..) => expressions.get(at).map(String::as_str).filter(|name| *name != "?column?"),
    });
    let mut labels: Vec<String> = Vec::new();
    for name in keys.chain(index.include.iter().map(name_of)).map(|name| name.unwrap_or("expr")) {
        let mut candidates = [name.to_owned()].into_iter().chain((1..).map(|number| format!("{name}{number}")));
        let label = candidates.find(|candidate| !labels.contains(candidate));
        labels.extend(label);
    }
    labels
}

impl Definer<'_, '_> {
    pub fn create_index(&mut self, syntax: &IndexSyntax) -> Result<()> {
        let Found { kind, oid, .. } = self.any_relation(&syntax.table)?;
        self.binder.require_owner(oid)?;
        let Some(table) = self.catalog.table(TableId(oid)) else {
            let message = format!("cannot create index on relation \"{}\"", self.home_of(oid)?.1);
            let detail = format!("This operation is not supported for {}.", kind.plural());
            return Err(Error::new(SqlState::WrongObjectType, message).detail(detail));
        };
        if !self.binder.is_temporary(table.schema) {
            self.require(Privilege::Create, table.schema.0)?;
        }
        let mut index = self.declared(table, syntax)?;
        index.name = match &syntax.name {
            Some(name) if self.is_taken(table, &name.value) => {
                return self.skip_if(syntax.if_not_exists, name_taken(&name.value));
            }
            Some(name) => name.value.clone(),
            None => {
                let names: Vec<_> =
                    syntax.elements.iter().map(|it| column_name(&it.value.expr).unwrap_or("expr").into()).collect();
                self.index_name(table, &column_labels(table, &index, &names))
            }
        };
        let mut draft = Draft::of(table.clone());
        draft.regenerated = self.add_index(&mut draft.new, index, syntax.nulls_distinct)?;
        self.finish(draft, &[])
    }

    pub fn index_name(&self, table: &Table, labels: &[String]) -> String {
        let labels: Vec<_> = labels.iter().map(String::as_str).collect();
        choose_name(&table.name, &labels, "idx", |name| self.is_taken(table, name))
    }

    /// With no name or OID yet.
    fn declared(&mut self, table: &Table, syntax: &IndexSyntax) -> Result<Index> {
        let method = syntax.method.as_ref().map_or("btree", |method| &method.value);
        check_method(method, syntax)?;
        if syntax.elements.len() + syntax.include.len() > MAX_KEY_COLUMNS {
            let message = format!("cannot use more than {MAX_KEY_COLUMNS} columns in an index");
            return Err(Error::new(SqlState::TooManyColumns, message));
        }
        let predicate = syntax.predicate.as_ref();
        let predicate = predicate.map(|expr| self.binder.declared_expr(table, expr, Purpose::IndexPredicate));
        let mut index = Index {
            oid: 0,
            name: String::new(),
            method: method.into(),
            unique: syntax.unique,
            predicate: predicate.transpose()?,
            keys: syntax.elements.iter().map(|it| self.index_key(table, method, it)).collect::<Result<_>>()?,
            include: key_positions(table, &syntax.include, None)?.iter().map(|&at| table.columns[at].id).collect(),
            parameters: Vec::new(),
        };
        set_parameters(&mut index, &syntax.parameters).map(|()| index)
    }

    fn index_key(&mut self, table: &Table, method: &str, element: &IndexElement) -> Result<IndexKey> {
        let (term, ty) = match as_bare_name(&element.value.expr) {
            Some(name) => {
                let column = &table.columns[key_positions(table, std::slice::from_ref(name), None)?[0]];
                (IndexTerm::Column(column.id), column.ty)
            }
            None => {
                let (template, ty) = self.binder.declared_with_type(table, &element.value, Purpose::IndexKey)?;
                (IndexTerm::Expression(template, ty), ty)
            }
        };
        self.check_collation(element.collation.as_deref(), ty)?;
        let operator_class = self.operator_class(method, element.class.as_deref(), ty)?;
        let descending = element.descending == Some(true);
        Ok(IndexKey { term, operator_class, descending, nulls_first: element.nulls_first.unwrap_or(descending) })
    }

    /// `None` for the type's default.
    pub fn operator_class(&self, method: &str, parts: Option<&[Ident]>, ty: Type) -> Result<Option<String>> {
        // A Bloom filter takes whatever can be hashed.
        let family = if method == "bloom" { "hash" } else { method };
        let (default, type_name) = (default_operator_class(family, ty), self.binder.names().type_name(ty.base()));
        let Some(parts) = parts else {
            let message = format!("data type {type_name} has no default operator class for access method \"{method}\"");
            return default.map(|_| None).ok_or_else(|| Error::new(SqlState::UndefinedObject, message));
        };
        let (schema, name) = self.binder.split_name(parts)?;
        schema.map(|schema| self.binder.names().schema(schema)).transpose()?;
        let Some(class) = operator_class(family, name) else {
            let message = format!("operator class \"{name}\" does not exist for access method \"{method}\"");
            return Err(Error::new(SqlState::UndefinedObject, message).at(parts.position()));
        };
        if !class.accepts(ty) {
            let message = format!("operator class \"{name}\" does not accept data type {type_name}");
            return Err(Error::new(SqlState::DatatypeMismatch, message));
        }
        Ok(Some(name.to_owned()).filter(|_| default.is_none_or(|default| default.name != name)))
    }

    /// Rewrites each table for which an index that is named stores something.
    pub fn reindex(&mut self, object: Option<&NamedObject>) -> Result<()> {
        let oid = match object {
            Some(object) if object.kind == ObjectKind::Table => self.any_relation(&object.name)?.oid,
            Some(object) => self.resolve(object)?.oid,
            None => self.binder.settings.viewpoint.database.0,
        };
        match self.table_with(oid) {
            Ok(table) => self.require(Privilege::Maintain, table.id.0)?,
            Err(_) => self.binder.require_owner(oid)?,
        }
        let catalog = self.catalog;
        for table in catalog.tables().filter(|table| !table.indexed_positions().is_empty()) {
            let database = catalog.schema(table.schema).map(|schema| schema.database.0);
            let is_within = (table.schema.0 == oid || database == Some(oid)) && !self.binder.is_temporary(table.schema);
            let has_index = table.indexes.iter().any(|it| it.oid == oid && it.inverted_columns().next().is_some());
            if table.id.0 == oid || is_within || has_index {
                let mut draft = Draft::of(table.clone());
                draft.rebuilds = true;
                self.finish(draft, &[])?;
            }
        }
        Ok(())
    }
}
