//! One value for every row.

use std::mem::MaybeUninit;
use std::ops::Range;

use fulmar_types::Result;

use super::Encoding;
use crate::kernel::Lane;
use crate::layout::Reader;

#[derive(Debug)]
pub struct Constant(i64);

impl Constant {
    pub fn write(values: &[i64], out: &mut Vec<u8>) {
        out.extend(values.first().unwrap_or(&0).to_le_bytes());
    }
}

// SAFETY: `decode` fills `out`.
unsafe impl Encoding for Constant {
    fn parse(input: &mut Reader, _rows: usize, _depth: usize) -> Result<Self> {
        input.int().map(Self)
    }

    fn get(&self, _row: usize) -> i64 {
        self.0
    }

    fn decode<L: Lane>(&self, _rows: Range<usize>, out: &mut [MaybeUninit<L>]) {
        out.fill(MaybeUninit::new(L::truncate(self.0)));
    }

    fn get_cost(&self) -> usize {
        8
    }

    fn describe(&self) -> String {
        "constant".into()
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}
