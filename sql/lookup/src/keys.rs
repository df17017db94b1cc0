//! The keys that one run of a lookup seeks, each once.

use std::ops::Range;

use fulmar_types::Value;

use crate::key::{Key, MAX_KEYS};

pub(crate) enum Keys<'a> {
    /// With no choice to make, the key is a run of the constants.
    One(Option<&'a [Value]>),
    /// Every combination of the choices.
    Many { choices: Vec<Choice<'a>>, remaining: Range<usize>, current: Vec<Value> },
}

/// The values that some of the key's columns may have together.
pub(crate) struct Choice<'a> {
    columns: Vec<usize>,
    options: Vec<Vec<&'a Value>>,
}

impl<'a> Choice<'a> {
    fn new(columns: Vec<usize>, options: impl Iterator<Item = Vec<&'a Value>>) -> Self {
        let mut options: Vec<_> = options.collect();
        options.sort_unstable();
        options.dedup();
        Self { columns, options }
    }
}

impl<'a> Keys<'a> {
    /// `None` if arrays make them too many.
    pub fn new(Key { equal, arrays, paired, .. }: &Key, constants: &'a [Value]) -> Option<Self> {
        if arrays.is_empty() && equal.iter().all(|values| values.len() == 1) {
            let start = equal.first().map_or(0, |values| values.start);
            return Some(Self::One(Some(&constants[start..][..equal.len()])));
        }
        let alone = |column: usize| {
            let values = match &constants[equal[column].start] {
                Value::Array(array) if arrays.contains(&equal[column].start) => &array.values[..],
                _ => &constants[equal[column].clone()],
            };
            Choice::new(vec![column], values.iter().map(|value| vec![value]))
        };
        let mut choices: Vec<_> = (0..equal.len()).filter(|column| !paired.contains(column)).map(alone).collect();
        if let Some(&first) = paired.first() {
            let arm = |arm: usize| paired.iter().map(|&column| &constants[equal[column].start + arm]).collect();
            choices.push(Choice::new(paired.clone(), (0..equal[first].len()).map(arm)));
        }
        let count = choices.iter().map(|choice| choice.options.len()).fold(1, usize::saturating_mul);
        (count <= MAX_KEYS).then(|| Self::Many {
            choices,
            remaining: 0..count,
            current: vec![Value::Null; equal.len()],
        })
    }

    pub fn next(&mut self) -> Option<&[Value]> {
        match self {
            Self::One(key) => key.take(),
            Self::Many { choices, remaining, current } => {
                let mut number = remaining.next()?;
                for Choice { columns, options } in choices.iter().rev() {
                    for (&column, value) in columns.iter().zip(&options[number % options.len()]) {
                        current[column].clone_from(value);
                    }
                    number /= options.len();
                }
                Some(current)
            }
        }
    }
}
