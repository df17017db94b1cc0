use fulmar_state::{NodeId, Roles};

use super::{bind_with, sqlstate};
use crate::ClusterCommand::{DropNode, MoveToSet, SetFeatureLevel, SetLeader, SetRoles};
use crate::{NodeName, SessionCommand};

#[test]
fn cluster_commands_are_read() {
    let (second, address) = (|| NodeName::Id(NodeId(2)), || NodeName::Address("db2:7433".into()));
    let roles = Roles { meta: false, ..Roles::ALL };
    for (sql, expected) in [
        ("ALTER NODE 2 SET (roles = 'data, root')", SetRoles { node: second(), roles }),
        ("alter node 'db2:7433' set (ROLES='root,data')", SetRoles { node: address(), roles }),
        ("ALTER NODE 2 SET (server_set = 'hot')", MoveToSet { node: second(), set: "hot".into() }),
        ("DROP NODE '2'", DropNode { node: second(), if_exists: false }),
        ("DROP NODE IF EXISTS 'db2:7433'", DropNode { node: address(), if_exists: true }),
        ("ALTER CLUSTER SET (leader = 'db2:7433')", SetLeader(address())),
        ("ALTER CLUSTER SET (leader = 2)", SetLeader(second())),
        ("ALTER CLUSTER SET (feature_level = 3)", SetFeatureLevel(3)),
    ] {
        assert_eq!(crate::parse(sql).unwrap()[0].session_command(), Some(&SessionCommand::Cluster(expected)), "{sql}");
    }
}

#[test]
fn faulty_cluster_commands_are_rejected() {
    for (sql, expected) in [
        ("ALTER NODE 2 SET (roles = 'root,voter')", "22023"),
        ("ALTER NODE 2 SET (roles = '')", "22023"),
        ("ALTER NODE 2 SET (leader = 2)", "22023"),
        ("ALTER NODE 2 SET (server_set = 'a, b')", "22023"),
        ("ALTER NODE 2", "42601"),
        ("DROP NODE", "42601"),
        ("DROP NODE db2", "42601"),
        ("DROP NODE 1.5", "22023"),
        ("DROP NODE 99999999999999999999", "22023"),
        ("ALTER CLUSTER SET (feature_level = -1)", "22023"),
        ("ALTER CLUSTER SET (leader = 1, feature_level = 1)", "0A000"),
        ("ALTER CLUSTER SET (leader = 1", "42601"),
        ("EXPLAIN DROP NODE 1", "42601"),
    ] {
        assert_eq!(sqlstate(sql), expected, "{sql}");
    }
}

#[test]
fn a_query_says_whether_commits_bear_on_it() {
    for (sql, reads_commits) in [
        ("SELECT 1, now(), version()", false),
        ("SELECT * FROM generate_series(1, 3)", false),
        ("SELECT address FROM fulmar.nodes JOIN fulmar.cluster USING (node_id)", false),
        ("SELECT (SELECT max(i) FROM u) FROM fulmar.nodes", true),
        ("WITH w AS (TABLE u) SELECT count(*) FROM w", true),
        ("COPY u TO STDOUT", true),
        ("SELECT * FROM fulmar.tables", true),
        ("SELECT fulmar_version()", true),
        ("SELECT to_regclass('u')", true),
        ("SELECT 'u'::regclass::oid", true),
    ] {
        assert_eq!(bind_with(sql, &[]).unwrap().reads_commits, reads_commits, "{sql}");
    }
}
