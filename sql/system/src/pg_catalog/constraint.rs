//! Constraints.

use fulmar_state::Catalog;

use crate::Source;
use crate::constraint::{Constraint, Rule};
use crate::declare::unless_empty;
use crate::definition::node_tree;

fn index(catalog: &Catalog, constraint: Constraint<'_>) -> u32 {
    match constraint.rule {
        Rule::Key(key) => key.oid,
        _ => constraint.target(catalog).map_or(0, |(_, key)| key.oid),
    }
}

fn is_validated(constraint: Constraint<'_>) -> bool {
    match constraint.rule {
        Rule::Check(check) => check.validated,
        _ => !constraint.says("NOT VALID") && !constraint.says("NOT ENFORCED"),
    }
}

rows!(pg_constraint, Definitions, |Source { catalog, names, .. }| for (constraint, foreign) in
    names.constraints().map(|constraint| (constraint, constraint.foreign())) => {
    oid = constraint.oid(),
    conname = &*constraint.name(),
    connamespace = constraint.table.schema,
    contype = constraint.letter(),
    condeferrable = constraint.says("DEFERRABLE"),
    condeferred = constraint.says("INITIALLY DEFERRED"),
    conenforced = foreign.is_none(),
    convalidated = is_validated(constraint),
    conrelid = constraint.table.id,
    conindid = index(catalog, constraint),
    confrelid = foreign.map_or(0, |key| key.references.0),
    confupdtype = foreign.map_or(' ', |_| constraint.action("UPDATE").1),
    confdeltype = foreign.map_or(' ', |_| constraint.action("DELETE").1),
    confmatchtype = foreign.map_or(' ', |_| if constraint.says("MATCH FULL") { 'f' } else { 's' }),
    conislocal = true,
    connoinherit = matches!(constraint.rule, Rule::Key(_) | Rule::Foreign(_)),
    conkey = unless_empty(constraint.columns()),
    confkey = foreign.map(|key| key.referenced.clone()),
    conbin = if let Rule::Check(check) = constraint.rule { Some(node_tree(&check.expr)) } else { None },
});
