//! The tiers of one server's cache.

system_table!(fulmar.caches, oid = 9109, live |live| for cache in &live.caches => {
    node_id: Int8 = cache.node.0,
    tier: Text = cache.tier,
    capacity_bytes: Int8 = cache.capacity_bytes,
    used_bytes: Int8 = cache.used_bytes,
    hits: Int8 = cache.hits,
    misses: Int8 = cache.misses,
    missed_bytes: Int8 = cache.missed_bytes,
    evictions: Int8 = cache.evictions,
});
