//! Takes the leaves out of a file's documents in one pass, and gives each the type of most of its values.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{
    Array, ArrayRef, BinaryViewArray, BooleanArray, Decimal64Array, Int16Array, Int64Array, StringViewArray,
};
use fulmar_types::json::{Builder, Kind, Node, key_order};
use fulmar_types::{Jsonb, Result, Type};

use super::access::as_jsonb;
use super::cell::{Cell, root};
use super::{Below, Branch, DIGITS, Leaf, branches, paths};
use crate::shred::Encoder;

/// None if no path is frequent.
pub fn split(documents: &BinaryViewArray, encoder: &mut Encoder) -> Result<Option<Vec<Leaf>>> {
    let paths = paths::choose(documents);
    if paths.is_empty() {
        return Ok(None);
    }
    let branches = branches(&paths.iter().map(Vec::as_slice).collect::<Vec<_>>(), 0);
    // For each leaf, only the rows that have it: memory follows the documents' size, however sparse they are.
    let mut found = vec![Vec::new(); paths.len()];
    let (mut rest, mut builder) = (BinaryViewBuilder::with_capacity(documents.len()), Builder::default());
    for (row, document) in documents.iter().enumerate() {
        let mut take = |leaf: usize, node| found[leaf].push((row, node));
        match document.map(Jsonb::peek).transpose()? {
            Some(node) => rest.append_value(builder.rebuild(|out| strip(node, &branches, &mut take, out))?),
            None => rest.append_null(),
        }
    }
    let is_object = documents.iter().map(|document| Some(root(document?)?.kind() == Kind::Object));
    encoder.add(Arc::new(is_object.collect::<BooleanArray>()), Type::Bool)?;
    encoder.add(Arc::new(rest.finish()), Type::Jsonb)?;
    let leaf = |(path, found): (_, Vec<(usize, Node<'_>)>)| {
        let mut cells = vec![Cell::Missing; documents.len()];
        found.into_iter().for_each(|(row, node)| cells[row] = Cell::of(Some(node)));
        encode_leaf(path, &cells, encoder)
    };
    paths.into_iter().zip(found).map(leaf).collect::<Result<_>>().map(Some)
}

/// Writes `node` without its leaves, which go to `take`.
fn strip<'a>(
    node: Node<'a>,
    branches: &[Branch],
    take: &mut impl FnMut(usize, Node<'a>),
    out: &mut Builder,
) -> Result<()> {
    let Some(members) = node.as_object() else { return out.node(node) };
    let mut branches = branches.iter().peekable();
    out.begin_object()?;
    for (key, value) in members.iter() {
        while branches.next_if(|branch| key_order(branch.key.as_bytes(), key.as_bytes()).is_lt()).is_some() {}
        match branches.next_if(|branch| branch.key == key).map(|branch| &branch.below) {
            Some(Below::Leaf(leaf)) => take(*leaf, value),
            Some(Below::Object(branches)) => {
                out.key(key);
                strip(value, branches, take, out)?;
            }
            None => out.member(key, value)?,
        }
    }
    out.end()
}

fn encode_leaf(path: Vec<String>, cells: &[Cell<'_>], encoder: &mut Encoder) -> Result<Leaf> {
    let mut leaf = Leaf { path, values: None, scales: None, others: None };
    let ty = commonest_type(cells);
    let values = ty.map(|ty| -> ArrayRef {
        match ty {
            Type::Text => {
                let text = |cell| if let &Cell::Text(text) = cell { Some(text) } else { None };
                Arc::new(cells.iter().map(text).collect::<StringViewArray>())
            }
            Type::Bool => {
                let truth = |cell| if let &Cell::Bool(truth) = cell { Some(truth) } else { None };
                Arc::new(cells.iter().map(truth).collect::<BooleanArray>())
            }
            _ => match ty.fixed_decimal() {
                None => Arc::new(cells.iter().map(|&cell| digits(cell, 0)).collect::<Int64Array>()),
                Some((_, scale)) => {
                    let decimals: Decimal64Array = cells.iter().map(|&cell| digits(cell, scale)).collect();
                    Arc::new(decimals.with_data_type(ty.arrow()))
                }
            },
        }
    });
    let is_typed = |row: usize| values.as_ref().is_some_and(|values| values.is_valid(row));
    if let Some((values, ty)) = values.clone().zip(ty) {
        leaf.values = Some(encoder.add(values, ty)?);
    }
    if let Some((_, common)) = ty.and_then(Type::fixed_decimal) {
        let own = |(row, cell)| if let (true, &Cell::Fixed(_, own)) = (is_typed(row), cell) { Some(own) } else { None };
        let scales = cells.iter().enumerate().map(own);
        if scales.clone().flatten().any(|own| own != common) {
            let scales: Int16Array = scales.map(|own| own.map(i16::from)).collect();
            leaf.scales = Some(encoder.add(Arc::new(scales), Type::Int2)?);
        }
    }
    let others = cells.iter().enumerate().map(|(row, &cell)| if is_typed(row) { Cell::Missing } else { cell });
    if others.clone().any(|cell| !matches!(cell, Cell::Missing)) {
        leaf.others = Some(encoder.add(as_jsonb(others), Type::Jsonb)?);
    }
    Ok(leaf)
}

/// The scales at which a child can hold a number. At 0 it is a `bigint`, and so has room for more digits.
fn scales_of(mantissa: i64, own: u8) -> std::ops::RangeInclusive<u8> {
    let length = mantissa.unsigned_abs().checked_ilog10().map_or(0, |log| log as u8 + 1);
    own..=own.saturating_add(DIGITS).saturating_sub(length).min(DIGITS)
}

fn digits(cell: Cell<'_>, scale: u8) -> Option<i64> {
    let Cell::Fixed(mantissa, own) = cell else { return None };
    scales_of(mantissa, own).contains(&scale).then(|| mantissa * 10_i64.pow((scale - own).into()))
}

/// The type that holds the most values, if any holds one. Of scales that hold as many, the least.
fn commonest_type(cells: &[Cell<'_>]) -> Option<Type> {
    let (mut texts, mut truths, mut numbers) = (0, 0, [0_usize; DIGITS as usize + 1]);
    for cell in cells {
        match *cell {
            Cell::Text(_) => texts += 1,
            Cell::Bool(_) => truths += 1,
            Cell::Fixed(mantissa, own) => scales_of(mantissa, own).for_each(|scale| numbers[usize::from(scale)] += 1),
            Cell::Missing | Cell::Other(_) => {}
        }
    }
    let number = |scale| if scale == 0 { Type::Int8 } else { Type::Numeric(Some((DIGITS.into(), scale))) };
    let counts =
        [(texts, Type::Text), (truths, Type::Bool)].into_iter().chain(numbers.into_iter().zip((0..).map(number)));
    counts.filter(|&(count, _)| count > 0).min_by_key(|&(count, _)| Reverse(count)).map(|(_, ty)| ty)
}
