//! Calls that are made for another role, or on another search path, than the connection's.
//!
//! A function's body is put in the place of its call, so nothing marks at run time where a SECURITY DEFINER function
//! begins. Each call in it that asks who the user is goes to a twin instead, which has the answer as two more arguments.

use std::sync::Arc;

use fulmar_state::{RoleId, Viewpoint};
use fulmar_types::{Array, Error, Result, Type, Value};

use crate::scalar::Call;
use crate::{Context, Expr, FromValue, Function};

pub struct Delegation<'a> {
    /// `None` if the user stays.
    pub role: Option<RoleId>,
    pub path: &'a [String],
}

impl Delegation<'_> {
    /// Leaves alone a call that does not depend on the user, or is delegated already.
    pub fn apply(&self, function: &mut &'static Function, args: &mut Vec<Expr>) {
        let Some(twin) = function.delegated.as_deref() else { return };
        let role = Value::Int(self.role.unwrap_or(RoleId::PUBLIC).0.into());
        let path = Value::array(Type::Text, self.path.iter().cloned().map(Value::Text));
        args.extend([Expr::literal(role, Type::Oid), Expr::literal(path, Type::Text.array().unwrap_or(Type::Text))]);
        *function = twin;
    }
}

impl Function {
    pub(crate) fn add_delegated_twin(&mut self) {
        if (self.reads_catalog || self.acts_for_user) && self.construct.is_none() {
            self.delegated = Some(Box::new(Self { is_delegated: true, specialize: None, ..self.clone() }));
        }
    }
}

/// Gives `run` the call as it was written, in the context that its last two arguments describe.
pub(crate) fn delegated<T>(call: &Call<'_>, run: impl FnOnce(Call<'_>) -> Result<T>) -> Result<T> {
    let malformed = || Error::internal("a delegated call has no role");
    let [args @ .., role, path] = call.args else { return Err(malformed()) };
    let (role, path) = u32::from_value(role).map(RoleId).zip(<&Array>::from_value(path)).ok_or_else(malformed)?;
    let (own, acts_for_owner) = (&*call.context.viewpoint, role != RoleId::PUBLIC);
    let path = path.values.iter().filter_map(<&str>::from_value).map(String::from).collect();
    let viewpoint = Arc::new(Viewpoint { user: if acts_for_owner { role } else { own.user }, path, ..*own });
    let context = Context { viewpoint, acts_for_owner, ..call.context.clone() };
    run(Call { args, types: &call.types[..args.len()], result: call.result, context: &context })
}
