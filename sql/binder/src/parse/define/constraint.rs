//! Constraints, of a column or of a table.

use fulmar_types::{Error, Result};
use sqlparser::ast::Ident;

use super::syntax::{Constraint, ForeignKeySyntax, Rule};
use crate::parse::cursor::Cursor;

const ACTIONS: [&str; 5] = ["no action", "restrict", "cascade", "set null", "set default"];

/// What may follow any constraint.
#[derive(Default)]
struct Attributes {
    deferrable: bool,
    deferred: bool,
    not_valid: bool,
    enforced: Option<bool>,
}

impl Cursor {
    pub(super) fn constraint_name(&mut self) -> Result<Option<Ident>> {
        if self.eat("constraint") { self.name().map(Some) } else { Ok(None) }
    }

    pub(super) fn at_table_constraint(&self) -> bool {
        let starts = ["constraint", "primary", "unique", "check", "foreign", "not null", "exclude using", "exclude ("];
        starts.iter().any(|start| self.at(start))
    }

    pub(super) fn table_constraint(&mut self) -> Result<Constraint> {
        let position = self.position();
        let name = self.constraint_name()?;
        self.refuse(&["exclude"])?;
        let rule = if self.eat("not null") {
            let column = self.name()?;
            self.eat("no inherit");
            self.refuse(&["not valid"])?;
            Rule::NotNull(column)
        } else {
            self.rule(None)?.ok_or_else(|| self.unexpected())?
        };
        Ok(Constraint { name, position, rule })
    }

    /// A constraint of `column` lists no columns of its own table.
    pub(super) fn rule(&mut self, column: Option<&Ident>) -> Result<Option<Rule>> {
        let position = self.position();
        let columns = |cursor: &mut Self| match column {
            Some(column) => Ok(vec![column.clone()]),
            None => cursor.parenthesized(Self::name),
        };
        let mut rule = if let Some(kind) = self.eat_any(&["primary key", "unique"]) {
            let primary = kind == "primary key";
            if column.is_none() && self.eat("using index") {
                Rule::KeyOfIndex { primary, index: self.name()? }
            } else {
                let (nulls_distinct, columns) = (primary || self.nulls_distinct(), columns(self)?);
                let include = if column.is_none() { self.included_columns()? } else { Vec::new() };
                let parameters = self.storage_parameters()?;
                if self.at("using index tablespace") {
                    self.expect("using index")?;
                    self.tablespace()?;
                }
                Rule::Key { primary, nulls_distinct, columns, include, parameters }
            }
        } else if self.eat("check") {
            Rule::Check { expr: Box::new(self.bracketed_expr()?), not_valid: false }
        } else if if column.is_some() { self.at("references") } else { self.eat("foreign key") } {
            let columns = columns(self)?;
            Rule::ForeignKey(self.references(columns)?)
        } else {
            return Ok(None);
        };
        let Attributes { deferrable, deferred, not_valid, enforced } = self.attributes();
        let refused = match &mut rule {
            Rule::ForeignKey(_) if enforced == Some(true) => "an ENFORCED foreign key",
            Rule::ForeignKey(key) => {
                key.says_not_enforced = enforced.is_some();
                key.options += if deferrable { " DEFERRABLE" } else { "" };
                key.options += if deferred { " INITIALLY DEFERRED" } else { "" };
                key.options += match (enforced, not_valid) {
                    (Some(_), _) => " NOT ENFORCED",
                    (None, true) => " NOT VALID",
                    (None, false) => "",
                };
                key.options = key.options.trim_start().to_owned();
                return Ok(Some(rule));
            }
            _ if deferrable => "a DEFERRABLE constraint",
            _ if enforced == Some(false) => "NOT ENFORCED on a constraint other than a foreign key",
            Rule::Check { not_valid: flag, .. } => {
                *flag = not_valid;
                return Ok(Some(rule));
            }
            _ if not_valid => "a key that is NOT VALID",
            _ => return Ok(Some(rule)),
        };
        Err(Error::unsupported(refused).at(position))
    }

    pub(super) fn nulls_distinct(&mut self) -> bool {
        self.eat_any(&["nulls distinct", "nulls not distinct"]) != Some("nulls not distinct")
    }

    fn references(&mut self, columns: Vec<Ident>) -> Result<ForeignKeySyntax> {
        self.expect("references")?;
        let (table, referenced) = (self.qualified_name()?, self.column_list()?);
        self.refuse(&["match partial"])?;
        let matches_full = self.eat_any(&["match full", "match simple"]) == Some("match full");
        let mut options = if matches_full { " MATCH FULL".to_owned() } else { String::new() };
        let mut actions = [("on update", None), ("on delete", None)];
        while let Some((_, action)) = actions.iter_mut().find(|(event, action)| action.is_none() && self.eat(event)) {
            *action = Some(self.eat_any(&ACTIONS).ok_or_else(|| self.unexpected())?);
            if self.at("(") {
                return Err(self.unsupported("a column list in the action of a foreign key"));
            }
        }
        for (event, action) in actions {
            if let Some(action) = action.filter(|&action| action != "no action") {
                options += &format!(" {event} {action}").to_uppercase();
            }
        }
        Ok(ForeignKeySyntax { columns, table, referenced, options, says_not_enforced: false })
    }

    fn attributes(&mut self) -> Attributes {
        let mut attributes = Attributes::default();
        loop {
            if self.eat("deferrable") {
                attributes.deferrable = true;
            } else if self.eat("initially deferred") {
                (attributes.deferrable, attributes.deferred) = (true, true);
            } else if self.eat("not valid") {
                attributes.not_valid = true;
            } else if let Some(phrase) = self.eat_any(&["enforced", "not enforced"]) {
                attributes.enforced = Some(phrase == "enforced");
            } else if self.eat_any(&["not deferrable", "initially immediate", "no inherit"]).is_none() {
                return attributes;
            }
        }
    }
}
