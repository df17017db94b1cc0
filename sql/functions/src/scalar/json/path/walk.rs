//! Follows a path's terms and steps, depth first.

use std::cell::Cell;

use fulmar_types::json::path::{Method, Path, Step, Term};
use fulmar_types::json::{Kind, Node};
use fulmar_types::{Array, Error, Numeric, SqlState, with_stack};

use super::item::{Fault, Item, Outcome, fault};
use crate::Context;
use crate::errors::check_length;

/// One path over one document.
pub(crate) struct Run<'a> {
    pub path: &'a Path,
    pub root: Node<'a>,
    pub variables: &'a dyn Fn(&str) -> Option<Item<'a>>,
    /// Whether times with and without a zone may be converted, by the session's.
    pub uses_zone: bool,
    pub context: &'a Context,
    /// Of the containers yielded that are not parts of the document. `.keyvalue()` makes such copies.
    pub copied_bytes: Cell<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'s, 'a> {
    /// `@`.
    pub current: &'s Item<'a>,
    /// `last`.
    last_index: i64,
    /// Whether a step that does not fit its item yields nothing, and is no fault.
    is_lenient: bool,
    /// Whether one item is enough.
    wants_one: bool,
}

type Out<'o, 'a> = &'o mut Vec<Item<'a>>;

impl<'a> Run<'a> {
    fn at_root<T>(&self, then: impl FnOnce(Scope<'_, 'a>) -> T) -> T {
        let root = Item::Borrowed(self.root);
        then(Scope { current: &root, last_index: 0, is_lenient: !self.path.strict, wants_one: false })
    }

    pub fn collect(&self, out: Out<'_, 'a>) -> Outcome<()> {
        self.at_root(|scope| self.term(&self.path.body, scope, out))
    }

    pub fn exists(&self) -> Outcome<bool> {
        self.at_root(|scope| self.yields_any(&self.path.body, scope))
    }

    /// A strict path goes on to the end, in case of a fault.
    pub(super) fn yields_any(&self, term: &'a Term, scope: Scope<'_, 'a>) -> Outcome<bool> {
        let mut items = Vec::new();
        self.term(term, Scope { wants_one: !self.path.strict, ..scope }, &mut items)?;
        Ok(!items.is_empty())
    }

    fn items(&self, term: &'a Term, scope: Scope<'_, 'a>) -> Outcome<Vec<Item<'a>>> {
        let mut items = Vec::new();
        self.term(term, Scope { wants_one: false, ..scope }, &mut items)?;
        Ok(items)
    }

    /// In lax mode, an array stands for its elements.
    pub(super) fn operands(&self, term: &'a Term, scope: Scope<'_, 'a>, unwraps: bool) -> Outcome<Vec<Item<'a>>> {
        let items = self.items(term, scope)?;
        let is_array = |item: &Item<'_>| item.kind() == Some(Kind::Array);
        if self.path.strict || !unwraps || !items.iter().any(is_array) {
            return Ok(items);
        }
        let mut flat = Vec::new();
        for item in items {
            if is_array(&item) {
                item.children().into_iter().try_for_each(|element| self.emit(element, &mut flat))?;
            } else {
                self.emit(item, &mut flat)?;
            }
        }
        Ok(flat)
    }

    fn term(&self, term: &'a Term, scope: Scope<'_, 'a>, out: Out<'_, 'a>) -> Outcome<()> {
        with_stack(|| {
            let item = match term {
                Term::Root => Item::Borrowed(self.root),
                Term::Current => scope.current.clone(),
                Term::Last => Item::number(&scope.last_index.into())?,
                Term::Literal(value) => Item::Borrowed(value.root()),
                Term::Variable(name) => (self.variables)(name).ok_or_else(|| {
                    Error::new(SqlState::UndefinedObject, format!("could not find jsonpath variable \"{name}\""))
                })?,
                Term::Chain(head, steps) => return self.each(self.items(head, scope)?, steps, true, scope, out),
                Term::Sign { negate, operand } => return self.signed(*negate, operand, scope, out),
                Term::Arithmetic(op, left, right) => Item::number(&self.arithmetic(*op, [left, right], scope)?)?,
                Term::Predicate(predicate) => Item::truth(self.test(predicate, scope)?),
            };
            self.emit(item, out)
        })
    }

    fn signed(&self, negate: bool, operand: &'a Term, scope: Scope<'_, 'a>, out: Out<'_, 'a>) -> Outcome<()> {
        for item in self.operands(operand, scope, true)? {
            match item.as_number() {
                Some(number) => self.emit(if negate { Item::number(&number.neg())? } else { item }, out)?,
                None if scope.wants_one => {}
                None => {
                    let sign = if negate { '-' } else { '+' };
                    let message = format!("operand of unary jsonpath operator {sign} is not a numeric value");
                    return Err(fault(SqlState::SqlJsonNumberNotFound, message));
                }
            }
        }
        Ok(())
    }

    fn arithmetic(&self, op: char, [left, right]: [&'a Term; 2], scope: Scope<'_, 'a>) -> Outcome<Numeric> {
        let number = |items: &[Item<'_>], side| {
            only_number(items).ok_or_else(|| {
                let message = format!("{side} operand of jsonpath operator {op} is not a single numeric value");
                fault(SqlState::SingletonSqlJsonItemRequired, message)
            })
        };
        let (left, right) = (self.operands(left, scope, true)?, self.operands(right, scope, true)?);
        let (left, right) = (number(&left, "left")?, number(&right, "right")?);
        let result = match op {
            '+' => left.add(&right),
            '-' => left.sub(&right),
            '*' => left.mul(&right),
            '/' => left.div(&right),
            _ => left.rem(&right),
        };
        result.map_err(Fault::Data)
    }

    /// Takes each item through `steps`. In lax mode, the first of those may see an array's elements if `unwraps`.
    fn each(
        &self,
        items: impl IntoIterator<Item = Item<'a>>,
        steps: &'a [Step],
        unwraps: bool,
        scope: Scope<'_, 'a>,
        out: Out<'_, 'a>,
    ) -> Outcome<()> {
        self.context.check_cancelled()?;
        for item in items {
            match steps {
                _ if scope.wants_one && !out.is_empty() => break,
                [] => self.emit(item, out)?,
                [first, ..]
                    if unwraps && !self.path.strict && takes_elements(first) && item.kind() == Some(Kind::Array) =>
                {
                    self.each(item.children(), steps, false, scope, out)?;
                }
                [first, rest @ ..] => with_stack(|| self.step(item, first, rest, scope, out))?,
            }
        }
        Ok(())
    }

    fn step(
        &self,
        item: Item<'a>,
        step: &'a Step,
        rest: &'a [Step],
        scope: Scope<'_, 'a>,
        out: Out<'_, 'a>,
    ) -> Outcome<()> {
        let unfit = |state, what: &str, needed: &str| match scope.is_lenient {
            true => Ok(()),
            false => Err(fault(state, format!("jsonpath {what} can only be applied to an {needed}"))),
        };
        let (is_array, is_object) = (item.kind() == Some(Kind::Array), item.kind() == Some(Kind::Object));
        let is_no_array = !is_array && self.path.strict;
        let next = match step {
            Step::Key(_) if !is_object => return unfit(SqlState::SqlJsonMemberNotFound, "member accessor", "object"),
            Step::Key(key) => {
                let found = item.parts(|node| node.field(key).into_iter().collect());
                if found.is_empty() && !scope.is_lenient {
                    let message = format!("JSON object does not contain key \"{key}\"");
                    return Err(fault(SqlState::SqlJsonMemberNotFound, message));
                }
                found
            }
            Step::AnyKey if is_object => item.children(),
            Step::AnyKey => return unfit(SqlState::SqlJsonObjectNotFound, "wildcard member accessor", "object"),
            Step::AnyElement if is_array => item.children(),
            Step::AnyElement if is_no_array => {
                return unfit(SqlState::SqlJsonArrayNotFound, "wildcard array accessor", "array");
            }
            Step::AnyElement => [item].into_iter().collect(),
            Step::Subscripts(_) if is_no_array => {
                return unfit(SqlState::SqlJsonArrayNotFound, "array accessor", "array");
            }
            Step::Subscripts(ranges) => return self.subscripts(&item, ranges, rest, scope, out),
            &Step::Descendants(first, last) => return self.descendants(item, [first, last], rest, scope, out),
            Step::Filter(predicate) => {
                let passes = self.test(predicate, Scope { current: &item, ..scope })? == Some(true);
                passes.then_some(item).into_iter().collect()
            }
            Step::Method(Method::Size, _) if is_no_array => {
                return unfit(SqlState::SqlJsonArrayNotFound, "item method .size()", "array");
            }
            Step::Method(Method::KeyValue, _) => self.key_values(&item)?.into(),
            Step::Method(method, arguments) => [self.method(*method, arguments, &item)?].into_iter().collect(),
            Step::Datetime(template) => [self.datetime(&item, template.as_deref())?].into_iter().collect(),
        };
        self.each(next, rest, true, scope, out)
    }

    fn subscripts(
        &self,
        item: &Item<'a>,
        ranges: &'a [(Term, Option<Term>)],
        rest: &'a [Step],
        scope: Scope<'_, 'a>,
        out: Out<'_, 'a>,
    ) -> Outcome<()> {
        let invalid =
            |problem| fault(SqlState::InvalidSqlJsonSubscript, format!("jsonpath array subscript is {problem}"));
        let length = item.node().and_then(Node::as_array).map(|items| items.len() as i64);
        let last_index = length.unwrap_or(1) - 1;
        let index = |term: &'a Term| -> Outcome<i64> {
            let number = only_number(&self.items(term, Scope { last_index, ..scope })?);
            let index = number.ok_or_else(|| invalid("not a single numeric value"))?.trunc(0)?.to_i64();
            index.filter(|&index| i32::try_from(index).is_ok()).ok_or_else(|| invalid("out of integer range"))
        };
        for (first, last) in ranges {
            let first = index(first)?;
            let last = last.as_ref().map_or(Ok(first), index)?;
            if !scope.is_lenient && (first < 0 || first > last || last > last_index) {
                return Err(invalid("out of bounds"));
            }
            let indexes = first.max(0)..=last.min(last_index);
            let elements = match length {
                Some(_) => item.parts(|node| indexes.filter_map(|index| node.element(index)).collect()),
                None => indexes.map(|_| item.clone()).collect(),
            };
            self.each(elements, rest, true, scope, out)?;
        }
        Ok(())
    }

    fn descendants(
        &self,
        item: Item<'a>,
        [first, last]: [u32; 2],
        rest: &'a [Step],
        scope: Scope<'_, 'a>,
        out: Out<'_, 'a>,
    ) -> Outcome<()> {
        let mut pending = vec![(item, 0)];
        while let Some((item, level)) = pending.pop() {
            if level < last {
                pending.extend(item.children().into_iter().rev().map(|child| (child, level + 1)));
            }
            let is_leaf = level > 0 && item.kind().is_some_and(Kind::is_scalar);
            if level >= first || (is_leaf && [first, last] == [u32::MAX; 2]) {
                self.each([item], rest, true, Scope { is_lenient: true, ..scope }, out)?;
            }
        }
        Ok(())
    }

    fn emit(&self, item: Item<'a>, out: Out<'_, 'a>) -> Outcome<()> {
        if out.len() == Array::MAX_ELEMENTS {
            let message = format!("jsonpath yields more than {} items", Array::MAX_ELEMENTS);
            return Err(Error::new(SqlState::ProgramLimitExceeded, message).into());
        }
        if let Item::Owned(copy) = &item
            && !copy.root().kind().is_scalar()
        {
            self.copied_bytes.set(check_length(self.copied_bytes.get() + copy.as_bytes().len())?);
        }
        out.push(item);
        Ok(())
    }
}

fn only_number(items: &[Item<'_>]) -> Option<Numeric> {
    if let [only] = items { only.as_number() } else { None }
}

/// Whether, in lax mode, the step applies to an array's elements and not to the array.
fn takes_elements(step: &Step) -> bool {
    !matches!(
        step,
        Step::AnyElement | Step::Subscripts(_) | Step::Descendants(..) | Step::Method(Method::Type | Method::Size, _)
    )
}
