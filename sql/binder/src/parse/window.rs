//! Reads windows and their frames.

use fulmar_types::Result;
use sqlparser::ast::{
    NamedWindowDefinition, NamedWindowExpr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use super::cursor::Cursor;
use super::query_syntax;

impl Cursor {
    pub fn window_after_over(&mut self) -> Result<WindowType> {
        if self.at("(") { self.window().map(WindowType::WindowSpec) } else { self.name().map(WindowType::NamedWindow) }
    }

    pub(super) fn window_definition(&mut self) -> Result<NamedWindowDefinition> {
        let name = self.name()?;
        self.expect("as")?;
        Ok(NamedWindowDefinition(name, NamedWindowExpr::WindowSpec(self.window()?)))
    }

    fn window(&mut self) -> Result<WindowSpec> {
        self.expect("(")?;
        let is_clause = matches!(self.spelling(0), ")" | "partition" | "order" | "rows" | "range" | "groups");
        let window_name = if is_clause { None } else { Some(self.name()?) };
        let mut partition_by = if self.eat("partition by") { self.list(Self::expr)? } else { Vec::new() };
        let order_by = if self.eat("order by") { self.sort_keys()? } else { Vec::new() };
        let window_frame = self.frame()?;
        if window_frame.is_some() && !self.eat("exclude no others") {
            partition_by.extend(self.eat_any(&query_syntax::exclusion_phrases()).map(query_syntax::exclusion));
        }
        self.expect(")")?;
        Ok(WindowSpec { window_name, partition_by, order_by, window_frame })
    }

    fn frame(&mut self) -> Result<Option<WindowFrame>> {
        let units = match self.eat_any(&["rows", "range", "groups"]) {
            Some("rows") => WindowFrameUnits::Rows,
            Some("range") => WindowFrameUnits::Range,
            Some(_) => WindowFrameUnits::Groups,
            None => return Ok(None),
        };
        let has_end = self.eat("between");
        let start_bound = self.frame_bound()?;
        let end_bound = if has_end { Some(self.expect("and").and_then(|()| self.frame_bound())?) } else { None };
        Ok(Some(WindowFrame { units, start_bound, end_bound }))
    }

    fn frame_bound(&mut self) -> Result<WindowFrameBound> {
        if self.eat("current row") {
            return Ok(WindowFrameBound::CurrentRow);
        }
        let offset = if self.eat("unbounded") { None } else { Some(Box::new(self.expr()?)) };
        match self.eat_any(&["preceding", "following"]) {
            Some("preceding") => Ok(WindowFrameBound::Preceding(offset)),
            Some(_) => Ok(WindowFrameBound::Following(offset)),
            None => Err(self.unexpected()),
        }
    }
}
