//! Blocks of a sequence's values, and `setval`, for roots that share it.

use std::sync::Arc;

use crate::{Catalog, Outcome, Refusal, Reservation, Sequence, SequenceAction, SequenceChange, Steps};

/// A block takes at most one part in so many of what is left, so that one root cannot sit on the last values.
const SHARES: i128 = 16;

impl Catalog {
    pub(super) fn move_sequence(&mut self, change: &SequenceChange) -> Outcome {
        let Some(sequence) = self.sequences.get_mut(&change.sequence).filter(|now| now.epoch == change.epoch) else {
            return Outcome::Refused(Refusal::TableChanged(change.sequence));
        };
        let sequence = Arc::make_mut(sequence);
        match change.action {
            SequenceAction::Reserve { steps, values } => {
                let exhausted = Outcome::Refused(Refusal::SequenceExhausted);
                return reserve(sequence, steps, values).map_or(exhausted, Outcome::Reserved);
            }
            SequenceAction::Return { turn, .. } if turn != sequence.turn => {
                return Outcome::Refused(Refusal::Superseded);
            }
            SequenceAction::Return { last, .. } => sequence.last = last,
            SequenceAction::Set { last, called } => {
                (sequence.last, sequence.called, sequence.set_turn) = (last, called, sequence.turn + 1);
            }
        }
        sequence.turn += 1;
        Outcome::Applied(self.version)
    }
}

fn reserve(sequence: &mut Sequence, steps: Steps, wanted: u32) -> Option<Reservation> {
    let first = steps.next(sequence.last, sequence.called)?;
    let (increment, end) = (i128::from(steps.increment), if steps.increment > 0 { steps.max } else { steps.min });
    let left = (i128::from(end) - i128::from(first)).checked_div(increment)? + 1;
    let values = (left / SHARES).min(wanted.into()).max(1);
    let last = i64::try_from(i128::from(first) + (values - 1) * increment).ok()?;
    (sequence.last, sequence.called, sequence.turn) = (last, true, sequence.turn + 1);
    Some(Reservation { first, values: values as u32, turn: sequence.turn })
}
