//! Calls, with the special syntax that some have, and their windows and sort keys.

use fulmar_functions::{functions_named, quote_ident};
use fulmar_state::Piece;
use fulmar_types::{Result, Type, Value};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, WindowFrameBound};

use super::fragment::{Form, Fragment, Parent, joined, text};
use super::{Deparser, unstorable};
use crate::Exclusion;
use crate::parse::query_syntax::window_parts;
use crate::parse::syntax::{
    ARRAY_SUBQUERY, BETWEEN_SYMMETRIC, EMPTY_ARRAY, EMPTY_ROW, PREFIX_OPERATOR, Positioned, VARIADIC, as_plain_call,
    name_parts, unnested,
};

/// Functions that are written as keywords.
#[rustfmt::skip]
const KEYWORDS: [&str; 12] = [
    "current_catalog", "current_date", "current_role", "current_schema", "current_time", "current_timestamp",
    "current_user", "localtime", "localtimestamp", "session_user", "system_user", "user",
];

pub(super) fn is_empty_array(syntax: &ast::Expr) -> bool {
    matches!(as_plain_call(syntax), Some((EMPTY_ARRAY, _)))
}

/// A sort or grouping key. A bare constant would be read as a position, and a call might be read as `ROLLUP`.
pub(super) fn as_key(key: Fragment) -> Fragment {
    match key.form {
        Form::Constant(ty) => text![key, "::", Piece::Type(ty)],
        // More parentheses would make a subquery differ from the same one in the select list.
        Form::Labelled | Form::Column { .. } | Form::Subquery => key,
        Form::Call => text!["(", key, ")"],
        _ => key.prettily_grouped(),
    }
}

pub(super) fn direction(options: &ast::OrderByOptions) -> &'static str {
    match (options.asc == Some(false), options.nulls_first) {
        (true, Some(false)) => " DESC NULLS LAST",
        (true, _) => " DESC",
        (false, Some(true)) => " NULLS FIRST",
        (false, _) => "",
    }
}

/// Whether the parser made the call of a form such as `TRIM(…)`, so that its name is not what was written.
fn is_respelled(function: &ast::Function) -> bool {
    let name = function.name.0.first().and_then(|part| part.as_ident());
    name.is_some_and(|name| name.span.end.column.saturating_sub(name.span.start.column) != name.value.len() as u64)
}

/// What the parser turned into a string, such as a field of EXTRACT or an operator's symbol.
pub(super) fn word(syntax: &ast::Expr) -> Option<&str> {
    let ast::Expr::Value(value) = syntax else { return None };
    if let ast::Value::SingleQuotedString(word) = &value.value { Some(word) } else { None }
}

/// Such an argument is given no type.
fn takes_any(name: &str, position: usize) -> bool {
    let overloads = functions_named(name);
    let declared = overloads.iter().filter_map(|function| function.args.get(position).or(function.args.last()));
    !overloads.is_empty() && declared.into_iter().all(|&ty| ty == Type::Unknown)
}

impl<'a> Deparser<'_, 'a> {
    pub(super) fn call(&mut self, syntax: &'a ast::Expr, function: &'a ast::Function) -> Result<Fragment> {
        let routine = self.trace.routines.get(&function.name.position()).copied();
        if let (None, Some((name, args))) = (routine, as_plain_call(syntax))
            && let Some(text) = self.special_form(syntax, name, &args, is_respelled(function))?
        {
            return Ok(text);
        }
        if let Some(text) = self.json_call(syntax, function)? {
            return Ok(text);
        }
        let parts = name_parts(&function.name)?;
        let own = parts.last().map_or("", |last| last.value.as_str());
        let name: Fragment = match (routine, &parts[..]) {
            (Some(oid), _) => Piece::Routine(oid).into(),
            (None, [.., schema, _]) if schema.value != "pg_catalog" => {
                format!("{}.{}", quote_ident(&schema.value), quote_ident(own)).into()
            }
            _ => quote_ident(own).into(),
        };
        let mut text = text![name, "(", self.arguments(function, if routine.is_some() { "" } else { own })?, ")"];
        if !function.within_group.is_empty() {
            text.push(text![" WITHIN GROUP (ORDER BY ", self.sort_keys(&function.within_group)?, ")"]);
        }
        Ok(text![text, self.filter_and_window(function)?].with_form(Form::Call))
    }

    pub(super) fn filter_and_window(&mut self, function: &'a ast::Function) -> Result<Fragment> {
        let mut text = Fragment::default();
        if let Some(filter) = &function.filter {
            text.push(text![" FILTER (WHERE ", self.uncast(filter)?, ")"]);
        }
        match &function.over {
            Some(ast::WindowType::NamedWindow(name)) => text.push(text![" OVER ", quote_ident(&name.value)]),
            Some(ast::WindowType::WindowSpec(spec)) => text.push(text![" OVER ", self.window(spec)?]),
            None => {}
        }
        Ok(text)
    }

    fn arguments(&mut self, function: &'a ast::Function, built_in: &str) -> Result<Fragment> {
        let ast::FunctionArguments::List(list) = &function.args else { return Ok(Fragment::default()) };
        let args = list.args.iter().enumerate().map(|(position, arg)| {
            let (name, value) = match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => return Ok("*".into()),
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (None, value),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => (Some(name), value),
                _ => return Err(unstorable("this form of argument")),
            };
            let name = name.map(|name| format!("{} => ", quote_ident(&name.value)));
            Ok(match as_plain_call(value) {
                Some((VARIADIC, array)) => text!["VARIADIC ", name, self.list(array, Self::coerced)?],
                _ if takes_any(built_in, position) => text![name, self.term(value)?],
                _ if self.is_taken_as_it_is(built_in, value) => text![name, self.uncast(value)?],
                _ => text![name, self.coerced(value)?],
            })
        });
        let distinct = (list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct)).then_some("DISTINCT ");
        let mut text = text![distinct, joined(args.collect::<Result<Vec<_>>>()?, ", ")];
        for clause in &list.clauses {
            let FunctionArgumentClause::OrderBy(keys) = clause else { return Err(unstorable("this clause of a call")) };
            text.push(text![" ORDER BY ", self.sort_keys_among(keys, &list.args)?]);
        }
        Ok(text)
    }

    /// The function is a cast to the type of its name, or PostgreSQL has an overload that Fulmar does without.
    fn is_taken_as_it_is(&self, function: &str, argument: &ast::Expr) -> bool {
        Type::named(function).is_some()
            || (function.ends_with("length") && matches!(self.type_of(argument), Type::Char(_)))
    }

    /// With DISTINCT a sort key must be an argument, cast as that is.
    fn sort_keys_among(&mut self, keys: &'a [ast::OrderByExpr], args: &'a [FunctionArg]) -> Result<Fragment> {
        let keys = keys.iter().map(|key| {
            let same = args.iter().find_map(|arg| match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) if *arg == key.expr => Some(arg),
                _ => None,
            });
            let is_relabelled = |arg: &&ast::Expr| self.type_of(arg).is_string() || self.note(&key.expr).is_none();
            let value = self.coerced(same.filter(is_relabelled).unwrap_or(&key.expr))?;
            Ok(text![as_key(value), direction(&key.options)])
        });
        Ok(joined(keys.collect::<Result<Vec<_>>>()?, ", "))
    }

    pub(super) fn sort_keys(&mut self, keys: &'a [ast::OrderByExpr]) -> Result<Fragment> {
        self.sort_keys_among(keys, &[])
    }

    /// Each argument follows its own words.
    fn worded(&mut self, words: &[&str], args: &[&'a ast::Expr]) -> Result<Fragment> {
        let mut text = Fragment::default();
        for (words, arg) in words.iter().zip(args) {
            text.push(text![*words, self.coerced(arg)?]);
        }
        Ok(text![text, ")"].with_form(Form::Call))
    }

    fn special_form(
        &mut self,
        syntax: &'a ast::Expr,
        name: &str,
        args: &[&'a ast::Expr],
        is_respelled: bool,
    ) -> Result<Option<Fragment>> {
        let (ty, keyword) = (self.type_of(syntax), name.to_uppercase());
        let is_text = |this: &Self, arg| this.coercion_of(arg).unwrap_or(this.type_of(arg)).is_string();
        Ok(Some(match (name, args) {
            (_, []) if KEYWORDS.contains(&name) => keyword.into(),
            (_, &[digits]) if KEYWORDS.contains(&name) => match self.note(digits).and_then(|note| note.literal.clone())
            {
                Some(Value::Int(digits)) => format!("{keyword}({digits})").into(),
                _ => format!("{keyword}({})", ty.modifier()).into(),
            },
            ("coalesce" | "greatest" | "least", _) => {
                text![keyword, "(", self.list(args.to_vec(), |this, arg| this.converted(arg, Some(ty)))?, ")"]
            }
            ("nullif", &[value, other]) => {
                let (value, other) = self.sides(value, other)?;
                text!["NULLIF(", value, ", ", other, ")"]
            }
            ("grouping", _) => text!["GROUPING(", self.list(args.to_vec(), Self::uncast)?, ")"],
            (BETWEEN_SYMMETRIC, &[value, low, high]) => self.between_symmetric([value, low, high], false)?,
            (ARRAY_SUBQUERY, &[ast::Expr::Subquery(query)]) => text!["ARRAY", self.subquery(query)?],
            (EMPTY_ARRAY, []) => self.array(syntax, self.coercion_of(syntax).unwrap_or(ty))?,
            (EMPTY_ROW, []) => "ROW()".into(),
            (PREFIX_OPERATOR, &[symbol, operand]) => self.prefixed(word(symbol).unwrap_or_default(), operand)?,
            ("extract", &[field, source]) => {
                let field = word(field).unwrap_or_default();
                let is_word = field.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
                let field = if is_word { field.into() } else { super::expr::quoted(field) };
                self.worded(&[&format!("EXTRACT({field} FROM ")], &[source])?
            }
            ("position", &[string, sought]) => text![self.worded(&["POSITION((", ") IN ("], &[sought, string])?, ")"],
            ("substring", &[_, pattern, _]) if is_text(self, pattern) => {
                self.worded(&["SUBSTRING(", " SIMILAR ", " ESCAPE "], args)?
            }
            ("substring", &[_, start, ..]) if !is_text(self, start) => {
                self.worded(&["SUBSTRING(", " FROM ", " FOR "], args)?
            }
            ("overlay", [_, _, _, ..]) => self.worded(&["OVERLAY(", " PLACING ", " FROM ", " FOR "], args)?,
            ("btrim" | "ltrim" | "rtrim", _) if is_respelled => self.trim(name, args)?,
            ("timezone", &[zone, moment]) if is_respelled => {
                let (moment, zone) = (self.coerced(moment)?.under(Parent::Other), self.coerced(zone)?);
                text!["(", moment, " AT TIME ZONE ", zone.under(Parent::Other), ")"].with_form(Form::Call)
            }
            ("timezone", &[moment]) if is_respelled => {
                text!["(", self.coerced(moment)?.under(Parent::Other), " AT LOCAL)"].with_form(Form::Call)
            }
            ("overlaps", [first @ .., _, _]) if first.len() == 2 => {
                let (first, second) =
                    (self.list(first.to_vec(), Self::uncast)?, self.list(args[2..].to_vec(), Self::uncast)?);
                text!["((", first, ") OVERLAPS (", second, "))"].with_form(Form::Call)
            }
            ("normalize", &[string, ref form @ ..]) => {
                let form = form.first().and_then(|form| word(form)).map(|form| format!(", {form}"));
                text!["NORMALIZE(", self.coerced(string)?, form, ")"].with_form(Form::Call)
            }
            ("is_normalized", &[string, ref form @ ..]) if is_respelled => {
                let form = form.first().and_then(|form| word(form)).map(|form| format!("{form} "));
                text!["(", self.coerced(string)?.under(Parent::Other), " IS ", form, "NORMALIZED)"]
                    .with_form(Form::Call)
            }
            _ if name.contains(' ') => return Err(unstorable(&keyword)),
            _ => return Ok(None),
        }))
    }

    /// For a call that NOT was put around, where SQL has the word within it.
    pub(super) fn negated_call(&mut self, syntax: &'a ast::Expr) -> Result<Option<Fragment>> {
        match as_plain_call(unnested(syntax)) {
            Some((BETWEEN_SYMMETRIC, args)) if args.len() == 3 => {
                self.between_symmetric([args[0], args[1], args[2]], true).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn trim(&mut self, name: &str, args: &[&'a ast::Expr]) -> Result<Fragment> {
        let side = match name {
            "ltrim" => "LEADING",
            "rtrim" => "TRAILING",
            _ => "BOTH",
        };
        match *args {
            [string, characters] => self.worded(&[&format!("TRIM({side} "), " FROM "], &[characters, string]),
            _ => self.worded(&[&format!("TRIM({side} FROM ")], args),
        }
    }

    pub(super) fn window(&mut self, spec: &'a ast::WindowSpec) -> Result<Fragment> {
        let (partition, exclusion) = window_parts(spec);
        let mut clauses: Vec<Fragment> = spec.window_name.iter().map(|base| quote_ident(&base.value).into()).collect();
        if !partition.is_empty() {
            clauses.push(text!["PARTITION BY ", self.list(partition, |this, key| this.uncast(key).map(as_key))?]);
        }
        if !spec.order_by.is_empty() {
            clauses.push(text!["ORDER BY ", self.sort_keys(&spec.order_by)?]);
        }
        if let Some(ast::WindowFrame { units, start_bound, end_bound }) = &spec.window_frame {
            let start = self.frame_bound(start_bound)?;
            clauses.push(match end_bound {
                Some(end) => text![format!("{units} BETWEEN "), start, " AND ", self.frame_bound(end)?],
                None => text![format!("{units} "), start],
            });
        }
        clauses.extend(exclusion.map(|exclusion| match exclusion {
            Exclusion::CurrentRow => "EXCLUDE CURRENT ROW".into(),
            Exclusion::Group => "EXCLUDE GROUP".into(),
            Exclusion::Ties => "EXCLUDE TIES".into(),
        }));
        Ok(text!["(", joined(clauses, " "), ")"])
    }

    fn frame_bound(&mut self, bound: &'a WindowFrameBound) -> Result<Fragment> {
        Ok(match bound {
            WindowFrameBound::Preceding(Some(offset)) => text![self.uncast(offset)?, " PRECEDING"],
            WindowFrameBound::Following(Some(offset)) => text![self.uncast(offset)?, " FOLLOWING"],
            other => other.to_string().into(),
        })
    }
}
