//! The clauses of a query for which sqlparser's tree has no place: how each is put into it, and read back.
//!
//! | clause | place |
//! | --- | --- |
//! | a function in FROM, `ROWS FROM` | `TableFactor::UNNEST`, with an entry for each call: [`as_row_function`] |
//! | `FOR VERSION AS OF` | `TableVersion::VersionAsOf` |
//! | `TABLESAMPLE` | `TableSample`, with the seed as its `offset`: [`as_sample`] |
//! | an alias after `USING` | a last name of two parts: [`using_parts`] |
//! | `GROUP BY DISTINCT` | one call around the elements: [`grouping_elements`] |
//! | `EXCLUDE` | a last entry of `partition_by`: [`window_parts`] |
//! | `SEARCH`, `CYCLE` | the `settings` of the WITH query: [`search_of`], [`cycle_of`] |

use sqlparser::ast::{
    self, DataType, Expr, Ident, ObjectName, Setting, TableSampleKind, TableSampleMethod, WindowSpec,
};
use sqlparser::tokenizer::Span;

use super::syntax::{TypeName, as_bare_name, as_plain_call, call, cast};
use crate::Exclusion;

// No unquoted word can spell these.
const COLUMN_DEFINITIONS: &str = "column definitions";
const DISTINCT_SETS: &str = "distinct sets";
const EXCLUSIONS: [(&str, Exclusion); 3] = [
    ("exclude current row", Exclusion::CurrentRow),
    ("exclude group", Exclusion::Group),
    ("exclude ties", Exclusion::Ties),
];

fn bare(name: Ident) -> Expr {
    Expr::CompoundIdentifier(vec![name])
}

pub(super) fn with_definitions(function: Expr, columns: Vec<(Ident, TypeName)>) -> Expr {
    let columns = columns.into_iter().map(|(name, ty)| cast(Box::new(bare(name)), ty));
    call(COLUMN_DEFINITIONS, Span::empty(), std::iter::once(function).chain(columns).collect())
}

/// A call in FROM, and its column definition list, which may be empty.
pub(crate) fn as_row_function(entry: &Expr) -> (&Expr, Vec<(&Ident, &DataType)>) {
    let Some((COLUMN_DEFINITIONS, parts)) = as_plain_call(entry) else { return (entry, Vec::new()) };
    let columns = parts[1..].iter().filter_map(|column| match column {
        Expr::Cast { expr, data_type, .. } => Some((as_bare_name(expr)?, data_type)),
        _ => None,
    });
    (parts[0], columns.collect())
}

pub(crate) struct Sample<'a> {
    pub method: &'static str,
    pub percent: &'a Expr,
    pub seed: Option<&'a Expr>,
}

pub(super) fn sample(method: TableSampleMethod, percent: Expr, seed: Option<Expr>) -> TableSampleKind {
    TableSampleKind::AfterTableAlias(Box::new(ast::TableSample {
        modifier: ast::TableSampleModifier::TableSample,
        name: Some(method),
        quantity: Some(ast::TableSampleQuantity { parenthesized: true, value: percent, unit: None }),
        seed: None,
        bucket: None,
        offset: seed,
    }))
}

pub(crate) fn as_sample(sample: Option<&TableSampleKind>) -> Option<Sample<'_>> {
    let TableSampleKind::AfterTableAlias(sample) = sample? else { return None };
    let method = if sample.name == Some(TableSampleMethod::System) { "system" } else { "bernoulli" };
    Some(Sample { method, percent: &sample.quantity.as_ref()?.value, seed: sample.offset.as_ref() })
}

pub(super) fn using(columns: Vec<Ident>, alias: Option<Ident>) -> Vec<ObjectName> {
    let columns = columns.into_iter().map(|column| vec![column]);
    columns.chain(alias.map(|alias| vec![Ident::new("as"), alias])).map(ObjectName::from).collect()
}

/// The columns, and the alias.
pub(crate) fn using_parts(list: &[ObjectName]) -> (Vec<&Ident>, Option<&Ident>) {
    let last_parts = |length| list.iter().filter(move |name| name.0.len() == length).filter_map(|name| name.0.last());
    (last_parts(1).filter_map(|part| part.as_ident()).collect(), last_parts(2).find_map(|part| part.as_ident()))
}

pub(super) fn distinct_sets(elements: Vec<Expr>) -> Vec<Expr> {
    vec![call(DISTINCT_SETS, Span::empty(), elements)]
}

/// The elements of GROUP BY, and whether DISTINCT precedes them.
pub(crate) fn grouping_elements(list: &[Expr]) -> (Vec<&Expr>, bool) {
    match list.first().and_then(as_plain_call) {
        Some((DISTINCT_SETS, elements)) => (elements, true),
        _ => (list.iter().collect(), false),
    }
}

pub(super) fn exclusion(phrase: &str) -> Expr {
    call(phrase, Span::empty(), Vec::new())
}

pub(super) fn exclusion_phrases() -> [&'static str; 3] {
    EXCLUSIONS.map(|(phrase, _)| phrase)
}

/// The keys of PARTITION BY, and what the frame leaves out.
pub(crate) fn window_parts(spec: &WindowSpec) -> (&[Expr], Option<Exclusion>) {
    let last = spec.partition_by.last().and_then(as_plain_call).map(|(name, _)| name);
    let exclusion = EXCLUSIONS.iter().find(|(phrase, _)| Some(*phrase) == last).map(|(_, exclusion)| *exclusion);
    (&spec.partition_by[..spec.partition_by.len() - usize::from(exclusion.is_some())], exclusion)
}

pub(crate) struct Search<'a> {
    pub breadth_first: bool,
    pub by: Vec<&'a Ident>,
    pub set: &'a Ident,
}

pub(crate) struct Cycle<'a> {
    pub by: Vec<&'a Ident>,
    pub mark: &'a Ident,
    pub path: &'a Ident,
    /// The mark of a row that closes a cycle, and that of any other.
    pub values: [&'a Expr; 2],
}

/// `order` is `depth` or `breadth`.
pub(super) fn search(order: &str, by: Vec<Ident>, set: Ident) -> Setting {
    Setting { key: Ident::new(order), value: Expr::Tuple(std::iter::once(set).chain(by).map(bare).collect()) }
}

pub(super) fn cycle(by: Vec<Ident>, mark: Ident, path: Ident, values: [Expr; 2]) -> Setting {
    let names = [mark, path].into_iter().chain(by).map(bare);
    Setting { key: Ident::new("cycle"), value: Expr::Tuple(values.into_iter().chain(names).collect()) }
}

fn setting<'a>(cte: &'a ast::Cte, key: &str) -> Option<&'a [Expr]> {
    let setting = cte.query.settings.iter().flatten().find(|setting| setting.key.value == key)?;
    if let Expr::Tuple(parts) = &setting.value { Some(parts) } else { None }
}

pub(crate) fn search_of(cte: &ast::Cte) -> Option<Search<'_>> {
    let breadth = setting(cte, "breadth");
    let mut names = breadth.or_else(|| setting(cte, "depth"))?.iter().filter_map(as_bare_name);
    Some(Search { breadth_first: breadth.is_some(), set: names.next()?, by: names.collect() })
}

pub(crate) fn cycle_of(cte: &ast::Cte) -> Option<Cycle<'_>> {
    let [closing, other, names @ ..] = setting(cte, "cycle")? else { return None };
    let mut names = names.iter().filter_map(as_bare_name);
    Some(Cycle { mark: names.next()?, path: names.next()?, by: names.collect(), values: [closing, other] })
}
