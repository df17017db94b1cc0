//! The rows of `fulmar.sites` and `fulmar.checksums`.

use std::pin::pin;

use fulmar_state::{RoleId, SchemaId};
use fulmar_system::{ChecksumState, Live, SiteState, SystemTable};
use fulmar_tables::{Checksum, SiteRole, SiteStatus, View};
use fulmar_types::Result;

use super::Session;

impl Session {
    pub(super) async fn describe_sites(
        &self,
        live: &mut Live,
        tables: &[&SystemTable],
        reader: RoleId,
        view: &View,
    ) -> Result<()> {
        let reads = |name: &str| tables.iter().any(|it| it.table.schema == SchemaId::FULMAR && it.table.name == name);
        if reads("sites") {
            let sites = self.interrupts.guard(pin!(async { Ok(self.engine.database.sites().await) })).await?;
            live.sites = sites.into_iter().map(site_state).collect();
        }
        if reads("checksums") && view.catalog().is_superuser(reader) {
            let (database, view) = (self.engine.database.clone(), view.clone());
            let summing = self.engine.workers.spawn(async move { database.checksums(view).await });
            live.checksums = self.interrupts.guard(summing).await?.into_iter().map(checksum_state).collect();
        }
        Ok(())
    }
}

fn site_state(status: SiteStatus) -> SiteState {
    let SiteStatus { site, role, is_local, in_touch, version, lag_versions, lag_micros, lag_bytes, lost_from } = status;
    let state = match role {
        SiteRole::Primary => "primary",
        SiteRole::Standby => "standby",
        SiteRole::Fenced => "fenced",
        SiteRole::Unfenced => "unfenced",
    };
    SiteState { name: site, state, is_local, in_touch, version, lag_versions, lag_micros, lag_bytes, lost_from }
}

fn checksum_state(Checksum { table, definition, rows }: Checksum) -> ChecksumState {
    let fault = rows.as_ref().and_then(|rows| rows.as_ref().err()).map(|fault| fault.message().to_owned());
    ChecksumState { table, definition, rows: rows.and_then(Result::ok), fault }
}
