//! Operators, and the comparisons that PostgreSQL stores as simpler ones: BETWEEN, IN and those of rows.

use fulmar_functions::Expr;
use fulmar_state::Piece;
use fulmar_types::{Result, Type, Value};
use sqlparser::ast;

use super::Deparser;
use super::expr::{cast, junction};
use super::fragment::{Form, Fragment, Parent, joined, text};
use crate::coerce::common_type;
use crate::expr::{Operand, comparison_type};
use crate::parse::syntax::{as_starred, unnested};

fn is_comparison(symbol: &str) -> bool {
    matches!(symbol, "=" | "<>" | "<" | "<=" | ">" | ">=")
}

/// Whether PostgreSQL has operators that take `from` as it is, where ours take `to`.
fn is_taken_uncast(from: Type, to: Type, symbol: &str) -> bool {
    let is_moment = |ty| matches!(ty, Type::Date | Type::Timestamp(_) | Type::Timestamptz(_));
    match (from, to) {
        _ if from.is_integer() && to.is_integer() => true,
        (Type::Float4, Type::Float8) => symbol != "^",
        (Type::Name, Type::Text) => symbol != "||",
        (Type::Char(_), Type::Text) => symbol.contains('~'),
        _ => is_comparison(symbol) && is_moment(from) && is_moment(to),
    }
}

fn infix(left: Fragment, symbol: &str, right: Fragment) -> Fragment {
    let form = match symbol {
        "+" | "-" => Form::Sum,
        "*" | "/" | "%" => Form::Product,
        _ => Form::Operator,
    };
    let (left, right) = (left.under(Parent::Operator(&form, true)), right.under(Parent::Operator(&form, false)));
    text![left, format!(" {symbol} "), right].grouped(form)
}

fn over_array(left: Fragment, symbol: &str, quantifier: &str, array: Fragment) -> Fragment {
    let (left, array) = (left.under(Parent::Other), array.under(Parent::Other));
    text![left, format!(" {symbol} {quantifier} ("), array, ")"].grouped(Form::Loose)
}

/// The fields of a row constructor, unless a `*` hides how many there are.
fn fields(syntax: &ast::Expr) -> Option<&[ast::Expr]> {
    let ast::Expr::Tuple(fields) = unnested(syntax) else { return None };
    fields.iter().all(|field| as_starred(field).is_none()).then_some(fields)
}

impl<'a> Deparser<'_, 'a> {
    fn operand(&mut self, syntax: &'a ast::Expr, to: Option<Type>, symbol: &str) -> Result<Fragment> {
        let from = self.type_of(syntax);
        self.converted(syntax, to.filter(|&to| !is_taken_uncast(from, to, symbol)))
    }

    /// One side of a comparison with a value of type `other`.
    fn compared(&mut self, syntax: &'a ast::Expr, other: Type) -> Result<Fragment> {
        let common = comparison_type(self.type_of(syntax), other);
        self.operand(syntax, common.map(|ty| if let Type::Varchar(_) = ty { Type::Text } else { ty }), "=")
    }

    pub(super) fn sides(&mut self, left: &'a ast::Expr, right: &'a ast::Expr) -> Result<(Fragment, Fragment)> {
        Ok((self.compared(left, self.type_of(right))?, self.compared(right, self.type_of(left))?))
    }

    pub(super) fn prefixed(&mut self, symbol: &str, operand: &'a ast::Expr) -> Result<Fragment> {
        Ok(text![symbol, " ", self.coerced(operand)?.under(Parent::Other)].grouped(Form::Operator))
    }

    pub(super) fn binary(&mut self, left: &'a ast::Expr, symbol: &str, right: &'a ast::Expr) -> Result<Fragment> {
        if !is_comparison(symbol) {
            let first = self.operand(left, self.coercion_of(left), symbol)?;
            return Ok(infix(first, symbol, self.operand(right, self.coercion_of(right), symbol)?));
        }
        let pairs = match (fields(left), fields(right), unnested(right)) {
            (Some(left), Some(right), _) => left.iter().zip(right),
            (Some(_), _, ast::Expr::Subquery(query)) if self.note(right).is_none() => {
                return self.against_subquery(left, symbol, query);
            }
            _ => return self.sides(left, right).map(|(left, right)| infix(left, symbol, right)),
        };
        let pairs = pairs.map(|(left, right)| self.sides(left, right)).collect::<Result<Vec<_>>>()?;
        if let "=" | "<>" = symbol {
            let terms = pairs.into_iter().map(|(left, right)| infix(left, symbol, right)).collect();
            return Ok(junction(if symbol == "=" { Form::And } else { Form::Or }, terms));
        }
        let (left, right): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let text = text!["(ROW(", joined(left, ", "), format!(") {symbol} ROW("), joined(right, ", "), "))"];
        Ok(text.with_form(Form::Loose))
    }

    pub(super) fn distinct(&mut self, left: &'a ast::Expr, right: &'a ast::Expr) -> Result<Fragment> {
        let pairs: Vec<_> = match (fields(left), fields(right)) {
            (Some(left), Some(right)) => left.iter().zip(right).collect(),
            _ => vec![(left, right)],
        };
        let terms = pairs
            .into_iter()
            .map(|(left, right)| self.sides(left, right).map(|(left, right)| infix(left, "IS DISTINCT FROM", right)));
        Ok(junction(Form::Or, terms.collect::<Result<_>>()?))
    }

    pub(super) fn between(&mut self, [value, low, high]: [&'a ast::Expr; 3], negated: bool) -> Result<Fragment> {
        let (form, below, above) = if negated { (Form::Or, "<", ">") } else { (Form::And, ">=", "<=") };
        Ok(junction(form, vec![self.binary(value, below, low)?, self.binary(value, above, high)?]))
    }

    pub(super) fn between_symmetric(
        &mut self,
        [value, low, high]: [&'a ast::Expr; 3],
        negated: bool,
    ) -> Result<Fragment> {
        let ways = vec![self.between([value, low, high], negated)?, self.between([value, high, low], negated)?];
        Ok(junction(if negated { Form::And } else { Form::Or }, ways))
    }

    /// The items that read no column make an array, if there are several and they have a common type.
    pub(super) fn in_list(&mut self, value: &'a ast::Expr, list: &'a [ast::Expr], negated: bool) -> Result<Fragment> {
        let (symbol, quantifier, form) = if negated { ("<>", "ALL", Form::And) } else { ("=", "ANY", Form::Or) };
        let (constants, mut rest): (Vec<_>, Vec<_>) =
            list.iter().partition(|item| self.note(item).is_some_and(|note| !note.reads_columns));
        let stand_in = |syntax: &&ast::Expr| Operand { expr: Expr::literal(Value::Null, self.type_of(syntax)), at: 0 };
        let arms: Vec<_> = [value].iter().chain(&constants).map(stand_in).collect();
        let element = common_type(&arms, "IN").ok().map(Type::base).filter(|&ty| ty != Type::Record);
        let mut terms = Vec::new();
        match element.and_then(|element| Some((element, element.array()?))) {
            Some((element, ty)) if constants.len() > 1 => {
                let items = self.list(constants, |this, item| this.converted(item, Some(element)))?;
                let mut array = text!["ARRAY[", items, "]"];
                if let (Type::Varchar(_), Some(texts)) = (element, Type::Text.array()) {
                    array = cast(array, ty, texts);
                }
                terms.push(over_array(self.compared(value, element)?, symbol, quantifier, array));
            }
            _ => rest = list.iter().collect(),
        }
        for item in rest {
            terms.push(self.binary(value, symbol, item)?);
        }
        Ok(junction(form, terms))
    }

    pub(super) fn quantified(
        &mut self,
        left: &'a ast::Expr,
        symbol: &str,
        quantifier: &str,
        right: &'a ast::Expr,
    ) -> Result<Fragment> {
        if let ast::Expr::Subquery(query) = unnested(right) {
            let words =
                if (symbol, quantifier) == ("=", "ANY") { "IN".into() } else { format!("{symbol} {quantifier}") };
            return self.against_subquery(left, &words, query);
        }
        let ty = self.coercion_of(right).filter(|_| self.type_of(right) == Type::Unknown);
        let ty = ty.unwrap_or(self.type_of(right));
        let value = match ty.element() {
            Some(element) if is_comparison(symbol) => self.compared(left, element)?,
            _ => self.operand(left, self.coercion_of(left), symbol)?,
        };
        let mut array = self.uncast(right)?;
        if array.form == Form::Subquery {
            // Bare, it would be read as a set of rows.
            array = text![array, "::", Piece::Type(ty)];
        } else if let (Some(Type::Varchar(_)), Some(texts)) = (ty.element(), Type::Text.array())
            && !matches!(self.type_of(left), Type::Char(_))
        {
            array = cast(array, ty, texts);
        }
        Ok(over_array(value, symbol, quantifier, array))
    }

    pub(super) fn against_subquery(
        &mut self,
        left: &'a ast::Expr,
        words: &str,
        query: &'a ast::Query,
    ) -> Result<Fragment> {
        let side = |this: &mut Self, syntax| {
            let to = this.coercion_of(syntax).filter(|ty| !matches!(ty, Type::Char(_)));
            this.operand(syntax, to, "=")
        };
        let left = match fields(left) {
            Some(fields) if fields.len() > 1 => text!["(", self.list(fields, side)?, ")"],
            _ => side(self, left)?.under(Parent::Other),
        };
        Ok(text!["(", left, format!(" {words} "), self.subquery(query)?, ")"].with_form(Form::Subquery))
    }
}
