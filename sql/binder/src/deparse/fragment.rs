//! Stretches of text, with PostgreSQL's rules for their parentheses and line breaks.

use fulmar_functions::quote_ident;
use fulmar_state::Piece;
use fulmar_state::template::Name;
use fulmar_types::Type;

/// A level of indentation.
pub(super) const STEP: i32 = 8;
/// Deeper than this, lines move right more slowly and then wrap around.
const WIDEST_INDENT: i32 = 40;

#[derive(Clone, Default)]
pub(super) struct Fragment {
    parts: Vec<Part>,
    pub form: Form,
}

#[derive(Clone)]
pub(super) enum Part {
    Piece(Piece),
    /// Starts a line. `before` and `after` move the margin, and `extra` indents this line alone.
    Line {
        before: i32,
        extra: i32,
        after: i32,
    },
    /// Moves the margin.
    Indent(i32),
    /// The margin is put back at the matching `Leave`.
    Enter,
    Leave,
}

/// What kind of expression it is, which decides where it needs parentheses.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Form {
    /// A constant with no type after it.
    Constant(Type),
    /// A constant with one.
    Labelled,
    Column {
        range: Option<usize>,
        name: Name,
    },
    Field,
    /// Also a cast that converts its input.
    Call,
    /// Any other that has brackets or keywords at both ends.
    #[default]
    Closed,
    Sum,
    Product,
    /// Any other operator, or a test such as `IS NULL`.
    Operator,
    Subquery,
    And,
    Or,
    Not,
    /// One that is enclosed wherever it is an operand.
    Loose,
}

/// What an expression is an operand of.
#[derive(Clone, Copy)]
pub(super) enum Parent<'f> {
    /// With whether it is the first operand.
    Operator(&'f Form, bool),
    Logic(&'f Form),
    Other,
}

/// Concatenates text, pieces and fragments.
macro_rules! text {
    ($($part:expr),* $(,)?) => {{
        let mut text = $crate::deparse::fragment::Fragment::default();
        $(text.push($part);)*
        text
    }};
}
pub(super) use text;

impl From<Part> for Fragment {
    fn from(part: Part) -> Self {
        Self { parts: vec![part], form: Form::Closed }
    }
}

impl From<Piece> for Fragment {
    fn from(piece: Piece) -> Self {
        Part::Piece(piece).into()
    }
}

impl From<String> for Fragment {
    fn from(text: String) -> Self {
        Piece::Text(text).into()
    }
}

impl From<&str> for Fragment {
    fn from(text: &str) -> Self {
        if text.is_empty() { Self::default() } else { text.to_owned().into() }
    }
}

impl<T: Into<Self>> From<Option<T>> for Fragment {
    fn from(optional: Option<T>) -> Self {
        optional.map(T::into).unwrap_or_default()
    }
}

pub(super) fn line(before: i32, extra: i32, after: i32) -> Part {
    Part::Line { before, extra, after }
}

/// Starts a clause of a query, whose keyword hangs to the left of the margin.
pub(super) fn clause(keyword: &str, extra: i32) -> Fragment {
    text![line(-STEP, extra, STEP), keyword]
}

pub(super) fn joined(items: impl IntoIterator<Item = Fragment>, separator: &str) -> Fragment {
    let mut text = Fragment::default();
    for (index, item) in items.into_iter().enumerate() {
        text.push(text![(index > 0).then_some(separator), item]);
    }
    text
}

pub(super) fn name_list<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    names.into_iter().map(quote_ident).collect::<Vec<_>>().join(", ")
}

impl Fragment {
    pub fn push(&mut self, more: impl Into<Self>) {
        let mut more = more.into().parts;
        if self.parts.is_empty() { self.parts = more } else { self.parts.append(&mut more) }
    }

    pub fn with_form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub fn starts_line(&self) -> bool {
        matches!(self.parts.first(), Some(Part::Line { .. }))
    }

    /// In parentheses, except in the pretty form.
    pub fn grouped(self, form: Form) -> Self {
        text![Piece::Redundant("(".into()), self, Piece::Redundant(")".into())].with_form(form)
    }

    /// In parentheses in the pretty form alone.
    pub fn prettily_grouped(self) -> Self {
        text![Piece::Pretty("(".into()), self, Piece::Pretty(")".into())]
    }

    pub fn stands_alone(&self, parent: Parent<'_>) -> bool {
        use Form::{And, Loose, Not, Operator, Or, Product, Subquery, Sum};
        match (&self.form, parent) {
            (Loose, _) => false,
            (Product, Parent::Operator(Sum, _)) => true,
            (Sum, Parent::Operator(Sum, is_first)) | (Product, Parent::Operator(Product, is_first)) => is_first,
            (Sum | Product | Operator | Subquery, _) => matches!(parent, Parent::Logic(_)),
            (And | Not, _) => matches!(parent, Parent::Logic(And | Or)),
            (Or, _) => matches!(parent, Parent::Logic(Or)),
            _ => true,
        }
    }

    pub fn under(self, parent: Parent<'_>) -> Self {
        if self.stands_alone(parent) { self } else { self.prettily_grouped() }
    }

    pub fn lay_out(self) -> Vec<Piece> {
        let (mut pieces, mut margin, mut margins) = (Vec::new(), 0, Vec::new());
        for part in self.parts {
            match part {
                Part::Piece(piece) => append(&mut pieces, piece),
                Part::Line { before, extra, after } => {
                    if let Some(Piece::Text(text)) = pieces.last_mut() {
                        text.truncate(text.trim_end_matches(' ').len());
                    }
                    let width = (indentation(margin + before) + extra) as usize;
                    append(&mut pieces, Piece::Text(format!("\n{:width$}", "")));
                    margin = (margin + before + after).max(0);
                }
                Part::Indent(by) => margin += by,
                Part::Enter => margins.push(margin),
                Part::Leave => margin = margins.pop().unwrap_or_default(),
            }
        }
        pieces
    }
}

fn indentation(margin: i32) -> i32 {
    if margin < WIDEST_INDENT {
        margin.max(0)
    } else {
        (WIDEST_INDENT + (margin - WIDEST_INDENT) / (STEP / 2)) % WIDEST_INDENT
    }
}

fn append(pieces: &mut Vec<Piece>, piece: Piece) {
    match (pieces.last_mut(), piece) {
        (Some(Piece::Text(text)), Piece::Text(more)) => text.push_str(&more),
        (_, piece) => pieces.push(piece),
    }
}
