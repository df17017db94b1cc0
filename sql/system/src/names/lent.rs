//! The text of the `reg` types and of enums.

use std::fmt;
use std::sync::Arc;

use fulmar_functions::quote_ident;
use fulmar_state::{Catalog, RoleId, SchemaId, Viewpoint};
use fulmar_types::{Error, RegKind, Result, SqlState};

use super::spelling::dotted_name;
use super::{Callable, Names, dotted};
use crate::built_in::{COLLATIONS, SIMPLE_CONFIGURATION, SIMPLE_DICTIONARY};

/// [`Names`] that own their catalog, for [`Style::names`](fulmar_types::Style::names).
pub struct LentNames {
    catalog: Arc<Catalog>,
    viewpoint: Arc<Viewpoint>,
}

impl LentNames {
    pub fn new(catalog: Arc<Catalog>, viewpoint: Arc<Viewpoint>) -> Self {
        Self { catalog, viewpoint }
    }

    fn names(&self) -> Names<'_> {
        Names::new(&self.catalog, &self.viewpoint)
    }
}

impl fulmar_types::Names for LentNames {
    fn oid_of(&self, kind: RegKind, name: &str) -> Result<u32> {
        self.names().oid_of(kind, name)
    }

    fn name_of(&self, kind: RegKind, oid: u32) -> Option<String> {
        self.names().name_of(kind, oid)
    }

    fn enum_label(&self, type_oid: u32, rank: i64) -> Option<String> {
        self.catalog.enum_type(type_oid)?.label(rank).map(str::to_owned)
    }

    fn enum_rank(&self, type_oid: u32, label: &str) -> Result<i64> {
        self.catalog.enum_type(type_oid).and_then(|ty| ty.rank(label)).ok_or_else(|| {
            let ty = self.names().format_type(type_oid, None).unwrap_or_else(|| type_oid.to_string());
            Error::new(SqlState::InvalidTextRepresentation, format!("invalid input value for enum {ty}: \"{label}\""))
        })
    }
}

impl fmt::Debug for LentNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "names of version {}", self.catalog.version())
    }
}

impl Names<'_> {
    /// `text` is spelt as in SQL: perhaps qualified, perhaps quoted.
    pub fn oid_of(self, kind: RegKind, text: &str) -> Result<u32> {
        let undefined = |noun, name| Error::new(SqlState::UndefinedObject, format!("{noun} \"{name}\" does not exist"));
        let unqualified = || match <[String; 1]>::try_from(dotted_name(text)?) {
            Ok([name]) => Ok(name),
            Err(_) => Err(Error::new(SqlState::InvalidName, "invalid name syntax")),
        };
        match kind {
            RegKind::Type => Ok(self.read_type(text)?.0),
            RegKind::Proc | RegKind::Procedure => self.callable_oid(Callable::Function, text, kind != RegKind::Proc),
            RegKind::Oper | RegKind::Operator => self.callable_oid(Callable::Operator, text, kind != RegKind::Oper),
            RegKind::Namespace => Ok(self.schema(&unqualified()?)?.0),
            RegKind::Role => {
                let name = unqualified()?;
                self.catalog.role_named(&name).map(|role| role.id.0).ok_or_else(|| undefined("role", name))
            }
            RegKind::Class => {
                let parts = dotted_name(text)?;
                let (schema, name) = self.split(&parts)?;
                Ok(self.relation(schema, name)?.oid())
            }
            RegKind::Config | RegKind::Dictionary | RegKind::Collation => {
                let parts = dotted_name(text)?;
                let (schema, name) = self.split(&parts)?;
                let is_reached = self.places(schema)?.contains(&SchemaId::PG_CATALOG);
                let (noun, known) = fixed_objects(kind);
                let found = known.into_iter().find(|known| is_reached && known.1 == name);
                if kind != RegKind::Collation && is_reached && is_stemmed_language(name) {
                    return Err(Error::unsupported(format!("{noun} \"{name}\"")).hint("Use \"simple\"."));
                }
                found.map(|(oid, _)| oid).ok_or_else(|| undefined(noun, dotted(schema, name)))
            }
        }
    }

    /// Quoted and qualified where it must be.
    pub fn name_of(self, kind: RegKind, oid: u32) -> Option<String> {
        match kind {
            RegKind::Class => self.relation_name(oid),
            RegKind::Type => self.format_type(oid, None),
            RegKind::Proc | RegKind::Procedure => self.callable_name(Callable::Function, oid, kind != RegKind::Proc),
            RegKind::Oper | RegKind::Operator => self.callable_name(Callable::Operator, oid, kind != RegKind::Oper),
            RegKind::Namespace => self.has_schema(SchemaId(oid)).then(|| quote_ident(self.schema_name(SchemaId(oid)))),
            RegKind::Role => self.catalog.role(RoleId(oid)).map(|role| quote_ident(&role.name)),
            RegKind::Config | RegKind::Dictionary | RegKind::Collation => {
                fixed_objects(kind).1.into_iter().find(|known| known.0 == oid).map(|(_, name)| quote_ident(name))
            }
        }
    }
}

/// Whether PostgreSQL has a configuration, or with `_stem` a dictionary, of this name.
fn is_stemmed_language(name: &str) -> bool {
    const LANGUAGES: &str = "arabic armenian basque catalan danish dutch english estonian finnish french german greek \
        hindi hungarian indonesian irish italian lithuanian nepali norwegian portuguese romanian russian serbian \
        spanish swedish tamil turkish yiddish";
    LANGUAGES.split(' ').any(|language| language == name.trim_end_matches("_stem"))
}

/// What errors call a kind of which no more can be made, and the OID and name of each.
fn fixed_objects(kind: RegKind) -> (&'static str, Vec<(u32, &'static str)>) {
    match kind {
        RegKind::Config => ("text search configuration", vec![(SIMPLE_CONFIGURATION, "simple")]),
        RegKind::Dictionary => ("text search dictionary", vec![(SIMPLE_DICTIONARY, "simple")]),
        _ => ("collation", COLLATIONS.iter().map(|collation| (collation.oid, collation.name)).collect()),
    }
}
