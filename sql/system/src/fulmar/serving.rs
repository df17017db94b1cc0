//! What data servers hold of serving tables, and the lookups that this root has sent them.

use std::collections::BTreeMap;

use fulmar_types::Interval;

use super::readable_states;
use crate::Source;

rows!(serving_pins, Live, |Source { names, live, .. }| for (pin, table) in {
    let tables: BTreeMap<_, _> = readable_states(names).map(|state| (state.table.id, &state.table)).collect();
    live.pins.iter().filter_map(move |pin| Some((pin, *tables.get(&pin.table)?)))
} => {
    node_id = pin.node.0,
    table_oid = table.id,
    schema_name = names.schema_name(table.schema),
    table_name = &table.name,
    files = pin.files,
    pinned_files = pin.pinned.files,
    pinned_bytes = pin.pinned.bytes,
});

rows!(lookups, Live, |Source { live, .. }| for sent in &live.lookups => {
    node_id = sent.node.0,
    seeks = sent.seeks,
    requests = sent.requests,
    calls = sent.calls,
    descriptions = sent.descriptions,
    hedges = sent.hedges,
    failures = sent.failures,
    hedge_after = Interval::new(0, 0, sent.patience.as_micros() as i64),
    is_silent = sent.is_silent,
});
