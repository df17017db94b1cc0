//! Code that runs for its owner: a SECURITY DEFINER function, a REFRESH, and the expressions of an index being built.

use fulmar_functions::{Delegation, Expr, ExprKind};
use fulmar_state::{RoleId, TableId};
use fulmar_types::{Result, Type};

use crate::binder::Binder;
use crate::{Plan, walk};

/// As in PostgreSQL, so that whoever maintains a table cannot choose what the names in its owner's functions mean.
pub(super) fn maintenance_path() -> Vec<String> {
    vec!["pg_catalog".into(), "pg_temp".into()]
}

/// Makes all that would ask for the user or the search path at run time take those of `delegation`.
pub(super) fn delegate<'e>(delegation: &Delegation<'_>, plan: &mut Plan, exprs: impl Iterator<Item = &'e mut Expr>) {
    exprs.for_each(|expr| delegate_expr(delegation, expr));
    walk::each_node(plan, &mut |node| {
        node.exprs_mut().into_iter().for_each(|expr| delegate_expr(delegation, expr));
        if let Plan::Expand { calls, .. } = node {
            calls.iter_mut().for_each(|call| delegation.apply(&mut call.function, &mut call.args));
        }
    });
}

fn delegate_expr(delegation: &Delegation<'_>, expr: &mut Expr) {
    expr.children_mut().into_iter().for_each(|child| delegate_expr(delegation, child));
    let scalar = |ty: Type| ty.element().unwrap_or(ty);
    if let ExprKind::Cast { input, .. } = &mut expr.kind
        && scalar(input.ty).is_string()
        && matches!(scalar(expr.ty), Type::Reg(_))
    {
        let name = std::mem::replace(&mut **input, Expr::boolean(false));
        expr.kind = ExprKind::Call(fulmar_system::name_lookup(), vec![name]);
    }
    if let ExprKind::Call(function, args) = &mut expr.kind {
        delegation.apply(function, args);
    }
}

impl Binder<'_> {
    /// Binds a plan and expressions over it that maintain the table, so that they have its owner's privileges only.
    pub fn maintaining(
        &mut self,
        table: TableId,
        bind: impl FnOnce(&mut Self, RoleId) -> Result<(Plan, Vec<Expr>)>,
    ) -> Result<(Plan, Vec<Expr>)> {
        self.maintaining_for(self.catalog.owner(table.0), bind)
    }

    /// The same for a table that may not exist yet.
    pub fn maintaining_for(
        &mut self,
        owner: RoleId,
        bind: impl FnOnce(&mut Self, RoleId) -> Result<(Plan, Vec<Expr>)>,
    ) -> Result<(Plan, Vec<Expr>)> {
        let outer = self.expansion.runs_as.replace(owner);
        let bound = bind(self, owner);
        self.expansion.runs_as = outer;
        let (mut plan, mut exprs) = bound?;
        delegate(&Delegation { role: Some(owner), path: &maintenance_path() }, &mut plan, exprs.iter_mut());
        Ok((plan, exprs))
    }
}
