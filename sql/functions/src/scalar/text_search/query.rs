//! Makes queries from other queries, and compares their terms.

use fulmar_types::text_search::{Operator, Query, QueryRef, Shape};
use fulmar_types::{Result, with_stack};
use hashbrown::HashSet;

use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "&& tsquery_and(tsquery, tsquery) -> tsquery", |a: &[u8], b: &[u8]| joined(a, Operator::And, b));
    scalar!(r, "|| tsquery_or(tsquery, tsquery) -> tsquery", |a: &[u8], b: &[u8]| joined(a, Operator::Or, b));
    let phrase = "<-> tsquery_phrase(tsquery, tsquery) -> tsquery; tsquery_phrase(tsquery, tsquery, int4) -> tsquery";
    scalar!(r, phrase, |a: &[u8], b: &[u8], distance: Option<i64>| joined(
        a,
        Operator::phrase(distance.unwrap_or(1))?,
        b
    ));
    scalar!(r, "!! tsquery_not(tsquery) -> tsquery", |query: &[u8]| Query::from_bytes(query)?.negated());
    scalar!(r, "@>(tsquery, tsquery) -> bool", |a: &[u8], b: &[u8]| has_terms_of(a, b));
    scalar!(r, "<@(tsquery, tsquery) -> bool", |a: &[u8], b: &[u8]| has_terms_of(b, a));
    scalar!(r, "numnode(tsquery) -> int4", |query: &[u8]| Query::from_bytes(query)?.node_count());
    scalar!(r, "querytree(tsquery) -> text", |query: &[u8]| {
        match Query::from_bytes(query)?.root().map(required).transpose()? {
            Some(required) if required.root().is_none() => "T".into(),
            required => required.unwrap_or_default().to_string(),
        }
    });
}

fn joined<'a>(left: &'a [u8], operator: Operator, right: &'a [u8]) -> Result<Query<'a>> {
    Query::from_bytes(left)?.joined(operator, Query::from_bytes(right)?)
}

fn has_terms_of(outer: &[u8], inner: &[u8]) -> Result<bool> {
    let (outer, inner) = (Query::from_bytes(outer)?, Query::from_bytes(inner)?);
    let [outer, inner]: [HashSet<&str>; 2] = [&outer, &inner]
        .map(|query| query.root().into_iter().flat_map(QueryRef::terms).map(|term| &*term.lexeme).collect());
    Ok(outer.is_superset(&inner))
}

/// The part of a query that an index could search for.
fn required(query: QueryRef<'_>) -> Result<Query<'_>> {
    with_stack(|| match query.shape() {
        Shape::Term(term) => Ok(Query::term(term.clone())),
        Shape::Not(_) => Ok(Query::default()),
        Shape::Binary(operator, left, right) => {
            let (left, right) = (required(left)?, required(right)?);
            let is_open = operator == Operator::Or && (left.root().is_none() || right.root().is_none());
            if is_open { Ok(Query::default()) } else { left.joined(operator, right) }
        }
    })
}
