//! The SQL standard's JSON syntax, from the calls that the parser makes of it.

use fulmar_functions::quote_ident;
use fulmar_state::Piece;
use fulmar_types::Result;
use serde_json::Value as Outline;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments};

use super::call::word;
use super::expr::quoted;
use super::fragment::{Form, Fragment, Parent, joined, text};
use super::query::Naming;
use super::{Deparser, unstorable};
use crate::parse::IS_JSON;
use crate::parse::syntax::{TypeName, VARIADIC, as_plain_call};

fn flag(syntax: &ast::Expr) -> Option<bool> {
    if let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Boolean(truth), .. }) = syntax {
        Some(*truth)
    } else {
        None
    }
}

/// `words`, if the flag is `given`.
fn clause_if(syntax: &ast::Expr, given: bool, words: &'static str) -> Option<&'static str> {
    (flag(syntax) == Some(given)).then_some(words)
}

fn unique_keys(syntax: &ast::Expr) -> Option<&'static str> {
    clause_if(syntax, true, " WITH UNIQUE KEYS")
}

fn cast_input(syntax: &ast::Expr) -> &ast::Expr {
    if let ast::Expr::Cast { expr, .. } = syntax { expr } else { syntax }
}

/// What JSON_TABLE's columns take from its call, in order.
struct Columns<'s, 'a> {
    definitions: std::slice::Iter<'s, (&'a ast::Ident, &'a ast::DataType)>,
    defaults: std::slice::Chunks<'s, &'a ast::Expr>,
}

impl<'a> Deparser<'_, 'a> {
    pub(super) fn json_call(&mut self, syntax: &'a ast::Expr, function: &'a ast::Function) -> Result<Option<Fragment>> {
        let (FunctionArguments::List(list), [name]) = (&function.args, &function.name.0[..]) else { return Ok(None) };
        let name = name.as_ident().filter(|name| name.quote_style.is_none()).map_or("", |name| &name.value);
        let unnamed = |arg: &'a FunctionArg| {
            if let FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) = arg { Some(arg) } else { None }
        };
        let args: Vec<_> = list.args.iter().filter_map(unnamed).collect();
        let returning = text![" RETURNING ", Piece::Type(self.type_of(syntax))];
        let inside = match (name, &args[..]) {
            (IS_JSON, &[value, kind, unique]) => {
                let kind = word(kind).filter(|&kind| kind != "value").map(|kind| format!(" {}", kind.to_uppercase()));
                let test = text![self.uncast(value)?.under(Parent::Other), " IS JSON", kind, unique_keys(unique)];
                return Ok(Some(test.grouped(Form::Operator)));
            }
            ("json", &[value, unique]) => text![self.uncast(value)?, unique_keys(unique)],
            ("json_serialize", &[value]) => text![self.uncast(value)?, returning],
            ("json_object", &[first, absent, unique, ref members @ ..]) if flag(first).is_some() => {
                text![
                    self.members(members)?,
                    clause_if(absent, true, " ABSENT ON NULL"),
                    unique_keys(unique),
                    returning
                ]
            }
            ("json_array", &[_, absent, ref values @ ..]) => {
                text![self.elements(values)?, clause_if(absent, false, " NULL ON NULL"), returning]
            }
            ("json_objectagg", &[key, value, absent, unique]) => {
                text![
                    self.members(&[key, value])?,
                    clause_if(absent, true, " ABSENT ON NULL"),
                    unique_keys(unique),
                    returning
                ]
            }
            ("json_arrayagg", &[value, absent]) => {
                let order = match &list.clauses[..] {
                    [FunctionArgumentClause::OrderBy(keys)] => text![" ORDER BY ", self.sort_keys(keys)?],
                    _ => Fragment::default(),
                };
                text![self.term(value)?, order, clause_if(absent, false, " NULL ON NULL"), returning]
            }
            (
                "json_value" | "json_query" | "json_exists",
                &[document, path, words, on_empty, on_error, ref passed @ ..],
            ) => {
                let path = match word(cast_input(path)) {
                    Some(_) => self.read_path(path)?,
                    None => self.term(cast_input(path))?,
                };
                let returning =
                    (name != "json_exists").then(|| text![" RETURNING ", Piece::Type(self.type_of(on_error))]);
                let behaviors = self.behaviors(word(words).unwrap_or_default(), &[on_empty, on_error])?;
                text![self.term(document)?, ", ", path, self.passing(passed)?, returning, behaviors]
            }
            _ => return Ok(None),
        };
        Ok(Some(text![name.to_uppercase(), "(", inside, ")", self.filter_and_window(function)?].with_form(Form::Call)))
    }

    fn read_path(&mut self, path: &ast::Expr) -> Result<Fragment> {
        let text = fulmar_types::json::path::canonical(word(cast_input(path)).unwrap_or_default())?;
        Ok(quoted(&text).into())
    }

    fn members(&mut self, members: &[&'a ast::Expr]) -> Result<Fragment> {
        let pairs = members.chunks_exact(2).map(|pair| Ok(text![self.term(pair[0])?, " : ", self.term(pair[1])?]));
        Ok(joined(pairs.collect::<Result<Vec<_>>>()?, ", "))
    }

    fn elements(&mut self, values: &[&'a ast::Expr]) -> Result<Fragment> {
        if let Some((VARIADIC, array)) = values.first().and_then(|first| as_plain_call(first))
            && let Some((_, inner)) = as_plain_call(array[0])
            && let [ast::Expr::Subquery(query)] = inner[..]
        {
            return Ok(self.query(query, Naming::Unread)?.text);
        }
        self.list(values.to_vec(), Self::term)
    }

    fn passing(&mut self, passed: &[&'a ast::Expr]) -> Result<Fragment> {
        let mut text = Fragment::default();
        for (index, pair) in passed.chunks_exact(2).enumerate() {
            let lead = if index == 0 { " PASSING " } else { ", " };
            text.push(text![lead, self.uncast(pair[1])?, " AS ", word(pair[0]).map(quote_ident)]);
        }
        Ok(text)
    }

    /// The wrapper, the quotes, and what happens on empty and on error.
    fn behaviors(&mut self, words: &str, defaults: &[&'a ast::Expr]) -> Result<Fragment> {
        let says = |sought: &str| words.split(' ').any(|word| word == sought);
        let mut text = Fragment::default();
        if says("query") {
            let wrappers = [("wrap", " WITH UNCONDITIONAL WRAPPER"), ("wrap_several", " WITH CONDITIONAL WRAPPER")];
            text.push(wrappers.into_iter().find(|(word, _)| says(word)).map_or(" WITHOUT WRAPPER", |(_, words)| words));
            text.push(if says("omit_quotes") { " OMIT QUOTES" } else { " KEEP QUOTES" });
        }
        for (case, default) in ["empty", "error"].into_iter().zip(defaults).skip(usize::from(says("exists"))) {
            let is_null = matches!(cast_input(default), ast::Expr::Value(it) if it.value == ast::Value::Null);
            let behavior = match (says("exists"), flag(cast_input(default))) {
                _ if says(&format!("error_on_{case}")) => text![" ERROR"],
                (true, Some(false)) => continue,
                (true, truth) => text![if truth.is_some() { " TRUE" } else { " UNKNOWN" }],
                (false, _) if is_null => continue,
                (false, _) => text![" DEFAULT ", self.term(default)?],
            };
            text.push(text![behavior, " ON ", case.to_uppercase()]);
        }
        Ok(text)
    }

    pub(super) fn json_table(
        &mut self,
        args: &[&'a ast::Expr],
        definitions: &[(&'a ast::Ident, &'a ast::DataType)],
    ) -> Result<Fragment> {
        let refusal = || unstorable("this call of json_table");
        let [document, outline, raises, rest @ ..] = args else { return Err(refusal()) };
        let (defaults, passed) = rest.split_at_checked(2 * definitions.len()).ok_or_else(refusal)?;
        let outline = word(cast_input(outline)).and_then(|text| serde_json::from_str(text).ok()).ok_or_else(refusal)?;
        let (document, passing) = (self.term(document)?, self.passing(passed)?);
        let rows = self.rows(
            &outline,
            passing,
            &mut Columns { definitions: definitions.iter(), defaults: defaults.chunks(2) },
        )?;
        Ok(text!["JSON_TABLE(", document, ", ", rows, clause_if(raises, true, " ERROR ON ERROR"), ")"])
    }

    /// A path, then `passing`, then its columns.
    fn rows(&mut self, outline: &Outline, passing: Fragment, columns: &mut Columns<'_, 'a>) -> Result<Fragment> {
        let (string, mut listed) = (|part: &Outline| part.as_str().unwrap_or_default().to_owned(), Vec::new());
        for column in outline["columns"].as_array().into_iter().flatten() {
            if column.is_object() {
                listed.push(text!["NESTED PATH ", self.rows(column, Fragment::default(), columns)?]);
                continue;
            }
            let next = columns.definitions.next().zip(columns.defaults.next());
            let ((name, ty), defaults) = next.ok_or_else(|| unstorable("this call of json_table"))?;
            let (name, words) = (quote_ident(&name.value), string(&column[1]));
            if column.is_null() {
                listed.push(text![name, " FOR ORDINALITY"]);
                continue;
            }
            let ty = Piece::Type(self.binder.named_type(&TypeName::of(ty)?)?);
            let (test, path) = (words.starts_with("exists").then_some(" EXISTS"), quoted(&string(&column[0])));
            listed.push(text![name, " ", ty, test, " PATH ", path, self.behaviors(&words, defaults)?]);
        }
        Ok(text![quoted(&string(&outline["path"])), passing, " COLUMNS (", joined(listed, ", "), ")"])
    }
}
