//! Chooses among the overloads of a function or an operator.
//!
//! The steps are those of the chapter "Type Conversion" in PostgreSQL's manual. In a signature `Type::Unknown` takes
//! any type, but never as an exact match.

use fulmar_types::{Error, SqlState, Type};

use crate::coerce::{Category, category, is_implicit, is_preferred};
use crate::polymorphic::Deduction;

#[derive(Clone, Copy)]
pub(crate) enum Mismatch {
    None,
    Several,
}

/// Each candidate comes with as many types as `given` has.
pub(crate) fn choose<T>(
    candidates: impl IntoIterator<Item = (T, Vec<Type>)>,
    given: &[Type],
    is_operator: bool,
) -> Result<(T, Vec<Type>), Mismatch> {
    let given: Vec<_> = given.iter().map(|ty| ty.base()).collect();
    let mut candidates: Vec<_> = candidates.into_iter().filter(|(_, wanted)| accepts(wanted, &given)).collect();
    if let (true, &[Type::Unknown, known] | &[known, Type::Unknown]) = (is_operator, &given[..]) {
        keep_best(&mut candidates, |wanted| usize::from(known != Type::Unknown && wanted == [known, known]));
    }
    let count = |wanted: &[Type], test: fn(Type, Type) -> bool| {
        wanted.iter().zip(&given).filter(|&(&wanted, &given)| given != Type::Unknown && test(wanted, given)).count()
    };
    keep_best(&mut candidates, |wanted| count(wanted, |wanted, given| wanted == given));
    keep_best(&mut candidates, |wanted| {
        count(wanted, |wanted, given| wanted == given || (is_preferred(wanted) && category(wanted) == category(given)))
    });
    if candidates.len() > 1 {
        guess_categories(&mut candidates, &given);
    }
    let mut known = given.iter().filter(|&&ty| ty != Type::Unknown);
    if let Some(&first) = known.next()
        && known.all(|&ty| ty == first)
    {
        keep_best(&mut candidates, |wanted| usize::from(accepts(wanted, &vec![first; given.len()])));
    }
    match candidates.pop() {
        Some(only) if candidates.is_empty() => Ok(only),
        Some(_) => Err(Mismatch::Several),
        None => Err(Mismatch::None),
    }
}

fn accepts(wanted: &[Type], given: &[Type]) -> bool {
    let takes_any = |wanted| matches!(wanted, Type::Unknown | Type::Pseudo(_));
    wanted.len() == given.len()
        && wanted.iter().zip(given).all(|(&wanted, &given)| takes_any(wanted) || is_implicit(given, wanted))
        && Deduction::of(wanted, given).is_some()
}

fn keep_best<T>(candidates: &mut Vec<(T, Vec<Type>)>, score: impl Fn(&[Type]) -> usize) {
    let best = candidates.iter().map(|(_, wanted)| score(wanted)).max();
    candidates.retain(|(_, wanted)| Some(score(wanted)) == best);
}

/// An argument of unknown type is a string if any candidate takes one there, and otherwise of the category that they
/// all take. Within the category the preferred type wins.
fn guess_categories<T>(candidates: &mut Vec<(T, Vec<Type>)>, given: &[Type]) {
    let mut guesses = Vec::new();
    for position in (0..given.len()).filter(|&position| given[position] == Type::Unknown) {
        let offered = || candidates.iter().map(|(_, wanted)| wanted[position]);
        let first = category(candidates[0].1[position]);
        let guess = if offered().any(Type::is_string) {
            Category::String
        } else if offered().all(|ty| category(ty) == first) {
            first
        } else {
            return;
        };
        guesses.push((position, guess, offered().any(|ty| category(ty) == guess && is_preferred(ty))));
    }
    keep_best(candidates, |wanted| {
        usize::from(guesses.iter().all(|&(position, guess, needs_preferred)| {
            category(wanted[position]) == guess && (is_preferred(wanted[position]) || !needs_preferred)
        }))
    });
}

impl Mismatch {
    /// The last arguments have `arg_names`.
    pub fn for_function(self, name: &str, arg_names: &[&str], given: &[Type]) -> Error {
        let mut given: Vec<_> = given.iter().map(|ty| ty.base().to_string()).collect();
        given.iter_mut().rev().zip(arg_names.iter().rev()).for_each(|(ty, name)| *ty = format!("{name} => {ty}"));
        let call = format!("function {name}({})", given.join(", "));
        match self {
            Self::None => self.error(format!("{call} does not exist"), "function"),
            Self::Several => self.error(format!("{call} is not unique"), "function"),
        }
    }

    pub fn for_operator(self, symbol: &str, given: &[Type]) -> Error {
        let mut words: Vec<_> = given.iter().map(|ty| ty.base().to_string()).collect();
        words.insert(words.len().saturating_sub(1), symbol.into());
        match self {
            Self::None => self.error(format!("operator does not exist: {}", words.join(" ")), "operator"),
            Self::Several => self.error(format!("operator is not unique: {}", words.join(" ")), "operator"),
        }
    }

    fn error(self, message: String, noun: &str) -> Error {
        let (state, reason) = match self {
            Self::None => {
                (SqlState::UndefinedFunction, format!("No {noun} matches the given name and argument types."))
            }
            Self::Several => (SqlState::AmbiguousFunction, format!("Could not choose a best candidate {noun}.")),
        };
        Error::new(state, message).hint(format!("{reason} You might need to add explicit type casts."))
    }
}
