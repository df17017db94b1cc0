//! A table at another version. The plan scans a stand-in, to which the caller attaches that version's rows.

use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{AsOf, Catalog, SchemaId, Table, TableId};
use fulmar_system::Relation;
use fulmar_types::{Error, Result, SqlState, Style, Type, Value, parse_text};
use sqlparser::ast::{self, TableAlias};

use crate::Plan;
use crate::binder::Binder;
use crate::expr::Clause;
use crate::parse::syntax::{Positioned, name_parts};
use crate::scope::Item;

const CLAUSE: &str = "FOR VERSION AS OF";

#[derive(Clone, Debug)]
pub struct PastRead {
    /// The definition that the plan was bound to, under an id of its own.
    pub stand_in: Arc<Table>,
    pub table: TableId,
    /// As the statement names the table. At another version they may name another.
    pub schema: SchemaId,
    pub name: String,
    /// Reads no slots. Its value is for [`as_of_named`].
    pub version: Expr,
}

/// A number is a version, and a timestamp stands for the version that was the latest then. Text is a snapshot's
/// name, or else one of those.
pub fn as_of_named(value: &Value, catalog: &Catalog, style: &Style, now: i64) -> Result<AsOf> {
    let invalid = |message: String| Error::new(SqlState::InvalidParameterValue, message);
    Ok(match value {
        Value::Int(number) => {
            AsOf::Version(u64::try_from(*number).map_err(|_| invalid(format!("version {number} does not exist")))?)
        }
        Value::Timestamp(time) if *time > now => return Err(invalid("cannot read as of a time in the future".into())),
        Value::Timestamp(time) => AsOf::Time(*time),
        Value::Text(text)
            if catalog.snapshot(text).is_none() && text.trim_start_matches('-').starts_with(char::is_numeric) =>
        {
            let parsed =
                parse_text(text, Type::Int8, style).or_else(|_| parse_text(text, Type::Timestamptz(None), style));
            let parsed =
                parsed.map_err(|_| invalid(format!("\"{text}\" is not a version, a timestamp or a snapshot")))?;
            as_of_named(&parsed, catalog, style, now)?
        }
        Value::Text(name) => AsOf::Snapshot(name.clone()),
        _ => return Err(Error::new(SqlState::NullValueNotAllowed, "the version to read must not be null")),
    })
}

impl<'a> Binder<'a> {
    pub(super) fn past_item(
        &mut self,
        name: &ast::ObjectName,
        version: &'a ast::Expr,
        alias: Option<&TableAlias>,
    ) -> Result<Plan> {
        let (parts, version) = (name_parts(name)?, self.version_operand(version)?);
        let (schema, own_name) = self.split_name(&parts)?;
        if schema.is_none() && self.scan_cte(own_name, parts.position())?.is_some() {
            return Err(Error::new(SqlState::WrongObjectType, format!("WITH query \"{own_name}\" has no versions")));
        }
        if let Some(Relation::System(_)) = self.find_relation(&parts)? {
            return Err(Error::unsupported("FOR VERSION AS OF on a system table").hint("Set fulmar.as_of."));
        }
        // At first only a literal is known. Anything else gets today's definition until it has been evaluated.
        let literal =
            |value| self.catalog.resolve_version(&as_of_named(value, self.catalog, self.settings.style, i64::MAX)?);
        let given = self.settings.versions.get(self.past_reads.len());
        let known = given.copied().map(Ok).or_else(|| version.as_literal().map(literal));
        self.reads_style |= known.is_some();
        let path = match schema {
            Some(schema) => Vec::from_iter(self.names().find_schema(schema)),
            None => self.catalog.search_path(self.settings.viewpoint),
        };
        let then = |&version: &u64| path.iter().find_map(|&schema| self.catalog.table_as_of(schema, own_name, version));
        let table = match known.iter().flatten().next().and_then(then) {
            Some(table) => table.clone(),
            None => self.table(&parts).map_err(|missing| known.and_then(Result::err).unwrap_or(missing))?,
        };

        // Counted from the top, as other attached rows are counted from the bottom.
        let stand_in = Arc::new(Table { id: TableId(u32::MAX - self.past_reads.len() as u32), ..Table::clone(&table) });
        let (schema, name) = (table.schema, own_name.to_owned());
        self.past_reads.push(PastRead { stand_in: stand_in.clone(), table: table.id, schema, name, version });
        let (plan, columns) = self.scan(stand_in.clone(), alias.map(|alias| alias.name.value.as_str()));
        self.need_to_count(table.id);
        self.guard(table.id, &table.columns, &columns);
        let columns = columns.into_iter().zip(&stand_in.columns).filter(|(_, stored)| !stored.hidden);
        let columns: Vec<_> = columns.map(|(column, _)| column).collect();
        columns.iter().for_each(|column| self.info(column.slot).origin = None);
        let item = Item { name: Some(own_name.into()), columns, open: true, table: None, position: parts.position() };
        self.add_item(item, alias).map(|()| plan)
    }

    fn version_operand(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        // It is evaluated even if the query is not run.
        let is_declaring = std::mem::take(&mut self.expansion.is_declaring);
        let operand = self.in_clause(Clause::Count(CLAUSE), |binder| binder.operand(syntax));
        self.expansion.is_declaring = is_declaring;
        let operand = operand?;
        if !operand.expr.slots().is_empty() {
            return Err(Error::unsupported(format!("a column or a subquery in {CLAUSE}")).at(operand.at));
        }
        let ty = match operand.expr.ty {
            ty if ty.is_integer() => ty,
            ty if ty.is_string() || ty == Type::Unknown => Type::Text,
            Type::Date | Type::Timestamp(_) | Type::Timestamptz(_) => Type::Timestamptz(None),
            ty => {
                let message = format!("argument of {CLAUSE} must be an integer, a timestamp or text, not type {ty}");
                return Err(Error::new(SqlState::DatatypeMismatch, message).at(operand.at));
            }
        };
        self.coerce(operand, ty)
    }
}
