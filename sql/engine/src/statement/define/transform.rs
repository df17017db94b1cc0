//! What a rewrite does to each batch of rows.

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use fulmar_binder::Rewrite;
use fulmar_functions::{Context, Expr, Program, Slot, fold};
use fulmar_state::Table;
use fulmar_types::{Error, Result, Type, canonical};

pub(super) struct RowTransform {
    row: Vec<Origin>,
    generated: Vec<(usize, Formula)>,
    violations: Vec<(Formula, Error)>,
    context: Context,
}

enum Origin {
    /// The old column at this position.
    Kept(usize),
    Computed(Formula),
}

struct Formula {
    program: Program,
    ty: Type,
}

impl Formula {
    /// A slot's number is a position among the columns of `input`.
    fn new(expr: Expr, input: &Table, context: &Context) -> Result<Self> {
        let (ty, layout) = (expr.ty, (0..input.columns.len() as u32).map(Slot).collect::<Vec<_>>());
        Ok(Self { program: Program::compile(&fold(expr, &[], context)?, &layout)?, ty })
    }

    fn eval(&self, columns: &[ArrayRef], rows: usize, context: &Context) -> Result<ArrayRef> {
        canonical(&self.program.eval(columns, rows, context)?, self.ty)
    }
}

impl RowTransform {
    pub fn new(
        old: &Table,
        new: &Table,
        rewrite: Rewrite,
        violations: Vec<(Expr, Error)>,
        context: Context,
    ) -> Result<Self> {
        let origin = |expr: Expr| match expr.as_slot() {
            Some(slot) => Ok(Origin::Kept(slot.0 as usize)),
            None => Formula::new(expr, old, &context).map(Origin::Computed),
        };
        let generated = rewrite.generated.into_iter().map(|(at, expr)| Ok((at, Formula::new(expr, new, &context)?)));
        let violations = violations.into_iter().map(|(expr, error)| Ok((Formula::new(expr, new, &context)?, error)));
        Ok(Self {
            row: rewrite.row.into_iter().map(origin).collect::<Result<_>>()?,
            generated: generated.collect::<Result<_>>()?,
            violations: violations.collect::<Result<_>>()?,
            context,
        })
    }

    pub fn apply(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let (rows, context) = (batch.num_rows(), &self.context);
        let column = |origin: &Origin| match origin {
            Origin::Kept(position) => Ok(batch.column(*position).clone()),
            Origin::Computed(formula) => formula.eval(batch.columns(), rows, context),
        };
        let mut columns = self.row.iter().map(column).collect::<Result<Vec<_>>>()?;
        for (position, formula) in &self.generated {
            columns[*position] = formula.eval(&columns, rows, context)?;
        }
        for (condition, error) in &self.violations {
            if condition.eval(&columns, rows, context)?.as_boolean().true_count() > 0 {
                return Err(error.clone());
            }
        }
        Ok(columns)
    }
}
