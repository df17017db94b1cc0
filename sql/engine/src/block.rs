//! Rows on their way through a write: a few as values, or many as arrays. In expressions a slot is a column's index.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use fulmar_functions::{Context, Expr, Program, Slot, eval_row, fold};
use fulmar_tables::TableWriter;
use fulmar_types::{Result, Type, Value, array_of, canonical, value_at};

use crate::rows::batch_of;

#[derive(Clone)]
pub enum Block {
    Rows(Vec<Vec<Value>>),
    /// Canonical arrays.
    Arrays {
        columns: Vec<ArrayRef>,
        rows: usize,
    },
}

/// What an expression reads besides its row.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub params: &'a [Value],
    pub context: &'a Context,
}

impl Inputs<'_> {
    pub fn eval_row(self, expr: &Expr, row: &[Value]) -> Result<Value> {
        eval_row(expr, &|slot| row[slot.0 as usize].clone(), self.params, self.context)
    }

    pub fn eval_arrays(self, expr: &Expr, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let layout: Vec<_> = (0..columns.len() as u32).map(Slot).collect();
        let program = Program::compile(&fold(expr.clone(), self.params, self.context)?, &layout)?;
        canonical(&program.eval(columns, rows, self.context)?, expr.ty)
    }
}

impl From<RecordBatch> for Block {
    fn from(batch: RecordBatch) -> Self {
        Self::Arrays { rows: batch.num_rows(), columns: batch.columns().to_vec() }
    }
}

impl Block {
    pub fn len(&self) -> usize {
        match self {
            Self::Rows(rows) => rows.len(),
            Self::Arrays { rows, .. } => *rows,
        }
    }

    pub fn value(&self, row: usize, column: usize, ty: Type) -> Value {
        match self {
            Self::Rows(rows) => rows[row][column].clone(),
            Self::Arrays { columns, .. } => value_at(&columns[column], ty, row),
        }
    }

    /// For an int8 column of row ids or places.
    pub fn id(&self, row: usize, column: usize) -> Option<u64> {
        self.value(row, column, Type::Int8).physical_int().map(|id| id as u64)
    }

    pub fn push_column(&mut self, expr: &Expr, inputs: Inputs<'_>) -> Result<()> {
        match self {
            Self::Rows(rows) => {
                for row in rows {
                    inputs.context.check_cancelled()?;
                    row.push(inputs.eval_row(expr, row)?);
                }
            }
            Self::Arrays { columns, rows } => columns.push(inputs.eval_arrays(expr, columns, *rows)?),
        }
        Ok(())
    }

    pub fn filter(&mut self, predicate: &Expr, inputs: Inputs<'_>) -> Result<()> {
        let keep: Vec<_> = match self {
            Self::Rows(rows) => {
                let holds = |row: &Vec<Value>| Ok(inputs.eval_row(predicate, row)? == Value::Bool(true));
                rows.iter().map(holds).collect::<Result<_>>()?
            }
            Self::Arrays { columns, rows } => {
                let truths = inputs.eval_arrays(predicate, columns, *rows)?;
                truths.as_boolean().iter().map(|truth| truth == Some(true)).collect()
            }
        };
        self.retain(&keep)
    }

    /// `keep` has an entry for each row.
    pub fn retain(&mut self, keep: &[bool]) -> Result<()> {
        match self {
            _ if !keep.contains(&false) => {}
            Self::Rows(rows) => {
                let mut keep = keep.iter();
                rows.retain(|_| keep.next() == Some(&true));
            }
            Self::Arrays { columns, rows } => {
                let mask = BooleanArray::from(keep.to_vec());
                for column in columns {
                    *column = arrow_select::filter::filter(column, &mask)?;
                }
                *rows = mask.true_count();
            }
        }
        Ok(())
    }

    pub fn select(&self, indexes: &[usize]) -> Self {
        match self {
            Self::Rows(rows) => {
                Self::Rows(rows.iter().map(|row| indexes.iter().map(|&index| row[index].clone()).collect()).collect())
            }
            Self::Arrays { columns, rows } => {
                Self::Arrays { columns: indexes.iter().map(|&index| columns[index].clone()).collect(), rows: *rows }
            }
        }
    }

    /// `types` are the columns', here and in the next.
    pub fn into_rows(self, types: impl Iterator<Item = Type> + Clone) -> Vec<Vec<Value>> {
        match self {
            Self::Rows(rows) => rows,
            Self::Arrays { columns, rows } => {
                let row = |row| columns.iter().zip(types.clone()).map(|(array, ty)| value_at(array, ty, row)).collect();
                (0..rows).map(row).collect()
            }
        }
    }

    pub fn to_batch(&self, types: impl Iterator<Item = Type>) -> Result<RecordBatch> {
        let columns = match self {
            Self::Rows(rows) => {
                let column = |(index, ty)| array_of(ty, rows.iter().map(|row: &Vec<Value>| &row[index]));
                types.enumerate().map(column).collect::<Result<_>>()?
            }
            Self::Arrays { columns, .. } => columns.clone(),
        };
        batch_of(columns, self.len())
    }

    /// Writes no more than the first `width` columns.
    pub async fn write(self, writer: &mut TableWriter, width: usize) -> Result<()> {
        match self {
            Self::Rows(rows) => {
                for mut row in rows {
                    row.truncate(width);
                    writer.write_row(row).await?;
                }
                Ok(())
            }
            Self::Arrays { mut columns, rows } => {
                columns.truncate(width);
                Box::pin(writer.write(batch_of(columns, rows)?)).await
            }
        }
    }
}

/// Whether a boolean array has a false, which a null is not.
pub fn has_false(truths: &dyn Array) -> bool {
    truths.as_boolean().false_count() > 0
}
