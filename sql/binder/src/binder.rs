//! The state of one statement's binding.
//!
//! An expression is bound to scalar form at once. What it needs of the plan (a subquery's join, a window, an
//! aggregate) is left with the current [`Level`] under a new slot, for the clause that holds it to attach.

use std::sync::Arc;

use fulmar_functions::{Construct, Expr, ExprKind, Slot};
use fulmar_state::{Catalog, RoleId, TableId, Viewpoint};
use fulmar_system::SystemTable;
use fulmar_types::{Error, Result, SqlState, Style, Type, Value};
use sqlparser::ast;

use crate::deparse::Trace;
use crate::expand::{Bodies, Expansion};
use crate::expr::{Clause, Collations, Operand, Shape, Window};
use crate::parse::Source;
use crate::query::{Cte, SetResult};
use crate::scope::Scope;
use crate::{AggregateCall, Parsed, PastRead, Plan, Stage, Statement, limits};

/// What binding needs to know of the connection.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    /// Reads date and time literals.
    pub style: &'a Style,
    pub viewpoint: &'a Arc<Viewpoint>,
    /// Whether `$1` may appear: true in the extended protocol.
    pub parameters: bool,
    /// What each of [`Bound::past_reads`] turned out to name, when a statement is bound again for them. Else empty.
    pub versions: &'a [u64],
}

#[derive(Clone, Debug)]
pub struct Bound {
    pub statement: Statement,
    /// The type of each parameter, declared or inferred.
    pub params: Vec<Type>,
    /// To be sent at the level NOTICE.
    pub notices: Vec<Error>,
    /// A date or time literal was read, so the statement holds only for this time zone and date order.
    pub reads_style: bool,
    /// A literal such as `'now'` was read, so the statement must not be shared or reused for the same text.
    pub reads_clock: bool,
    /// It looks relations up as it runs, or as its parameters are read and its rows printed.
    pub reads_catalog: bool,
    /// Its queries' answers depend on what has been committed.
    pub reads_commits: bool,
    /// It calls `nextval` or `setval`.
    pub moves_sequences: bool,
    /// Those that it scans, each once and with the role that reads it. Their rows are for the caller to supply.
    pub system_tables: Vec<(&'static SystemTable, RoleId)>,
    /// So are the rows of these.
    pub past_reads: Vec<PastRead>,
    /// It writes rows that its user may not read, so its errors must not show them.
    pub hides_rows: bool,
    /// What a COPY reads or writes in place of the client.
    pub server_file: Option<String>,
}

/// `declared` has the types that the client gave the first parameters; context decides the rest.
pub fn bind(parsed: &Parsed, catalog: &Catalog, declared: &[Option<Type>], settings: &Settings<'_>) -> Result<Bound> {
    let bodies = Bodies::default();
    let mut binder = Binder::new(catalog, *settings, &parsed.source, &bodies);
    binder.params = declared.iter().map(|ty| ty.filter(|&ty| ty != Type::Unknown)).collect();
    binder.notices.clone_from(&parsed.notices);
    let statement = binder.statement(&parsed.syntax)?;
    if !binder.stages.is_empty() {
        return Err(Error::unsupported("FOR UPDATE or FOR SHARE in this statement"));
    }
    let params = binder.params.iter().enumerate().map(|(index, ty)| ty.ok_or_else(|| undetermined_parameter(index)));
    let params: Vec<_> = params.collect::<Result<_>>()?;
    let reads_catalog = binder.reads_catalog || params.iter().any(|ty| ty.needs_names());
    binder.check_needs()?;
    Ok(Bound {
        hides_rows: binder.access.hides_rows,
        server_file: binder.access.server_file,
        statement,
        params,
        notices: binder.notices,
        reads_style: binder.reads_style,
        reads_clock: binder.reads_clock,
        reads_catalog,
        reads_commits: binder.reads_commits || reads_catalog,
        moves_sequences: binder.moves_sequences,
        system_tables: binder.system_tables,
        past_reads: binder.past_reads,
    })
}

pub(crate) fn undetermined_parameter(index: usize) -> Error {
    Error::new(SqlState::IndeterminateDatatype, format!("could not determine data type of parameter ${}", index + 1))
}

pub(crate) struct Binder<'a> {
    pub catalog: &'a Catalog,
    pub settings: Settings<'a>,
    pub source: &'a Source,
    /// Whose privileges count: the user's, or within a view its owner's.
    pub acting_as: RoleId,
    pub access: crate::access::Access,
    pub params: Vec<Option<Type>>,
    pub slots: Vec<SlotInfo>,
    pub level: Level<'a>,
    /// Outermost first, so a level's depth is its index.
    pub outer_levels: Vec<Level<'a>>,
    /// Those in scope, outermost first.
    pub ctes: Vec<Cte<'a>>,
    pub next_cte_id: u32,
    pub open_queries: usize,
    /// The queries that write or lock rows, in the order in which they are to run.
    pub stages: Vec<Stage>,
    pub next_kept_id: TableId,
    copied_nodes: usize,
    pub expansion: Expansion<'a>,
    /// Present while something is bound whose text is to be stored.
    pub trace: Option<Box<Trace<'a>>>,
    pub notices: Vec<Error>,
    pub reads_style: bool,
    pub reads_clock: bool,
    pub reads_catalog: bool,
    pub reads_commits: bool,
    pub moves_sequences: bool,
    pub past_reads: Vec<PastRead>,
    pub system_tables: Vec<(&'static SystemTable, RoleId)>,
}

pub(crate) struct SlotInfo {
    pub name: String,
    /// That of the level whose expressions may read it as their own.
    pub depth: usize,
    /// As in [`OutputColumn`](crate::OutputColumn), and so is `origin`.
    pub modifier: i32,
    pub origin: Option<(u32, i16)>,
    /// Where it was first named in a clause that follows grouping; 0 if it was not.
    pub named_at: usize,
    /// What the statement needs if it names the slot.
    pub guard: Option<crate::access::Need>,
    pub shape: Option<Arc<Shape>>,
    /// Whether an outer join of its level may put a null in its place.
    pub outer_joined: bool,
}

/// One SELECT or VALUES.
#[derive(Default)]
pub(crate) struct Level<'a> {
    pub scope: Scope,
    pub clause: Clause,
    /// Nodes that the expressions bound so far read from, in order, each over [`Plan::unit`] until it is attached.
    pub steps: Vec<Plan>,
    /// The same for the arguments of aggregates, which go below the grouping.
    pub argument_steps: Vec<Plan>,
    pub aggregates: Vec<(Slot, AggregateCall)>,
    /// The fractions of percentiles, which may read only what is grouped.
    pub direct_arguments: Vec<Expr>,
    /// Calls of `GROUPING`.
    pub groupings: Vec<(Slot, Vec<Operand>)>,
    pub named_windows: Vec<(&'a str, Window)>,
    /// Grouping keys that have steps. Bound again they would read new slots, and so not match.
    pub keys_with_steps: Vec<(&'a ast::Expr, Expr)>,
    /// The result of the latest set-returning call.
    pub last_set: Option<SetResult>,
    /// Those of the function in FROM that is being bound.
    pub column_definitions: Vec<(String, Type)>,
    /// Whether its FROM clause has the recursive query that it is part of.
    pub reads_own_rounds: bool,
    /// In the RETURNING list of a MERGE.
    pub merge_action: Option<Slot>,
    pub calls: Calls,
    pub collations: Collations,
}

/// How many calls have been bound, by which a caller learns what its arguments held.
#[derive(Clone, Copy, Default)]
pub(crate) struct Calls {
    pub aggregates: usize,
    /// The position of the latest of those.
    pub aggregate_at: usize,
    pub windows: usize,
    pub series: usize,
}

impl<'a> Binder<'a> {
    pub fn new(catalog: &'a Catalog, settings: Settings<'a>, source: &'a Source, bodies: &'a Bodies) -> Self {
        Self {
            catalog,
            settings,
            source,
            acting_as: settings.viewpoint.user,
            access: Default::default(),
            params: Vec::new(),
            slots: Vec::new(),
            level: Level::default(),
            outer_levels: Vec::new(),
            ctes: Vec::new(),
            next_cte_id: 0,
            open_queries: 0,
            stages: Vec::new(),
            next_kept_id: TableId::FIRST_ATTACHED,
            copied_nodes: 0,
            expansion: Expansion::new(bodies, settings.viewpoint),
            trace: None,
            notices: Vec::new(),
            reads_style: false,
            reads_clock: false,
            reads_catalog: false,
            reads_commits: false,
            moves_sequences: false,
            past_reads: Vec::new(),
            system_tables: Vec::new(),
        }
    }

    pub fn depth(&self) -> usize {
        self.outer_levels.len()
    }

    /// Outermost first.
    pub fn levels(&self) -> impl DoubleEndedIterator<Item = &Level<'a>> {
        self.outer_levels.iter().chain([&self.level])
    }

    pub fn level_at(&mut self, depth: usize) -> &mut Level<'a> {
        self.outer_levels.get_mut(depth).unwrap_or(&mut self.level)
    }

    pub fn in_new_level<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.outer_levels.push(std::mem::take(&mut self.level));
        let result = bind(self);
        self.level = self.outer_levels.pop().unwrap_or_default();
        result
    }

    pub fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.level.clause, clause);
        let result = bind(self);
        self.level.clause = outer;
        result
    }

    pub fn take_steps(&mut self) -> Vec<Plan> {
        let steps = std::mem::take(&mut self.level.steps);
        if self.level.calls.series == 0 { steps } else { self.sets_in_step(steps) }
    }

    pub fn info(&mut self, slot: Slot) -> &mut SlotInfo {
        &mut self.slots[slot.0 as usize]
    }

    pub fn depth_of(&self, slot: Slot) -> usize {
        self.slots[slot.0 as usize].depth
    }

    /// Slots are numbered in order, so those of one part of a query form a range.
    pub fn next_slot(&self) -> Slot {
        Slot(self.slots.len() as u32)
    }

    pub fn new_slot(&mut self, name: &str) -> Slot {
        let slot = self.next_slot();
        self.slots.push(SlotInfo {
            name: name.into(),
            depth: self.depth(),
            modifier: -1,
            origin: None,
            guard: None,
            named_at: 0,
            shape: None,
            outer_joined: false,
        });
        slot
    }

    /// A new slot that is to hold `expr`.
    pub fn slot_for(&mut self, name: &str, expr: &Expr) -> Slot {
        let (modifier, origin) = (self.modifier_of(expr), expr.as_slot().and_then(|slot| self.info(slot).origin));
        let slot = self.slot_carrying(name, expr.ty, [expr]);
        (self.info(slot).modifier, self.info(slot).origin) = (modifier, origin);
        slot
    }

    /// A new slot that is to hold what `original` does.
    pub fn slot_like(&mut self, original: Slot, ty: Type) -> Slot {
        let name = self.info(original).name.clone();
        self.slot_for(&name, &Expr::slot(original, ty))
    }

    /// The type modifier that PostgreSQL gives `expr`.
    pub fn modifier_of(&self, expr: &Expr) -> i32 {
        match &expr.kind {
            _ if expr.ty.modifier() == -1 => -1,
            ExprKind::Slot(slot) => self.slots[slot.0 as usize].modifier,
            ExprKind::Case { otherwise, .. } if otherwise.as_literal().is_some_and(Value::is_null) => -1,
            ExprKind::Case { branches, otherwise } => {
                self.common_modifier(branches.iter().map(|(_, then)| then).chain([&**otherwise]))
            }
            ExprKind::Call(_, args)
                if matches!(expr.as_construct(), Some((Construct::Element | Construct::Slice, _))) =>
            {
                self.modifier_of(&args[0])
            }
            ExprKind::Call(_, args) if matches!(expr.as_construct(), Some((Construct::Field, _))) => {
                let position = args[1].as_literal().and_then(Value::physical_int);
                position.and_then(|at| self.field_modifier(&args[0], at as usize)).unwrap_or(-1)
            }
            ExprKind::Call(function, _) if matches!(function.name, "json_value" | "json_query") => expr.ty.modifier(),
            ExprKind::Coalesce(args) | ExprKind::Call(_, args) => self.common_modifier(args),
            _ => expr.ty.modifier(),
        }
    }

    fn field_modifier(&self, record: &Expr, position: usize) -> Option<i32> {
        let shape = self.shape_of(record)?;
        match (&record.kind, record.as_construct()) {
            _ if shape.row_type != Type::Record.oid() => Some(shape.fields.get(position)?.ty.modifier()),
            (_, Some((Construct::Row, [_, _, values @ ..]))) => Some(self.modifier_of(values.get(position)?)),
            (ExprKind::Case { otherwise, .. }, _) => self.field_modifier(otherwise, position),
            _ => None,
        }
    }

    /// For expressions of one type.
    pub fn common_modifier<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> i32 {
        exprs.into_iter().map(|expr| self.modifier_of(expr)).min().unwrap_or(-1)
    }

    /// For a second use of an expression.
    pub fn copy(&mut self, expr: &Expr) -> Result<Expr> {
        let mut nodes = 0;
        expr.walk(&mut |node| {
            nodes += 1 + match node.as_literal() {
                Some(Value::Text(text)) => text.len() / size_of::<Expr>(),
                Some(Value::Bytes(bytes)) => bytes.len() / size_of::<Expr>(),
                _ => 0,
            };
        });
        self.count_repeated(nodes).map(|()| expr.clone())
    }

    pub fn count_repeated(&mut self, nodes: usize) -> Result<()> {
        self.copied_nodes += nodes;
        if self.copied_nodes > limits::COPIED_NODES {
            return Err(limits::too_complex("Its expressions repeat their operands too often."));
        }
        Ok(())
    }
}
