//! `ts_headline`: an excerpt of a document with the query's words marked.

mod excerpt;
mod options;

use std::borrow::Cow;
use std::ops::RangeInclusive;

use fulmar_types::text_search::{Hits, Operator, Position, Query, QueryRef, Shape, Token, TokenKind, tokens};
use fulmar_types::{Result, Type, Value, with_stack};

use self::options::Options;
use super::cover::{Occurrence, Stretch};
use crate::Context;
use crate::errors::append;
use crate::scalar::json::Part;
use crate::scalar::{Call, next_arg};

/// Of tokens.
type Span = RangeInclusive<usize>;

pub(super) fn of_call(call: &Call<'_>) -> Result<Value> {
    let rest = &mut call.args[1..].iter();
    let (query, options) = (Query::from_bytes(next_arg(rest)?)?, next_arg::<Option<&str>>(rest)?);
    let options = Options::parse(options.unwrap_or_default())?;
    let headline = |text: &str| Document::new(text, query.root(), &options, call.context)?.headline();
    match &call.args[0] {
        Value::Text(text) if call.types[0] != Type::Json => headline(text).map(Value::Text),
        _ => next_arg::<Part<'_>>(&mut call.args.iter())?.rewritten(|_, _| true, headline),
    }
}

struct Piece<'a> {
    token: Token<'a>,
    /// How many of the query's terms name it.
    terms: usize,
    /// Its lexeme and position, if the query names it.
    hit: Option<(Cow<'a, str>, Position)>,
}

struct Document<'a> {
    pieces: Vec<Piece<'a>>,
    query: Option<QueryRef<'a>>,
    options: &'a Options,
    context: &'a Context,
}

impl<'a> Document<'a> {
    fn new(text: &'a str, query: Option<QueryRef<'a>>, options: &'a Options, context: &'a Context) -> Result<Self> {
        let mut at = 0;
        let piece = |token: Token<'a>| {
            context.check_cancelled()?;
            let lexeme = token.lexeme().inspect(|_| at += 1);
            let terms = lexeme
                .as_ref()
                .zip(query)
                .map_or(0, |(lexeme, query)| query.terms().filter(|term| term.names(lexeme)).count());
            Ok(Piece { token, terms, hit: lexeme.filter(|_| terms > 0).map(|lexeme| (lexeme, Position::new(at, 0))) })
        };
        Ok(Self { pieces: tokens(text).map(piece).collect::<Result<_>>()?, query, options, context })
    }

    fn headline(&self) -> Result<String> {
        let options = self.options;
        let spans = match options.max_fragments {
            _ if self.pieces.is_empty() => Vec::new(),
            0 if options.highlight_all => vec![0..=self.pieces.len() - 1],
            0 => self.best_excerpt(&self.covers()?).or_else(|| self.opening()).into_iter().collect(),
            _ => Some(self.fragments(&self.covers()?))
                .filter(|spans| !spans.is_empty())
                .unwrap_or_else(|| self.opening().into_iter().collect()),
        };
        let (mut text, mut next) = (String::new(), None);
        for span in spans {
            if next.replace(span.end() + 1).is_some_and(|next| next != *span.start()) {
                append(&mut text, &options.fragment_delimiter)?;
            }
            for piece in self.pieces[span].iter().filter(|piece| !piece.token.kind.is_compound()) {
                let parts = match piece.token.kind {
                    TokenKind::Tag if !options.highlight_all => ["", " ", ""],
                    _ if piece.hit.is_some() => [&options.start_mark, piece.token.text, &options.stop_mark],
                    _ => ["", piece.token.text, ""],
                };
                parts.into_iter().try_for_each(|part| append(&mut text, part))?;
            }
        }
        Ok(text)
    }

    /// The shortest spans that satisfy the query, by where they start.
    fn covers(&self) -> Result<Vec<Span>> {
        let hit = |(index, piece): (usize, &'_ Piece<'a>)| piece.hit.as_ref().map(|_| index);
        let indexes: Vec<usize> = self.pieces.iter().enumerate().filter_map(hit).collect();
        let hits = self.pieces.iter().filter_map(|piece| piece.hit.as_ref());
        let all: Vec<_> = hits.map(|(lexeme, position)| Occurrence { position: *position, lexeme }).collect();
        let Some(query) = self.query else { return Ok(Vec::new()) };
        let needs = needs(query, &Stretch { occurrences: &all, is_weighted: false }).unwrap_or_default();
        let (mut covers, mut from) = (Vec::new(), 0);
        loop {
            self.context.check_cancelled()?;
            let next_end =
                |hits: &Hits| hits.ends.get(hits.ends.partition_point(|&end| end < from + hits.width)).copied();
            let Some(end) =
                needs.iter().map(next_end).collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max())
            else {
                return Ok(covers);
            };
            let last_start =
                |hits: &Hits| hits.ends[hits.ends.partition_point(|&at| at <= end) - 1].saturating_sub(hits.width);
            let start = needs.iter().map(last_start).min().unwrap_or(end).max(from);
            let [first, past] =
                [start, end + 1].map(|at| all.partition_point(|found| u32::from(found.position.at) < at));
            if first < past && query.matches(&Stretch { occurrences: &all[first..past], is_weighted: false }) {
                covers.push(indexes[first]..=indexes[past - 1]);
            }
            from = start + 1;
        }
    }
}

/// Lists of places, such that a match needs one place from each. `None` if the query does not match.
fn needs(query: QueryRef<'_>, document: &Stretch<'_>) -> Option<Vec<Hits>> {
    /// An OR of ANDs multiplies its lists. Fewer give shorter candidates, which are then checked.
    const MOST_LISTS: usize = 256;
    with_stack(|| match query.shape() {
        Shape::Not(operand) => (!operand.matches(document)).then(Vec::new),
        Shape::Binary(Operator::And, left, right) => {
            let mut lists = needs(left, document)?;
            lists.extend(needs(right, document)?);
            Some(lists)
        }
        Shape::Binary(Operator::Or, left, right) => match (needs(left, document), needs(right, document)) {
            (Some(left), Some(right)) if !left.is_empty() && !right.is_empty() => {
                let either = |left: &Hits, right: &Hits| {
                    Hits::combine([(left, 0), (right, 0)], left.width.max(right.width), |left, right| left || right)
                };
                Some(
                    left.iter()
                        .flat_map(|left| right.iter().map(|right| either(left, right)))
                        .take(MOST_LISTS)
                        .collect(),
                )
            }
            (left, right) => left.into_iter().chain(right).max_by_key(Vec::len),
        },
        _ => query
            .hits(document)
            .filter(Hits::is_match)
            .map(|hits| if hits.is_negated { Vec::new() } else { vec![hits] }),
    })
}
