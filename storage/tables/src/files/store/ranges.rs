//! Reads ranges that lie close together in one request, and all the requests at once.

use std::ops::Range;

use bytes::Bytes;
use fulmar_types::Result;
use futures::{StreamExt, TryStreamExt, stream};

/// A gap of this size costs less to read than a request does to make.
const GAP_BYTES: u64 = 1 << 20;
/// Past this, a second connection gains more than a request costs.
const REQUEST_BYTES: u64 = 8 << 20;
const REQUESTS_AT_ONCE: usize = 16;
/// The most that is allocated on the store's word, before the bytes arrive.
const RESERVED_BYTES: u64 = 128 << 20;

/// The bytes of each range. They may come in any order, and may overlap. `get` reads some ranges within one span.
pub(super) async fn read_merged<F>(
    ranges: &[Range<u64>],
    get: impl Fn(Range<u64>, Vec<Range<u64>>) -> F,
) -> Result<Vec<Bytes>>
where
    F: Future<Output = Result<Vec<Bytes>>>,
{
    let (requests, mut pieces) = (plan(ranges), vec![Bytes::new(); ranges.len()]);
    let wanted = |request: &Request| request.members.iter().map(|&member| ranges[member].clone()).collect();
    let reads: Vec<_> = requests.iter().map(|request| get(request.span.clone(), wanted(request))).collect();
    let answers: Vec<_> = stream::iter(reads).buffered(REQUESTS_AT_ONCE).try_collect().await?;
    for (request, answer) in requests.iter().zip(answers) {
        request.members.iter().zip(answer).for_each(|(&member, bytes)| pieces[member] = bytes);
    }
    Ok(pieces)
}

/// Sorts an answer's bytes into the ranges that were wanted of it, as they arrive. Each gets memory of its own, since a
/// slice would keep the whole answer alive for as long as the smallest piece is cached.
pub(super) struct Scatter<'a> {
    wanted: &'a [Range<u64>],
    pieces: Vec<Vec<u8>>,
    offset: u64,
}

impl<'a> Scatter<'a> {
    /// `answered` is the part of the object that is coming.
    pub fn new(wanted: &'a [Range<u64>], answered: &Range<u64>) -> Self {
        let length = |range: &Range<u64>| range.end.min(answered.end).saturating_sub(range.start).min(RESERVED_BYTES);
        let pieces = wanted.iter().map(|range| Vec::with_capacity(length(range) as usize)).collect();
        Self { wanted, pieces, offset: answered.start }
    }

    pub fn add(&mut self, chunk: &[u8]) {
        let within = |place: u64| place.saturating_sub(self.offset).min(chunk.len() as u64) as usize;
        for (range, piece) in self.wanted.iter().zip(&mut self.pieces) {
            piece.extend_from_slice(&chunk[within(range.start)..within(range.end)]);
        }
        self.offset = self.offset.saturating_add(chunk.len() as u64);
    }

    pub fn finish(self) -> Vec<Bytes> {
        self.pieces.into_iter().map(Bytes::from).collect()
    }
}

struct Request {
    span: Range<u64>,
    /// Indexes of the ranges that it covers.
    members: Vec<usize>,
}

fn plan(ranges: &[Range<u64>]) -> Vec<Request> {
    let mut order: Vec<_> = (0..ranges.len()).filter(|&index| !ranges[index].is_empty()).collect();
    order.sort_by_key(|&index| ranges[index].start);
    let mut requests: Vec<Request> = Vec::new();
    for index in order {
        let range = &ranges[index];
        match requests.last_mut() {
            Some(Request { span, members })
                if range.start.saturating_sub(span.end) <= GAP_BYTES && range.end - span.start <= REQUEST_BYTES =>
            {
                span.end = span.end.max(range.end);
                members.push(index);
            }
            _ => requests.push(Request { span: range.clone(), members: vec![index] }),
        }
    }
    requests
}
