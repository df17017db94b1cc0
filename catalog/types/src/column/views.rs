//! Builds the views and buffers of a view array. Arrow's own builder cannot take a ready-made inline view.

use arrow_array::BinaryViewArray;
use arrow_array::builder::make_view;
use arrow_buffer::{Buffer, NullBuffer};

use crate::{Error, Numeric, Result, SqlState};

const MAX_INLINE_BYTES: usize = 12;
/// PostgreSQL's limit. It also keeps offsets within 32 bits.
const MAX_VALUE_BYTES: usize = 1 << 30;
/// A buffer is closed at this size, so that growing it never copies much.
const BUFFER_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Views {
    views: Vec<u128>,
    closed: Vec<Buffer>,
    open: Vec<u8>,
}

impl Views {
    pub fn with_capacity(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.views[..]) + self.closed.iter().map(Buffer::len).sum::<usize>() + self.open.len()
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() > MAX_VALUE_BYTES {
            return Err(Error::new(SqlState::ProgramLimitExceeded, "value is longer than 1 GB"));
        }
        if bytes.len() > MAX_INLINE_BYTES && self.open.len() >= BUFFER_BYTES {
            self.closed.push(std::mem::take(&mut self.open).into());
        }
        self.views.push(make_view(bytes, self.closed.len() as u32, self.open.len() as u32));
        if bytes.len() > MAX_INLINE_BYTES {
            self.open.extend_from_slice(bytes);
        }
        Ok(())
    }

    #[inline]
    pub fn push_empty(&mut self) {
        self.views.push(0);
    }

    #[inline]
    pub fn push_decimal(&mut self, mantissa: i64, scale: u16) {
        self.views.push(Numeric::inline_view(mantissa, scale));
    }

    #[inline]
    pub fn push_numeric(&mut self, number: &Numeric, scratch: &mut Vec<u8>) -> Result<()> {
        if let Some((mantissa, scale)) = number.as_fixed()
            && let Ok(mantissa) = mantissa.try_into()
        {
            self.push_decimal(mantissa, scale);
            return Ok(());
        }
        scratch.clear();
        number.write_bytes(scratch);
        self.push(scratch)
    }

    pub fn finish(mut self, nulls: Option<NullBuffer>) -> BinaryViewArray {
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == self.views.len()));
        if !self.open.is_empty() {
            self.closed.push(self.open.into());
        }
        // SAFETY: every view is empty, is a whole inline value, or was made for the place where `push` put its bytes.
        unsafe { BinaryViewArray::new_unchecked(self.views.into(), self.closed, nulls) }
    }
}

/// The array of numerics in byte form whose mantissas are `mantissas`.
pub(super) fn inline_numerics(mantissas: &[i64], scale: u16, nulls: Option<NullBuffer>) -> BinaryViewArray {
    let views = mantissas.iter().map(|&mantissa| Numeric::inline_view(mantissa, scale)).collect();
    Views { views, ..Views::default() }.finish(nulls)
}
