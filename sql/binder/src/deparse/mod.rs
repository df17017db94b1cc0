//! Syntax that has been bound, to the [`Template`] that the catalog keeps of it.
//!
//! The text is PostgreSQL's own, since clients cut it up. It is also the only stored form: the binder reads it back
//! with an empty search path, as a restore would. So it spells out all that could change under it: each `*`, each
//! column's table, and each literal's type and value.
//!
//! A plan has lost too much of what was written, so the syntax is walked, with the [`Trace`] of its binding.

mod call;
mod compare;
mod expr;
mod fragment;
mod from;
mod json;
mod query;
mod scope;
mod trace;

use fulmar_state::template::{Range, Scope};
use fulmar_state::{Table, Template};
use fulmar_types::{Error, Result};
use sqlparser::ast;

use self::fragment::{Fragment, Parent, Part, text};
use self::query::Naming;
use self::scope::Level;
pub(crate) use self::trace::Trace;
use crate::binder::Binder;

pub(crate) struct Deparser<'d, 'a> {
    /// Reads literals, and finds relations.
    binder: &'d mut Binder<'a>,
    trace: Trace<'a>,
    /// That of a check, a generated column or an index.
    table: Option<&'d Table>,
    /// Only a view's own query may leave out the name of its one table.
    is_view: bool,
    /// Outermost first.
    levels: Vec<Level>,
    ranges: Vec<Range>,
    scopes: Vec<Scope>,
    /// That of the first column of the latest subquery.
    subquery_name: String,
    /// How many expressions have been written.
    terms: usize,
}

impl<'d, 'a> Deparser<'d, 'a> {
    pub fn new(binder: &'d mut Binder<'a>, trace: Trace<'a>) -> Self {
        let (levels, ranges, scopes, subquery_name) = Default::default();
        Self { binder, trace, table: None, is_view: false, levels, ranges, scopes, subquery_name, terms: 0 }
    }

    pub fn expression(mut self, table: Option<&'d Table>, syntax: &'a ast::Expr) -> Result<Template> {
        self.table = table;
        let text = self.uncast(syntax)?;
        // The cast to a column's type is not printed, but its parentheses are.
        let is_cast = self.coercion_of(syntax).is_some_and(|ty| ty != self.type_of(syntax));
        Ok(self.finish(if is_cast { text.under(Parent::Other) } else { text }))
    }

    /// The view's columns name the query's.
    pub fn view(mut self, syntax: &'a ast::Query) -> Result<Template> {
        self.is_view = true;
        let text = self.query(syntax, Naming::View)?.text;
        Ok(self.finish(text))
    }

    pub fn statement(mut self, syntax: &'a ast::Query) -> Result<Template> {
        let text = text![Part::Indent(1), self.query(syntax, Naming::Unread)?.text];
        Ok(self.finish(text))
    }

    fn finish(self, text: Fragment) -> Template {
        Template { pieces: text.lay_out(), ranges: self.ranges, scopes: self.scopes }
    }
}

fn unstorable(what: &str) -> Error {
    Error::unsupported(format!("{what} in a stored definition"))
}
