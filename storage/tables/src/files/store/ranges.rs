//! Reads ranges that lie close together in one request, and all the requests at once.

use std::ops::Range;

use bytes::Bytes;
use fulmar_types::Result;
use futures::{StreamExt, TryStreamExt, stream};

/// A gap of this size costs less to read than a request does to make.
const GAP_BYTES: u64 = 256 << 10;
/// Past this, a second connection gains more than a request costs.
const REQUEST_BYTES: u64 = 8 << 20;
const REQUESTS_AT_ONCE: usize = 16;

/// The bytes of each range. They may come in any order, and may overlap.
pub(super) async fn read_merged<F>(ranges: &[Range<u64>], get: impl Fn(Range<u64>) -> F) -> Result<Vec<Bytes>>
where
    F: Future<Output = Result<Bytes>>,
{
    let (requests, mut pieces) = (plan(ranges), vec![Bytes::new(); ranges.len()]);
    let spans: Vec<_> = requests.iter().map(|request| request.span.clone()).collect();
    let (mut answers, mut requests) = (stream::iter(spans).map(get).buffered(REQUESTS_AT_ONCE), requests.into_iter());
    while let (Some(bytes), Some(Request { span, members })) = (answers.try_next().await?, requests.next()) {
        for member in members {
            let offset = |place: u64| (place - span.start).min(bytes.len() as u64) as usize;
            let range = &ranges[member];
            // A slice would keep the whole answer alive for as long as the smallest piece is cached.
            pieces[member] = match *range == span {
                true => bytes.clone(),
                false => Bytes::copy_from_slice(&bytes[offset(range.start)..offset(range.end)]),
            };
        }
    }
    Ok(pieces)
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
