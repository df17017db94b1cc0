//! Writes the binary form that `node` describes.

use std::ops::Range;

use smallvec::SmallVec;

use super::jsonb::VERSION;
use super::node::{ARRAY, FALSE, NULL, NUMBER, OBJECT, SMALL_NUMBER, STRING, TRUE, key_order};
use super::{Jsonb, MAX_BYTES, MAX_DEPTH, Node, too_deep};
use crate::{Error, Numeric, Result, SqlState};

struct Container {
    tag: u8,
    /// Where its children start in `bytes`, and in `ends`.
    start: usize,
    first_child: usize,
}

/// Takes one value, part by part. In an object, a `key` comes before each value; of equal keys the last is kept.
pub struct Builder {
    bytes: Vec<u8>,
    /// Of the children of the open containers.
    ends: Vec<usize>,
    open: SmallVec<[Container; 4]>,
}

impl Default for Builder {
    fn default() -> Self {
        let mut bytes = Vec::with_capacity(64);
        bytes.push(VERSION);
        Self { bytes, ends: Vec::new(), open: SmallVec::new() }
    }
}

impl Builder {
    fn end_child(&mut self) {
        if !self.open.is_empty() {
            self.ends.push(self.bytes.len());
        }
    }

    fn end_node(&mut self, tag: u8) {
        self.bytes.push(tag);
        self.end_child();
    }

    fn check_size(&self, more: usize) -> Result<()> {
        if self.bytes.len() + more <= MAX_BYTES {
            return Ok(());
        }
        let message = format!("total size of jsonb elements exceeds the maximum of {MAX_BYTES} bytes");
        Err(Error::new(SqlState::ProgramLimitExceeded, message))
    }

    pub fn null(&mut self) {
        self.end_node(NULL);
    }

    pub fn bool(&mut self, value: bool) {
        self.end_node(if value { TRUE } else { FALSE });
    }

    pub fn string(&mut self, text: &str) -> Result<()> {
        self.check_size(text.len())?;
        self.bytes.extend_from_slice(text.as_bytes());
        self.end_node(STRING);
        Ok(())
    }

    /// JSON has no NaN or infinity, so those become strings.
    pub fn number(&mut self, number: &Numeric) -> Result<()> {
        if !number.is_finite() {
            return self.string(&number.to_string());
        }
        if let Some((mantissa, scale)) = number.as_fixed()
            && let (Ok(mantissa), Ok(scale)) = (i64::try_from(mantissa), u8::try_from(scale))
        {
            self.fixed(mantissa, scale);
        } else {
            number.write_bytes(&mut self.bytes);
            self.end_node(NUMBER);
        }
        self.check_size(0)
    }

    /// The number `mantissa / 10^scale`.
    pub fn fixed(&mut self, mantissa: i64, scale: u8) {
        let bits = 65 - (mantissa ^ (mantissa >> 63)).leading_zeros() as usize;
        self.bytes.push(scale);
        self.bytes.extend_from_slice(&mantissa.to_le_bytes()[..bits.div_ceil(8)]);
        self.end_node(SMALL_NUMBER);
    }

    pub fn node(&mut self, node: Node<'_>) -> Result<()> {
        self.check_size(node.0.len())?;
        // A level takes at least two bytes, so only a long node need be measured.
        let room = MAX_DEPTH - self.open.len();
        if !self.open.is_empty() && node.0.len() / 2 > room && node.height() > room {
            return Err(too_deep());
        }
        self.bytes.extend_from_slice(node.0);
        self.end_child();
        Ok(())
    }

    pub fn key(&mut self, key: &str) {
        self.bytes.extend_from_slice(key.as_bytes());
        self.end_child();
    }

    pub fn member(&mut self, key: &str, value: Node<'_>) -> Result<()> {
        self.key(key);
        self.node(value)
    }

    pub fn begin_array(&mut self) -> Result<()> {
        self.begin(ARRAY)
    }

    pub fn begin_object(&mut self) -> Result<()> {
        self.begin(OBJECT)
    }

    fn begin(&mut self, tag: u8) -> Result<()> {
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep());
        }
        self.open.push(Container { tag, start: self.bytes.len(), first_child: self.ends.len() });
        Ok(())
    }

    /// Closes the innermost array or object.
    pub fn end(&mut self) -> Result<()> {
        let container = self.open.pop().ok_or_else(|| Error::internal("no JSON container is open"))?;
        if container.tag == OBJECT {
            self.sort_members(&container);
        }
        let count = self.ends.len() - container.first_child;
        let log_width = match count.max(self.bytes.len() - container.start) {
            ..0x100 => 0,
            0x100..0x1_0000 => 1,
            _ => 2,
        };
        self.check_size((count + 1) << log_width)?;
        for offset in self.ends.drain(container.first_child..).map(|end| end - container.start).chain([count]) {
            self.bytes.extend_from_slice(&offset.to_le_bytes()[..1 << log_width]);
        }
        self.end_node(container.tag + log_width);
        Ok(())
    }

    fn sort_members(&mut self, &Container { start, first_child, .. }: &Container) {
        let (bytes, ends) = (&self.bytes, &self.ends[first_child..]);
        // A member's key, and where its value ends.
        let member = |at: usize| (if at == 0 { start } else { ends[2 * at - 1] }..ends[2 * at], ends[2 * at + 1]);
        type Member = (Range<usize>, usize);
        let order = |left: &Member, right: &Member| key_order(&bytes[left.0.clone()], &bytes[right.0.clone()]);
        let members = (0..ends.len() / 2).map(member);
        if members.clone().is_sorted_by(|left, right| order(left, right).is_lt()) {
            return;
        }
        let mut members: SmallVec<[Member; 16]> = members.rev().collect();
        members.sort_by(order);
        members.dedup_by(|left, right| order(left, right).is_eq());

        let written = self.bytes.len();
        self.ends.truncate(first_child);
        for (key, end) in members {
            let at = start + self.bytes.len() - written;
            self.ends.extend([at + key.len(), at + end - key.start]);
            self.bytes.extend_from_within(key.start..end);
        }
        self.bytes.drain(start..written);
    }

    /// The stored form of the one value that `write` gives. The builder's memory serves for value after value.
    pub fn rebuild(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<&[u8]> {
        self.bytes.truncate(1);
        self.ends.clear();
        self.open.clear();
        write(self)?;
        Ok(&self.bytes)
    }

    /// Once one whole value has been given.
    pub fn finish(self) -> Jsonb {
        debug_assert!(self.open.is_empty() && self.bytes.len() > 1);
        Jsonb(self.bytes.into())
    }
}
