//! Runs paths: `walk` follows terms and steps, `test` decides predicates, and `method` and `moment` convert items.

mod item;
mod method;
mod moment;
mod test;
mod walk;

use std::cell::RefCell;
use std::rc::Rc;

use fulmar_types::json::path::Path;
use fulmar_types::json::{Json, Kind};
use fulmar_types::{Error, Jsonb, Result, SqlState};

pub(super) use self::item::{Fault, Item};
pub(super) use self::walk::Run;
use crate::errors::invalid_parameter;
use crate::registry::Registry;
use crate::scalar::{Call, next_arg};

const CACHED_PATHS: usize = 32;

thread_local! {
    static CACHE: RefCell<Vec<(String, Rc<Path>)>> = const { RefCell::new(Vec::new()) };
}

/// Parses a path unless this thread has lately done so.
pub(super) fn cached(text: &str) -> Result<Rc<Path>> {
    CACHE.with_borrow_mut(|cache| {
        if let Some((_, path)) = cache.iter().find(|(known, _)| known == text) {
            return Ok(Rc::clone(path));
        }
        let path = Rc::new(text.parse()?);
        cache.truncate(CACHED_PATHS - 1);
        cache.insert(0, (text.into(), Rc::clone(&path)));
        Ok(path)
    })
}

pub(super) fn declare(r: &mut Registry) {
    macro_rules! with_and_without_zone {
        ($kind:ident, $name:literal, $result:literal, $body:ident) => {
            with_and_without_zone!($kind, concat!($name), $result, $body, false);
            with_and_without_zone!($kind, concat!($name, "_tz"), $result, $body, true).stable();
        };
        ($kind:ident, $name:expr, $result:literal, $body:ident, $uses_zone:literal) => {
            crate::$kind!(
                r,
                concat!($name, "(target jsonb, path jsonpath, vars jsonb = '{}', silent bool = false) -> ", $result),
                c,
                || $body(c, $uses_zone)
            )
        };
    }
    with_and_without_zone!(scalar, "jsonb_path_exists", "bool", exists);
    with_and_without_zone!(scalar, "jsonb_path_match", "bool", is_match);
    with_and_without_zone!(scalar, "jsonb_path_query_first", "jsonb", first);
    with_and_without_zone!(scalar, "jsonb_path_query_array", "jsonb", as_array);
    with_and_without_zone!(table, "jsonb_path_query", "jsonb", all);
    scalar!(r, "@? jsonb_path_exists_opr(jsonb, jsonpath) -> bool", c, || exists(c, false));
    scalar!(r, "@@ jsonb_path_match_opr(jsonb, jsonpath) -> bool", c, || is_match(c, false));
}

/// Hands `then` the call's path, ready to run, and whether faults in the data are to be kept silent.
fn with_run<T>(call: &Call<'_>, uses_zone: bool, then: impl FnOnce(&Run<'_>, bool) -> Result<T>) -> Result<T> {
    let args = &mut call.args.iter();
    let (target, path): (&Jsonb, &str) = (next_arg(args)?, next_arg(args)?);
    let (variables, is_silent): (Option<&Jsonb>, Option<bool>) = (next_arg(args)?, next_arg(args)?);
    if variables.is_some_and(|variables| variables.root().kind() != Kind::Object) {
        return Err(invalid_parameter("\"vars\" argument is not an object"));
    }
    let (path, lookup) = (cached(path)?, |name: &str| variables?.root().field(name).map(Item::Borrowed));
    let (root, context) = (target.root(), call.context);
    let run = Run { path: &path, root, variables: &lookup, uses_zone, context, copied_bytes: 0.into() };
    then(&run, is_silent.unwrap_or(true))
}

fn exists(call: &Call<'_>, uses_zone: bool) -> Result<Option<bool>> {
    with_run(call, uses_zone, |run, is_silent| run.exists().map(Some).or_else(|fault| fault.or_else(is_silent, None)))
}

/// A silent fault leaves the items that came before it.
fn with_items<T>(call: &Call<'_>, uses_zone: bool, then: impl FnOnce(&[Item<'_>], bool) -> Result<T>) -> Result<T> {
    with_run(call, uses_zone, |run, is_silent| {
        let mut items = Vec::new();
        run.collect(&mut items).or_else(|fault| fault.or_else(is_silent, ()))?;
        then(&items, is_silent)
    })
}

fn is_match(call: &Call<'_>, uses_zone: bool) -> Result<Option<bool>> {
    with_items(call, uses_zone, |items, is_silent| match items {
        [only] if let Some(Json::Bool(truth)) = only.open() => Ok(Some(truth)),
        [only] if only.kind() == Some(Kind::Null) => Ok(None),
        _ if is_silent => Ok(None),
        _ => Err(Error::new(SqlState::SingletonSqlJsonItemRequired, "single boolean result is expected")),
    })
}

fn first(call: &Call<'_>, uses_zone: bool) -> Result<Option<Jsonb>> {
    with_items(call, uses_zone, |items, _| items.first().map(Item::to_jsonb).transpose())
}

fn all(call: &Call<'_>, uses_zone: bool) -> Result<Vec<Jsonb>> {
    with_items(call, uses_zone, |items, _| item::detached(items))
}

fn as_array(call: &Call<'_>, uses_zone: bool) -> Result<Jsonb> {
    with_items(call, uses_zone, |items, _| wrapped(items))
}

pub(super) fn wrapped(items: &[Item<'_>]) -> Result<Jsonb> {
    Jsonb::build(|out| {
        out.begin_array()?;
        items.iter().try_for_each(|item| item.write(out))?;
        out.end()
    })
}
