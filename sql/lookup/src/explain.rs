//! Describes a lookup for EXPLAIN, in the order that it works.

use std::ops::Bound;

use fulmar_functions::{Expr, ExprKind};

use crate::Lookup;
use crate::lookup::{Call, Fold, Limit, Order, Step};

impl Lookup {
    /// A title, and its details by label.
    pub fn explain(&self) -> (String, Vec<(&'static str, String)>) {
        let mut details = vec![("Key", self.key_conditions().join(" AND "))];
        details.extend(self.per_row.iter().map(|step| self.step(step)));
        if let Some(Fold { keys, calls }) = &self.fold {
            let keys = ("Group Key", list(keys.iter().map(|key| self.cell_names[key.0 as usize].clone())));
            let calls = ("Aggregate", list(calls.iter().map(|call| self.call(call))));
            details.extend([keys, calls].into_iter().filter(|(_, text)| !text.is_empty()));
        }
        details.extend(self.absorbs.then(|| ("Merge", "absorbed by the aggregate".to_owned())));
        details.extend(self.finally.iter().map(|step| self.step(step)));
        (format!("KeyLookup on {}", self.table.name), details)
    }

    fn key_conditions(&self) -> Vec<String> {
        let mut names = self.key.columns(&self.table).iter().map(|position| &self.table.columns[*position].name);
        let equality = |(values, name): (&std::ops::Range<usize>, _)| match values.len() {
            1 if self.key.arrays.contains(&values.start) => format!("{name} = ANY ({})", self.constant(values.start)),
            1 => format!("{name} = {}", self.constant(values.start)),
            _ => format!("{name} IN ({})", list(values.clone().map(|index| self.constant(index)))),
        };
        let columns = self.key.equal.iter().zip(&mut names).enumerate();
        let (paired, alone): (Vec<_>, Vec<_>) = columns.partition(|(column, _)| self.key.paired.contains(column));
        let mut conditions: Vec<_> = alone.into_iter().map(|(_, column)| equality(column)).collect();
        if let Some((_, (arms, _))) = paired.first() {
            let arm = |arm| list(paired.iter().map(|(_, (values, _))| self.constant(values.start + arm)));
            let names = list(paired.iter().map(|(_, (_, name))| name.to_string()));
            conditions.push(format!("({names}) IN ({})", list((0..arms.len()).map(|at| format!("({})", arm(at))))));
        }
        if let Some(name) = names.next() {
            for (bound, symbol) in [(self.key.range.0, '>'), (self.key.range.1, '<')] {
                match bound {
                    Bound::Included(index) => conditions.push(format!("{name} {symbol}= {}", self.constant(index))),
                    Bound::Excluded(index) => conditions.push(format!("{name} {symbol} {}", self.constant(index))),
                    Bound::Unbounded => {}
                }
            }
        }
        conditions
    }

    fn step(&self, step: &Step) -> (&'static str, String) {
        match step {
            Step::Filter(predicate) => ("Filter", self.expr(predicate)),
            Step::Map(cell, expr) => ("Compute", format!("{} = {}", self.cell_names[cell.0 as usize], self.expr(expr))),
            Step::Sort(keys) => ("Sort", list(keys.iter().map(|key| self.order(key)))),
            Step::Limit(Limit { offset, count }) => {
                let count = count.map_or("ALL".to_owned(), |index| self.constant(index));
                let offset = offset.map(|index| format!(" OFFSET {}", self.constant(index)));
                ("Limit", format!("{count}{}", offset.unwrap_or_default()))
            }
        }
    }

    fn order(&self, key: &Order) -> String {
        let direction = match (key.descending, key.nulls_first) {
            (false, false) => "",
            (false, true) => " NULLS FIRST",
            (true, true) => " DESC",
            (true, false) => " DESC NULLS LAST",
        };
        format!("{}{direction}", self.cell_names[key.cell.0 as usize])
    }

    fn call(&self, call: &Call) -> String {
        let argument = call.argument.as_ref().map_or("*".to_owned(), |argument| self.expr(argument));
        let filter = call.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", self.expr(filter)));
        format!("{}({argument}){}", call.function.name(), filter.unwrap_or_default())
    }

    fn constant(&self, index: usize) -> String {
        self.constants[index].display(&[]).to_string()
    }

    fn expr(&self, expr: &Expr) -> String {
        let mut written = expr.clone();
        written.replace(&mut |part| match part.kind {
            ExprKind::Param(index) => Some(self.constants[index].clone()),
            _ => None,
        });
        written.display(&self.cell_names).to_string()
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
