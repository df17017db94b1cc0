//! Between a relation's name and its oid, as `regclass` reads and prints them.

use std::fmt;
use std::sync::Arc;

use fulmar_functions::quote_ident;
use fulmar_state::{Catalog, DATABASE_NAME, DEFAULT_SCHEMA, TableId};
use fulmar_system::{PG_CATALOG, SystemTable};
use fulmar_types::{Error, Relations, Result, SqlState, clip_name};

use crate::scope::missing_relation;

/// For [`Style::relations`](fulmar_types::Style::relations).
pub struct RelationNames(pub Arc<Catalog>);

impl Relations for RelationNames {
    fn oid_of(&self, name: &str) -> Result<u32> {
        relation_oid(&self.0, name)
    }

    fn name_of(&self, oid: u32) -> Option<String> {
        let (catalog, id) = (&self.0, TableId(oid));
        let (schema, name) = match (SystemTable::with_oid(oid), catalog.table(id)) {
            (Some(system), _) => (system.schema, &system.table.name),
            (None, Some(table)) => (catalog.schema(table.schema)?.name.as_str(), &table.name),
            (None, None) => {
                let sequence = catalog.sequence(id)?;
                (catalog.schema(sequence.schema)?.name.as_str(), &sequence.name)
            }
        };
        let is_visible = find(catalog, None, name) == Some(oid);
        Some(if is_visible { quote_ident(name) } else { format!("{}.{}", quote_ident(schema), quote_ident(name)) })
    }
}

impl fmt::Debug for RelationNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "relations of version {}", self.0.version())
    }
}

pub(crate) fn relation_oid(catalog: &Catalog, text: &str) -> Result<u32> {
    let parts = split_dotted(text).ok_or_else(|| Error::new(SqlState::InvalidName, "invalid name syntax"))?;
    let (schema, name) = match &parts[..] {
        [name] => (None, name),
        [schema, name] => (Some(schema.as_str()), name),
        [database, schema, name] if database == DATABASE_NAME => (Some(schema.as_str()), name),
        [_, _, _] => {
            let message = format!("cross-database references are not implemented: \"{}\"", parts.join("."));
            return Err(Error::new(SqlState::FeatureNotSupported, message));
        }
        _ => {
            let message = format!("improper relation name (too many dotted names): {}", parts.join("."));
            return Err(Error::new(SqlState::SyntaxError, message));
        }
    };
    find(catalog, schema, name).ok_or_else(|| missing_relation(schema, name))
}

fn find(catalog: &Catalog, schema: Option<&str>, name: &str) -> Option<u32> {
    let system = SystemTable::named(schema.unwrap_or(PG_CATALOG), name).map(|system| system.table.id);
    system.or_else(|| catalog.relation_named(schema.unwrap_or(DEFAULT_SCHEMA), name)).map(|id| id.0)
}

/// The parts of a name such as `public."Orders"`, folded and unquoted.
fn split_dotted(mut text: &str) -> Option<Vec<String>> {
    let mut parts = Vec::new();
    loop {
        text = text.trim_ascii_start();
        let mut part = String::new();
        if text.starts_with('"') {
            // A doubled quote ends one quoted run and starts the next.
            while let Some(quoted) = text.strip_prefix('"') {
                let run;
                (run, text) = quoted.split_once('"')?;
                part.push_str(run);
                part.extend(text.starts_with('"').then_some('"'));
            }
        } else {
            let word;
            (word, text) =
                text.split_at(text.find(|c: char| c == '.' || c.is_ascii_whitespace()).unwrap_or(text.len()));
            part = Some(word).filter(|word| !word.is_empty())?.to_ascii_lowercase();
        }
        parts.push(clip_name(&part).to_owned());
        match text.trim_ascii_start() {
            "" => return Some(parts),
            rest => text = rest.strip_prefix('.')?,
        }
    }
}
