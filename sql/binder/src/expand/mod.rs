//! Puts a view's query, or a function's body, in the place of its name.
//!
//! The planner then sees through both, so a lookup stays a lookup. Stored text is read back as a restore would read it,
//! with an empty search path, and sees nothing of the statement around it.

mod delegate;
mod fresh_reads;
mod routine;
mod view;

use std::cell::OnceCell;
use std::mem::{replace, take};
use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{Column, RoleId, Template, Viewpoint};
use fulmar_system::{Names, render_query};
use fulmar_types::{Error, Result, Type, Value};
use sqlparser::ast;

use self::fresh_reads::FreshRead;
pub(crate) use self::routine::{Frame, only_query};
use crate::binder::{Binder, Settings};
use crate::parse::syntax::Syntax;
use crate::{Parsed, Plan, limits, parse};

/// Owns the bodies that a binding reads, for as long as the binder may hold on to their syntax.
#[derive(Default)]
pub(crate) struct Bodies(OnceCell<Box<(Body, Bodies)>>);

impl Drop for Bodies {
    fn drop(&mut self) {
        let mut next = self.0.take();
        while let Some(mut link) = next {
            next = link.1.0.take();
        }
    }
}

struct Body {
    parsed: Parsed,
    /// By which its names are looked up.
    viewpoint: Arc<Viewpoint>,
}

pub(crate) struct Expansion<'a> {
    /// The end of the list, which is empty.
    bodies: &'a Bodies,
    /// The connection's own.
    pub caller: &'a Arc<Viewpoint>,
    /// The views and functions whose bodies are being bound.
    open: Vec<u32>,
    /// Of all the bodies so far.
    pub bytes: usize,
    /// That of the function whose body is being bound.
    pub frame: Option<Frame>,
    /// Who takes the connection's user's place: the owner of a table that is being maintained.
    runs_as: Option<RoleId>,
    /// Nothing that is bound will be run.
    pub is_declaring: bool,
    pub fresh_reads: Vec<FreshRead>,
}

impl<'a> Expansion<'a> {
    pub fn new(bodies: &'a Bodies, caller: &'a Arc<Viewpoint>) -> Self {
        Self {
            bodies,
            caller,
            open: Vec::new(),
            bytes: 0,
            frame: None,
            runs_as: None,
            is_declaring: false,
            fresh_reads: Vec::new(),
        }
    }

    /// For a binder within this one's. It counts as a body, since a default may call the function that it is of.
    pub fn apart<'b>(&'b self, bodies: &'b Bodies) -> Result<Expansion<'b>> {
        let open = [&self.open[..], &[0]].concat();
        if open.len() > limits::QUERY_DEPTH {
            return Err(limits::too_complex("Its functions and their defaults nest too deeply."));
        }
        let (bytes, is_declaring) = (self.bytes + 1, self.is_declaring);
        Ok(Expansion { open, bytes, is_declaring, runs_as: self.runs_as, ..Expansion::new(bodies, self.caller) })
    }
}

/// No condition is moved below a limit, so none of the reader's sees a row that the plan leaves out.
fn fenced(plan: Plan) -> Plan {
    Plan::Limit { input: Box::new(plan), offset: Some(Expr::literal(Value::Int(0), Type::Int8)), count: None }
}

/// A position would be one within stored text.
pub(crate) fn without_position(mut error: Error) -> Error {
    error.fields_mut().position = None;
    error
}

/// For the error from text that was stored and cannot be read back.
pub(crate) fn unreadable(error: Error) -> Error {
    match error.state() {
        fulmar_types::SqlState::StatementTooComplex | fulmar_types::SqlState::FeatureNotSupported => error,
        _ => Error::unsupported("storing this definition").detail(format!("Read back, it gives: {error}.")),
    }
}

impl<'a> Binder<'a> {
    /// What stored text is written for and read with. Its names were checked when it was declared.
    pub fn neutral_viewpoint(&self) -> Arc<Viewpoint> {
        let Viewpoint { database, session_user, temp, .. } = **self.expansion.caller;
        Arc::new(Viewpoint { database, user: RoleId::BOOTSTRAP, session_user, path: Vec::new(), temp })
    }

    /// `lead` goes before the template's text.
    fn stored_body(&mut self, lead: &str, template: &Template, outputs: &[Column]) -> Result<&'a Body> {
        let viewpoint = self.neutral_viewpoint();
        let text = render_query(template, outputs, &Names::new(self.catalog, &viewpoint), true);
        self.keep_body(&format!("{lead}{text}"), viewpoint)
    }

    fn keep_body(&mut self, text: &str, viewpoint: Arc<Viewpoint>) -> Result<&'a Body> {
        self.expansion.bytes += text.len() + size_of::<ast::Select>();
        if self.expansion.bytes > limits::EXPANDED_BYTES {
            return Err(limits::too_complex("Its views and functions expand to too much text."));
        }
        let parsed = only_query(parse(text).map_err(without_position)?)?;
        let end: &'a Bodies = self.expansion.bodies;
        let (body, rest) = &**end.0.get_or_init(|| Box::new((Body { parsed, viewpoint }, Bodies::default())));
        self.expansion.bodies = rest;
        Ok(body)
    }

    /// Binds the body of `oid` with the privileges of `role`.
    fn in_body<T>(
        &mut self,
        oid: u32,
        body: &'a Body,
        role: RoleId,
        frame: Option<Frame>,
        bind: impl FnOnce(&mut Self, &'a ast::Query) -> Result<T>,
    ) -> Result<T> {
        let Syntax::Query(query) = &*body.parsed.syntax else { return Err(Error::internal("a body is not a query")) };
        let own = Settings { viewpoint: &body.viewpoint, parameters: false, ..self.settings };
        let (settings, source) = (replace(&mut self.settings, own), replace(&mut self.source, &body.parsed.source));
        let (level, outer_levels, ctes) = (take(&mut self.level), take(&mut self.outer_levels), take(&mut self.ctes));
        let (role, frame) = (replace(&mut self.acting_as, role), replace(&mut self.expansion.frame, frame));
        let (trace, stages, first) = (self.trace.take(), self.stages.len(), self.next_slot());
        self.expansion.open.push(oid);
        let bound = stacker::maybe_grow(1 << 20, 8 << 20, || bind(self, query));
        self.expansion.open.pop();
        self.note_body(oid, first, role);
        (self.settings, self.source, self.acting_as, self.expansion.frame) = (settings, source, role, frame);
        (self.level, self.outer_levels, self.ctes, self.trace) = (level, outer_levels, ctes, trace);
        if self.stages.len() > stages {
            return Err(Error::unsupported("FOR UPDATE or FOR SHARE in a function"));
        }
        bound.map_err(without_position)
    }
}
