//! The simulated servers, and how evenly and how steadily files are placed on them.

use std::collections::BTreeMap;

use fulmar_state::{
    Catalog, ClusterChange, DEFAULT_SET, Enrolment, Entry, LeaseId, NodeId, Outcome, Placement, Roles, Site, Start,
};

use super::table::TABLE;
use super::{Figures, Outcomes, apply, micros, timed};

/// Adds a member that is up.
pub fn enrol(catalog: &mut Catalog, roles: Roles) -> Outcomes<LeaseId> {
    let token = catalog.cluster().members().len() as u64 + 1;
    let enrolment = Enrolment {
        token,
        start: Start { number: 1, nonce: token },
        address: format!("node-{token}.invalid:7433"),
        roles,
        site: Site::default(),
        is_standby: false,
        set: DEFAULT_SET.into(),
        release: env!("CARGO_PKG_VERSION").into(),
        levels: 1..=1,
    };
    apply(catalog, &Entry::Cluster(ClusterChange::Enrol(enrolment)))?;
    let node = catalog.cluster().with_token(token).ok_or("a member was not enrolled")?;
    match catalog.apply(&Entry::BeginLease(node)) {
        Outcome::Lease(lease) => Ok(lease),
        other => Err(format!("a request for a lease was answered with {other:?}").into()),
    }
}

pub fn placement(catalog: &Catalog) -> Placement {
    Placement::of(catalog, &Site::default(), DEFAULT_SET)
}

/// Each file's first choice.
fn homes(catalog: &Catalog) -> Vec<Option<NodeId>> {
    let placement = placement(catalog);
    let files = catalog.state(TABLE).into_iter().flat_map(|state| state.files.iter());
    files.map(|file| placement.choices(file.id)[0]).collect()
}

pub fn measure(catalog: &Catalog, figures: &mut Figures) -> Outcomes<()> {
    let (placement, time) = timed(|| placement(catalog));
    figures.push(("placement_us".into(), micros(time)));
    let (before, mut loads) = (homes(catalog), BTreeMap::<_, usize>::new());
    before.iter().for_each(|home| *loads.entry(home).or_default() += 1);
    let share = before.len() as f64 / placement.servers().len() as f64;
    figures.push(("fullest_server".into(), loads.into_values().max().unwrap_or(0) as f64 / share));

    let (mut joined, mut left) = (catalog.clone(), catalog.clone());
    let (enrolled, time) = timed(|| enrol(&mut joined, Roles::DATA_ONLY));
    enrolled?;
    figures.push(("join_us".into(), micros(time)));
    let leaver = placement.servers()[placement.servers().len() / 2];
    apply(&mut left, &Entry::Cluster(ClusterChange::Leave(leaver)))?;
    for (name, after) in [("moved_by_join_percent", homes(&joined)), ("moved_by_leave_percent", homes(&left))] {
        let moves: Vec<_> = before.iter().zip(after).filter(|(old, new)| *old != new).collect();
        let is_old = |server: NodeId| server != leaver && placement.servers().contains(&server);
        if moves.iter().any(|&(old, new)| old.is_some_and(is_old) && new.is_some_and(is_old)) {
            return Err("a file moved between two servers that neither joined nor left".into());
        }
        figures.push((name.into(), 100.0 * moves.len() as f64 / before.len() as f64));
    }
    Ok(())
}
