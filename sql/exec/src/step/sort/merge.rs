//! Merges sorted runs with a tree of losers, which takes one comparison on each level for a row.

use arrow_array::BinaryArray;
use fulmar_types::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::order::{gather, keys_of, word};
use crate::chunk::{CHUNK_ROWS, Chunk};
use crate::pipeline::Chunks;

/// So that few runs of small chunks still make chunks of a useful size.
const LEAST_SPENT_CHUNKS: usize = 8;

struct Merge {
    cursors: Vec<Cursor>,
    /// The cursor that lost at each node, whose children are at twice its index. At 0 is the winner.
    losers: Vec<usize>,
    /// The cursors' chunks, and those that they have left since the last output.
    chunks: Vec<Chunk>,
    width: usize,
    rows_left: usize,
}

struct Cursor {
    run: Chunks,
    /// None once the run has ended.
    keys: Option<BinaryArray>,
    chunk: usize,
    row: usize,
    word: u128,
}

/// The first `width` columns of the first `limit` rows. It holds about two chunks for each run, none of which is empty.
pub fn merge(mut runs: Vec<Chunks>, width: usize, limit: usize) -> Chunks {
    if runs.len() <= 1 {
        let narrow = move |mut chunk: Chunk| {
            chunk.columns.truncate(width);
            chunk
        };
        return runs.pop().map_or_else(|| stream::empty().boxed(), |only| only.map_ok(narrow).boxed());
    }
    let chunks = |merge: Merge| {
        stream::try_unfold(merge, |mut merge| async move { Ok(merge.next().await?.map(|chunk| (chunk, merge))) })
    };
    stream::once(Merge::start(runs, width, limit)).map_ok(chunks).try_flatten().boxed()
}

impl Merge {
    async fn start(runs: Vec<Chunks>, width: usize, rows_left: usize) -> Result<Self> {
        let count = runs.len();
        let mut merge = Self { cursors: Vec::new(), losers: vec![0; count], chunks: Vec::new(), width, rows_left };
        for run in runs {
            let mut cursor = Cursor { run, keys: None, chunk: 0, row: 0, word: 0 };
            cursor.load(&mut merge.chunks).await?;
            merge.cursors.push(cursor);
        }
        let mut winners: Vec<_> = (0..count).chain(0..count).collect();
        for node in (1..count).rev() {
            let (a, b) = (winners[2 * node], winners[2 * node + 1]);
            (winners[node], merge.losers[node]) = if merge.beats(a, b) { (a, b) } else { (b, a) };
        }
        merge.losers[0] = winners[1];
        Ok(merge)
    }

    async fn next(&mut self) -> Result<Option<Chunk>> {
        let most_chunks = self.cursors.len() + self.cursors.len().max(LEAST_SPENT_CHUNKS);
        let mut places = Vec::new();
        while places.len() < CHUNK_ROWS.min(self.rows_left) && self.chunks.len() < most_chunks {
            let cursor = &mut self.cursors[self.losers[0]];
            let Some(keys) = &cursor.keys else { break };
            places.push((cursor.chunk, cursor.row));
            cursor.row += 1;
            if cursor.row < self.chunks[cursor.chunk].rows {
                cursor.word = word(keys.value(cursor.row));
            } else {
                cursor.load(&mut self.chunks).await?;
            }
            self.replay();
        }
        if places.is_empty() {
            return Ok(None);
        }
        self.rows_left -= places.len();
        let chunks = std::mem::take(&mut self.chunks);
        for cursor in self.cursors.iter_mut().filter(|cursor| cursor.keys.is_some()) {
            self.chunks.push(chunks[cursor.chunk].clone());
            cursor.chunk = self.chunks.len() - 1;
        }
        gather(&chunks, self.width, &places).map(Some)
    }

    /// After the winner has moved on.
    fn replay(&mut self) {
        let mut winner = self.losers[0];
        let mut node = (self.cursors.len() + winner) / 2;
        while node > 0 {
            let other = self.losers[node];
            (winner, self.losers[node]) = if self.beats(other, winner) { (other, winner) } else { (winner, other) };
            node /= 2;
        }
        self.losers[0] = winner;
    }

    /// The earlier run wins a tie.
    #[inline]
    fn beats(&self, a: usize, b: usize) -> bool {
        let (left, right) = (&self.cursors[a], &self.cursors[b]);
        if left.word != right.word {
            return left.word < right.word;
        }
        match (&left.keys, &right.keys) {
            (Some(left_keys), Some(right_keys)) => (left_keys.value(left.row), a) < (right_keys.value(right.row), b),
            (left_keys, _) => left_keys.is_some(),
        }
    }
}

impl Cursor {
    async fn load(&mut self, chunks: &mut Vec<Chunk>) -> Result<()> {
        let chunk = self.run.try_next().await?;
        self.keys = chunk.as_ref().map(|chunk| keys_of(chunk).clone());
        self.word = self.keys.as_ref().map_or(u128::MAX, |keys| word(keys.value(0)));
        (self.chunk, self.row) = (chunks.len(), 0);
        chunks.extend(chunk);
        Ok(())
    }
}
