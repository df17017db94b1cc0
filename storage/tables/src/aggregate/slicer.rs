//! Cuts overlapping sources into slices: ranges of keys that can be merged by themselves, in bounded memory.

use std::collections::VecDeque;
use std::sync::Arc;

use fulmar_state::KeySpan;
use fulmar_types::{Error, Result, SqlState};

use super::fresh_run::FreshRun;
use super::source::{Piece, Placed, Source, placements};
use crate::read::{Prefetch, TabletScan, runs_of};

/// What one slice may decode.
const SLICE_ROWS: usize = 64 << 10;
const SLICE_BYTES: usize = 8 << 20;
/// A tablet with this many times the rows of the slice's other pieces is searched for their keys, and not decoded.
const BASE_RATIO: usize = 4;

pub(super) struct Slicer {
    /// Each in order of placement, and none empty.
    runs: Vec<VecDeque<Unread>>,
    /// With the positions of the columns to load.
    prefetch: Option<(Prefetch, Vec<usize>)>,
}

/// What is left of a source.
struct Unread {
    piece: Piece,
    /// The placements of its first and last rows.
    span: KeySpan,
    is_reached: bool,
}

impl Slicer {
    pub fn new(tablets: Vec<TabletScan>, fresh: Vec<Arc<FreshRun>>) -> Self {
        let unread = |source, rows, (first, last): (Vec<u8>, Vec<u8>)| Unread {
            piece: Piece { source, rows },
            span: KeySpan { first: first.into(), last: last.into() },
            is_reached: false,
        };
        let stored =
            tablets.iter().map(|tablet| unread(Source::Tablet(tablet.clone()), tablet.rows(), placements(tablet)));
        let fresh = fresh.iter().map(|run| {
            unread(Source::Fresh(run.clone()), 0..run.rows, (run.key(0).into(), run.key(run.rows - 1).into()))
        });
        let runs = runs_of(stored.chain(fresh).collect(), |unread| &unread.span);
        Self { runs: runs.into_iter().map(VecDeque::from).collect(), prefetch: None }
    }

    /// Has these columns loaded ahead, in the order that the tablets will be reached.
    pub fn prefetch(&mut self, positions: Vec<usize>) {
        let mut tablets = Vec::new();
        for unread in self.runs.iter().flatten() {
            match &unread.piece.source {
                Source::Tablet(tablet) if tablet.file.open.is_remote() => tablets.push((&unread.span.first, tablet)),
                _ => {}
            }
        }
        tablets.sort_by_key(|&(first, _)| first);
        self.prefetch = Prefetch::over(tablets.into_iter().map(|(_, tablet)| tablet)).map(|ahead| (ahead, positions));
    }

    /// Gives the tablets that start by `bound` what was loaded for them, in the order that it was loaded.
    async fn take_prefetched(&mut self, bound: &[u8]) -> Result<()> {
        let Some((prefetch, positions)) = &self.prefetch else { return Ok(()) };
        let mut reached = Vec::new();
        for run in &mut self.runs {
            reached.extend(run.iter_mut().take_while(|it| *it.span.first <= *bound).filter(|it| !it.is_reached));
        }
        reached.sort_by(|a, b| a.span.first.cmp(&b.span.first));
        for unread in reached {
            if let Source::Tablet(tablet) = &mut unread.piece.source {
                *tablet = prefetch.take(tablet, positions).await?;
            }
            unread.is_reached = true;
        }
        Ok(())
    }

    /// Every row of the next range of keys: a base that a plain scan of `columns` can read, if one piece is much the
    /// largest, and the other pieces. Nothing is taken if the future is dropped.
    pub async fn next(&mut self, columns: &[usize]) -> Result<Option<(Option<Piece>, Vec<Piece>)>> {
        // No source is read past its end, so of each run only the first takes part, and those that start where it ends.
        let Some(mut bound) = self.runs.iter().map(|run| run[0].span.last.to_vec()).min() else { return Ok(None) };
        self.take_prefetched(&bound).await?;
        let mut reached = Vec::new();
        for (index, run) in self.runs.iter().enumerate() {
            for unread in run.iter().take_while(|unread| *unread.span.first <= *bound) {
                reached.push((index, unread.piece.clone(), unread.piece.source.placed().await?));
            }
        }
        let cut = |bound: &[u8]| -> Vec<Piece> {
            let up_to = |(_, Piece { source, rows }, placed): &(_, Piece, Placed)| Piece {
                source: source.clone(),
                rows: rows.start..placed.end_at(rows.clone(), bound),
            };
            reached.iter().map(up_to).collect()
        };

        let mut pieces = cut(&bound);
        let widest = pieces.iter().map(|piece| piece.source.row_bytes()).max().unwrap_or_default();
        let budget = SLICE_ROWS.min(SLICE_BYTES / widest.max(1));
        // Cutting may leave the base too small to be one, and it is then cut in turn.
        let mut base = base_among(&pieces, columns);
        loop {
            let decoded = || pieces.iter().enumerate().filter(|(index, _)| Some(*index) != base);
            let share = (budget / decoded().count().max(1)).max(1);
            let too_long = decoded().filter(|(_, piece)| piece.rows.len() > share);
            let tighter = too_long.map(|(index, piece)| reached[index].2.placement(piece.rows.start + share - 1)).min();
            match tighter.filter(|_| decoded().map(|(_, piece)| piece.rows.len()).sum::<usize>() > budget) {
                Some(tighter) if tighter < bound => bound = tighter,
                _ => break,
            }
            pieces = cut(&bound);
            base = base_among(&pieces, columns);
        }

        for ((index, _, placed), piece) in reached.iter().zip(&pieces).filter(|(_, piece)| !piece.rows.is_empty()) {
            let run = &mut self.runs[*index];
            if piece.rows.end == run[0].piece.rows.end {
                run.pop_front();
            } else {
                run[0].piece.rows.start = piece.rows.end;
                run[0].span.first = placed.placement(piece.rows.end).into();
            }
        }
        self.runs.retain(|run| !run.is_empty());
        let base = base.map(|index| pieces.remove(index));
        pieces.retain(|piece| !piece.rows.is_empty());
        if base.is_none() && pieces.is_empty() {
            return Err(Error::new(
                SqlState::DataCorrupted,
                "the keys of a tablet are not those that the catalog gives",
            ));
        }
        Ok(Some((base, pieces)))
    }
}

fn base_among(pieces: &[Piece], columns: &[usize]) -> Option<usize> {
    let (index, largest) = pieces.iter().enumerate().max_by_key(|(_, piece)| piece.rows.len())?;
    let others = pieces.iter().map(|piece| piece.rows.len()).sum::<usize>() - largest.rows.len();
    (largest.rows.len() > others * BASE_RATIO && largest.source.as_plain(columns).is_some()).then_some(index)
}
