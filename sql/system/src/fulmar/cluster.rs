//! The servers, and the cluster as one of them sees it.

system_table!(fulmar.nodes, oid = 9107, live |live| for node in &live.nodes => {
    node_id: Int8 = node.id.0,
    address: Text | Null = node.address.as_ref(),
    roles: Text = node.roles.to_string(),
    is_leader: Bool = node.is_leader,
    alive: Bool = node.alive,
    is_voter: Bool = node.is_voter,
    is_local: Bool = node.is_local,
    lag_entries: Int8 | Null = node.lag_entries,
    release: Text = &node.release,
    max_feature_level: Int4 = node.max_feature_level,
});

system_table!(fulmar.cluster, oid = 9108, live |live| for cluster in live.cluster.iter() => {
    cluster_id: Text = cluster.id.to_string(),
    node_id: Int8 = cluster.node.0,
    leader_id: Int8 | Null = cluster.leader.map(|leader| leader.0),
    term: Int8 | Null = cluster.term,
    has_majority: Bool = cluster.has_majority,
    feature_level: Int4 = cluster.feature_level,
    log_position: Int8 = cluster.log_position,
    version: Int8 = cluster.version,
});
