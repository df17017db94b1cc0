//! Reads one block of whole values from a few pages of each child.
//!
//! Every child is tried before a lack of pages is reported, so that the pages of all are asked for together.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, new_empty_array};
use fulmar_types::{Error, Type};

use super::array::{ELEMENTS, LENGTHS, SHAPES, STARTS, STRIDE};
use super::{Joiner, Shreds, array};
use crate::layout::ensure;
use crate::pages::{Paged, Pages};
use crate::{BLOCK_ROWS, ColumnEntry, Outline, block_rows};

#[derive(Debug)]
pub struct ShredsOutline {
    children: Vec<ChildOutline>,
    joiner: Joiner,
}

#[derive(Debug)]
struct ChildOutline {
    /// Where it lies in the parent's piece.
    range: Range<usize>,
    ty: Type,
    rows: usize,
    outline: Outline,
}

impl ChildOutline {
    fn block(&self, number: usize, pages: &mut Pages) -> Paged<ArrayRef> {
        pages.within(self.range.clone(), |pages| self.outline.gather(block_rows(number, self.rows), pages))
    }
}

fn all<T>(attempts: impl Iterator<Item = Paged<T>>) -> Paged<Vec<T>> {
    attempts.collect::<Vec<_>>().into_iter().collect()
}

impl ShredsOutline {
    pub(crate) fn parse(entry: &ColumnEntry, shreds: &Shreds, pages: &mut Pages) -> Paged<Self> {
        shreds.check(entry)?;
        let children = all(entry.children().zip(entry.child_ranges()).map(|(child, (_, range))| {
            let outline = pages.within(range.clone(), |pages| Outline::parse_pages(&child, false, pages))?;
            Ok(ChildOutline { range, ty: child.ty, rows: child.zone.rows as usize, outline })
        }))?;
        Ok(Self { children, joiner: Joiner::new(shreds, entry.ty) })
    }

    pub(crate) fn gather(&self, block: usize, pages: &mut Pages) -> Paged<ArrayRef> {
        match &self.joiner {
            Joiner::Json(joiner) => {
                Ok(joiner.join(&all(self.children.iter().map(|child| child.block(block, pages).map(Some)))?))
            }
            Joiner::Array(ty) => self.gather_arrays(*ty, block, pages),
        }
    }

    fn gather_arrays(&self, ty: Type, block: usize, pages: &mut Pages) -> Paged<ArrayRef> {
        let mark = block * BLOCK_ROWS / STRIDE;
        let [lengths, starts, shapes] = [(LENGTHS, block), (STARTS, mark / BLOCK_ROWS), (SHAPES, block)]
            .map(|(child, block)| self.children[child].block(block, pages));
        let (lengths, child) = (lengths?, &self.children[ELEMENTS]);
        let lengths = lengths.as_primitive::<Int32Type>();
        let lengths = || lengths.iter().map(|length| length.map(array::count));
        let first = array::count(starts?.as_primitive::<Int32Type>().value(mark % BLOCK_ROWS));
        let count: usize = lengths().flatten().sum();
        ensure(first + count <= child.rows, "arrays are longer than their elements")?;
        let mut elements = new_empty_array(&child.ty.arrow());
        if count > 0 {
            let numbers = first / BLOCK_ROWS..(first + count).div_ceil(BLOCK_ROWS);
            let blocks = all(numbers.map(|number| child.block(number, pages)))?;
            let blocks: Vec<_> = blocks.iter().map(AsRef::as_ref).collect();
            elements = arrow_select::concat::concat(&blocks).map_err(Error::internal)?.slice(first % BLOCK_ROWS, count);
        }
        Ok(array::join(ty, lengths(), &shapes?, &elements))
    }

    pub fn heap_bytes(&self) -> usize {
        self.children.iter().map(|child| child.outline.memory_bytes()).sum()
    }
}
