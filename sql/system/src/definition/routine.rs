//! The definitions of functions, users' and built in.

use fulmar_functions::quote_ident;
use fulmar_state::{Routine, RoutineBody};
use fulmar_types::{Error, Result, SqlState, Style, Type, Value, to_text};

use super::template::{quoted, render};
use crate::{Names, Procedure};

pub(super) struct Described<'a> {
    names: Names<'a>,
    function: Function<'a>,
    parameters: Vec<Parameter<'a>>,
}

#[derive(Clone, Copy)]
enum Function<'a> {
    Own(&'a Routine),
    BuiltIn(&'static Procedure),
}

struct Parameter<'a> {
    /// As in `proargmodes`.
    mode: char,
    name: &'a str,
    type_oid: u32,
    default: Option<String>,
}

fn literal(value: &Value, ty: Type) -> String {
    match value {
        Value::Null => format!("NULL::{ty}"),
        Value::Bool(truth) => truth.to_string(),
        Value::Int(number @ 0..) if ty.is_integer() => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        _ => format!("{}::{ty}", quoted(&to_text(value, ty, &Style::default()))),
    }
}

fn declared_parameters(procedure: &'static Procedure) -> Vec<Parameter<'static>> {
    let count = procedure.args.len();
    let inputs = procedure.args.iter().enumerate().map(|(position, &type_oid)| Parameter {
        mode: if procedure.variadic != 0 && position + 1 == count { 'v' } else { 'i' },
        name: procedure.signature.and_then(|signature| signature.arg_names.get(position)).copied().unwrap_or_default(),
        type_oid,
        default: procedure.signature.and_then(|signature| {
            let value = signature.defaults.get((position + signature.defaults.len()).checked_sub(count)?)?;
            Some(literal(value, signature.args[position]))
        }),
    });
    let outputs =
        procedure.outputs.iter().map(|&(name, ty)| Parameter { mode: 'o', name, type_oid: ty.oid(), default: None });
    inputs.chain(outputs).collect()
}

fn volatility_word(letter: char) -> Option<&'static str> {
    [('i', "IMMUTABLE"), ('s', "STABLE")].into_iter().find(|known| known.0 == letter).map(|(_, word)| word)
}

/// Between dollar quotes whose tag it does not hold.
fn dollar_quoted(text: &str) -> String {
    let mut tag = String::from("$function");
    while text.contains(&tag) {
        tag.push('x');
    }
    format!("AS {tag}${text}{tag}$")
}

impl<'a> Described<'a> {
    pub fn with_oid(names: Names<'a>, oid: u32) -> Option<Self> {
        if let Some(procedure) = Procedure::with_oid(oid) {
            return Some(Self {
                names,
                function: Function::BuiltIn(procedure),
                parameters: declared_parameters(procedure),
            });
        }
        let routine = names.catalog.routine(oid).filter(|routine| names.has_schema(routine.schema))?;
        let parameters = routine.parameters().map(|(mode, name, ty, input)| {
            let default = input.and_then(|input| input.default.as_ref()).map(|default| render(default, &names, false));
            Parameter { mode, name, type_oid: ty.oid(), default }
        });
        Some(Self { names, function: Function::Own(routine), parameters: parameters.collect() })
    }

    fn type_name(&self, oid: u32) -> String {
        self.names.format_type(oid, None).unwrap_or_default()
    }

    fn list(&self, of_table: bool, with_defaults: bool) -> String {
        let listed = self.parameters.iter().filter(|parameter| (parameter.mode == 't') == of_table).map(|parameter| {
            let mode =
                [('o', "OUT"), ('b', "INOUT"), ('v', "VARIADIC")].into_iter().find(|known| known.0 == parameter.mode);
            let words = [
                mode.map(|(_, word)| word.into()),
                (!parameter.name.is_empty()).then(|| quote_ident(parameter.name)),
                Some(self.type_name(parameter.type_oid)),
                parameter.default.as_ref().filter(|_| with_defaults).map(|default| format!("DEFAULT {default}")),
            ];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        });
        listed.collect::<Vec<_>>().join(", ")
    }

    pub fn arguments(&self, with_defaults: bool) -> String {
        self.list(false, with_defaults)
    }

    /// `number` counts all parameters from 1.
    pub fn default(&self, number: i64) -> Option<String> {
        self.parameters.get(usize::try_from(number - 1).ok()?)?.default.clone()
    }

    pub fn result(&self) -> String {
        let (returns_set, row) = match self.function {
            _ if self.parameters.iter().any(|parameter| parameter.mode == 't') => {
                return format!("TABLE({})", self.list(true, false));
            }
            Function::Own(routine) => {
                let table = routine.row_type.and_then(|table| self.names.relation_name(table.0));
                (routine.returns_set, table.unwrap_or_else(|| self.type_name(routine.result.oid())))
            }
            Function::BuiltIn(procedure) => (procedure.returns_set, self.type_name(procedure.result)),
        };
        if returns_set { format!("SETOF {row}") } else { row }
    }

    pub fn sql_body(&self) -> Option<String> {
        let Function::Own(routine) = self.function else { return None };
        let text = |template| render(template, &self.names, false);
        match &routine.body {
            RoutineBody::Source(_) => None,
            RoutineBody::Return(value) => Some(format!("RETURN {}", text(value))),
            RoutineBody::Atomic(query) => Some(format!("BEGIN ATOMIC\n{};\nEND", text(query))),
        }
    }

    pub fn definition(&self) -> Result<String> {
        let (name, language, attributes, body) = match self.function {
            Function::BuiltIn(Procedure { kind: 'a', name, .. }) => {
                return Err(Error::new(SqlState::WrongObjectType, format!("\"{name}\" is an aggregate function")));
            }
            Function::BuiltIn(procedure) => {
                let words = [
                    (procedure.kind == 'w').then_some("WINDOW"),
                    volatility_word(procedure.volatility),
                    Some("PARALLEL SAFE"),
                    procedure.strict.then_some("STRICT"),
                ];
                let attributes = vec![words.into_iter().flatten().collect::<Vec<_>>().join(" ")];
                (
                    self.names.qualified(procedure.schema(), procedure.name),
                    "internal",
                    attributes,
                    dollar_quoted(procedure.name),
                )
            }
            Function::Own(routine) => {
                let body = if let RoutineBody::Source(text) = &routine.body {
                    Some(dollar_quoted(text))
                } else {
                    self.sql_body()
                };
                (
                    self.names.qualified(routine.schema, &routine.name),
                    "sql",
                    attribute_lines(routine),
                    body.unwrap_or_default(),
                )
            }
        };
        let attributes: String = attributes.iter().map(|line| format!(" {line}\n")).collect();
        let (arguments, result) = (self.arguments(true), self.result());
        Ok(format!(
            "CREATE OR REPLACE FUNCTION {name}({arguments})\n RETURNS {result}\n LANGUAGE {language}\n{attributes}{body}\n"
        ))
    }
}

fn attribute_lines(routine: &Routine) -> Vec<String> {
    let words = [
        volatility_word(routine.volatility),
        (routine.parallel == 's').then_some("PARALLEL SAFE"),
        (routine.parallel == 'r').then_some("PARALLEL RESTRICTED"),
        routine.strict.then_some("STRICT"),
        routine.security_definer.then_some("SECURITY DEFINER"),
        routine.leakproof.then_some("LEAKPROOF"),
    ];
    let mut words: Vec<_> = words.into_iter().flatten().map(String::from).collect();
    words.extend((routine.cost != Routine::DEFAULT_COST).then(|| format!("COST {}", routine.cost)));
    words.extend(
        (routine.returns_set && routine.rows != Routine::DEFAULT_ROWS).then(|| format!("ROWS {}", routine.rows)),
    );
    let path = routine.search_path.as_ref().map(|path| {
        format!("SET search_path TO {}", path.iter().map(|schema| quoted(schema)).collect::<Vec<_>>().join(", "))
    });
    (!words.is_empty()).then(|| words.join(" ")).into_iter().chain(path).collect()
}
