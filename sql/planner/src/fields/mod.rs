//! Has scans supply the constant parts of jsonb values and arrays as *fields*, wherever the query uses them, and stops
//! them reading a column whose fields are all that is wanted.
//!
//! No field can fail, so errors stay where they were. A cast that can fail becomes `COALESCE(typed, misfit::type)`: one
//! field has the values whose cast is plain, and the real cast still meets the others, in just the rows that reach it.

mod recognize;

use fulmar_functions::{Context, Expr, ExprKind, Optimization, Slot, as_test, can_fail};
use fulmar_tables::{Access, Field, Form, can_split};
use fulmar_types::json::Json;
use fulmar_types::{CompareOp, Test, Type, Value};
use recognize::{Origin, Origins, TypedCast};

use crate::estimate::split_tests;
use crate::{Node, Op, Scan, SlotSet, Slots};

pub fn read_fields(root: &mut Node, output: &SlotSet, slots: &mut Slots, context: &Context) {
    let mut finder = Finder { slots, scans: Vec::new(), tests_encodings: context.uses(Optimization::EncodedFilters) };
    finder.visit(root);
    if finder.scans.iter().any(|wanted| !wanted.fields.is_empty()) {
        supply(root, &mut output.clone(), &mut finder.scans.into_iter());
    }
}

/// What one scan is to supply.
#[derive(Default)]
struct Wanted {
    fields: Vec<(Slot, Field)>,
    tests: Vec<(Slot, Test)>,
}

struct Finder<'a> {
    slots: &'a mut Slots,
    scans: Vec<Wanted>,
    tests_encodings: bool,
}

impl Finder<'_> {
    /// Gives the origins of the node's slots. A field's slot can go wherever one of those has.
    fn visit(&mut self, node: &mut Node) -> Origins {
        if let Op::Scan(scan) = &mut node.op {
            return self.scan(scan);
        }
        let mut inputs: Vec<_> = node.inputs_mut().into_iter().map(|input| self.visit(input)).collect();
        if matches!(node.op, Op::With { .. }) {
            return inputs.pop().unwrap_or_default();
        }
        let mut origins = Origins(inputs.into_iter().flat_map(|origins| origins.0).collect());
        if origins.0.is_empty() {
            return origins;
        }
        if let Op::Map { exprs, .. } = &node.op {
            let parts: Vec<_> = exprs.iter().filter_map(|(slot, expr)| Some((*slot, origins.of(expr)?))).collect();
            origins.0.extend(parts);
        }
        node.exprs_mut().into_iter().for_each(|expr| self.rewrite(expr, &origins));
        match node.op {
            Op::Filter { .. } | Op::Map { .. } | Op::Expand { .. } | Op::Join(_) => origins,
            Op::Window { .. } | Op::Sort { .. } | Op::Limit { .. } => origins,
            _ => Origins::default(),
        }
    }

    fn scan(&mut self, scan: &mut Scan) -> Origins {
        let (number, table) = (self.scans.len(), &scan.table);
        self.scans.push(Wanted::default());
        let has_parts = |at: usize| table.type_at(at) == Type::Jsonb || can_split(table.type_at(at));
        let columns = scan.columns.iter().filter(|&&(_, at)| has_parts(at) && !table.is_aggregate());
        let origin = |&(slot, column): &(Slot, usize)| (slot, Origin { scan: number, column, path: Vec::new() });
        let origins = Origins(columns.map(origin).collect());
        if origins.0.is_empty() {
            return origins;
        }
        scan.filters = self.rewrite_terms(&scan.filters, &origins);
        // Only the terms before any that can fail may run early.
        let early = scan.residual.iter().take_while(|term| !can_fail(term) && !term.is_volatile()).count();
        let (early, late) = scan.residual.split_at(early);
        let mut residual = self.rewrite_terms(early, &origins);
        if self.tests_encodings {
            (self.scans[number].tests, residual) = split_tests(&residual);
            self.add_sieves(late, &origins);
        }
        residual.extend(self.rewrite_terms(late, &origins));
        scan.residual = residual;
        origins
    }

    /// Lets tests of a cast run on a child in the files where that cast cannot fail. They drop rows before any term
    /// sees them, so no term before them may fail in another way.
    fn add_sieves(&mut self, terms: &[Expr], origins: &Origins) {
        let mut first = None;
        for term in terms {
            let (mut probe, mut sieve) = (term.clone(), None);
            probe.replace(&mut |expr| {
                let TypedCast { origin, .. } = origins.typed_cast(expr).filter(|_| expr.ty != Type::Float8)?;
                let field = self.part(&origin, Form::Sieve(expr.ty), String::new());
                sieve = field.as_slot().zip(Some(origin.scan));
                Some(field)
            });
            match as_test(&probe).zip(sieve) {
                Some(((tested, test), (slot, scan))) if tested == slot && *first.get_or_insert(slot) == slot => {
                    self.scans[scan].tests.push((slot, test));
                }
                _ => return,
            }
        }
    }

    /// For the terms of a conjunction, in which null is as good as false.
    fn rewrite_terms(&mut self, terms: &[Expr], origins: &Origins) -> Vec<Expr> {
        let mut rewritten = Vec::with_capacity(terms.len());
        for term in terms {
            let (Some(parts), ExprKind::Call(contains, args)) = (origins.contained(term), &term.kind) else {
                let mut term = term.clone();
                self.rewrite(&mut term, origins);
                rewritten.push(term);
                continue;
            };
            for (origin, node) in parts {
                let (value, ty) = match node.open() {
                    Json::String(text) => (Value::Text(text.into()), Type::Text),
                    Json::Number(number) => (Value::Numeric(number), Type::Numeric(None)),
                    Json::Bool(truth) => (Value::Bool(truth), Type::Bool),
                    _ => (Value::Jsonb(node.into()), Type::Jsonb),
                };
                let steps = origin.path.iter().skip(origins.of(&args[0]).map_or(0, |start| start.path.len()));
                let name = format!(
                    "{}{} as {ty}",
                    self.name(&args[0]),
                    steps.map(|step| step.to_string()).collect::<String>()
                );
                let field = self.part(&origin, if ty == Type::Jsonb { Form::Jsonb } else { Form::Typed(ty) }, name);
                rewritten.push(match node.kind().is_scalar() {
                    true => Expr::compare(CompareOp::Eq, field, Expr::literal(value, ty)),
                    false => Expr::call(contains, vec![field, Expr::literal(value, ty)]),
                });
            }
        }
        rewritten
    }

    fn rewrite(&mut self, expr: &mut Expr, origins: &Origins) {
        expr.replace(&mut |expr| {
            let Some(TypedCast { origin, input, explicit }) = origins.typed_cast(expr) else {
                let (origin, access) = origins.access(expr)?;
                return Some(self.field(&origin, access, expr.ty, self.name(expr)));
            };
            let (ty, name) = (expr.ty, self.name(input));
            let typed = self.part(&origin, Form::Typed(ty), format!("{name} as {ty}"));
            let misfit = Form::Misfit { of: ty, as_text: input.ty == Type::Text };
            let input = Box::new(self.part(&origin, misfit, format!("{name} unless {ty}")));
            let cast = Expr { kind: ExprKind::Cast { input, explicit }, ty };
            Some(Expr { kind: ExprKind::Coalesce(vec![typed, cast]), ty })
        });
    }

    fn name(&self, expr: &Expr) -> String {
        expr.display(self.slots.names()).to_string()
    }

    fn part(&mut self, origin: &Origin, form: Form, name: String) -> Expr {
        let ty = form.ty();
        self.field(origin, Access::Json(origin.path.clone(), form), ty, name)
    }

    fn field(&mut self, origin: &Origin, access: Access, ty: Type, name: String) -> Expr {
        let (fields, field) = (&mut self.scans[origin.scan].fields, Field { column: origin.column, access });
        let known = fields.iter().find(|(_, other)| *other == field).map(|(slot, _)| *slot);
        let slot = known.unwrap_or_else(|| {
            let slot = self.slots.fresh(&name);
            fields.push((slot, field));
            slot
        });
        Expr::slot(slot, ty)
    }
}

/// Gives each scan the fields that are read, and drops the columns and copies that no longer are. `needed` only grows:
/// a slot's readers are all visited before the node that defines it.
fn supply(node: &mut Node, needed: &mut SlotSet, scans: &mut impl Iterator<Item = Wanted>) {
    match &mut node.op {
        Op::Map { exprs, .. } => exprs.retain(|(slot, expr)| needed.contains(slot) || expr.as_slot().is_none()),
        Op::UnionAll { inputs, .. } => needed.extend(inputs.iter().flat_map(|(_, slots)| slots)),
        Op::Recursive(query) => needed.extend(query.first.1.iter().chain(&query.step.1)),
        Op::With { columns, .. } => needed.extend(columns.iter()),
        _ => {}
    }
    needed.extend(node.exprs_mut().into_iter().flat_map(|expr| expr.slots()));
    if let Op::Scan(scan) = &mut node.op {
        let Wanted { mut fields, tests } = scans.next().unwrap_or_default();
        scan.columns.retain(|(slot, at)| needed.contains(slot) || fields.iter().all(|(_, field)| field.column != *at));
        fields.retain(|(slot, _)| needed.contains(slot) || tests.iter().any(|(tested, _)| tested == slot));
        let placed = fields.iter().map(|(slot, _)| *slot).zip(Field::first_position(&scan.table)..);
        let positions: Vec<_> = scan.columns.iter().copied().chain(placed.clone()).collect();
        let position = |slot| positions.iter().find(|(other, _)| *other == slot).map(|&(_, at)| at);
        scan.tests.extend(tests.into_iter().filter_map(|(slot, test)| Some((position(slot)?, test))));
        scan.columns.extend(placed.filter(|(slot, _)| needed.contains(slot)));
        scan.fields = fields.into_iter().map(|(_, field)| field).collect();
    }
    node.inputs_mut().into_iter().for_each(|input| supply(input, needed, scans));
}
