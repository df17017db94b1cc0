//! CREATE FUNCTION and ALTER FUNCTION.

use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{Argument, Namespace, Object, Routine, RoutineBody, TableId};
use fulmar_system::Relation;
use fulmar_types::{Error, Pseudo, Result, SqlState, Type, Value};

use super::Definer;
use crate::deparse::Deparser;
use crate::expand::{Bodies, only_query, unreadable, without_position};
use crate::expr::Clause;
use crate::parse::define::routine::{Attribute, BodySyntax, ParameterSyntax, PathSyntax, RoutineSyntax};
use crate::parse::define::syntax::{NamedObject, Persistence};
use crate::parse::syntax::TypeName;
use crate::{limits, parse};

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::new(SqlState::InvalidFunctionDefinition, message.into()))
}

fn is_polymorphic(ty: Type) -> bool {
    matches!(ty, Type::Pseudo(_))
}

/// Callers may have been bound to the old one, so a new one must suit them all.
fn check_replacement(old: &Routine, new: &Routine) -> Result<()> {
    let outputs = |routine: &Routine| Some(routine.outputs.clone()).filter(|outputs| outputs.len() > 1);
    let result = |routine: &Routine| (routine.result, routine.returns_set, routine.row_type, outputs(routine));
    if result(old) != result(new) {
        return invalid("cannot change return type of existing function");
    }
    for (old, new) in old.arguments.iter().zip(&new.arguments) {
        if let Some(name) = old.name.as_ref().filter(|_| old.name != new.name) {
            return invalid(format!("cannot change name of input parameter \"{name}\""));
        } else if old.default.is_some() && new.default.is_none() {
            return invalid("cannot remove parameter defaults from existing function");
        }
    }
    Ok(())
}

impl Definer<'_, '_> {
    pub fn create_function(&mut self, syntax: &RoutineSyntax) -> Result<()> {
        let (schema, name) = self.place(&syntax.name, Persistence::Permanent)?;
        let mut routine = Routine {
            oid: 0,
            schema,
            name: name.into(),
            arguments: Vec::new(),
            modes: String::new(),
            result: Type::Void,
            outputs: Vec::new(),
            row_type: None,
            returns_set: syntax.returns_set,
            strict: false,
            volatility: 'v',
            parallel: 'u',
            leakproof: false,
            cost: Routine::DEFAULT_COST,
            rows: if syntax.returns_set { Routine::DEFAULT_ROWS } else { 0.0 },
            security_definer: false,
            search_path: None,
            body: RoutineBody::Source(String::new()),
        };
        syntax.parameters.iter().try_for_each(|parameter| self.add_parameter(&mut routine, parameter))?;
        self.set_result(&mut routine, syntax.result.as_ref())?;
        self.set_attributes(&mut routine, &syntax.attributes)?;
        let namesakes = self.catalog.all_named(Namespace::Routines(schema), name);
        let old = namesakes.filter_map(|oid| self.catalog.routine(oid)).find(|old| old.has_arguments_of(&routine));
        routine.oid = match old {
            Some(old) if syntax.or_replace => {
                self.binder.require_owner(old.oid).and_then(|()| check_replacement(old, &routine)).map(|()| old.oid)?
            }
            Some(_) => {
                let message = format!("function \"{name}\" already exists with same argument types");
                return Err(Error::new(SqlState::DuplicateFunction, message));
            }
            None => self.new_oid()?,
        };
        routine.body = self.declared_body(&routine, &syntax.body)?;
        let routine = Arc::new(routine);
        match (self.check_body(&routine), &routine.body) {
            (checked, RoutineBody::Source(_)) => self.changes.unsound_body = checked.err(),
            (Err(error), _) if error.state() != SqlState::InvalidFunctionDefinition => return Err(unreadable(error)),
            (checked, _) => checked?,
        }
        self.changes.objects.push(Object::Routine(routine));
        Ok(())
    }

    fn add_parameter(&mut self, routine: &mut Routine, syntax: &ParameterSyntax) -> Result<()> {
        let (mode, ty) = (syntax.mode, self.parameter_type(&syntax.ty)?);
        let name = syntax.name.as_ref().map(|name| name.value.clone());
        let (is_input, is_output) = (!matches!(mode, 'o' | 't'), matches!(mode, 'o' | 'b' | 't'));
        let is_array =
            ty.element().is_some() || matches!(ty, Type::Pseudo(Pseudo::AnyArray | Pseudo::AnyCompatibleArray));
        let is_repeated = (is_input && routine.arguments.iter().any(|earlier| earlier.name == name))
            || (is_output && routine.outputs.iter().any(|(earlier, _)| Some(earlier) == name.as_ref()));
        if let Some(name) = name.as_ref().filter(|_| is_repeated) {
            return invalid(format!("parameter name \"{name}\" used more than once"));
        } else if mode == 't' && routine.modes.contains(['o', 'b']) {
            return Err(Error::new(SqlState::SyntaxError, "OUT and INOUT arguments aren't allowed in TABLE functions"));
        } else if is_input && routine.is_variadic() {
            return invalid("VARIADIC parameter must be the last input parameter");
        } else if mode == 'v' && !is_array {
            return invalid("VARIADIC parameter must be an array");
        } else if !is_input && syntax.default.is_some() {
            return invalid("only input parameters can have default values");
        } else if is_input && syntax.default.is_none() && routine.arguments.iter().any(|it| it.default.is_some()) {
            return invalid("input parameters after one with a default value must also have defaults");
        } else if is_input && ty.is_pseudo() && (!is_polymorphic(ty) || ty == Type::Pseudo(Pseudo::Any)) {
            return invalid(format!("SQL functions cannot have arguments of type {ty}"));
        } else if routine.arguments.len() + usize::from(is_input) > limits::FUNCTION_ARGUMENTS {
            let message = format!("functions cannot have more than {} arguments", limits::FUNCTION_ARGUMENTS);
            return Err(Error::new(SqlState::TooManyArguments, message));
        } else if routine.outputs.len() == limits::TABLE_COLUMNS {
            return Err(Error::new(SqlState::TooManyColumns, "the function has too many output columns"));
        }
        let default = syntax.default.as_ref().map(|default| self.binder.declared_argument(default, ty)).transpose()?;
        routine.modes.push(mode);
        routine.outputs.extend(is_output.then(|| (name.clone().unwrap_or_default(), ty)));
        routine.arguments.extend(is_input.then_some(Argument { name, ty, default }));
        Ok(())
    }

    fn parameter_type(&mut self, name: &TypeName) -> Result<Type> {
        let own = self.binder.built_in_name(&name.name)?.and_then(Type::named);
        match own.filter(|ty| ty.is_pseudo() && !name.is_array) {
            Some(pseudo) => Ok(pseudo),
            None => self.column_type(name).map(Type::base),
        }
    }

    fn set_result(&mut self, routine: &mut Routine, declared: Option<&TypeName>) -> Result<()> {
        let implied = match &routine.outputs[..] {
            [] => None,
            [(_, only)] => Some(*only),
            _ => Some(Type::Record),
        };
        let declared = declared.map(|name| match (self.parameter_type(name), self.binder.find_relation(&name.name)) {
            (Err(_), Ok(Some(relation @ (Relation::Table(_) | Relation::View(_))))) if !name.is_array => {
                routine.row_type = Some(TableId(relation.oid()));
                Ok(Type::Record)
            }
            (ty, _) => ty,
        });
        routine.result = match (declared.transpose()?, implied) {
            (Some(declared), Some(implied)) if declared != implied || routine.row_type.is_some() => {
                return invalid(format!("function result type must be {implied} because of OUT parameters"));
            }
            (Some(ty), _) | (_, Some(ty)) => ty,
            (None, None) => return invalid("function result type must be specified"),
        };
        let results = routine.outputs.iter().map(|(_, ty)| *ty).chain([routine.result]);
        if results.into_iter().any(is_polymorphic) && !routine.arguments.iter().any(|it| is_polymorphic(it.ty)) {
            return invalid("cannot determine result data type");
        }
        Ok(())
    }

    fn set_attributes(&self, routine: &mut Routine, attributes: &[Attribute]) -> Result<()> {
        for attribute in attributes {
            match attribute {
                Attribute::Volatility(letter) => routine.volatility = *letter,
                Attribute::Strict(strict) => routine.strict = *strict,
                Attribute::SecurityDefiner(definer) => routine.security_definer = *definer,
                Attribute::Leakproof(false) => routine.leakproof = false,
                Attribute::Leakproof(true) => {
                    self.binder.require_superuser("define a leakproof function")?;
                    routine.leakproof = true;
                }
                Attribute::Parallel(letter) => routine.parallel = *letter,
                Attribute::Cost(cost) => routine.cost = *cost,
                Attribute::Rows(rows) if routine.returns_set => routine.rows = *rows,
                Attribute::Rows(_) => {
                    let message = "ROWS is not applicable when function does not return a set";
                    return Err(Error::new(SqlState::InvalidParameterValue, message));
                }
                Attribute::Path(PathSyntax::Schemas(path)) => routine.search_path = Some(path.clone()),
                Attribute::Path(PathSyntax::Current) => {
                    routine.search_path = Some(self.binder.settings.viewpoint.path.clone())
                }
                Attribute::Path(PathSyntax::Callers) => routine.search_path = None,
            }
        }
        Ok(())
    }

    fn declared_body(&self, routine: &Routine, syntax: &BodySyntax) -> Result<RoutineBody> {
        if let BodySyntax::Source(text) = syntax {
            return Ok(RoutineBody::Source(text.clone()));
        } else if routine.arguments.iter().any(|argument| is_polymorphic(argument.ty)) {
            return invalid("SQL function with unquoted function body cannot have polymorphic arguments");
        }
        let bodies = Bodies::default();
        let mut binder = self.binder.declaring(&bodies);
        let args: Vec<_> = routine.arguments.iter().map(|argument| Expr::literal(Value::Null, argument.ty)).collect();
        binder.expansion.frame = Some(binder.frame_of(&Arc::new(routine.clone()), &args));
        match syntax {
            BodySyntax::Return(value) => {
                let (bound, trace) =
                    binder.traced(|binder| binder.in_clause(Clause::Output, |binder| binder.value(value)));
                bound.and_then(|_| Deparser::new(&mut binder, trace).expression(None, value)).map(RoutineBody::Return)
            }
            BodySyntax::Atomic(query) => {
                let (bound, trace) = binder.traced(|binder| binder.query(query));
                bound.and_then(|_| Deparser::new(&mut binder, trace).statement(query)).map(RoutineBody::Atomic)
            }
            BodySyntax::Source(text) => Ok(RoutineBody::Source(text.clone())),
        }
    }

    /// Only a call can give types to a body with polymorphic arguments.
    fn check_body(&self, routine: &Arc<Routine>) -> Result<()> {
        match &routine.body {
            RoutineBody::Source(text) if routine.arguments.iter().any(|argument| is_polymorphic(argument.ty)) => {
                parse(text).and_then(only_query).map(drop).map_err(without_position)
            }
            _ => self.binder.declaring(&Bodies::default()).check_routine(routine),
        }
    }

    pub fn alter_function(&mut self, object: &NamedObject, attributes: &[Attribute]) -> Result<()> {
        let found = self.resolve_altered(object, false)?.and_then(|found| self.catalog.routine(found.oid));
        let mut routine = Routine::clone(found.ok_or_else(|| Error::unsupported("altering a built-in function"))?);
        self.set_attributes(&mut routine, attributes)?;
        self.changes.objects.push(Object::Routine(Arc::new(routine)));
        Ok(())
    }
}
