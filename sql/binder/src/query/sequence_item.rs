//! A sequence in FROM: one row that says where it stands.

use fulmar_functions::Expr;
use fulmar_state::{Privilege, Sequence};
use fulmar_types::{Error, Result, Type, Value};
use sqlparser::ast::TableAlias;

use super::set_call::expansion;
use crate::binder::Binder;
use crate::scope::{Column, Item};
use crate::{Plan, SetCall, walk};

impl Binder<'_> {
    pub(super) fn sequence_item(&mut self, sequence: &Sequence, at: usize, alias: Option<&TableAlias>) -> Result<Plan> {
        if !self.expansion.is_declaring {
            self.require_privilege(Privilege::Select, sequence.id.0)?;
        }
        self.reads_catalog = true;
        let function = fulmar_system::functions().named("pg_get_sequence_data").first();
        let function = function.ok_or_else(|| Error::internal("pg_get_sequence_data is missing"))?;
        let columns = [("last_value", Type::Int8), ("log_cnt", Type::Int8), ("is_called", Type::Bool)];
        let columns = columns.map(|(name, ty)| Column { name: name.into(), slot: self.new_slot(name), ty });
        let [last_value, log_count, is_called] = &columns;
        let call = SetCall {
            function,
            args: vec![Expr::literal(Value::Int(sequence.id.0.into()), Type::RegClass)],
            result: Type::Record,
            fields: [last_value, is_called].map(|column| (column.name.clone(), column.ty)).into(),
            outputs: [last_value, is_called].map(|column| (column.slot, column.ty)).into(),
        };
        let plan = walk::attach(Plan::unit(), vec![expansion(vec![call], None)])?;
        let plan = plan.map(vec![(log_count.slot, Expr::literal(Value::Int(0), Type::Int8))]);
        let item =
            Item { name: Some(sequence.name.clone()), columns: columns.into(), open: true, table: None, position: at };
        self.add_item(item, alias).map(|()| plan)
    }
}
