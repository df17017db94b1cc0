//! The tiers of each node's cache.

use crate::Source;

rows!(caches, Live, |Source { live, .. }| for cache in &live.caches => {
    node_id = cache.node.0,
    tier = &cache.tier,
    capacity_bytes = cache.capacity_bytes,
    used_bytes = cache.used_bytes,
    hits = cache.hits,
    misses = cache.misses,
    missed_bytes = cache.missed_bytes,
    evictions = cache.evictions,
    pinned_bytes = cache.pinned_bytes,
});
