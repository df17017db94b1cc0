//! Decoded strings in Arrow's view layout, known to be valid, so that making an array of them checks nothing.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryViewArray, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer, ScalarBuffer};

/// A string this short lies inside its view.
pub const INLINE_BYTES: usize = 12;

/// The view of `bytes[start..end]`, where `bytes` is buffer 0 and runs on for `PADDING` bytes after `end`.
#[inline(always)]
pub fn view(bytes: &[u8], start: usize, end: usize) -> u128 {
    const KEPT: [u128; INLINE_BYTES + 2] = {
        let mut kept = [u32::MAX as u128; INLINE_BYTES + 2];
        let mut length = 0;
        while length <= INLINE_BYTES {
            kept[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        kept
    };
    let length = end - start;
    let leading = u128::from_le_bytes(bytes[start..start + 16].try_into().expect("sixteen bytes"));
    let offset = std::hint::select_unpredictable(length > INLINE_BYTES, start, 0);
    length as u128 | (leading & KEPT[length.min(INLINE_BYTES + 1)]) << 32 | (offset as u128) << 96
}

#[derive(Clone, Debug)]
pub struct Views {
    views: ScalarBuffer<u128>,
    /// Empty if every string is inline: Arrow's kernels have fast paths for that.
    buffers: Arc<[Buffer]>,
    is_text: bool,
}

impl Views {
    /// # Safety
    /// Each view must be valid over `data`, and its string must be UTF-8 if `is_text`.
    pub unsafe fn new(views: Vec<u128>, data: Option<Buffer>, is_text: bool) -> Self {
        Self { views: views.into(), buffers: data.into_iter().collect(), is_text }
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        let view = &self.views[row];
        match *view as u32 as usize {
            length @ ..=INLINE_BYTES => &bytemuck::bytes_of(view)[4..4 + length],
            length => &self.buffers[0][(view >> 96) as usize..][..length],
        }
    }

    #[inline]
    pub fn take(&self, rows: impl Iterator<Item = usize>) -> Self {
        let views = &self.views[..];
        Self {
            views: rows.map(|row| views[row]).collect::<Vec<_>>().into(),
            buffers: self.buffers.clone(),
            is_text: self.is_text,
        }
    }

    /// Utf8View for text, and otherwise BinaryView.
    pub fn into_array(self, nulls: Option<NullBuffer>) -> ArrayRef {
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == self.len()));
        // SAFETY: `new` requires valid views, and UTF-8 for text; `take` only repeats views.
        unsafe {
            if self.is_text {
                Arc::new(StringViewArray::new_unchecked(self.views, self.buffers, nulls))
            } else {
                Arc::new(BinaryViewArray::new_unchecked(self.views, self.buffers, nulls))
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.views) + self.buffers.iter().map(Buffer::len).sum::<usize>()
    }
}
