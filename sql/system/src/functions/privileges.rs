//! The functions that ask what a role may do, and those of `aclitem`.

use fulmar_functions::{Call, Registry, scalar, table};
use fulmar_state::{Authority, Grant, Privilege, Privileges, RoleId, SchemaId, Securable};
use fulmar_types::{Error, RegKind, Result, SqlState, Type, Value};

use crate::Names;

/// Each may begin with a role, and each thing may be given by name or by OID.
macro_rules! overloads {
    ($name:literal, $named:literal $(, $column:literal)?) => {
        concat!(
            $name, "(T, ", $($column, ", ",)? "text) -> bool; ",
            $name, "(name, T, ", $($column, ", ",)? "text) -> bool; ",
            $name, "(oid, T, ", $($column, ", ",)? "text) -> bool for T in oid ", $named
        )
    };
}

pub(super) fn declare(r: &mut Registry) {
    let mut add = |signatures, body| _ = r.add(signatures, body).stable().reads_catalog();
    add(overloads!("has_table_privilege", "text"), |c| on_object(c, Securable::Table));
    add(overloads!("has_sequence_privilege", "text"), |c| on_object(c, Securable::Sequence));
    add(overloads!("has_schema_privilege", "text"), |c| on_object(c, Securable::Schema));
    add(overloads!("has_database_privilege", "text"), |c| on_object(c, Securable::Database));
    add(overloads!("has_function_privilege", "text"), |c| on_object(c, Securable::Routine));
    add(overloads!("has_type_privilege", "text"), |c| on_object(c, Securable::Type));
    add(overloads!("has_any_column_privilege", "text"), on_any_column);
    add(overloads!("has_column_privilege", "text", "text"), on_column);
    add(overloads!("has_column_privilege", "text", "int2"), on_column);
    add(overloads!("pg_has_role", "name"), on_role);

    scalar!(r, "acldefault(char, oid) -> aclitem[]", c, |letter: i64, owner: u32| {
        let names = super::names(c)?;
        let items = initial_grants(letter as u8, RoleId(owner))?.into_iter();
        Ok(Value::array(Type::AclItem, items.map(|grant| Value::Text(names.acl_item(&grant))).collect::<Vec<_>>()))
    })
    .stable()
    .reads_catalog();
    let explode = "aclexplode(aclitem[]) -> grantor oid, grantee oid, privilege_type text, is_grantable bool";
    table!(r, explode, c, |items: &fulmar_types::Array| {
        let (names, mut rows) = (super::names(c)?, Vec::new());
        for item in &items.values {
            let Value::Text(item) = item else {
                return Err(Error::new(SqlState::NullValueNotAllowed, "ACL arrays must not contain null values"));
            };
            let Grant { grantee, grantor, privileges, grantable } = read_acl_item(names, item)?;
            rows.extend(privileges.iter().map(|one| (grantor.0, grantee.0, one.name(), grantable.contains(one))));
        }
        Ok(rows)
    })
    .stable()
    .reads_catalog();
}

fn initial_grants(letter: u8, owner: RoleId) -> Result<Vec<Grant>> {
    let only = |privileges: &[Privilege]| vec![Grant::new(owner, owner, Privileges::of(privileges))];
    Ok(match letter {
        b'c' => Securable::Column.initial_grants(owner),
        b'r' => Securable::Table.initial_grants(owner),
        b's' => Securable::Sequence.initial_grants(owner),
        b'd' => Securable::Database.initial_grants(owner),
        b'f' => Securable::Routine.initial_grants(owner),
        b'n' => Securable::Schema.initial_grants(owner),
        b'T' | b'l' => Securable::Type.initial_grants(owner),
        // Tablespaces, large objects and foreign servers, which dumps ask about though there are none to dump.
        b't' => only(&[Privilege::Create]),
        b'L' => only(&[Privilege::Select, Privilege::Update]),
        b'F' | b'S' => only(&[Privilege::Usage]),
        _ => return Err(invalid(format!("unrecognized object type abbreviation: {}", letter.escape_ascii()))),
    })
}

/// `grantee=letters/grantor`, where a `*` follows each letter that may be passed on.
fn read_acl_item(names: Names<'_>, item: &str) -> Result<Grant> {
    let malformed = || Error::new(SqlState::InvalidTextRepresentation, format!("invalid aclitem: \"{item}\""));
    let mut is_quoted = false;
    let parts = item.split(|character| {
        is_quoted ^= character == '"';
        !is_quoted && matches!(character, '=' | '/')
    });
    let [grantee, letters, grantor] = parts.collect::<Vec<_>>()[..] else { return Err(malformed()) };
    let role = |name: &str| match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        _ if name.is_empty() => Ok(RoleId::PUBLIC),
        Some(quoted) => role_named(names, &quoted.replace("\"\"", "\"")),
        None => role_named(names, name),
    };
    let (mut grant, mut last) = (Grant::new(role(grantee)?, role(grantor)?, Privileges::NONE), Privileges::NONE);
    for letter in letters.chars() {
        if letter == '*' {
            grant.grantable = grant.grantable | last;
        } else {
            last = Privilege::ALL.iter().find(|known| known.1 == letter).ok_or_else(malformed)?.0.into();
            grant.privileges = grant.privileges | last;
        }
    }
    Ok(grant)
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::InvalidParameterValue, message)
}

fn role_named(names: Names<'_>, name: &str) -> Result<RoleId> {
    let missing = || Error::new(SqlState::UndefinedObject, format!("role \"{name}\" does not exist"));
    names.catalog.role_named(name).map(|role| role.id).ok_or_else(missing)
}

fn role_of(names: Names<'_>, role: &Value) -> Result<RoleId> {
    match role {
        Value::Text(name) if name == "public" => Ok(RoleId::PUBLIC),
        Value::Text(name) => role_named(names, name),
        other => Ok(RoleId(other.physical_int().unwrap_or_default() as u32)),
    }
}

/// A call, less the role that it may begin with.
struct Question<'a> {
    names: Names<'a>,
    role: RoleId,
    /// What it asks about.
    things: &'a [Value],
    /// Between commas. Any one will do.
    privileges: &'a str,
}

impl<'a> Question<'a> {
    fn of(call: &Call<'a>, things: usize) -> Result<Self> {
        let names = super::names(call)?;
        let [rest @ .., Value::Text(privileges)] = call.args else {
            return Err(Error::internal("no privilege is named"));
        };
        let (role, things) = rest.split_at(rest.len() - things);
        let role = role.first().map_or(Ok(names.viewpoint.user), |role| role_of(names, role))?;
        Ok(Self { names, role, things, privileges })
    }

    fn authority(&self) -> Authority<'a> {
        self.names.catalog.authority(self.role, self.names.viewpoint.database)
    }

    /// `None` for an OID that nothing has.
    fn object(&self, kind: Securable) -> Result<Option<u32>> {
        let (names, catalog) = (self.names, self.names.catalog);
        let registry = match kind {
            Securable::Schema => RegKind::Namespace,
            Securable::Routine => RegKind::Procedure,
            Securable::Type => RegKind::Type,
            _ => RegKind::Class,
        };
        match (&self.things[0], kind) {
            (Value::Text(name), Securable::Database) => {
                let missing =
                    || Error::new(SqlState::InvalidCatalogName, format!("database \"{name}\" does not exist"));
                Ok(Some(catalog.database_named(name).ok_or_else(missing)?.id.0))
            }
            (Value::Text(name), Securable::Schema) => names.schema(name).map(|schema| Some(schema.0)),
            (Value::Text(name), _) => names.oid_of(registry, name).map(Some),
            (oid, _) => Ok(oid.physical_int().map(|oid| oid as u32).filter(|&oid| match kind {
                Securable::Database => catalog.securable(oid) == Some(kind),
                _ => names.name_of(registry, oid).is_some(),
            })),
        }
    }

    /// Whether any that it lists is among `held`, or if it says so among `grantable`.
    fn answer(&self, kind: Securable, held: Privileges, grantable: Privileges) -> Result<Value> {
        let mut is_held = false;
        for item in self.privileges.split(',').map(str::trim) {
            let spelt = item.to_ascii_uppercase();
            let (name, among) =
                spelt.strip_suffix(" WITH GRANT OPTION").map_or((&*spelt, held), |name| (name, grantable));
            let privilege = Privilege::named(name).filter(|&privilege| kind.privileges().contains(privilege));
            is_held |= among.contains(privilege.ok_or_else(|| unrecognized(item))?);
        }
        Ok(Value::Bool(is_held))
    }
}

fn unrecognized(privilege: &str) -> Error {
    invalid(format!("unrecognized privilege type: \"{privilege}\""))
}

fn on_object(call: &Call<'_>, kind: Securable) -> Result<Value> {
    let question = Question::of(call, 1)?;
    let (names, authority) = (question.names, question.authority());
    let Some(oid) = question.object(kind)? else { return Ok(Value::Null) };
    if kind == Securable::Sequence && names.catalog.securable(oid) != Some(kind) {
        let message = format!("\"{}\" is not a sequence", names.relation_name(oid).unwrap_or_default());
        return Err(Error::new(SqlState::WrongObjectType, message));
    }
    let held = match kind {
        Securable::Schema if names.viewpoint.temp == Some(SchemaId(oid)) => kind.privileges(),
        Securable::Type => authority.privileges(
            kind,
            names.type_with_oid(oid).and_then(fulmar_state::Reference::to_type).map_or(0, |ty| ty.oid),
        ),
        Securable::Table => authority.privileges(names.catalog.securable(oid).unwrap_or(kind), oid),
        _ => authority.privileges(kind, oid),
    };
    question.answer(kind, held, authority.grantable(kind, oid, None))
}

fn on_any_column(call: &Call<'_>) -> Result<Value> {
    let question = Question::of(call, 1)?;
    let (authority, kind) = (question.authority(), Securable::Table);
    let Some(oid) = question.object(kind)? else { return Ok(Value::Null) };
    let columns = question.names.catalog.properties(oid).columns.keys();
    let grantable =
        columns.fold(authority.grantable(kind, oid, None), |all, &id| all | authority.grantable(kind, oid, Some(id)));
    question.answer(Securable::Column, authority.any_column_privileges(oid), grantable)
}

fn on_column(call: &Call<'_>) -> Result<Value> {
    let question = Question::of(call, 2)?;
    let relation = question.object(Securable::Table)?.and_then(|oid| question.names.relation_with_oid(oid));
    let Some(relation) = relation else { return Ok(Value::Null) };
    let id = match &question.things[1] {
        Value::Text(name) => {
            let missing = || format!("column \"{name}\" of relation \"{}\" does not exist", relation.name());
            let column = relation.columns().find(|column| column.name == *name);
            Some(column.ok_or_else(|| Error::new(SqlState::UndefinedColumn, missing()))?.id)
        }
        number => relation.columns().map(|column| column.id).find(|&id| number.physical_int() == Some(id.into())),
    };
    let (Some(id), authority, oid) = (id, question.authority(), relation.oid()) else { return Ok(Value::Null) };
    question.answer(
        Securable::Column,
        authority.column_privileges(oid, id),
        authority.grantable(Securable::Table, oid, Some(id)),
    )
}

fn on_role(call: &Call<'_>) -> Result<Value> {
    let question = Question::of(call, 1)?;
    let (catalog, database, member) = (question.names.catalog, question.names.viewpoint.database, question.role);
    let (role, mut is_held) = (role_of(question.names, &question.things[0])?, catalog.is_superuser(member));
    for item in question.privileges.split(',').map(str::trim) {
        let spelt = item.to_ascii_uppercase();
        is_held |= match spelt.split_once(' ').unwrap_or((&spelt, "")) {
            ("USAGE", "") => question.authority().has_privileges_of(role),
            ("MEMBER", "") => catalog.roles_of(member, Some(database), |_| true).contains(&role),
            ("SET", "") => catalog.may_become(member, role, database),
            ("USAGE" | "MEMBER" | "SET", "WITH ADMIN OPTION" | "WITH GRANT OPTION") => {
                catalog.administrator(member, role).is_some()
            }
            _ => return Err(unrecognized(item)),
        };
    }
    Ok(Value::Bool(is_held))
}
