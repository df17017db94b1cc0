//! Scans of unmerged facts, for a query whose own aggregates do the merging.
//!
//! Such a query would not notice a key whose sum has overflowed, and a merged scan would. So it gets the facts only
//! where the zone maps prove that none has: a file holds a key once, and can add at most its largest value.

use fulmar_state::{Measure, Table, TableId};
use fulmar_types::{Numeric, Result, Test, Type, Value};

use super::kernels;
use super::partial::{Partial, Rule};
use super::stored::may_be_partial;
use crate::read::{ScanParts, View, table_gone};

impl View {
    /// As [`View::scan`] with tests of key columns, or None if the facts cannot stand for the merged `columns`.
    pub fn scan_facts(&self, table: TableId, tests: &[(usize, Test)], columns: &[usize]) -> Result<Option<ScanParts>> {
        let parts = self.parts_to_scan(table)?;
        let definition = &parts.iter().flatten().next().ok_or_else(|| table_gone(table))?.layout.table;
        let facts = self.scan_stored(table, tests)?;
        Ok(columns.iter().all(|&position| is_safe(definition, &facts, position)).then_some(facts))
    }
}

fn is_safe(table: &Table, facts: &ScanParts, position: usize) -> bool {
    let Some(rule) = Rule::of(table, position).filter(|rule| rule.measure == Measure::Sum) else { return true };
    if rule.ty == Type::Numeric(None) {
        return !facts.tablets.iter().any(|tablet| may_be_partial(&tablet.file.meta, position));
    }
    greatest_sum(facts, position, rule.ty).is_some_and(|bound| {
        bound.is_finite() && rule.narrow(&Partial::Value(Value::Numeric(bound)).widened()).is_some()
    })
}

/// No key's sum has a greater magnitude.
fn greatest_sum(facts: &ScanParts, position: usize, ty: Type) -> Option<Numeric> {
    let magnitude = |value: &Value| match value {
        Value::Int(number) => Some(Numeric::from(*number).abs()),
        Value::Numeric(number) => Some(number.abs()),
        _ => None,
    };
    let mut bound = Numeric::ZERO;
    for tablets in facts.tablets.chunk_by(|a, b| a.file.meta.id == b.file.meta.id) {
        let zone = tablets[0].file.meta.zones.get(position)?;
        if zone.nulls < zone.rows {
            bound = bound.add(&magnitude(&zone.min)?.max(magnitude(&zone.max)?)).ok()?;
        }
    }
    let scale = ty.fixed_decimal().map_or(0, |(_, scale)| scale.into());
    for batch in &facts.fresh {
        bound = bound.add(&Numeric::from_fixed(kernels::magnitude(batch.column(position))?, scale)).ok()?;
    }
    Some(bound)
}
