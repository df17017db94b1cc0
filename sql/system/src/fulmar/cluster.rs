//! The servers, and the cluster as one of them sees it.

use fulmar_types::Interval;

use crate::Source;

rows!(nodes, Live, |Source { live, catalog, .. }| for node in &live.nodes => {
    node_id = node.id.0,
    address = node.address.as_ref(),
    roles = node.roles.to_string(),
    is_leader = node.is_leader,
    alive = node.alive,
    is_voter = node.is_voter,
    is_local = node.is_local,
    lag_entries = node.lag_entries,
    release = &node.release,
    max_feature_level = node.max_feature_level,
    server_set = node.seat.as_ref().map(|(set, _)| set),
    seat = node.seat.as_ref().map(|(_, seat)| u64::from(*seat)),
    site = catalog.cluster().member(node.id).map(|member| member.site.to_string()),
});

rows!(cluster, Live, |Source { live, .. }| for state in live.cluster.iter() => {
    cluster_id = state.id.to_string(),
    node_id = state.node.0,
    leader_id = state.leader.map(|leader| leader.0),
    term = state.term,
    has_majority = state.has_majority,
    feature_level = state.feature_level,
    log_position = state.log_position,
    version = state.version,
});

rows!(data_servers, Live, |Source { live, .. }| for server in &live.data_servers => {
    node_id = server.id.0,
    address = Some(&server.member.address).filter(|address| !address.is_empty()),
    site = server.member.site.to_string(),
    server_set = &server.member.set,
    seat = server.member.seat,
    is_up = server.is_up,
    is_avoided = server.is_avoided,
    latency = server.latency.map(|latency| Interval::new(0, 0, latency.as_micros() as i64)),
    scanned_rows = server.scanned_rows,
    jobs = server.jobs,
    encoded_rows = server.encoded_rows,
    merged_rows = server.merged_rows,
    verified_bytes = server.verified_bytes,
});
