//! Works out what the polymorphic types of a signature stand for in one call.

use fulmar_types::{Error, Pseudo, Result, SqlState, Type};

use crate::coerce::{array_type, is_implicit, wider_type};

/// Each is `Unknown` if no argument with a type of its own bears on it.
#[derive(Clone, Copy)]
pub(crate) struct Deduction {
    /// Of `anyelement` and its kin, whose arguments must all agree.
    element: Type,
    /// Of `anycompatible` and its kin: the common type of their arguments.
    compatible: Type,
}

impl Deduction {
    /// `None` if the arguments contradict one another.
    pub fn of(wanted: &[Type], given: &[Type]) -> Option<Self> {
        let (mut element, mut compatible) = (Type::Unknown, Type::Unknown);
        for (&wanted, given) in wanted.iter().zip(given).filter(|(_, given)| **given != Type::Unknown) {
            let Type::Pseudo(pseudo) = wanted else { continue };
            let ty = if pseudo.is_array() { given.element()? } else { *given }.base();
            if pseudo.is_compatible() {
                compatible = wider_type(compatible, ty, "argument").ok().filter(|&wider| is_implicit(ty, wider))?;
            } else if element == Type::Unknown || element == ty {
                element = ty;
            } else {
                return None;
            }
        }
        let holds = |wanted: &Type| match wanted {
            Type::Pseudo(Pseudo::AnyNonArray) => element.element().is_none(),
            Type::Pseudo(Pseudo::AnyCompatibleNonArray) => compatible.element().is_none(),
            Type::Pseudo(Pseudo::AnyEnum) => matches!(element, Type::Enum(_)),
            _ => true,
        };
        wanted.iter().all(holds).then_some(Self { element, compatible })
    }

    pub fn concrete(self, declared: Type) -> Result<Type> {
        let Type::Pseudo(pseudo) = declared else { return Ok(declared) };
        let element = match if pseudo.is_compatible() { self.compatible } else { self.element } {
            Type::Unknown if pseudo.is_compatible() => Type::Text,
            Type::Unknown => {
                let message = "could not determine polymorphic type because input has type unknown";
                return Err(Error::new(SqlState::DatatypeMismatch, message));
            }
            known => known,
        };
        if pseudo.is_array() { array_type(element) } else { Ok(element) }
    }
}
