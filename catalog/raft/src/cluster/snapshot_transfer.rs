//! Sends the stored snapshot, in pieces, to a node whose next entry has been purged.

use std::path::Path;

use bytes::Bytes;
use fulmar_state::NodeId;
use fulmar_types::{Error, Result};
use openraft::raft::SnapshotResponse;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::message::{Request, unreadable};
use super::{Peers, Replica};
use crate::seam::host::blocking;
use crate::snapshot::{self, Snapshot, SnapshotData};
use crate::type_config::{TypeConfig, Vote};

#[derive(Serialize, Deserialize)]
pub struct Piece {
    vote: Vote,
    number: u64,
    offset: usize,
    total_bytes: usize,
    bytes: Bytes,
}

/// The pieces so far of one leader's one snapshot.
#[derive(Default)]
pub struct Incoming(Mutex<Option<(Vote, u64, Vec<u8>)>>);

type Response = SnapshotResponse<TypeConfig>;

impl Peers {
    pub(super) async fn send_snapshot(&self, to: NodeId, vote: Vote, snapshot: Snapshot) -> Result<Response> {
        let SnapshotData::Stored(file) = snapshot.snapshot else {
            return Err(Error::internal("a snapshot was to be sent before it was stored"));
        };
        let (number, tuning) = (file.number, self.tuning());
        // openraft retries for as long as the node is down, so a harmless request comes before the file is read.
        self.ask::<()>(to, &Request::RevokeLease, tuning.timing.probe()).await?;
        let whole = Bytes::from(blocking(move || file.bytes()).await?);
        let total_bytes = whole.len();
        tracing::info!("sending node {to} a snapshot of {total_bytes} bytes");
        let mut response = None;
        for offset in (0..total_bytes).step_by(tuning.snapshot_piece_bytes) {
            let bytes = whole.slice(offset..total_bytes.min(offset + tuning.snapshot_piece_bytes));
            let is_last = offset + bytes.len() == total_bytes;
            let limit = tuning.timing.delivery(if is_last { total_bytes } else { bytes.len() });
            let piece = Request::Snapshot(Piece { vote, number, offset, total_bytes, bytes });
            response = self.ask::<Option<Response>>(to, &piece, limit).await?;
        }
        response.ok_or_else(|| unreadable("the snapshot was not installed"))
    }
}

impl Incoming {
    /// Gives the whole file with its last piece.
    fn add(&self, piece: &Piece) -> Result<Option<Vec<u8>>> {
        let mut incoming = self.0.lock();
        let is_same = |(vote, number, _): &&mut (Vote, u64, Vec<u8>)| (*vote, *number) == (piece.vote, piece.number);
        if piece.offset == 0 && incoming.as_mut().filter(is_same).is_none() {
            *incoming = Some((piece.vote, piece.number, Vec::new()));
        }
        let so_far = incoming.as_mut().filter(is_same).filter(|(.., bytes)| bytes.len() >= piece.offset);
        let (.., bytes) = so_far.ok_or_else(|| unreadable("a piece of a snapshot came out of order"))?;
        if bytes.len() == piece.offset {
            bytes.extend_from_slice(&piece.bytes);
        }
        let is_whole = bytes.len() >= piece.total_bytes;
        Ok(incoming.take_if(|_| is_whole).map(|(.., bytes)| bytes))
    }
}

impl Replica {
    pub(super) async fn receive_snapshot(&self, piece: Piece) -> Result<Option<Response>> {
        // A snapshot that openraft has taken and cannot store stops the node.
        self.group.require_space(piece.total_bytes.min(isize::MAX as usize) as u64)?;
        let Some(bytes) = self.incoming.add(&piece)? else { return Ok(None) };
        let image = blocking(move || snapshot::decode(&bytes, Path::new("the leader's snapshot"))).await?;
        tracing::info!("installing the leader's snapshot of {} entries", image.position());
        let snapshot = Snapshot { meta: image.meta.clone(), snapshot: SnapshotData::Received(Box::new(image)) };
        self.group.raft.install_full_snapshot(piece.vote, snapshot).await.map(Some).map_err(|e| self.group.stopped(e))
    }
}
