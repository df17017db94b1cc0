//! Functions written in SQL.

use fulmar_types::Type;
use serde::{Deserialize, Serialize};

use crate::{Reference, SchemaId, TableId, Template};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routine {
    pub oid: u32,
    pub schema: SchemaId,
    pub name: String,
    /// Its inputs. A variadic one is last, and has the type of the array.
    pub arguments: Vec<Argument>,
    /// `proargmodes`: a letter for each input and output, in the order in which they were declared.
    pub modes: String,
    /// `Record` if it has several `outputs`.
    pub result: Type,
    /// Its `OUT` arguments, or the columns of `RETURNS TABLE`. A name may be empty.
    pub outputs: Vec<(String, Type)>,
    /// The table or view whose rows it returns.
    pub row_type: Option<TableId>,
    pub returns_set: bool,
    pub strict: bool,
    /// As in `pg_proc`: `i`, `s` or `v`.
    pub volatility: char,
    /// As in `pg_proc`: `s`, `r` or `u`. This and the next three are kept for dumps, and bear on no plan.
    pub parallel: char,
    pub leakproof: bool,
    pub cost: f32,
    pub rows: f32,
    pub security_definer: bool,
    /// Where the names in a string body are looked up, if not on the caller's path.
    pub search_path: Option<Vec<String>>,
    pub body: RoutineBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    pub name: Option<String>,
    pub ty: Type,
    pub default: Option<Template>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RoutineBody {
    /// A string, whose names are looked up at each call.
    Source(String),
    /// The expression after `RETURN`. Its names were looked up once, as were those of the next.
    Return(Template),
    /// The query of `BEGIN ATOMIC`.
    Atomic(Template),
}

impl Routine {
    pub const DEFAULT_COST: f32 = 100.0;
    pub const DEFAULT_ROWS: f32 = 1000.0;

    pub fn is_variadic(&self) -> bool {
        self.modes.contains('v')
    }

    /// The mode, name and type of each input and output, in the order of `modes`. An input comes with itself.
    pub fn parameters(&self) -> impl Iterator<Item = (char, &str, Type, Option<&Argument>)> {
        let (mut inputs, mut outputs) = (self.arguments.iter(), self.outputs.iter());
        self.modes.chars().filter_map(move |mode| {
            let output = if matches!(mode, 'o' | 'b' | 't') { outputs.next() } else { None };
            let input = if matches!(mode, 'o' | 't') { None } else { inputs.next() };
            match input {
                Some(input) => Some((mode, input.name.as_deref().unwrap_or_default(), input.ty, Some(input))),
                None => output.map(|(name, ty)| (mode, name.as_str(), *ty, None)),
            }
        })
    }

    /// Whether the two could not share a name.
    pub fn has_arguments_of(&self, other: &Self) -> bool {
        let types = |argument: &Argument| argument.ty;
        self.arguments.iter().map(types).eq(other.arguments.iter().map(types))
    }

    pub(crate) fn references(&self) -> Vec<Reference> {
        let types = self.arguments.iter().map(|argument| argument.ty);
        let types = types.chain(self.outputs.iter().map(|(_, ty)| *ty)).chain([self.result]);
        let templates =
            self.arguments.iter().filter_map(|argument| argument.default.as_ref()).chain(self.body.templates());
        let types = types.filter_map(Reference::to_type).chain(self.row_type.map(|table| Reference::to(table.0)));
        types.chain(templates.flat_map(Template::references)).collect()
    }
}

impl RoutineBody {
    pub fn templates(&self) -> &[Template] {
        match self {
            Self::Source(_) => &[],
            Self::Return(only) | Self::Atomic(only) => std::slice::from_ref(only),
        }
    }
}
