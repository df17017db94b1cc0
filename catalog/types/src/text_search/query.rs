//! `tsquery`: a tree of terms, held flat in postfix order so that a long chain is cheap to extend and to drop.
//!
//! The stored bytes are the version, the number of nodes and of the terms' bytes (by which PostgreSQL sorts first), and
//! the nodes as the protocol has them: each before its right operand, and that before its left.

use std::borrow::Cow;
use std::fmt;

use super::syntax::{check_length, write_quoted};
use super::{Input, MAX_POSITION, VERSION, bad_binary, damaged, too_large};
use crate::{Error, Result, SqlState, with_stack};

const MAX_NODES: usize = 1 << 15;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term<'a> {
    pub lexeme: Cow<'a, str>,
    /// A bit for each weight that matches, or none if all do.
    pub weights: u8,
    pub is_prefix: bool,
}

impl Term<'_> {
    pub fn allows(&self, weight: u8) -> bool {
        self.weights == 0 || self.weights & 1 << weight != 0
    }

    pub fn names(&self, lexeme: &str) -> bool {
        if self.is_prefix { lexeme.starts_with(&*self.lexeme) } else { lexeme == self.lexeme }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    /// The right operand starts this many positions after the left ends.
    Phrase(u16),
}

impl Operator {
    pub fn phrase(distance: i64) -> Result<Self> {
        const MAX_DISTANCE: u16 = MAX_POSITION + 1;
        u16::try_from(distance).ok().filter(|&distance| distance <= MAX_DISTANCE).map(Self::Phrase).ok_or_else(|| {
            let message = format!(
                "distance in phrase operator must be an integer value between zero and {MAX_DISTANCE} inclusive"
            );
            Error::new(SqlState::InvalidParameterValue, message)
        })
    }

    pub(super) fn priority(self) -> u8 {
        match self {
            Self::Or => 1,
            Self::And => 2,
            Self::Phrase(_) => 3,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Node<'a> {
    Term(Term<'a>),
    Not,
    /// With the number of nodes in its right operand.
    Binary(Operator, usize),
}

/// May be empty, and then matches nothing.
#[derive(Clone, Debug, Default)]
pub struct Query<'a>(Vec<Node<'a>>);

/// A query that is not empty, or a part of one.
#[derive(Clone, Copy, PartialEq)]
pub struct QueryRef<'a>(&'a [Node<'a>]);

pub enum Shape<'a> {
    Term(&'a Term<'a>),
    Not(QueryRef<'a>),
    Binary(Operator, QueryRef<'a>, QueryRef<'a>),
}

impl<'a> QueryRef<'a> {
    pub fn shape(self) -> Shape<'a> {
        let (operands, last) = self.0.split_at(self.0.len() - 1);
        match &last[0] {
            Node::Term(term) => Shape::Term(term),
            Node::Not => Shape::Not(Self(operands)),
            &Node::Binary(operator, right) => {
                let (left, right) = operands.split_at(operands.len() - right);
                Shape::Binary(operator, Self(left), Self(right))
            }
        }
    }

    pub fn terms(self) -> impl Iterator<Item = &'a Term<'a>> {
        self.0.iter().filter_map(|node| if let Node::Term(term) = node { Some(term) } else { None })
    }

    pub fn to_query(self) -> Query<'a> {
        Query(self.0.to_vec())
    }

    fn write(self, outer_priority: u8, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_stack(|| match self.shape() {
            Shape::Term(term) => {
                write_quoted(&term.lexeme, f)?;
                f.write_str(if term.is_prefix {
                    ":*"
                } else if term.weights != 0 {
                    ":"
                } else {
                    ""
                })?;
                let mut letters = [(8, "A"), (4, "B"), (2, "C"), (1, "D")].into_iter();
                letters.try_for_each(|(bit, letter)| f.write_str(if term.weights & bit == 0 { "" } else { letter }))
            }
            Shape::Not(operand) => f.write_str("!").and_then(|()| operand.write(u8::MAX, f)),
            Shape::Binary(operator, left, right) => {
                let priority = operator.priority();
                f.write_str(if priority < outer_priority { "( " } else { "" })?;
                left.write(priority, f)?;
                match operator {
                    Operator::Or => f.write_str(" | "),
                    Operator::And => f.write_str(" & "),
                    Operator::Phrase(1) => f.write_str(" <-> "),
                    Operator::Phrase(distance) => write!(f, " <{distance}> "),
                }?;
                right.write(priority + u8::from(matches!(operator, Operator::Phrase(_))), f)?;
                f.write_str(if priority < outer_priority { " )" } else { "" })
            }
        })
    }
}

impl<'a> Query<'a> {
    pub fn term(term: Term<'a>) -> Self {
        Self(vec![Node::Term(term)])
    }

    pub fn negated(mut self) -> Result<Self> {
        if !self.0.is_empty() {
            self.0.push(Node::Not);
        }
        self.bounded()
    }

    /// If either is empty, the other.
    pub fn joined(mut self, operator: Operator, right: Self) -> Result<Self> {
        let node = (!self.0.is_empty() && !right.0.is_empty()).then_some(Node::Binary(operator, right.0.len()));
        self.0.extend(right.0.into_iter().chain(node));
        self.bounded()
    }

    fn bounded(self) -> Result<Self> {
        if self.0.len() > MAX_NODES {
            Err(too_large(format!("tsquery has more than {MAX_NODES} nodes")))
        } else {
            Ok(self)
        }
    }

    pub fn root(&self) -> Option<QueryRef<'_>> {
        (!self.0.is_empty()).then_some(QueryRef(&self.0))
    }

    pub fn node_count(&self) -> usize {
        self.0.len()
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut size = 0;
        for term in self.root().into_iter().flat_map(QueryRef::terms) {
            check_length(&term.lexeme)?;
            size += term.lexeme.len() as u32;
        }
        let mut out = vec![VERSION];
        out.extend([self.0.len() as u32, size].into_iter().flat_map(u32::to_be_bytes));
        self.write_nodes(&mut out);
        Ok(out)
    }

    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        Self::read_nodes(Input::stored(bytes, "tsquery", 8)?).ok_or_else(|| damaged("tsquery"))
    }

    pub fn write_wire(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.0.len() as u32).to_be_bytes());
        self.write_nodes(out);
    }

    pub fn from_wire(bytes: &'a [u8]) -> Result<Self> {
        let query = bytes.split_first_chunk().and_then(|(count, nodes)| {
            Self::read_nodes(Input(nodes)).filter(|query| query.0.len() == u32::from_be_bytes(*count) as usize)
        });
        query.ok_or_else(|| bad_binary("tsquery"))
    }

    fn write_nodes(&self, out: &mut Vec<u8>) {
        for node in self.0.iter().rev() {
            match node {
                Node::Term(term) => {
                    out.extend(
                        [1, term.weights, term.is_prefix.into()].into_iter().chain(term.lexeme.bytes()).chain([0]),
                    );
                }
                Node::Not => out.extend([2, 1]),
                Node::Binary(Operator::And, _) => out.extend([2, 2]),
                Node::Binary(Operator::Or, _) => out.extend([2, 3]),
                Node::Binary(Operator::Phrase(distance), _) => {
                    out.extend([2, 4].into_iter().chain(distance.to_be_bytes()))
                }
            }
        }
    }

    fn read_nodes(mut input: Input<'a>) -> Option<Self> {
        let mut nodes = Vec::new();
        while !input.0.is_empty() && nodes.len() < MAX_NODES {
            nodes.push(match input.take()? {
                [1, weights @ ..16] => {
                    Node::Term(Term { weights, is_prefix: input.byte()? != 0, lexeme: input.lexeme()?.into() })
                }
                [2, 1] => Node::Not,
                [2, 2] => Node::Binary(Operator::And, 0),
                [2, 3] => Node::Binary(Operator::Or, 0),
                [2, 4] => Node::Binary(Operator::phrase(input.word()?.into()).ok()?, 0),
                _ => return None,
            });
        }
        nodes.reverse();
        // The sizes of the operands that await an operator.
        let mut sizes = smallvec::SmallVec::<[usize; 8]>::new();
        for node in &mut nodes {
            let operands = match node {
                Node::Term(_) => 0,
                Node::Not => sizes.pop()?,
                Node::Binary(_, right) => {
                    *right = sizes.pop()?;
                    *right + sizes.pop()?
                }
            };
            sizes.push(operands + 1);
        }
        (input.0.is_empty() && sizes.len() <= 1).then_some(Self(nodes))
    }
}

impl fmt::Display for Query<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root().map_or(Ok(()), |root| root.write(0, f))
    }
}
