//! Evaluates expressions and predicates on chunks.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;
use fulmar_functions::{Context, Expr, Program, Slot, can_fail};
use fulmar_types::Result;

use crate::chunk::Chunk;

#[derive(Debug)]
pub struct Evaluator {
    program: Program,
    volatile: bool,
}

impl Evaluator {
    pub fn new(expr: &Expr, layout: &[Slot]) -> Result<Self> {
        Ok(Self { program: Program::compile(expr, layout)?, volatile: expr.is_volatile() })
    }

    pub fn eval(&self, chunk: &Chunk, context: &Context) -> Result<ArrayRef> {
        let eval = || self.program.eval(&chunk.columns, chunk.rows, context);
        // A volatile function may sleep, and other queries must not wait for it.
        if self.volatile { tokio::task::block_in_place(eval) } else { eval() }
    }
}

/// The rows for which a boolean array is true.
pub fn truths(array: &dyn Array) -> BooleanBuffer {
    let array = array.as_boolean();
    array.nulls().map_or_else(|| array.values().clone(), |nulls| array.values() & nulls.inner())
}

/// A conjunction in which a term that can fail sees only the rows that passed the terms before it.
#[derive(Debug)]
pub struct Conjunction {
    stages: Vec<Evaluator>,
}

impl Conjunction {
    pub fn new(terms: &[Expr], layout: &[Slot]) -> Result<Self> {
        let stages = terms.chunk_by(|_, next| !can_fail(next) && !next.is_volatile());
        let stages = stages.map(|terms| Evaluator::new(&Expr::all(terms.to_vec()), layout));
        Ok(Self { stages: stages.collect::<Result<_>>()? })
    }

    pub fn test(&self, chunk: &Chunk, context: &Context) -> Result<BooleanBuffer> {
        let mut keep = BooleanBuffer::new_set(chunk.rows);
        for stage in &self.stages {
            let passed = keep.count_set_bits();
            if passed == chunk.rows {
                keep = truths(&stage.eval(chunk, context)?);
            } else if passed > 0 {
                let verdicts = truths(&stage.eval(&chunk.clone().filter(&keep)?, context)?);
                let mut verdicts = verdicts.iter();
                keep = BooleanBuffer::collect_bool(chunk.rows, |row| keep.value(row) && verdicts.next() == Some(true));
            }
        }
        Ok(keep)
    }
}
