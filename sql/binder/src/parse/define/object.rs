//! "KIND name", by which DROP, ALTER, COMMENT and GRANT say what they are about.

use fulmar_types::{Error, Result};

use super::syntax::Define;
use crate::parse::cursor::Cursor;
use crate::parse::syntax::{QualifiedName, TypeName};

macro_rules! object_kinds {
    ($($kind:ident: $noun:literal, $tag:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum ObjectKind {
            $($kind),*
        }

        impl ObjectKind {
            const ALL: &[Self] = &[$(Self::$kind),*];

            /// As statements and messages spell it.
            pub fn noun(self) -> &'static str {
                match self {
                    $(Self::$kind => $noun),*
                }
            }

            pub fn alter_tag(self) -> &'static str {
                match self {
                    $(Self::$kind => concat!("ALTER ", $tag)),*
                }
            }

            pub fn drop_tag(self) -> &'static str {
                match self {
                    $(Self::$kind => concat!("DROP ", $tag)),*
                }
            }
        }
    };
}

object_kinds! {
    Table: "table", "TABLE";
    Index: "index", "INDEX";
    Sequence: "sequence", "SEQUENCE";
    View: "view", "VIEW";
    MaterializedView: "materialized view", "MATERIALIZED VIEW";
    Schema: "schema", "SCHEMA";
    Database: "database", "DATABASE";
    Role: "role", "ROLE";
    Type: "type", "TYPE";
    Function: "function", "FUNCTION";
    Routine: "routine", "ROUTINE";
    Extension: "extension", "EXTENSION";
    Column: "column", "TABLE";
    Constraint: "constraint", "TABLE";
}

impl ObjectKind {
    /// Whether it is one of the things that `pg_class` lists, which share a schema's names.
    pub fn is_relation(self) -> bool {
        matches!(self, Self::Table | Self::Index | Self::Sequence | Self::View | Self::MaterializedView)
    }

    pub fn is_in_schema(self) -> bool {
        !matches!(self, Self::Schema | Self::Database | Self::Role | Self::Extension)
    }

    pub fn plural(self) -> String {
        if self == Self::Index { "indexes".into() } else { format!("{}s", self.noun()) }
    }

    pub fn with_article(self) -> String {
        let article = if matches!(self, Self::Index | Self::Extension) { "an" } else { "a" };
        format!("{article} {}", self.noun())
    }
}

pub(crate) struct NamedObject {
    pub kind: ObjectKind,
    /// That of a column or a constraint is its table's and then its own.
    pub name: QualifiedName,
    /// The types of a function's input arguments, if they are listed.
    pub arguments: Option<Vec<TypeName>>,
}

impl NamedObject {
    pub fn new(kind: ObjectKind, name: QualifiedName) -> Self {
        Self { kind, name, arguments: None }
    }
}

/// The first words of the other things that PostgreSQL can create, alter or drop.
#[rustfmt::skip]
const OTHER_OBJECTS: &[&str] = &[
    "access method", "aggregate", "cast", "collation", "constraint trigger", "conversion", "default conversion",
    "default privileges", "domain", "event trigger", "external table", "foreign table", "foreign data wrapper",
    "group", "language", "large object", "operator", "owned", "pipe", "policy", "procedural language", "procedure",
    "publication", "rule", "server", "statistics", "subscription", "system", "tablespace", "tenant",
    "text search", "transform", "trigger", "trusted", "user",
];

impl Cursor {
    /// `verb` has been read. It names the statement if the kind is one that Fulmar lacks.
    pub fn object_kind(&mut self, verb: &str) -> Result<ObjectKind> {
        if let Some(other) = OTHER_OBJECTS.iter().find(|other| self.at(other)) {
            return Err(self.unsupported(format!("{verb} {other}").to_uppercase()));
        }
        let stands_alone = |kind: &ObjectKind| !matches!(kind, ObjectKind::Column | ObjectKind::Constraint);
        let mut kinds = ObjectKind::ALL.iter().copied().filter(|kind| verb == "comment on" || stands_alone(kind));
        kinds.find(|kind| self.eat(kind.noun())).ok_or_else(|| self.unexpected())
    }

    pub fn named_object(&mut self, kind: ObjectKind) -> Result<NamedObject> {
        let name = match kind {
            ObjectKind::Constraint => {
                let own = self.name()?;
                self.expect("on")?;
                if self.at("domain") && self.spelling(1) != "is" {
                    return Err(self.unsupported("a domain"));
                }
                [self.qualified_name()?, vec![own]].concat()
            }
            ObjectKind::Function | ObjectKind::Routine => {
                let name = if self.spelling(1) == "(" { vec![self.label()?] } else { self.qualified_name()? };
                let arguments = if self.at("(") { Some(self.identifying_arguments()?) } else { None };
                return Ok(NamedObject { kind, name, arguments });
            }
            _ if kind.is_in_schema() => self.qualified_name()?,
            _ => vec![self.name()?],
        };
        Ok(NamedObject::new(kind, name))
    }

    /// One or more, between commas.
    pub fn named_objects(&mut self, kind: ObjectKind) -> Result<Vec<NamedObject>> {
        let mut objects = vec![self.named_object(kind)?];
        while self.eat(",") {
            objects.push(self.named_object(kind)?);
        }
        Ok(objects)
    }

    /// Names and output arguments may be given, but do not tell overloads apart.
    fn identifying_arguments(&mut self) -> Result<Vec<TypeName>> {
        if self.eat("( )") {
            return Ok(Vec::new());
        }
        const MODES: [&str; 5] = ["in out", "in", "out", "inout", "variadic"];
        let arguments = self.parenthesized(|cursor| {
            let mut mode = cursor.eat_any(&MODES);
            let start = cursor.next;
            let mut ty = cursor.type_name();
            if ty.is_err() || !matches!(cursor.spelling(0), "," | ")") {
                cursor.next = start;
                cursor.label()?;
                mode = mode.or_else(|| cursor.eat_any(&MODES));
                ty = cursor.type_name();
            }
            ty.map(|ty| Some(ty).filter(|_| mode != Some("out")))
        })?;
        Ok(arguments.into_iter().flatten().collect())
    }

    pub(super) fn comment_on(&mut self) -> Result<Define> {
        self.expect("comment on")?;
        let kind = self.object_kind("comment on")?;
        let object = self.named_object(kind)?;
        self.expect("is")?;
        let text = if self.eat("null") { None } else { Some(self.string()?) };
        Ok(Define::Comment { object, text: text.filter(|text| !text.is_empty()) })
    }

    pub(super) fn drop_objects(&mut self) -> Result<Define> {
        self.expect("drop")?;
        let kind = self.object_kind("drop")?;
        let position = self.position();
        let concurrently = kind == ObjectKind::Index && self.eat("concurrently");
        let if_exists = self.eat("if exists");
        if kind == ObjectKind::Database {
            return self.drop_database(if_exists);
        }
        let (objects, cascade) = (self.named_objects(kind)?, self.cascades());
        if concurrently && (cascade || objects.len() > 1) {
            let what = if cascade { "CASCADE" } else { "several indexes" };
            return Err(Error::unsupported(format!("DROP INDEX CONCURRENTLY with {what}")).at(position));
        }
        Ok(Define::Drop { kind, objects, if_exists, cascade, concurrently })
    }
}
