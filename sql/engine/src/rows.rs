//! The rows that a statement has yet to give.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Fields, Schema};
use fulmar_exec::Batches;
use fulmar_types::{Result, Type, Value, array_of};
use futures::StreamExt;
use futures::stream;

use crate::block::Block;
use crate::cursor::Cursor;
use crate::interrupt::StopOnDrop;
use crate::spool::Shape;
use crate::statement::are_small;

/// Dropping it stops the query.
#[derive(Default)]
pub struct Rows(Supply);

#[derive(Default)]
enum Supply {
    #[default]
    Exhausted,
    /// Row after row. `rows` is apart from `cells` because a result may have no columns.
    Values {
        cells: Vec<Value>,
        rows: usize,
        taken: usize,
    },
    Stream(Box<Stream>),
    Cursor(Box<Cursor>),
}

pub(crate) struct Stream {
    batches: Pin<Box<dyn futures::Stream<Item = Result<RecordBatch>> + Send + Sync>>,
    /// What a row limit left of the last batch.
    rest: Option<RecordBatch>,
    _stop: StopOnDrop,
}

/// Some rows of a result.
pub enum Chunk<'a> {
    /// Row after row.
    Values { cells: &'a [Value], rows: usize },
    /// Canonical arrays.
    Batch(RecordBatch),
}

impl Rows {
    pub(crate) fn values(cells: Vec<Value>, rows: usize) -> Self {
        Self(Supply::Values { cells, rows, taken: 0 })
    }

    /// Rows of `width` texts.
    pub(crate) fn texts(texts: impl IntoIterator<Item = impl Into<String>>, width: usize) -> Self {
        let cells: Vec<_> = texts.into_iter().map(|text| Value::Text(text.into())).collect();
        let rows = cells.len() / width;
        Self::values(cells, rows)
    }

    pub(crate) fn stream(batches: Batches, stop: StopOnDrop) -> Self {
        Self(Supply::Stream(Box::new(Stream { batches: Box::pin(batches), rest: None, _stop: stop })))
    }

    /// `types` are the columns'.
    pub(crate) fn of_blocks(mut blocks: Vec<Block>, types: impl Iterator<Item = Type> + Clone) -> Result<Self> {
        if let [Block::Rows(rows)] = &mut blocks[..] {
            let count = rows.len();
            return Ok(Self::values(rows.drain(..).flatten().collect(), count));
        }
        if blocks.is_empty() {
            return Ok(Self::values(Vec::new(), 0));
        }
        let batches = blocks.iter().map(|block| block.to_batch(types.clone())).collect::<Result<Vec<_>>>()?;
        Ok(Self(Supply::Stream(Stream::of(batches))))
    }

    pub(crate) fn of_cursor(cursor: Cursor) -> Self {
        Self(Supply::Cursor(Box::new(cursor)))
    }

    pub(crate) fn as_cursor(&self) -> Option<&Cursor> {
        if let Supply::Cursor(cursor) = &self.0 { Some(cursor) } else { None }
    }

    pub(crate) fn as_cursor_mut(&mut self) -> Option<&mut Cursor> {
        if let Supply::Cursor(cursor) = &mut self.0 { Some(cursor) } else { None }
    }

    /// A cursor over the rows that are left, unless this is one already.
    pub(crate) fn into_cursor(self, shape: Shape, scrolls: Option<bool>) -> Result<Cursor> {
        let source = match self.0 {
            Supply::Cursor(cursor) => return Ok(*cursor),
            Supply::Stream(stream) => Some(stream),
            Supply::Values { cells, rows, taken } => {
                let batch = Chunk::Values { cells: &cells, rows }.into_batch(&shape.types)?;
                Some(Stream::of(vec![batch.slice(taken, rows - taken)]))
            }
            Supply::Exhausted => None,
        };
        Ok(Cursor::new(source, shape, scrolls))
    }

    pub(crate) fn is_few(cells: usize) -> bool {
        cells <= 256
    }

    /// Whether the rows are all at hand, and few enough to store without holding up other connections.
    pub(crate) fn are_few(&self) -> bool {
        matches!(&self.0, Supply::Values { cells, .. } if Self::is_few(cells.len()) && are_small(cells))
    }

    /// As many rows as are at hand, for rows of which none has been fetched by [`Self::next`].
    pub(crate) async fn next_block(&mut self) -> Result<Option<Block>> {
        if let Supply::Stream(stream) = &mut self.0 {
            return Ok(stream.next(usize::MAX).await?.map(Block::from));
        }
        let Supply::Values { cells, rows: rows @ 1.., .. } = mem::take(&mut self.0) else { return Ok(None) };
        let (width, mut cells) = (cells.len() / rows, cells.into_iter());
        Ok(Some(Block::Rows((0..rows).map(|_| cells.by_ref().take(width).collect()).collect())))
    }

    pub(crate) async fn into_blocks(mut self) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        while let Some(block) = self.next_block().await? {
            blocks.push(block);
        }
        Ok(blocks)
    }

    /// Up to `limit` rows, which is at least one.
    pub(crate) async fn next(&mut self, limit: usize) -> Result<Option<Chunk<'_>>> {
        if let Supply::Stream(stream) = &mut self.0 {
            let batch = stream.next(limit).await?;
            if batch.is_none() {
                self.0 = Supply::Exhausted;
            }
            return Ok(batch.map(Chunk::Batch));
        }
        match &mut self.0 {
            Supply::Values { cells, rows, taken } if *taken < *rows => {
                let (width, first, count) = (cells.len() / *rows, *taken, limit.min(*rows - *taken));
                *taken += count;
                Ok(Some(Chunk::Values { cells: &cells[first * width..][..count * width], rows: count }))
            }
            Supply::Cursor(cursor) => Ok(Box::pin(cursor.next(limit)).await?.map(Chunk::Batch)),
            _ => Ok(None),
        }
    }
}

impl Stream {
    fn of(batches: Vec<RecordBatch>) -> Box<Self> {
        Box::new(Self { batches: Box::pin(stream::iter(batches).map(Ok)), rest: None, _stop: StopOnDrop::default() })
    }

    pub async fn next(&mut self, limit: usize) -> Result<Option<RecordBatch>> {
        loop {
            match self.rest.take() {
                Some(batch) if batch.num_rows() > limit => {
                    self.rest = Some(batch.slice(limit, batch.num_rows() - limit));
                    return Ok(Some(batch.slice(0, limit)));
                }
                Some(batch) if batch.num_rows() > 0 => return Ok(Some(batch)),
                _ => match self.batches.next().await {
                    Some(batch) => self.rest = Some(batch?),
                    None => return Ok(None),
                },
            }
        }
    }
}

impl Chunk<'_> {
    pub fn rows(&self) -> usize {
        match self {
            Self::Values { rows, .. } => *rows,
            Self::Batch(batch) => batch.num_rows(),
        }
    }

    /// `types` are the columns'.
    pub fn into_batch(self, types: &[Type]) -> Result<RecordBatch> {
        match self {
            Self::Batch(batch) => Ok(batch),
            Self::Values { cells, rows } => {
                let column = |(index, &ty)| array_of(ty, cells.iter().skip(index).step_by(types.len()));
                batch_of(types.iter().enumerate().map(column).collect::<Result<_>>()?, rows)
            }
        }
    }
}

pub fn batch_of(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields: Fields = columns.iter().map(|array| Field::new("", array.data_type().clone(), true)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
}
