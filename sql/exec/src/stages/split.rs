//! Deals the rows of a stage's scans to servers, so that each row goes to exactly one.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use fulmar_planner::Scan;
use fulmar_state::{FileId, LeaseId, NodeId, PartitionBy, Placement, Table, bucket_of};
use fulmar_tables::{Division, Fleet, View};
use fulmar_types::{Result, Test, Type, Value, key};

use super::task::Share;

/// A way to deal rows by the value of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// From one large file's least value to the next one's.
    Ranges,
    Buckets(u32),
}

/// One scan of a stage.
#[derive(Clone)]
pub struct Piece {
    /// That of its node.
    pub address: usize,
    pub division: Arc<Division>,
    /// The one by which its group is cut.
    pub column: Option<usize>,
}

/// Scans that are dealt alike.
pub struct Group {
    pub pieces: Vec<Piece>,
    pub rule: Rule,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// One piece, any of whose rows may go anywhere.
    ByFile,
    By(Cut),
    /// All to one server.
    Whole,
}

/// Where a task is to run, and what tells where else it could.
#[derive(Clone)]
pub struct Server {
    pub node: NodeId,
    pub table: Arc<Table>,
    pub file: FileId,
}

/// Each server with its shares, by the addresses of their scans.
pub type Dealt = BTreeMap<NodeId, (Server, BTreeMap<usize, Share>)>;

/// `known` are further tests that the rows may be held to.
pub fn divide(view: &View, scan: &Scan, known: &[(usize, Test)]) -> Result<Option<Division>> {
    let columns: Vec<_> = scan.columns.iter().map(|&(_, at)| scan.field_at(at).map_or(at, |it| it.column)).collect();
    view.divide(scan.table.id, &column_tests(scan, known), &columns)
}

/// Those that name no field.
pub fn column_tests(scan: &Scan, known: &[(usize, Test)]) -> Vec<(usize, Test)> {
    scan.tests.iter().chain(known).filter(|(at, _)| *at < scan.table.columns.len()).cloned().collect()
}

/// Whether tests of the one type's values mean the same for the other, and so do their buckets.
pub fn can_cut_alike(one: Type, other: Type) -> bool {
    let is_text = |ty| matches!(ty, Type::Text | Type::Varchar(_));
    let is_plain = matches!(one, Type::Date | Type::Timestamp(_) | Type::Timestamptz(_) | Type::Uuid);
    (one.is_integer() && other.is_integer())
        || (is_text(one) && is_text(other))
        || (is_plain && one.base() == other.base())
}

/// Each `bucket` term's count and column.
fn bucket_terms(table: &Table) -> impl Iterator<Item = (u32, usize)> {
    table.partition_by.iter().filter_map(|term| match *term {
        PartitionBy::Bucket(buckets, column) => Some((buckets, column)),
        _ => None,
    })
}

fn has_ranges(table: &Table, position: usize) -> bool {
    can_cut_alike(table.type_at(position), table.type_at(position))
}

/// Whether its files overlap so little in a column that a range of it is mostly one file's.
fn is_clustered(division: &Division, position: usize) -> bool {
    let anchors = anchors(division, position);
    has_ranges(division.table(), position)
        && anchors.windows(2).filter(|pair| pair[0].2 > pair[1].1).count() <= anchors.len() / 4
}

/// The larger files, in order of their least values in a column: each one's place, and its least and greatest.
fn anchors(division: &Division, position: usize) -> Vec<(usize, &Value, &Value)> {
    let most_rows = division.files().iter().map(|file| file.rows).max().unwrap_or(0);
    let large = division.files().iter().enumerate().filter(|(_, file)| file.rows >= most_rows / 4);
    let zones = large.filter_map(|(place, file)| file.zones.get(position).map(|zone| (place, &zone.min, &zone.max)));
    let mut anchors: Vec<_> = zones.filter(|(_, min, _)| !min.is_null()).collect();
    anchors.sort_by_key(|&(_, min, _)| min);
    anchors
}

impl Cut {
    /// Those that suit a join, each with its column.
    pub fn all_of(division: &Division) -> Vec<(usize, Self)> {
        let ranged = division.table().sort_by.first().copied().filter(|&position| is_clustered(division, position));
        let buckets = bucket_terms(division.table()).map(|(buckets, column)| (column, Self::Buckets(buckets)));
        ranged.map(|position| (position, Self::Ranges)).into_iter().chain(buckets).collect()
    }
}

impl Piece {
    pub fn rows(&self) -> u64 {
        (0..self.division.files().len()).map(|file| self.division.rows_of(file)).sum()
    }

    fn weighed(&self, files: impl Iterator<Item = usize>) -> Vec<(FileId, u64)> {
        files.map(|file| (self.division.files()[file].id, self.division.rows_of(file))).collect()
    }

    pub fn share(&self, files: &[usize], has_fresh: bool) -> Share {
        let portion =
            if has_fresh { self.division.portion(files, |_| true) } else { self.division.stored_portion(files) };
        Share { portion, spans: None }
    }

    /// `file` is the place of one that it is to read.
    pub fn server(&self, node: NodeId, file: Option<usize>) -> Server {
        Server { node, table: self.division.table().clone(), file: self.file_id(file) }
    }

    /// With no file, one that stands for the table.
    fn file_id(&self, file: Option<usize>) -> FileId {
        let of_table = FileId { lease: LeaseId(0), number: self.division.table().id.0.into() };
        file.and_then(|file| self.division.files().get(file)).map_or(of_table, |file| file.id)
    }

    pub fn placement(&self, fleet: &Fleet) -> Result<Placement> {
        let table = self.division.table();
        match fleet.placement(table) {
            placement if !placement.servers().is_empty() => Ok(placement),
            _ if table.is_confined() => Err(table.no_server()),
            _ => Ok(Placement::only(fleet.id())),
        }
    }

    /// The first choice of its first file.
    pub fn home(&self, placement: &Placement) -> Server {
        self.server(placement.choices(self.file_id(Some(0)))[0].unwrap_or_default(), Some(0))
    }

    /// The places of each server's files.
    pub fn files_by_server(&self, placement: &Placement) -> BTreeMap<NodeId, Vec<usize>> {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        let owners = placement.spread(&self.weighed(0..self.division.files().len()));
        owners.into_iter().enumerate().for_each(|(file, node)| files.entry(node).or_default().push(file));
        files
    }
}

impl Group {
    /// With `needs_merging`, the facts of a key stay together.
    pub fn of(address: usize, division: Division, needs_merging: bool) -> Self {
        let table = division.table();
        let ranged = |suits: &dyn Fn(usize) -> bool| {
            let varies = |at: usize| anchors(&division, at).windows(2).any(|pair| pair[0].1 < pair[1].1);
            table.sort_by.iter().find(|&&at| suits(at) && varies(at)).map(|&at| (Some(at), Rule::By(Cut::Ranges)))
        };
        let bucketed = || bucket_terms(table).next().map(|(buckets, at)| (Some(at), Rule::By(Cut::Buckets(buckets))));
        let (column, rule) = match needs_merging {
            false => (None, Rule::ByFile),
            true => ranged(&|at| is_clustered(&division, at))
                .or_else(bucketed)
                .or_else(|| ranged(&|at| has_ranges(table, at)))
                .unwrap_or((None, Rule::Whole)),
        };
        Self { pieces: vec![Piece { address, division: division.into(), column }], rule }
    }

    /// Whether one of its scans is, or could be, cut this way.
    pub fn allows(&self, address: usize, position: usize, cut: Cut) -> bool {
        let Some(piece) = self.pieces.iter().find(|piece| piece.address == address) else { return false };
        self.rule == Rule::ByFile || (self.rule == Rule::By(cut) && piece.column == Some(position))
    }

    /// For what it [allows](Self::allows).
    pub fn cut(&mut self, position: usize, cut: Cut) {
        if let (Rule::ByFile, [only]) = (self.rule, &mut self.pieces[..]) {
            (self.rule, only.column) = (Rule::By(cut), Some(position));
        }
    }

    /// Adds at least one server. The largest scan's files decide which.
    pub fn deal(&self, fleet: &Fleet, dealt: &mut Dealt) -> Result<()> {
        let Some(largest) = self.pieces.iter().max_by_key(|piece| piece.rows()) else { return Ok(()) };
        let placement = largest.placement(fleet)?;
        let mut give = |server: Server, piece: &Piece, share: Share| {
            dealt.entry(server.node).or_insert_with(|| (server, BTreeMap::new())).1.insert(piece.address, share);
        };
        match self.rule {
            Rule::ByFile if !largest.division.files().is_empty() => {
                let files = largest.files_by_server(&placement);
                // Fresh rows need not travel if this node has a task, and else go to the server with least to do.
                let burden = |(node, files): &(&NodeId, &Vec<usize>)| (**node != fleet.id(), files.len());
                let takes_fresh = files.iter().min_by_key(burden).map(|(node, _)| *node);
                for (node, files) in files {
                    give(
                        largest.server(node, Some(files[0])),
                        largest,
                        largest.share(&files, takes_fresh == Some(node)),
                    );
                }
            }
            Rule::By(Cut::Buckets(buckets)) => {
                let owner = |bucket: u32| placement.choices(FileId { lease: LeaseId(0), number: bucket.into() })[0];
                for piece in &self.pieces {
                    for (node, share) in bucket_shares(piece, buckets, &placement, owner) {
                        give(piece.server(node, None), piece, share);
                    }
                }
            }
            Rule::By(Cut::Ranges) if let Some(ranges) = Ranges::of(largest, &placement) => {
                for piece in &self.pieces {
                    for (node, share) in ranges.shares(piece) {
                        give(largest.server(node, None), piece, share);
                    }
                }
            }
            _ => {
                for piece in &self.pieces {
                    let files: Vec<_> = (0..piece.division.files().len()).collect();
                    give(largest.home(&placement), piece, piece.share(&files, true));
                }
            }
        }
        Ok(())
    }
}

/// One for every server that has some of its rows, or for any one if it has none.
fn bucket_shares(
    piece: &Piece,
    buckets: u32,
    placement: &Placement,
    owner: impl Fn(u32) -> Option<NodeId>,
) -> Vec<(NodeId, Share)> {
    let (table, position) = (piece.division.table(), piece.column.unwrap_or_default());
    let term = bucket_terms(table).position(|term| term == (buckets, position)).unwrap_or_default();
    let mut lots = BTreeMap::<_, (Vec<usize>, Vec<u32>)>::new();
    for (place, file) in piece.division.files().iter().enumerate() {
        for &bucket in file.tablets.iter().filter_map(|tablet| tablet.buckets.get(term)) {
            let (files, own) = lots.entry(owner(bucket).unwrap_or_default()).or_default();
            files.extend((files.last() != Some(&place)).then_some(place));
            own.push(bucket);
        }
    }
    let all = if piece.division.fresh_rows() > 0 { placement.servers() } else { &placement.servers()[..1] };
    for &node in all.iter().filter(|_| piece.division.fresh_rows() > 0 || piece.division.files().is_empty()) {
        lots.entry(node).or_default();
    }
    let share = |(node, (files, mut own)): (NodeId, (Vec<usize>, Vec<u32>))| {
        let mut portion = piece.division.portion(&files, |row| {
            let mut encoded = Vec::new();
            key::encode(&row[position], table.type_at(position), &mut encoded);
            owner(bucket_of(&encoded, buckets)) == Some(node)
        });
        own.sort_unstable();
        own.dedup();
        portion.only_buckets(term, own);
        (node, Share { portion, spans: None })
    };
    lots.into_iter().map(share).collect()
}

/// Covers every value. Nulls go with the first range.
struct Ranges {
    /// Ascending: where each range but the first begins.
    starts: Vec<Value>,
    owners: Vec<NodeId>,
}

impl Ranges {
    /// None if one server would get everything.
    fn of(piece: &Piece, placement: &Placement) -> Option<Self> {
        let mut anchors = anchors(&piece.division, piece.column?);
        anchors.dedup_by_key(|(_, min, _)| *min);
        let owners = placement.spread(&piece.weighed(anchors.iter().map(|anchor| anchor.0)));
        let mut ranges: Vec<_> = anchors.iter().map(|anchor| anchor.1).zip(owners).collect();
        ranges.dedup_by_key(|(_, owner)| *owner);
        let (starts, owners): (Vec<_>, Vec<_>) = ranges.into_iter().unzip();
        (owners.len() > 1).then(|| Self { starts: starts.into_iter().skip(1).cloned().collect(), owners })
    }

    fn holding(&self, value: &Value) -> usize {
        if value.is_null() { 0 } else { self.starts.partition_point(|start| start <= value) }
    }

    fn shares(&self, piece: &Piece) -> Vec<(NodeId, Share)> {
        let (position, last) = (piece.column.unwrap_or_default(), self.starts.len());
        let mut lots = BTreeMap::<_, (Vec<usize>, Vec<Test>)>::new();
        for (range, &node) in self.owners.iter().enumerate() {
            let low = range.checked_sub(1).map_or(Bound::Unbounded, |at| Bound::Included(self.starts[at].clone()));
            let high = self.starts.get(range).cloned().map_or(Bound::Unbounded, Bound::Excluded);
            let spans = &mut lots.entry(node).or_default().1;
            spans.push(Test::Range(low, high));
            spans.extend((range == 0 && !piece.division.table().columns[position].not_null).then_some(Test::IsNull));
        }
        for (place, file) in piece.division.files().iter().enumerate() {
            // An unknown bound is null.
            let (reached, has_nulls) = file.zones.get(position).map_or((0..=last, true), |zone| {
                (
                    self.holding(&zone.min)..=if zone.max.is_null() { last } else { self.holding(&zone.max) },
                    zone.nulls > 0,
                )
            });
            for range in reached.chain(has_nulls.then_some(0)) {
                let files = &mut lots.entry(self.owners[range]).or_default().0;
                files.extend((files.last() != Some(&place)).then_some(place));
            }
        }
        let share = |(node, (files, spans)): (NodeId, (Vec<usize>, Vec<Test>))| {
            let portion = piece.division.portion(&files, |row| self.owners[self.holding(&row[position])] == node);
            (node, Share { portion, spans: Some((position, spans)) })
        };
        lots.into_iter().map(share).collect()
    }
}
