//! AND, OR, CASE and COALESCE: the forms whose later parts only some rows reach.

use arrow_array::cast::AsArray;
use arrow_array::{Array, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use fulmar_types::{Result, Type, Value};

use super::blend::blend;
use super::{Batch, Datum, Guarded, filled, gather};

impl Guarded {
    /// Gives a value for every row of the batch, but only those in `reached` mean anything, or may raise an error.
    fn eval(&self, batch: &Batch<'_>, reached: &BooleanBuffer) -> Result<Datum> {
        let count = reached.count_set_bits();
        if count == 0 {
            return Ok(Datum::Scalar(Value::Null));
        }
        if count == batch.rows {
            return self.node.eval(batch);
        }
        let speculate = self.cheap && batch.may_speculate;
        if speculate && let Ok(datum) = self.node.eval(batch) {
            return Ok(datum);
        }
        let mut selection = Vec::with_capacity(count);
        let mut places = vec![0; batch.rows];
        for row in reached.set_indices() {
            places[row] = selection.len() as u32;
            selection.push(batch.selection.map_or(row as u32, |outer| outer.value(row)));
        }
        // Trying again at every level of a failed attempt would take time exponential in the depth.
        let may_speculate = batch.may_speculate && !speculate;
        let selection = UInt32Array::from(selection);
        match self.node.eval(&Batch { selection: Some(&selection), rows: count, may_speculate, ..*batch })? {
            Datum::Array(array) => gather(&array, &places.into()).map(Datum::Array),
            scalar => Ok(scalar),
        }
    }
}

/// The rows in which a boolean is `wanted`, and not null.
fn rows_that_are(wanted: bool, datum: &Datum, rows: usize) -> BooleanBuffer {
    match datum {
        Datum::Scalar(value) => filled(*value == Value::Bool(wanted), rows),
        Datum::Array(array) => {
            let values = array.as_boolean().values();
            let values = if wanted { values.clone() } else { !values };
            array.nulls().map_or_else(|| values.clone(), |nulls| &values & nulls.inner())
        }
    }
}

pub(super) fn connective(terms: &[Guarded], decisive: bool, batch: &Batch<'_>) -> Result<Datum> {
    let mut undecided = filled(true, batch.rows);
    let mut all_known: Option<BooleanBuffer> = None;
    for term in terms {
        let datum = term.eval(batch, &undecided)?;
        undecided = &undecided & &!&rows_that_are(decisive, &datum, batch.rows);
        if datum.is_null_scalar() || datum.as_array().is_some_and(|array| array.null_count() > 0) {
            let known = datum.validity(batch.rows);
            all_known = Some(all_known.map_or_else(|| known.clone(), |before| &before & &known));
        }
    }
    let nulls = all_known.map(|known| NullBuffer::new(&known | &!&undecided)).filter(|nulls| nulls.null_count() > 0);
    Ok(Datum::flag(if decisive { !&undecided } else { undecided }, nulls))
}

pub(super) fn case(branches: &[(Guarded, Guarded)], otherwise: &Guarded, ty: Type, batch: &Batch<'_>) -> Result<Datum> {
    let mut remaining = filled(true, batch.rows);
    let mut arms = Vec::with_capacity(branches.len() + 1);
    for (when, then) in branches {
        let taken = &remaining & &rows_that_are(true, &when.eval(batch, &remaining)?, batch.rows);
        remaining = &remaining ^ &taken;
        arms.push((then.eval(batch, &taken)?, taken));
    }
    arms.push((otherwise.eval(batch, &remaining)?, remaining));
    blend(arms, ty, batch.rows)
}

pub(super) fn coalesce(list: &[Guarded], ty: Type, batch: &Batch<'_>) -> Result<Datum> {
    let mut remaining = filled(true, batch.rows);
    let mut arms = Vec::with_capacity(list.len());
    for item in list {
        let datum = item.eval(batch, &remaining)?;
        let taken = &remaining & &datum.validity(batch.rows);
        remaining = &remaining ^ &taken;
        arms.push((datum, taken));
    }
    arms.push((Datum::Scalar(Value::Null), remaining));
    blend(arms, ty, batch.rows)
}
